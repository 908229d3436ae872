// Recognizing files, one at a time. A recording's `pending` is the AbortController of its turn, under `wanted` options.

import { lost, upload } from "./api.js";
import { $ } from "./dom.js";
import { percent } from "./marks.js";
import { askBeforeLeaving } from "./memory.js";
import { complain } from "./notices.js";
import { Problem } from "./problem.js";
import { add, list, open, ranked, recordings, remove, save, shown } from "./recordings.js";
import { Take } from "./take.js";

const FILE_FAULTS = ["bad_audio", "over_limit"]; // any other would be the same for the next file
// Asterisk's recordings have no header, only these names.
const RAW = {
  ulaw: { encoding: "mulaw", sample_rate: 8000 },
  alaw: { encoding: "alaw", sample_rate: 8000 },
  sln: { encoding: "pcm_s16le", sample_rate: 8000 },
  sln16: { encoding: "pcm_s16le", sample_rate: 16000 },
};

let asked = { recordings: [], over: null }; // what the user last opened, and what was on show then
let working = null;
let finished = 0;

const pending = () => [...recordings].filter((recording) => recording.pending);

/** The files that a change of options is meant for: those that are on their way, or else the one on show. */
export function subjects() {
  const coming = asked.over === shown() ? asked.recordings.filter((recording) => recordings.has(recording)) : [];
  return coming.length ? coming : shown()?.file ? [shown()] : [];
}

/** `files` is a list of [path, File]. Several are ranked, and the first in rank goes on show. */
export function openFiles(files, options) {
  const stamp = (name, { size, lastModified }) => [name, size, lastModified].join();
  const known = new Map([...recordings].map((each) => [each.file && stamp(each.name, each.file), each]));
  const added = Date.now();
  const opened = files.map(([name, file]) => known.get(stamp(name, file)) ?? add({ name, file, added }));
  if (files.length > 1) $("order").value = "sustained";
  return ask(opened, options);
}

export function ask(some, options) {
  asked = { recordings: some, over: shown() };
  return recognize(some, () => options);
}

/** `change` gives each recording's options from those that it has. Resolves to the first error, once all are done. */
export async function recognize(some, change) {
  for (const recording of some) {
    const own = recording.pending ? recording.wanted : (recording.options ?? recording.wanted);
    const raw = RAW[recording.name.split(".").at(-1).toLowerCase()];
    recording.pending?.abort();
    Object.assign(recording, { wanted: { ...change(own), raw }, pending: new AbortController(), error: null });
  }
  list(...some);
  await (working ??= work().finally(() => (working = null)));
  return some.find(({ error }) => error)?.error;
}

async function work() {
  const next = () => subjects().find((recording) => recording.pending && recordings.has(recording)) ?? pending()[0];
  for (finished = 0; next(); await showAsked()) await takeTurn(next());
  $("progress").hidden = true;
}

async function takeTurn(recording) {
  const { signal } = recording.pending;
  try {
    const take = new Take(recording, { result: await resultOf(recording, signal) });
    signal.throwIfAborted();
    recording.pending = null;
    save(take, recording.wanted);
    if (recording === shown()) await open(recording, take);
  } catch (error) {
    if (signal.aborted) return;
    const failed = FILE_FAULTS.includes(error.code) ? [recording] : pending();
    for (const each of failed) Object.assign(each, { pending: null, error });
    list(...failed);
    const isAlone = !finished && !pending().length;
    if (isAlone || !FILE_FAULTS.includes(error.code)) complain(`Cannot recognize ${recording.name}`, error);
    if (isAlone && FILE_FAULTS.includes(error.code) && !recording.saved) remove([recording]);
  }
  finished++;
}

async function showAsked() {
  const coming = asked.over === shown() ? asked.recordings : [];
  if (!coming.length || subjects().some((recording) => recording.pending)) return;
  const [best] = ranked(coming.filter((recording) => recordings.has(recording) && recording.saved && !recording.error));
  if (!best) return; // they stay the subjects, for options that are mended
  asked.recordings = [];
  await open(best);
  if (coming.length > 1) $("recordings").scrollIntoView({ block: "nearest" }); // a narrow page has it far below
}

async function resultOf({ name, file, wanted }, signal) {
  showProgress(name);
  let line = "";
  const options = { ...wanted, trace: true };
  for await (const text of upload("v1/recognize?progress=true", file, options, signal, new TextDecoderStream())) {
    const [first, ...others] = text.split("\n");
    line += first;
    for (const next of others) {
      const { progress, result, error } = JSON.parse(line);
      if (error) throw new Problem(error);
      if (result) return result;
      showProgress(name, progress);
      line = next;
    }
  }
  throw lost();
}

/** With no `share`, the file is still on its way to the server. */
function showProgress(name, share) {
  const total = finished + pending().length;
  $("progress").hidden = false;
  $("progress-name").textContent = `Recognizing ${total > 1 ? `${finished + 1} of ${total}: ` : ""}${name}`;
  $("progress-share").textContent = share === undefined ? "Sending" : percent(share);
  if (share === undefined && total === 1) $("progress-bar").removeAttribute("value");
  else $("progress-bar").value = (finished + (share ?? 0)) / total;
}

$("cancel").addEventListener("click", () => {
  const stopped = pending();
  for (const recording of stopped) {
    recording.pending.abort();
    recording.pending = null;
  }
  asked.recordings = asked.recordings.filter((recording) => !stopped.includes(recording));
  remove(stopped.filter(({ saved }) => !saved));
  list(...stopped);
  $("open").focus();
});
askBeforeLeaving(() => pending().length);
