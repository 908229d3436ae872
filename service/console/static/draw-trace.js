// The rows that are drawn frame by frame: sound, lanes and stress. Probability is thickness, never just colour.

import { STYLE_COLOURS } from "./marks.js";
import { PEAK_STEP } from "./sound.js";

const POINT_PIXELS = 2.5; // frames that would be narrower are pooled
const QUIETEST_DECIBELS = 54;
const ALERT_HEIGHT = 19;

/** Groups of `size` steps, as [first, left, right] in pixels. They are fixed in time, so they do not shimmer. */
function* groupsInView({ start, end, x }, step, size) {
  for (
    let first = Math.max(0, Math.floor(start / step / size) - 2) * size;
    (first - 2 * size) * step < end;
    first += size
  ) {
    yield [first, x(first * step), x((first + size) * step)];
  }
}

const groupSize = ({ x }, step, pixels) => Math.max(1, Math.round(pixels / (x(step) - x(0))));

/** Each stretch of speech in view, as a list of {left, x, right, channel, level, scores}. */
export function runsInView(scene) {
  const step = scene.take.result.frame_step;
  const size = groupSize(scene, step, POINT_PIXELS);
  const runs = [[]];
  for (const [first, left, right] of groupsInView(scene, step, size)) {
    const mean = scene.take.meanOf(first, first + size);
    if (mean) runs.at(-1).push({ ...mean, left, right, x: (left + right) / 2 });
    else if (runs.at(-1).length) runs.push([]);
  }
  return runs.filter((run) => run.length);
}

/** Continues the path from edge to edge of the run, rounding each corner. */
function follow(pen, run, height) {
  pen.lineTo(run[0].left, height(run[0]));
  run.forEach((point, index) => {
    const next = run[index + 1] ?? point;
    pen.quadraticCurveTo(point.x, height(point), point.right, (height(point) + height(next)) / 2);
  });
}

/** One side of a ribbon along `middle`, with rounded ends. */
function ribbon(pen, run, middle, height) {
  const [first, last] = [run[0], run.at(-1)];
  const round = Math.min(5, (last.right - first.left) / 2);
  const inner = run.filter((point) => point.left >= first.left + round && point.right <= last.right - round);
  pen.moveTo(first.left, middle);
  pen.quadraticCurveTo(first.left, height(inner[0] ?? first), first.left + round, height(inner[0] ?? first));
  if (inner.length) follow(pen, inner, height);
  pen.quadraticCurveTo(last.right, height(inner.at(-1) ?? last), last.right, middle);
}

export function drawSound(scene) {
  const { peaks, rows, colours, fill } = scene;
  const size = groupSize(scene, PEAK_STEP, 3.5);
  for (const [first, left, right] of groupsInView(scene, PEAK_STEP, size)) {
    if (first >= peaks.length) break;
    const decibels = 20 * Math.log10(Math.max(...peaks.slice(first, first + size)) / 32768);
    const loudness = Math.min(1, Math.max(0, 1 + decibels / QUIETEST_DECIBELS));
    const height = Math.max(1, loudness ** 2 * rows.sound.height);
    fill(colours.calm, 0.8, left, rows.sound.middle - height / 2, 0.55 * (right - left), height);
  }
}

export function drawLanes({ pen, rows, colours }, runs) {
  const middles = rows.lane.map((lane) => Math.round(lane.middle));
  rows.lane.forEach(({ height }, channel) => {
    const middle = middles[channel];
    pen.beginPath();
    for (const side of [-0.46, 0.46]) {
      for (const run of runs) ribbon(pen, run, middle, (point) => middle + side * height * point.scores[channel]);
    }
    Object.assign(pen, { fillStyle: colours.styles[channel % STYLE_COLOURS], globalAlpha: 0.72 }).fill();
  });

  // The path is bold while it stays in a channel, and a hairline as it moves to another.
  const [stays, moves] = [new Path2D(), new Path2D()];
  for (const run of runs) {
    run.forEach(({ channel, left, right }, index) => {
      const before = run[index - 1]?.channel;
      if (before !== channel) stays.moveTo(left, middles[channel]);
      stays.lineTo(right, middles[channel]);
      if (before === channel || !index) return;
      moves.moveTo(left, middles[before]);
      moves.lineTo(left, middles[channel]);
    });
  }
  Object.assign(pen, { strokeStyle: colours.ink, lineWidth: 1, globalAlpha: 0.42 }).stroke(moves);
  Object.assign(pen, { lineWidth: 2.5, globalAlpha: 1 }).stroke(stays);
}

export function drawStress(scene, runs) {
  const { pen, take, rows, colours, width } = scene;
  const threshold = take.recording?.options.alert.threshold;
  const [top, bottom] = [rows.stress.top + ALERT_HEIGHT + 5, rows.stress.bottom - 1];
  const y = (level) => bottom - level * (bottom - top);
  const heat = pen.createLinearGradient(0, y(0.25), 0, y(0.7));
  heat.addColorStop(0, colours.calm);
  heat.addColorStop(1, colours.hot);

  const [line, area] = [new Path2D(), new Path2D()];
  for (const run of runs) {
    line.moveTo(run[0].left, y(run[0].level));
    area.moveTo(run[0].left, bottom);
    for (const path of [line, area]) follow(path, run, (point) => y(point.level));
    area.lineTo(run.at(-1).right, bottom);
  }
  Object.assign(pen, { fillStyle: heat, globalAlpha: 0.2 }).fill(area);
  Object.assign(pen, { strokeStyle: heat, lineWidth: 1.5, globalAlpha: 1 }).stroke(line);

  pen.setLineDash([3, 5]);
  pen.beginPath();
  pen.moveTo(0, Math.round(y(threshold)) + 0.5);
  pen.lineTo(width, Math.round(y(threshold)) + 0.5);
  Object.assign(pen, { strokeStyle: colours.edge, lineWidth: 1 }).stroke();
  pen.setLineDash([]);
  drawAlerts(scene);
}

/** Solid over the stressed speech that raised it, and pale for as long as it stays raised. */
function drawAlerts({ take, rows, colours, start, end, x, fill, write, font }) {
  const top = rows.stress.top + 1;
  for (const mark of take.marks) {
    const until = mark.cleared?.time ?? take.result.duration;
    if (mark.kind !== "alert" || mark.start > end || until < start) continue;
    const [left, right] = [x(mark.start), Math.max(x(mark.end), x(mark.start) + 58)];
    fill(colours.hot, 0.18, left, top, x(until) - left, ALERT_HEIGHT);
    fill(colours.hot, 1, left, top, right - left, ALERT_HEIGHT);
    const from = Math.max(left, Math.min(0, right - 58)) + 6; // stays in view while its alert does
    write("▲ Alert", from, top + 0.5 + ALERT_HEIGHT / 2, colours.card, font(0.87, 650));
  }
}
