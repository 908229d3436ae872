// The large figures above the chart. During speech they follow the trace; in a pause they give the last utterance.

import { $, setText } from "./dom.js";
import { gauge, listed, percent, said, swatch, who } from "./marks.js";
import { lastBefore } from "./take.js";

const LENGTHS = { long: 22, longer: 70 }; // letters; the type shrinks, and nothing is cut off
const CAPTION_WORDS = 20;

/** A long transcript is shown a part at a time, so that the chart below stays still. */
function captionAt({ transcript_words: words = [] }, time) {
  const size = Math.ceil(words.length / Math.ceil(words.length / CAPTION_WORDS));
  const first = size * Math.floor(Math.max(0, lastBefore(words, time)) / size);
  const part = words.slice(first, first + size).map(({ word }) => word);
  return listed([first > 0 && "…", ...part, first + size < words.length && "…"], " ");
}

export function showReadout(take, time) {
  const speech = take.inProgress();
  const provisional = speech?.start <= time;
  const utterance = provisional ? speech : take.utteranceAt(time);
  const isNow = provisional || time <= utterance?.end;
  const stress = (isNow && take.stressAt(time, utterance)) || utterance?.stress;
  const isInside = ({ kind, start, end }) => kind === "keyword" && end > utterance.start && start < utterance.end;
  const keywords = utterance ? take.marks.filter(isInside) : [];
  const heard = utterance ? said({ ...utterance, keywords, transcript: captionAt(utterance, time) }) : "";
  const isCommand = !provisional && heard && heard === utterance.text;

  $("readout").classList.toggle("past", !!utterance && !isNow);
  setText($("now-label"), provisional ? "Hearing" : utterance && !isNow ? "Last heard" : "Heard");
  $("now-text").classList.toggle("absent", provisional || !heard);
  for (const [name, length] of Object.entries(LENGTHS)) $("now-text").classList.toggle(name, heard.length > length);
  setText($("now-text"), provisional ? heard.replace(/…?$/, "…") : utterance ? heard || "no match" : "");
  setText($("now-confidence"), isCommand ? `${percent(utterance.confidence)} sure` : "");
  setText($("now-keywords"), [...new Set(keywords.map(({ word }) => word))].join(", "));
  setText($("now-style"), stress?.style ?? "");
  setText($("now-level"), stress ? percent(stress.level) : "");
  setText($("now-speaker"), utterance ? who(utterance) : "");
  $("now-swatch").hidden = !stress;
  if (stress) swatch(take.result.styles.indexOf(stress.style), $("now-swatch"));
  gauge(stress?.level ?? 0, $("now-gauge"));
  $("now-alert").hidden = !take.alertAt(time, utterance);
}
