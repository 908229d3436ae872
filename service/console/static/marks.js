// How figures, words, styles and speakers are shown, wherever they appear.

import { element } from "./dom.js";

export const STYLE_COLOURS = 7;

export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const listed = (parts, between = " · ") => parts.filter(Boolean).join(between);
export const timeOfDay = (milliseconds) => new Date(milliseconds).toLocaleTimeString();

export function clock(seconds, tenths = true) {
  const all = Math.round(seconds * 10);
  const whole = `${Math.floor(all / 600)}:${String(Math.floor(all / 10) % 60).padStart(2, "0")}`;
  return tenths ? `${whole}.${all % 10}` : whole;
}

/** Such as "2 alerts, 1 keyword", or "". */
export function tally(marks) {
  const numbers = ["alert", "keyword"].map((name) => [marks.filter(({ kind }) => kind === name).length, name]);
  return listed(
    numbers.map(([number, name]) => number && count(number, name)),
    ", ",
  );
}

/** All that is known of an utterance's words, or "". */
export function said({ transcript, text, keywords = [] }) {
  return (
    transcript ||
    text ||
    keywords
      .map(({ word }) => `… ${word} …`)
      .join(" ")
      .replaceAll("… …", "…")
  );
}

/** Of an utterance, an alert or a summary's voice. Voices and tracks have the numbers that downloads give them. */
export function who({ speaker, voice = null, track = null }) {
  const name = typeof speaker === "string" ? speaker : speaker?.name;
  const label = voice !== null ? `voice ${voice}` : track !== null && `track ${track}`;
  return listed([name, label]) || (speaker ? "unknown" : "");
}

export function swatch(channel, node = element("i", { className: "swatch" })) {
  node.style.setProperty("--colour", `var(--style-${channel % STYLE_COLOURS})`);
  return node;
}

export function gauge(level, node = element("span", { className: "gauge" })) {
  node.style.setProperty("--share", percent(level));
  node.style.setProperty("--colour", level >= 0.5 ? "var(--hot)" : "var(--calm)");
  return node;
}

export const figure = (level) => [element("span", { className: "figure" }, percent(level)), gauge(level)];

/** An utterance in words, for a screen reader. */
export function spoken(utterance) {
  const { stress } = utterance;
  const how = stress ? [stress.style, `stress ${percent(stress.level)}`] : [];
  return listed([said(utterance) || "no match", ...how, who(utterance)], ", ");
}
