// Where in the take we are: following the microphone, playing a file, or going where the user points.

import { draw, forgetLayout, setLanes } from "./chart.js";
import { $, setText } from "./dom.js";
import { onLogTime, showLog } from "./log.js";
import { clock, spoken } from "./marks.js";
import { complain, showWarnings } from "./notices.js";
import { showReadout } from "./readout.js";
import { Take, lastBefore } from "./take.js";

const LEAD = { live: 0.94, playing: 0.7 }; // how far across the view the cursor gets before it scrolls
const LONGEST_GUESS = 0.1; // seconds by which the live cursor may run ahead of the last chunk

const [audio, slider, canvas] = [$("audio"), $("position"), $("canvas")];
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
let take = new Take({ styles: [] });
let [start, position, threshold, chunkTime] = [0, 0, 0.7, 0];
let [live, scheduled] = [false, false];

export const currentTake = () => take;

/** A take of the same file keeps its place. */
export function show(next) {
  if (!next.file || next.file !== take.file) {
    [start, position] = [0, 0];
    URL.revokeObjectURL(audio.src);
    if (next.file) audio.src = URL.createObjectURL(next.file);
    else audio.removeAttribute("src");
    audio.load();
  }
  take = next;
  setLanes(take.result.styles);
  showLog(take.result);
  showWarnings(take.result.warnings);
  refresh();
}

export function setLive(value) {
  live = value;
  position = take.result.duration;
  document.body.classList.toggle("live", live);
  refresh();
}

export function setThreshold(value) {
  threshold = value;
  refresh();
}

export function noteChunk() {
  chunkTime = performance.now();
}

export function restyle() {
  forgetLayout();
  refresh();
}

export function refresh() {
  if (!scheduled) requestAnimationFrame(update);
  scheduled = true;
}

function update() {
  scheduled = false;
  const { duration, styles } = take.result;
  const span = Number($("span").value);
  const playing = !audio.paused && !audio.error;
  if (live) position = Math.max(position, duration + Math.min(LONGEST_GUESS, (performance.now() - chunkTime) / 1000));
  else if (playing) position = audio.currentTime;
  if (live || playing) {
    const lead = live ? LEAD.live : LEAD.playing;
    if (position > start + lead * span) start = position - (stillness.matches ? 0.1 : lead) * span; // by pages, if still
    refresh();
  }
  if (position < start || position > start + span) start = position - span / 4;
  start = Math.max(0, live ? start : Math.min(start, duration - LEAD.live * span));

  const inProgress = live ? take.inProgress() : null;
  draw(take, { start, span, threshold, live, cursor: duration ? position : null });
  showReadout(inProgress ?? take.utteranceAt(position), styles, {
    provisional: !!inProgress,
    alert: take.alertAt(position),
  });
  showControls(playing);
}

function showControls(playing) {
  const { duration } = take.result;
  const seekable = duration > 0 && !live;
  Object.assign(slider, { disabled: !seekable, max: duration || 1, value: position });
  if (!live && !playing) slider.ariaValueText = describePosition(); // a screen reader would talk over the sound
  Object.assign($("play"), { disabled: !take.file, ariaLabel: playing ? "Pause" : "Play" }).classList.toggle(
    "on",
    playing,
  );
  setText($("clock"), clock(position));
  $("invitation").hidden = live || duration > 0;
  $("download").disabled = !duration;
  document.body.classList.toggle("seekable", seekable);
}

function describePosition() {
  const utterance = take.utteranceAt(position);
  const heard = utterance && position <= utterance.end ? spoken(utterance) : "no speech";
  return `${position.toFixed(1)} seconds: ${heard}${take.alertAt(position) ? ", alert" : ""}`;
}

function seek(time) {
  if (live) return;
  position = Math.max(0, Math.min(time, take.result.duration));
  if (take.file) audio.currentTime = position;
  refresh();
}

function togglePlaying() {
  if (!take.file) return;
  if (!audio.paused) return audio.pause();
  audio.play().catch((error) => {
    if (error.name !== "AbortError")
      complain(
        "Cannot play the file",
        new Error("this browser does not know its format. The trace is complete all the same"),
      );
  });
}

function startOfUtterance(offset) {
  const { utterances } = take.result;
  return (
    utterances[lastBefore(utterances, "start", position + offset) + (offset > 0)]?.start ?? (offset > 0 ? Infinity : 0)
  );
}

const KEYS = {
  " ": togglePlaying,
  ArrowLeft: () => seek(position - 0.25),
  ArrowRight: () => seek(position + 0.25),
  ArrowDown: () => seek(startOfUtterance(-0.001)),
  ArrowUp: () => seek(startOfUtterance(0.001)),
};

slider.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
slider.addEventListener("input", () => seek(slider.valueAsNumber));
canvas.addEventListener("click", ({ offsetX }) => seek(start + (offsetX / canvas.clientWidth) * $("span").value));
$("play").addEventListener("click", togglePlaying);
$("span").value = canvas.clientWidth < 420 ? 4 : canvas.clientWidth < 1000 ? 8 : 12;
$("span").addEventListener("change", refresh);
for (const type of ["play", "pause"]) audio.addEventListener(type, refresh);
onLogTime(seek);
new ResizeObserver(restyle).observe(canvas);
