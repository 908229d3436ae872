// What is drawn utterance by utterance: words, keywords and speakers.

import { said, who } from "./marks.js";
import { lastBefore } from "./take.js";

const SPACE = 5; // pixels between labels
const CAPTION_PIXELS = 220; // long speech is written in captions of about this much time, so words stay near their sound
const SIZES = [1, 0.86, 0.86, 0.8]; // of the usual size, tried in turn
const LINES = [1, 1, 2, 3];

export function drawUtterances(scene) {
  const { take, rows, colours, start, end, width, x, fill } = scene;
  const speech = take.inProgress();
  take.tracks.forEach((utterances, track) => {
    const [words, speaker] = [rows.words[track], rows.speaker[track]];
    const inView = utterances.slice(Math.max(0, lastBefore(utterances, start)), lastBefore(utterances, end) + 2);
    inView.forEach((utterance, index) => {
      const [left, right] = [x(utterance.start), x(utterance.end)];
      const next = inView[index + 1] ?? speech;
      const limit = Math.min(next ? x(next.start) - SPACE : Infinity, Math.max(right, width));
      if (right < 0 || left > width) return;
      fill(colours.calm, 0.07, left, 0, right - left, rows.axis.top);
      drawWords(scene, words, utterance, limit);
      const name = who({ ...utterance, track: null });
      if (!name) return;
      fill(colours.calm, 0.22, left, speaker.top + 6, right - left, speaker.height - 12);
      const from = Math.max(left, Math.min(0, right - 60)) + SPACE; // stays in view while its utterance does
      const colour = name === "unknown" ? colours.muted : colours.ink;
      caption(scene, name, { left: from, limit, y: speaker.middle + 0.5, colour, weight: 500, tries: [1] });
    });
  });
  if (!speech) return;
  const [left, y] = [Math.max(0, Math.min(x(speech.start), width - CAPTION_PIXELS)), wordLine(rows.words[0])];
  const free = x(take.result.utterances.at(-1)?.end ?? -Infinity) + SPACE;
  caption(scene, `${speech.text}…`, {
    left: Math.max(left, free),
    limit: width,
    y,
    colour: colours.muted,
    weight: 500,
  });
}

const wordLine = (row) => row.middle - 3;

/** A stroke marks each word's own time, under the captions. */
function drawWords(scene, row, utterance, limit) {
  const { colours, x, fill } = scene;
  const words = utterance.transcript ? utterance.transcript_words : utterance.words;
  const [y, strokes] = [wordLine(row), row.bottom - 5];
  if (!words.length) {
    const [left, right] = [x(utterance.start), x(utterance.end)];
    const from = Math.max(left, Math.min(0, right - 70));
    fill(colours.edge, 0.6, left, strokes + 1, right - left, 1);
    const [colour, weight] = said(utterance) ? [colours.ink, 600] : [colours.muted, 400];
    return caption(scene, said(utterance) || "no match", { left: from, limit, y, colour, weight });
  }
  const groups = [];
  for (const word of words) {
    fill(colours.ink, 0.85, x(word.start) + 1, strokes, Math.max(1, x(word.end) - x(word.start) - 2), 2);
    const isFull = !groups.length || x(word.start) - x(groups.at(-1)[0].start) > CAPTION_PIXELS;
    if (isFull && (!groups.length || x(utterance.end) - x(word.start) > CAPTION_PIXELS / 3)) groups.push([]);
    groups.at(-1).push(word);
  }
  groups.forEach((group, index) => {
    const stop = groups[index + 1] ? x(groups[index + 1][0].start) - SPACE : limit;
    const text = group.map(({ word }) => word).join(" ");
    caption(scene, text, { left: x(group[0].start), limit: stop, y, colour: colours.ink, weight: 600 });
  });
}

/** Writes the text between `left` and `limit`, smaller and on more lines as it must. Only then is it cut short. */
function caption({ pen, write, font }, text, { left, limit, y, colour, weight, tries = [...LINES.keys()] }) {
  const fits = (line) => left + pen.measureText(line).width <= limit;
  let lines;
  for (const attempt of tries) {
    pen.font = font(SIZES[attempt], weight);
    lines = [];
    for (const word of text.split(" ")) {
      if (lines.length && (lines.length === LINES[attempt] || fits(`${lines.at(-1)} ${word}`)))
        lines.push(`${lines.pop()} ${word}`);
      else lines.push(word);
    }
    if (lines.every(fits)) break;
  }
  const height = 1.14 * parseFloat(pen.font.match(/[\d.]+px/));
  lines.forEach((line, index) => {
    const letters = [...line];
    const fitting = Math.floor((letters.length * (limit - left)) / pen.measureText(line).width) - 1;
    const shown = fits(line) ? line : fitting >= 2 ? `${letters.slice(0, fitting).join("")}…` : "";
    write(shown, left, y + (index - (lines.length - 1) / 2) * height, colour, pen.font);
  });
}

/** A label over the sound of each. */
export function drawKeywords({ take, pen, rows, colours, start, end, width, x, write, font }) {
  pen.font = font(0.9, 650);
  for (const mark of take.marks) {
    if (mark.kind !== "keyword" || mark.start > end || mark.end < start) continue;
    const length = pen.measureText(`◆ ${mark.word}`).width + 14;
    const left = Math.min(x(mark.start), Math.max(width, x(mark.end)) - length);
    pen.beginPath();
    pen.roundRect(left, rows.sound.middle - 10, Math.max(length, x(mark.end) - left), 20, 5);
    Object.assign(pen, { fillStyle: colours.accent }).fill();
    write(`◆ ${mark.word}`, left + 7, rows.sound.middle + 0.5, colours.card, pen.font);
  }
}
