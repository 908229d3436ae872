// Playing a take. A file's sound comes back from the server, decoded as it was for recognition: a browser cannot
// open some formats, and seeks by guessing in others.

import { upload } from "./api.js";
import { $ } from "./dom.js";
import { complain, withdraw } from "./notices.js";
import { Sound } from "./sound.js";

const DECODED_RATE = 16000;

const audio = $("audio");
let recording = null;
let sound = null;
let fetching = null; // the AbortController of a file's sound
let loaded = null; // resolves to whether the audio element has the sound
let wish = null; // {from, until, started} while the user wants it to play
let onChange;

export const onPlayer = (act) => (onChange = act);
export const currentPeaks = () => sound?.peaks;
export const canPlay = () => !!sound && !recording.take?.live;

/** The time that is playing, or about to; or null. */
export function playingAt() {
  if (!wish) return null;
  const time = wish.started ? sound.start + audio.currentTime : wish.from;
  if (time >= wish.until) pause();
  return time;
}

export function load(next) {
  pause();
  fetching?.abort();
  withdraw("playback");
  [recording, sound, loaded] = [next, next?.sound, null];
  if (recording?.file) loaded = decode();
}

async function decode() {
  const { signal } = (fetching = new AbortController());
  const { raw, option_set } = recording.options;
  const mine = (sound = new Sound(DECODED_RATE));
  let odd = []; // half a sample
  try {
    for await (const piece of upload("v1/decode", recording.file, { raw, option_set }, signal)) {
      const bytes = new Uint8Array(odd.length + piece.length);
      bytes.set(odd);
      bytes.set(piece, odd.length);
      mine.add(new Int16Array(bytes.buffer, 0, bytes.length >> 1));
      odd = bytes.slice(bytes.length & ~1);
      onChange();
    }
    signal.throwIfAborted();
    return attach();
  } catch (error) {
    if (signal.aborted) return false;
    if (wish) complain("Cannot play the file", { code: "playback", message: error.message });
    loaded = null; // the next press tries again
    pause();
    return false;
  }
}

function attach() {
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(sound.wav());
  return new Promise((resolve) => (audio.onloadedmetadata = audio.onerror = resolve)); // only then can it seek
}

export async function play(from, until = Infinity) {
  if (!canPlay() || until <= sound.start) return;
  pause();
  withdraw("playback");
  const mine = (wish = { from, until });
  loaded ??= recording.file ? decode() : attach();
  if (!(await loaded) || wish !== mine) return;
  mine.started = true;
  audio.currentTime = Math.max(0, from - sound.start);
  audio.play().catch((error) => {
    if (error.name === "AbortError") return;
    pause();
    complain("Cannot play", {
      code: "playback",
      message: "the browser refused. Check the sound output, and try again",
    });
  });
}

export function pause() {
  wish = null;
  audio.pause();
  onChange();
}

audio.addEventListener("timeupdate", playingAt); // a hidden tab draws no frames
audio.addEventListener("pause", () => audio.paused && wish?.started && pause()); // at the end, or by a media key
