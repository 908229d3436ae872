// The list of recordings: every file and spell of listening, kept in this browser until the user removes it.
//
// A recording has an id, a name, the time it was `added`, its `file` (none for the microphone), the `options` that it
// was heard with, its take as a blob of JSON (`saved`), and `facts` to rank it by. Only the take on show is parsed.

import { dropFromBanner } from "./banner.js";
import { $, agreed, element } from "./dom.js";
import { clock, count, figure, listed, tally } from "./marks.js";
import { askBeforeLeaving, forThisTab, inStore } from "./memory.js";
import { complain, sentence } from "./notices.js";
import { Take } from "./take.js";
import { currentTake, show } from "./timeline.js";

const byFact = (name) => (a, b) => (b.facts?.[name] ?? -1) - (a.facts?.[name] ?? -1);
const byName = (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true });
const ORDERS = {
  newest: (a, b) => b.added - a.added,
  sustained: byFact("sustained"),
  peak: byFact("peak"),
  alerts: byFact("alerts"),
  keywords: byFact("keywords"),
  name: byName,
};

export const recordings = new Set();
/** `open`: the take on show has changed. `retry`: the user chose the recording in `detail`, which has no result. */
export const recordingEvents = new EventTarget();

const unsaved = new Set();
let blank = currentTake();
let opening = null;

export const shown = () => currentTake().recording;
export const ranked = (some) =>
  [...some].sort((a, b) => ORDERS[$("order").value](a, b) || ORDERS.sustained(a, b) || byName(a, b));

export function add(fields) {
  const recording = { id: `${Date.now()}-${Math.random()}`, added: Date.now(), ...fields };
  const choose = element("button", { className: "choose", onclick: () => chosen(recording) });
  const onclick = () => confirmRemoval([recording], recording.name);
  const close = element("button", { className: "quiet", ariaLabel: `Remove ${recording.name}`, onclick }, "×");
  recording.item = element("li", {}, choose, close);
  recordings.add(recording);
  return recording;
}

/** Keeps the take as the recording's own. */
export async function save(take, options = take.recording.options) {
  const { recording, marks, result } = take;
  if (!recordings.has(recording)) return;
  const number = (kind) => marks.filter((mark) => mark.kind === kind).length;
  const about = listed([clock(result.duration, false), tally(marks)]);
  const facts = { ...result.summary?.stress, alerts: number("alert"), keywords: number("keyword"), about };
  const saved = new Blob([JSON.stringify(take)]);
  const { id, name, added, file } = Object.assign(recording, { options, facts, saved });
  list(recording);
  unsaved.add(recording);
  try {
    await inStore("put", { id, name, added, file, options, facts, saved });
    if (recording.saved === saved) unsaved.delete(recording);
  } catch {
    const message = "this browser's storage is full or blocked. Download what you need before you leave the page";
    complain("Cannot keep the results", { message });
  }
}

/** Puts a recording on show. With none, the chart is empty. */
export async function open(recording, take = recording?.take) {
  opening = recording;
  try {
    if (recording) take ??= new Take(recording, JSON.parse(await recording.saved.text()));
  } catch {
    return complain(`Cannot open ${recording.name}`, { message: "it is no longer in this browser's storage" });
  }
  if (opening !== recording) return;
  const before = shown();
  show(take ?? blank);
  forThisTab.stentorShown = recording?.id;
  list(before, recording);
  recordingEvents.dispatchEvent(new Event("open"));
}

/** An empty chart has the lanes of the chosen model. */
export function setBlank(result) {
  blank = new Take(null, { result });
  if (!shown()) show(blank);
}

async function chosen(recording) {
  if (!recording.saved && !recording.take)
    return recordingEvents.dispatchEvent(new CustomEvent("retry", { detail: recording }));
  await open(recording);
  $("readout").scrollIntoView({ block: "nearest" });
}

export function remove(some) {
  for (const recording of some) {
    recording.pending?.abort();
    for (const set of [recordings, unsaved]) set.delete(recording);
    recording.item.remove();
    dropFromBanner(recording.take);
    if (recording.saved) inStore("delete", recording.id).catch(() => {}); // then it was never stored
  }
  if (some.includes(shown())) open(null);
  list();
}

async function confirmRemoval(some, subject) {
  const reason = "The results are removed from this browser. Your own files and downloads are not touched.";
  if (some.some(({ saved }) => saved) && !(await agreed("Remove", subject, reason))) return;
  const ended = some.filter(({ take }) => !take?.live);
  for (const { pending } of ended) pending?.abort();
  // Out of storage before out of sight: a reload would cut the deletions short, and bring some back.
  await Promise.allSettled(ended.map(({ id }) => inStore("delete", id)));
  remove(ended);
  $("open").focus({ preventScroll: true });
}

/** Renews the items of the changed recordings, and moves only those that are out of order. */
export function list(...changed) {
  for (const recording of changed) if (recording) fill(recording);
  let place = $("recording-list").firstChild;
  for (const { item } of ranked(recordings)) {
    if (item === place) place = place.nextSibling;
    else $("recording-list").insertBefore(item, place);
  }
  $("recordings").hidden = !recordings.size;
  $("recordings-count").textContent = recordings.size;
  $("apply-all").hidden = [...recordings].filter(({ file }) => file).length < 2;
}

function fill(recording) {
  const { item, name, facts, pending, error, take } = recording;
  const state = take?.live ? "Listening" : pending ? "Waiting for results…" : error && sentence(error.message);
  const level = facts?.[$("order").value === "peak" ? "peak" : "sustained"];
  item.firstChild.ariaCurrent = recording === shown() ? "true" : null;
  item.lastChild.disabled = !!take?.live;
  item.firstChild.replaceChildren(
    element("bdi", { title: name }, name),
    element("span", { className: "level" }, ...(level === undefined ? [] : figure(level))),
    element("span", { className: `hint ${error ? "failed" : facts?.alerts ? "hot" : ""}` }, state || facts?.about),
  );
}

/** Lists what earlier visits kept, and opens what this tab had on show. */
export async function restore() {
  const kept = (await inStore("getAll").catch(() => [])).map(add);
  list(...kept);
  const last = kept.find(({ id }) => id === forThisTab.stentorShown);
  if (last && !shown()) await open(last);
}

$("order").addEventListener("change", () => list(...recordings));
$("remove-all").addEventListener("click", () => confirmRemoval([...recordings], count(recordings.size, "recording")));
askBeforeLeaving(() => unsaved.size);
