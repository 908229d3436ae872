// The table of utterances, keywords and alerts: the chart, in words.

import { $, element } from "./dom.js";
import { clock, figure, listed, percent, said, swatch, timeOfDay, who } from "./marks.js";

const levelOf = (entry) => entry.stress?.level ?? entry.level ?? -1;
const byTime = (a, b) => a.start - b.start || !!a.kind - !!b.kind; // an utterance, then the marks within it
const ORDERS = { time: byTime, stress: (a, b) => levelOf(b) - levelOf(a) || byTime(a, b) };

const cell = (className, ...children) => element("td", { className }, ...children);
const aside = (text, className = "") => text && element("small", { className }, ` ${text}`);
const [entries, rows] = [new WeakMap(), new WeakMap()];
let [take, order, current, playing] = [null, "time", null, null];

export function showLog(next) {
  take = next;
  const sorted = new DocumentFragment();
  for (const entry of [...take.result.utterances, ...take.marks].sort(ORDERS[order])) sorted.append(rowOf(entry));
  $("log-empty").hidden = sorted.hasChildNodes();
  $("log").replaceChildren(sorted);
}

/** Adds the entry's row, or renews it. An utterance is final only after the marks within it. */
export function putInLog(entry) {
  const frame = $("log-frame");
  const following = order === "time" && frame.scrollTop + frame.clientHeight >= frame.scrollHeight - 8;
  rows.get(entry)?.remove();
  let before = $("log").lastChild;
  while (before && ORDERS[order](entries.get(before), entry) > 0) before = before.previousSibling;
  $("log").insertBefore(rowOf(entry), before ? before.nextSibling : $("log").firstChild);
  $("log-empty").hidden = true;
  if (following) frame.scrollTop = frame.scrollHeight;
}

/** Shades the entry at the cursor, and turns the button of the one that plays into Pause. */
export function markInLog(atCursor, isPlaying) {
  const [row, button] = [rows.get(atCursor), isPlaying ? rows.get(atCursor)?.querySelector("button") : null];
  if (row === current && button === playing) return;
  if (current) current.ariaCurrent = null;
  if (row) row.ariaCurrent = "true";
  playing?.classList.remove("on");
  button?.classList.add("on");
  [current, playing] = [row, button];
}

export function onLogEntry(go) {
  $("log").addEventListener("click", ({ target }) => {
    const isSelecting = !target.closest("button") && !getSelection().isCollapsed;
    if (target.closest("tr") && !isSelecting) go(entries.get(target.closest("tr")));
  });
}

function rowOf(entry) {
  const [time, day] = [clock(entry.start), take.timeOfDay(entry.start)];
  const icon = $("play").firstElementChild.cloneNode(true);
  const button = element("button", { className: "quiet", ariaLabel: `Play or pause ${time}` }, icon, time);
  const cells = { alert: alertCells, keyword: keywordCells }[entry.kind] ?? utteranceCells;
  const when = cell("when", button, day && aside(timeOfDay(day)));
  const speaker = cell("who", element("bdi", {}, who(entry)));
  const row = element("tr", { className: entry.kind ?? "utterance" }, when, ...cells(entry), speaker);
  entries.set(row, entry);
  rows.set(entry, row);
  return row;
}

function alertCells({ time, level, text, cleared }) {
  const span = listed([`raised at ${clock(time)}`, cleared && `cleared at ${clock(cleared.time)}`], ", ");
  const words = text && element("q", {}, text);
  const what = cell("what", element("span", { className: "flag" }, "Stress alert"), aside(span), words);
  return [what, cell("style of-stress"), cell("level of-stress", ...figure(level))];
}

function keywordCells({ word, confidence }) {
  const label = element("span", { className: "flag spotted" }, "Keyword: ", element("bdi", {}, word));
  return [cell("what", label, aside(percent(confidence))), cell("style of-stress"), cell("level of-stress")];
}

function utteranceCells(utterance) {
  const { text, transcript, confidence, intent, values = {}, stress } = utterance;
  const words = said(utterance);
  const notes = [
    text && (transcript ? `matched “${text}”, ${percent(confidence)}` : percent(confidence)),
    intent && `intent: ${intent}`,
    ...Object.entries(values).map(([name, value]) => `${name} = ${value}`),
  ];
  const heard = element("bdi", { className: words ? "said" : "absent" }, words || "no match");
  return [
    cell("what", heard, ...notes.map((note) => aside(note))),
    cell("style of-stress", ...(stress ? [swatch(take.result.styles.indexOf(stress.style)), stress.style] : [])),
    cell("level of-stress", ...(stress ? figure(stress.level) : [])),
  ];
}

for (const name of Object.keys(ORDERS)) {
  $(`by-${name}`).addEventListener("click", ({ currentTarget }) => {
    $(`by-${order}`).parentNode.ariaSort = null;
    currentTarget.parentNode.ariaSort = name === "time" ? "ascending" : "descending";
    order = name;
    if (take) showLog(take);
    $("log-frame").scrollTop = 0;
  });
}
