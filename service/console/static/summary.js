// The server's summary of a finished take: its figures, for each voice too, and its most stressed moments.

import { $, element } from "./dom.js";
import { clock, figure, listed, percent, who } from "./marks.js";

const LEAST_LEVEL = 0.2; // a calm call has top moments too, but none worth hearing

const cell = (className, ...children) => element("td", { className }, ...children);

export function showSummary({ summary }, go) {
  $("summary").hidden = !summary?.utterances;
  if (!summary) return;
  const parts = summary.voices ?? summary.tracks ?? [];
  $("summary-rows").replaceChildren(rowOf("Everyone", summary), ...parts.map((part) => rowOf(who(part), part)));
  const moments = summary.moments.filter(({ level }) => level >= LEAST_LEVEL);
  $("moments").hidden = !moments.length;
  $("moment-list").replaceChildren(...moments.map((moment) => itemOf(moment, go)));
}

function rowOf(name, { talk_time, stress, alerts, keywords }) {
  const spotted = Object.entries(keywords).map(([word, times]) => (times > 1 ? `${word} ×${times}` : word));
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, element("bdi", {}, name || "unknown")),
    cell("", clock(talk_time, false)),
    ...["sustained", "peak"].map((name) => cell("level of-stress", ...(stress ? figure(stress[name]) : []))),
    cell(alerts ? "hot of-stress" : "absent of-stress", String(alerts)),
    cell(spotted.length ? "spotted" : "absent", listed(spotted, ", ") || "none"),
  );
}

function itemOf(moment, go) {
  const { start, level, style, text } = moment;
  const title = element("b", { className: level >= 0.5 ? "hot" : "" }, `${percent(level)} ${style} `);
  const about = element("span", { className: "hint" }, `${listed([clock(start), who(moment)])} `);
  return element("li", {}, element("button", { onclick: () => go(moment) }, title, about, element("bdi", {}, text)));
}
