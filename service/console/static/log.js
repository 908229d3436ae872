// The table of utterances, keywords and alerts, in order of time: the chart, in words.

import { $, element } from "./dom.js";
import { clock, paintGauge, paintSwatch, percent, speakerName } from "./marks.js";

const times = new WeakMap();
const cell = (className, ...children) => element("td", { className }, ...children);
const aside = (text, className = "") => element("small", { className }, ` ${text}`);
const timeOf = (entry) => entry.start ?? entry.time;

export function showLog({ utterances, alerts, styles }) {
  const rows = new DocumentFragment();
  const keywords = utterances.flatMap((utterance) => utterance.keywords ?? []);
  for (const entry of [...utterances, ...keywords, ...alerts].sort((a, b) => timeOf(a) - timeOf(b)))
    rows.append(rowOf(entry, styles));
  $("log-empty").hidden = rows.hasChildNodes();
  $("log").replaceChildren(rows);
}

/** An utterance is final only after any alert or keyword within it, so it may belong before the last row. */
export function addToLog(entry, styles) {
  const frame = $("log-frame");
  const following = frame.scrollTop + frame.clientHeight >= frame.scrollHeight - 8;
  let before = $("log").lastChild;
  while (before && times.get(before) > timeOf(entry) - (entry.words ? 1e-6 : 0)) before = before.previousSibling;
  $("log").insertBefore(rowOf(entry, styles), before ? before.nextSibling : $("log").firstChild);
  $("log-empty").hidden = true;
  if (following) frame.scrollTop = frame.scrollHeight;
}

export function onLogTime(go) {
  $("log").addEventListener("click", ({ target }) => target.closest("button") && go(times.get(target.closest("tr"))));
}

function rowOf(entry, styles) {
  const time = clock(timeOf(entry));
  const button = element("button", { className: "quiet", ariaLabel: `Go to ${time}` }, time);
  const cells = entry.state ? alertCells : entry.word ? keywordCells : utteranceCells;
  const row = element("tr", {}, cell("", button), ...cells(entry, styles));
  times.set(row, timeOf(entry));
  return row;
}

function alertCells({ state }) {
  return [element("td", { colSpan: 4, className: state === "raised" ? "flag" : "absent" }, `Stress alert ${state}`)];
}

function keywordCells({ word, confidence }) {
  const sure = aside(percent(confidence), "confidence");
  return [element("td", { colSpan: 4, className: "keyword" }, element("span", { className: "flag" }, `Keyword: ${word}`), sure)];
}

function utteranceCells({ text, confidence, intent, values = {}, stress, speaker }, styles) {
  const notes = [
    ...(intent ? [`intent: ${intent}`] : []),
    ...Object.entries(values).map(([name, value]) => `${name} = ${value}`),
  ];
  const said = element("bdi", { className: text ? "said" : "absent" }, text || "no match");
  const style = stress
    ? [paintSwatch(element("i", { className: "swatch" }), styles.indexOf(stress.style)), stress.style]
    : [];
  const level = stress
    ? [
        element("span", { className: "figure" }, percent(stress.level)),
        paintGauge(element("span", { className: "gauge" }), stress.level),
      ]
    : [];
  return [
    cell("", said, text && aside(percent(confidence), "confidence"), ...notes.map((note) => aside(note))),
    cell("of-stress", ...style),
    cell("of-stress", ...level),
    cell(speaker?.name ? "" : "absent", element("bdi", {}, speakerName(speaker) || "–")),
  ];
}
