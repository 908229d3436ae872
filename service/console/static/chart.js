// The canvas: its size, colours and rows, and the time axis. The rows line up with their labels, which are HTML.

import { $, element } from "./dom.js";
import { drawLanes, drawSound, drawStress, runsInView } from "./draw-trace.js";
import { drawKeywords, drawUtterances } from "./draw-words.js";
import { STYLE_COLOURS, clock, swatch } from "./marks.js";

const TICKS = [1, 2, 5, 10, 30, 60];
const LEAST_TICK_PIXELS = 64;

const [canvas, overview] = [$("canvas"), $("overview")];
let layout = null;

export function setRows({ result, tracks }) {
  const row = (name, title, ...mark) => {
    const label = element("div", { title }, ...mark, element("bdi", {}, title));
    label.dataset.row = name;
    return label;
  };
  const perTrack = (name, title) =>
    tracks.map((_, track) => row(name, tracks.length > 1 ? `${title} ${track}` : title));
  $("lanes").replaceChildren(...result.styles.map((style, channel) => row("lane", style, swatch(channel))));
  $("word-rows").replaceChildren(...perTrack("words", tracks.length > 1 ? "Track" : "Words"));
  $("speaker-rows").replaceChildren(...perTrack("speaker", "Speaker"));
  forgetLayout();
}

/** The track whose words are at this height, or -1. */
export const trackAt = (y) => layout.rows.words.findIndex(({ top, bottom }) => top <= y && y < bottom);

/** Call when the size or the theme has changed. */
export function forgetLayout() {
  layout = null;
}

function measure() {
  const { top } = canvas.getBoundingClientRect();
  const rows = { lane: [], words: [], speaker: [] };
  for (const label of $("rows").querySelectorAll("[data-row]")) {
    const box = label.getBoundingClientRect();
    const row = {
      top: box.top - top,
      bottom: box.bottom - top,
      middle: box.top - top + box.height / 2,
      height: box.height,
    };
    if (rows[label.dataset.row]) rows[label.dataset.row].push(row);
    else rows[label.dataset.row] = row;
  }
  rows.lanesTop = $("lanes").getBoundingClientRect().top - top;
  const colour = (name) => {
    canvas.style.color = `var(--${name})`; // a variable alone would give `light-dark(...)`, unresolved
    return getComputedStyle(canvas).color;
  };
  const colours = Object.fromEntries(
    ["ink", "muted", "line", "edge", "card", "hot", "calm", "accent"].map((name) => [name, colour(name)]),
  );
  colours.styles = Array.from({ length: STYLE_COLOURS }, (_, channel) => colour(`style-${channel}`));
  const { fontFamily, fontSize } = getComputedStyle(canvas);
  const font = (scale, weight = 400) => `${weight} ${scale * parseFloat(fontSize)}px ${fontFamily}`;
  return { rows, colours, font, chart: surface(canvas), overview: surface(overview) };
}

function surface(node) {
  const { width, height } = node.getBoundingClientRect();
  Object.assign(node, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
  const pen = Object.assign(node.getContext("2d"), { textBaseline: "middle", lineJoin: "round", lineCap: "round" });
  pen.scale(devicePixelRatio, devicePixelRatio);
  const fill = (colour, alpha, ...box) => {
    Object.assign(pen, { fillStyle: colour, globalAlpha: alpha }).fillRect(...box);
    pen.globalAlpha = 1;
  };
  const write = (text, left, y, colour, font) =>
    Object.assign(pen, { fillStyle: colour, font }).fillText(text, left, y);
  return { width, height, pen, fill, write };
}

/** Draws `span` seconds of the take from `start`, and all of it under the slider. `cursor` is a time, or null. */
export function draw(take, { start, span, peaks, cursor, following }) {
  layout ??= measure();
  const { colours, rows, chart } = layout;
  const x = (time) => ((time - start) / span) * chart.width;
  const scene = { ...layout, ...chart, take, peaks, start, end: start + span, x };

  chart.pen.clearRect(0, 0, chart.width, chart.height);
  drawGrid(scene);
  drawUtterances(scene);
  drawSound(scene);
  drawKeywords(scene);
  if (take.trace) {
    const runs = runsInView(scene);
    drawLanes(scene, runs);
    drawStress(scene, runs);
  }
  if (cursor !== null) chart.fill(following ? colours.hot : colours.ink, 0.7, x(cursor) - 0.5, 0, 1, rows.axis.top + 4);
  drawOverview({ ...scene, ...layout.overview });
}

/** A bar for each utterance, as high as its stress; alerts above, keywords below, and the part in view shaded. */
function drawOverview({ take, colours, start, end, pen, width, height, fill }) {
  const { duration, utterances } = take.result;
  const x = (time) => (Math.min(time, duration) / duration) * width;
  const box = (from, to, least) => [x(from), Math.max(least, x(to) - x(from))];
  pen.clearRect(0, 0, width, height);
  if (!duration) return;
  fill(colours.ink, 0.09, x(start), 0, Math.max(2, x(end) - x(start)), height);
  for (const utterance of utterances) {
    const level = utterance.stress?.level ?? 0.3;
    const [[left, length], tall] = [box(utterance.start, utterance.end, 1), 3 + level * (height - 21)];
    fill(level >= 0.5 ? colours.hot : colours.calm, 0.7, left, height - 9 - tall, length, tall);
  }
  for (const mark of take.marks) {
    const [left, length] = box(mark.start, mark.end, 5);
    if (mark.kind === "alert") fill(colours.hot, 1, left, 0, length, 7);
    else fill(colours.accent, 1, left, height - 7, length, 7);
  }
}

function drawGrid({ rows, colours, width, start, end, x, fill, write, font }) {
  const step = TICKS.find((seconds) => x(start + seconds) >= LEAST_TICK_PIXELS) ?? TICKS.at(-1);
  for (let time = Math.max(0, Math.floor(start / step)) * step; time <= end; time += step) {
    fill(colours.line, 0.55, x(time), 0, 1, rows.axis.top);
    fill(colours.edge, 1, x(time), rows.axis.top, 1, 4);
    if (x(time) >= 0 && x(time) + 40 < width)
      write(clock(time, false), x(time) + 5, rows.axis.middle, colours.muted, font(0.78));
  }
  const rules = [rows.speaker[0].top, rows.axis.top - 1];
  if (rows.lane.length) rules.push(rows.lanesTop, rows.stress.top);
  for (const y of rules) fill(colours.line, 1, 0, y, width, 1);
  rows.lane.forEach((lane, channel) => {
    fill(colours.styles[channel % STYLE_COLOURS], 0.4, 0, Math.round(lane.middle) - 0.5, width, 1);
  });
}
