// Listing, enrolling and deleting speakers.

import { json, request } from "./api.js";
import { $, agreed, element, onFiles, onPress } from "./dom.js";
import { count } from "./marks.js";
import { askBeforeLeaving } from "./memory.js";
import { openMicrophone } from "./microphone.js";
import { remark } from "./notices.js";
import { wavOf } from "./sound.js";

const RECORDING_SECONDS = 15;

export const rosterEvents = new EventTarget();

const report = (outcome) => remark($("enrol-status"), outcome);
const pathOf = (name) => `v1/speakers/${encodeURIComponent(name)}`;
let endRecording = null; // while recording: call with whether to keep it
let busy = false;
let unsent = null; // recordings that the server has not taken yet

export async function loadSpeakers() {
  const { speakers } = await json("v1/speakers");
  const nobody = element("li", { className: "hint" }, "Nobody is enrolled yet.");
  $("speakers").replaceChildren(...(speakers.length ? speakers.map(itemOf) : [nobody]));
  return speakers;
}

function itemOf({ name, clips, seconds }) {
  const onclick = () => change(() => remove(name));
  return element(
    "li",
    {},
    element("bdi", { title: name }, name),
    element("span", { className: "hint" }, `${count(clips, "clip")}, ${Math.round(seconds)} s`),
    element("button", { className: "quiet", ariaLabel: `Delete ${name}`, onclick }, "Delete"),
  );
}

/** One change at a time. `work` resolves to what it did, or to nothing if the user thought better of it. */
async function change(work) {
  if (busy) return;
  busy = true;
  try {
    const done = await work();
    if (!done) return;
    await loadSpeakers();
    report(done);
    rosterEvents.dispatchEvent(new Event("change"));
  } catch (error) {
    report(error);
  } finally {
    busy = false;
  }
}

async function remove(name) {
  const reason = "The name, its stored features and its voiceprints are removed for everyone on this server, for good.";
  if (!(await agreed("Delete", name, reason))) return null;
  await request(pathOf(name), { method: "DELETE" });
  $("name").focus(); // the button that had the focus is about to go
  return `Deleted ${name}.`;
}

/** Enrols under the name in the form. The recordings are kept until the server takes them, or the user gives up. */
async function enrol(recordings, force = false) {
  const name = $("name").value.trim();
  const body = new FormData();
  for (const recording of recordings) body.append("files", recording);
  body.append("model", $("model").value);
  body.append("force", force);
  keep(recordings);
  const exists = (await loadSpeakers()).some((speaker) => speaker.name === name.normalize());
  const reason = "That name is enrolled already. Add these recordings only if they are of the same person.";
  if (exists && !force && !(await agreed("Add to", name, reason)))
    return report("Not enrolled. Type another name, and try again.");
  report("Enrolling…");
  await request(pathOf(name), { method: "POST", body }).catch((error) => {
    $("enrol-force").hidden = error.code !== "different_speaker";
    throw error;
  });
  keep(null);
  $("name").value = "";
  return `${exists ? "Added to" : "Enrolled"} ${name}.`;
}

function keep(recordings) {
  if ($("unsent").contains(document.activeElement) && !recordings) $("name").focus();
  unsent = recordings;
  $("enrol-force").hidden = true;
  $("unsent").hidden = !recordings;
  $("enrol-actions").hidden = !!recordings;
}

async function record() {
  const microphone = await openMicrophone();
  const chunks = [];
  try {
    showRecording(true);
    report(`Recording. Talk calmly for ${RECORDING_SECONDS} seconds, about anything: your way to work, say.`);
    const wanted = await new Promise((resolve, reject) => {
      endRecording = resolve;
      microphone.start((chunk) => {
        $("recorded").value = (chunks.push(chunk) * chunk.length) / microphone.rate / RECORDING_SECONDS;
        if ($("recorded").value >= 1) resolve(true);
      }, reject);
    });
    if (!wanted) return report("The recording was discarded.");
  } finally {
    microphone.close();
    endRecording = null;
    showRecording(false);
  }
  return enrol([wavOf(chunks, microphone.rate)]);
}

function showRecording(recording) {
  if (document.activeElement === $("record-cancel")) $("record").focus();
  $("record").textContent = recording ? "Finish now" : "Record";
  $("record").classList.toggle("danger", recording);
  $("enrol-choose").hidden = $("name").readOnly = recording;
  $("record-cancel").hidden = $("recorded").hidden = !recording;
  $("recorded").value = 0;
}

$("enrol").addEventListener("submit", (event) => {
  event.preventDefault();
  if (endRecording) endRecording(true);
  else change(() => (unsent ? enrol(unsent, event.submitter === $("enrol-force")) : record()));
});
onPress($("record"));
$("enrol-discard").addEventListener("click", () => {
  keep(null);
  report("The recording was discarded.");
});
$("record-cancel").addEventListener("click", () => endRecording(false));
$("enrol-choose").addEventListener("click", () => $("enrol").reportValidity() && $("enrol-files").click());
onFiles($("enrol-files"), (files) => change(() => enrol(files)));
askBeforeLeaving(() => endRecording || unsent);
