// Where in the take we are: following the microphone, playing, or going where the user points.

import { showBanner } from "./banner.js";
import { draw, forgetLayout, setRows, trackAt } from "./chart.js";
import { $, setText } from "./dom.js";
import { markInLog, onLogEntry, putInLog, showLog } from "./log.js";
import { clock, listed, spoken, tally } from "./marks.js";
import { showWarnings } from "./notices.js";
import { canPlay, currentPeaks, load, onPlayer, pause, play, playingAt } from "./player.js";
import { showReadout } from "./readout.js";
import { showSummary } from "./summary.js";
import { Take, lastBefore } from "./take.js";

const LEAD = { live: 0.94, playing: 0.7 }; // how far across the view the cursor gets before it scrolls
const LONGEST_GUESS = 0.1; // seconds by which the live cursor may run ahead of the last chunk
const STILL_STEP = 100; // milliseconds between frames, for those who ask for less motion
const TAIL = 0.25; // seconds that play after an entry, for its last sound to die away

const [slider, canvas] = [$("position"), $("canvas")];
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
let take = new Take(null, { result: { styles: [] } });
let [start, position, reached, chunkTime] = [0, 0, 0, 0];
let [following, scheduled, nextStep] = [false, false, null];
let chosen = null; // the utterance, mark or moment that the user last went to

export const currentTake = () => take;

/** A new take of the same recording keeps its place. */
export function show(next) {
  if (next.recording !== take.recording) {
    [start, position, following] = [0, 0, next.live];
    load(next.recording);
  }
  [take, chosen] = [next, null];
  if (following && !take.live) [position, following] = [take.result.duration, false];
  document.body.classList.toggle("no-stress", !take.result.styles.length);
  setRows(take);
  showLog(take);
  showSummary(take.result, playEntry);
  showWarnings(take.result.warnings);
  showBanner(take, true);
  refresh();
}

/** Call with each utterance or mark that a live take gains, whether or not it is on show. */
export function showEntry(owner, entry) {
  if (owner === take) putInLog(entry);
  if (entry.kind) showBanner(owner, owner === take);
}

export function follow() {
  following = take.live;
  refresh();
}

export function goTo(entry) {
  const span = Number($("span").value);
  if (entry.end > start + span) start = entry.start - span / 8;
  seek(entry.start);
  chosen = entry;
}

export function restyle() {
  forgetLayout();
  refresh();
}

function refresh() {
  if (!scheduled) requestAnimationFrame(update);
  scheduled = true;
}

function update() {
  scheduled = false;
  const { duration } = take.result;
  const [span, played, now] = [Number($("span").value), playingAt(), performance.now()];
  if (duration !== reached) [reached, chunkTime] = [duration, now];
  if (following) position = Math.max(position, duration + Math.min(LONGEST_GUESS, (now - chunkTime) / 1000));
  else if (played !== null) position = played;
  const lead = following ? LEAD.live : LEAD.playing;
  if ((following || played !== null) && position > start + lead * span)
    start = position - (stillness.matches ? 0.1 : lead) * span; // by pages, if still
  if (position < start || position > start + span) start = position - span / 4;
  start = Math.max(0, following ? start : Math.min(start, duration - LEAD.live * span));
  clearTimeout(nextStep);
  if (take.live || played !== null) {
    if (stillness.matches) nextStep = setTimeout(refresh, STILL_STEP);
    else refresh();
  }

  const peaks = currentPeaks() ?? take.peaks;
  draw(take, { start, span, peaks, following, cursor: duration ? position : null });
  showReadout(take, position);
  markInLog(following ? null : (chosen ?? take.utteranceAt(position)), played !== null);
  showControls(played !== null);
}

function showControls(playing) {
  const { duration } = take.result;
  Object.assign(slider, { disabled: !duration, max: duration || 1, value: position });
  if (!playing) slider.ariaValueText = following ? "live" : describePosition(); // a screen reader would talk over it
  Object.assign($("play"), { disabled: !canPlay(), ariaLabel: playing ? "Pause" : "Play" });
  $("play").classList.toggle("on", playing);
  $("previous").disabled = $("next").disabled = !take.marks.length;
  setText($("clock"), clock(position));
  setText($("tally"), tally(take.marks) || "No alerts or keywords");
  $("invitation").hidden = !!take.recording;
  $("download").disabled = !duration;
  document.body.classList.toggle("following", following);
}

function describePosition() {
  const utterance = take.utteranceAt(position);
  const heard = position <= utterance?.end ? spoken(utterance) : "no speech";
  return `${position.toFixed(1)} seconds: ${listed([heard, take.alertAt(position, utterance) && "alert"], ", ")}`;
}

function seek(time) {
  position = Math.max(0, Math.min(time, take.result.duration));
  [following, chosen] = [take.live && time >= take.result.duration, null];
  if (playingAt() !== null) play(position);
  refresh();
}

/** A second press pauses it. */
function playEntry(entry) {
  if (playingAt() !== null && entry === (chosen ?? take.utteranceAt(position))) return pause();
  goTo(entry);
  play(entry.start, entry.end + TAIL);
}

function togglePlaying() {
  chosen = null;
  if (playingAt() !== null) pause();
  else play(position < take.result.duration - TAIL ? position : 0);
}

/** Goes to the entry after the cursor, or before it; past the last, it goes round. */
function step(entries, way) {
  const here = entries.indexOf(chosen);
  const index = here >= 0 ? here + way : lastBefore(entries, position + way * 0.001) + (way > 0);
  if (entries.length) goTo(entries.at(index % entries.length));
}

const KEYS = {
  " ": togglePlaying,
  ArrowLeft: () => seek(position - 0.25),
  ArrowRight: () => seek(position + 0.25),
  ArrowDown: () => step(take.result.utterances, -1),
  ArrowUp: () => step(take.result.utterances, 1),
  PageDown: () => step(take.marks, -1),
  PageUp: () => step(take.marks, 1),
  End: () => seek(Infinity),
};

slider.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
slider.addEventListener("input", () => seek(slider.valueAsNumber));
canvas.addEventListener("click", ({ offsetX, offsetY }) => {
  const time = start + (offsetX / canvas.clientWidth) * $("span").value;
  const utterances = take.tracks[trackAt(offsetY)] ?? [];
  const utterance = utterances[lastBefore(utterances, time)];
  if (utterance) playEntry(utterance);
  else seek(time);
});
$("play").addEventListener("click", togglePlaying);
$("previous").addEventListener("click", () => step(take.marks, -1));
$("next").addEventListener("click", () => step(take.marks, 1));
$("span").value = canvas.clientWidth < 420 ? 4 : canvas.clientWidth < 1000 ? 8 : 12;
$("span").addEventListener("change", refresh);
onPlayer(refresh);
onLogEntry(playEntry);
new ResizeObserver(restyle).observe(canvas);
