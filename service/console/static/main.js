// Joins the parts: which model, which source, and what happens when either changes.

import { askForKey, json, serverEvents } from "./api.js";
import { onBannerMark } from "./banner.js";
import { $, onPress, setText } from "./dom.js";
import { loadFormats } from "./downloads.js";
import { onFilesOffered } from "./files.js";
import { Listening } from "./live.js";
import { clock, count, listed } from "./marks.js";
import { askBeforeLeaving } from "./memory.js";
import { complain, withdraw, withdrawAll } from "./notices.js";
import { loadOptionSets, offer, onOptions, readOptions, reportOptions, suit } from "./options.js";
import { ask, openFiles, recognize, subjects } from "./queue.js";
import { open, recordingEvents, recordings, restore, setBlank, shown } from "./recordings.js";
import { loadSpeakers, rosterEvents } from "./speakers.js";
import { Stream } from "./stream.js";
import { offerTalking } from "./talk.js";
import "./theme.js";
import { currentTake, follow, goTo } from "./timeline.js";

const RETRY_MILLISECONDS = 2000;
const OPTION_FAULTS = ["bad_grammar", "bad_options", "not_found"];

let listening = null; // until its last results are in
let connected = false;
let retry = null;

const isListening = () => !!listening && !listening.stopped;

function showStatus() {
  const { recording, result } = currentTake();
  const about = recording &&
    !recording.take?.live && [recording.name, clock(result.duration), count(result.utterances.length, "utterance")];
  const state = isListening() ? listening.status : listening?.take ? "Finishing…" : !connected && "Not connected";
  setText($("status"), listed([state, ...(about || [])]) || "Ready");
  $("listen-label").textContent = isListening() ? "Stop" : "Listen";
  $("listen").classList.toggle("on", isListening());
  $("model").disabled = isListening();
  $("live").hidden = !(isListening() && listening.take);
  document.body.classList.toggle("live", state === "Listening");
  offerTalking(isListening() && !!listening.take);
}

/** Asks for a key if one is needed, so it comes before anything that cannot. */
async function connect(key) {
  const { default: first, models } = await json("v1/models", {}, key);
  offer($("model"), models, first);
  const stored = Promise.all([loadSpeakers(), loadOptionSets()]).then(
    () => withdraw("storage_unavailable"),
    (error) => complain("Cannot list the speakers", error), // the rest works without them
  );
  const [model] = await Promise.all([json(`v1/models/${encodeURIComponent($("model").value)}`), loadFormats(), stored]);
  if (model.name !== $("model").value) return; // another was chosen meanwhile
  connected = true;
  withdraw("unreachable", "unauthorized");
  suit(model);
  setBlank({ styles: model.styles, frame_step: model.frame_step });
}

const reconnect = (key) =>
  connect(key)
    .catch((error) => complain("Cannot start", error))
    .then(showStatus);

function keepTrying() {
  connected = false;
  showStatus();
  clearTimeout(retry);
  retry = setTimeout(() => connect().then(showStatus, () => {}), RETRY_MILLISECONDS);
}

function blameOptions(error) {
  if (OPTION_FAULTS.includes(error?.code)) reportOptions(error);
}

async function listen() {
  withdrawAll();
  const mine = (listening = new Listening(showStatus));
  showStatus();
  try {
    readOptions(); // a mistake is named before the microphone is asked for
    await connect();
    await mine.run(readOptions);
  } catch (error) {
    if (mine.take) complain("Listening stopped", error);
    else if (!mine.stopped) complain("Cannot listen", error);
    blameOptions(error);
    if (["lost", "shutting_down"].includes(error.code)) keepTrying();
  }
  mine.stop();
  if (listening === mine) listening = null;
  showStatus();
}

async function withOptions(act) {
  withdraw(...OPTION_FAULTS, "bad_audio", "over_limit");
  try {
    blameOptions(await act(readOptions()));
  } catch (error) {
    complain("Cannot recognize", error);
    blameOptions(error);
  }
}

/** Says whether the form differs from what is in use. */
function compareOptions() {
  const inUse = (isListening() ? listening.take?.recording : shown()?.file && shown())?.options;
  try {
    const options = readOptions();
    const used = inUse && { ...inUse, raw: undefined, model: inUse.model ?? options.model };
    reportOptions(used && JSON.stringify(used) !== JSON.stringify(options) ? "Not applied yet." : "");
  } catch (error) {
    reportOptions(error);
  }
}

async function apply(toAll) {
  const files = toAll ? [...recordings].filter(({ file }) => file) : subjects();
  const stream = isListening() && listening.take && listening;
  withdraw(...OPTION_FAULTS);
  try {
    const options = readOptions();
    reportOptions("Applying…");
    if (stream) await stream.configure(options);
    if (files.length) {
      const error = await recognize(files, () => options);
      const done = files.filter((file) => file.options?.alert === options.alert); // by identity, so from this press
      if (error && !done.length) throw error;
      if (!done.length) return compareOptions(); // cancelled, or overtaken
      reportOptions(`Applied to ${files.length > 1 ? count(done.length, "file") : files[0].name}.`);
    } else if (stream) {
      reportOptions("In use from the next utterance.");
    } else {
      await json("v1/models"); // it may ask for a key
      const trial = new Stream(16000, options, () => {}); // a stream with no audio: the server checks the options
      await trial.ready;
      trial.end();
      reportOptions("Ready to listen.");
    }
  } catch (error) {
    reportOptions(error);
  }
}

onPress($("listen"), () => (isListening() ? listening.stop() : listen()));
$("live").addEventListener("click", () => open(listening.take.recording).then(follow));
$("model").addEventListener("change", async () => {
  await reconnect();
  const unsuited = Object.fromEntries(["transcribe", "diarize"].filter((id) => $(id).disabled).map((id) => [id]));
  blameOptions(await recognize(subjects(), (own) => ({ ...own, ...unsuited, model: $("model").value })));
});
$("key-open").addEventListener("click", async () => {
  const key = await askForKey("Enter one of this server’s keys. Enrolling and deleting speakers need an admin key.");
  if (key) reconnect(key);
});
serverEvents.addEventListener("key", () => connected || reconnect());
serverEvents.addEventListener("lost", keepTrying);
rosterEvents.addEventListener("change", () => recognize(subjects(), (own) => own));
recordingEvents.addEventListener("retry", ({ detail }) => withOptions((options) => ask([detail], options)));
recordingEvents.addEventListener("open", () => {
  showStatus();
  compareOptions();
});
onBannerMark(async (take, mark) => {
  if (take !== currentTake()) await open(take.recording, take);
  goTo(mark);
  $("readout").scrollIntoView({ block: "nearest" });
});
onOptions({
  asked: apply,
  edited() {
    withdraw(...OPTION_FAULTS);
    compareOptions();
  },
});
onFilesOffered((files) => withOptions((options) => openFiles(files, options)));
askBeforeLeaving(() => listening?.take);
Promise.all([restore(), reconnect()]).then(compareOptions);
