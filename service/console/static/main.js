// Joins the parts: which model, which source, and what happens when either changes.

import { askForKey, json } from "./api.js";
import { $ } from "./dom.js";
import { loadFormats } from "./downloads.js";
import { onFilesOffered, recognizeFile } from "./files.js";
import { startListening } from "./live.js";
import { clock, count } from "./marks.js";
import { complain, dismiss } from "./notices.js";
import { loadOptionSets, onOptions, readOptions, reportOptions, suggest } from "./options.js";
import { loadSpeakers, rosterEvents } from "./speakers.js";
import { Stream } from "./stream.js";
import { Take } from "./take.js";
import { offerTalking } from "./talk.js";
import "./theme.js";
import { currentTake, setThreshold, show } from "./timeline.js";

let listening = null;
let starting = false;
let connected = false;
let upload = null; // the AbortController of the file on its way
let fileOptions = null; // as JSON, those under which the file on show was heard

function chosenOptions() {
  const options = { ...readOptions(), model: $("model").value || null };
  setThreshold(options.alert.threshold);
  return options;
}

function fail(title, error) {
  complain(title, error);
  if (["bad_grammar", "bad_options"].includes(error.code)) reportOptions(error);
}

function showStatus(text) {
  const { file, result } = currentTake();
  const summary = [file?.name ?? "Microphone", clock(result.duration), count(result.utterances.length, "utterance")];
  const resting = result.duration ? summary.join(" · ") : connected ? "Ready" : "Not connected";
  $("status").textContent = text ?? (listening ? "Listening" : resting);
  $("listen-label").textContent = listening ? "Stop" : "Listen";
  $("listen").classList.toggle("on", !!listening);
  $("model").disabled = !!listening;
  offerTalking(!!listening);
}

/** Asks for a key if one is needed, so it comes before anything that cannot. */
async function connect(key) {
  connected = false;
  const { default: first, models } = await json("v1/models", {}, key);
  const chosen = models.includes($("model").value) ? $("model").value : first;
  $("model").replaceChildren(...models.map((name) => new Option(name, name, false, name === chosen)));
  const rest = Promise.all([loadSpeakers(), loadFormats(), loadOptionSets()]).catch((error) =>
    complain("Cannot list the speakers", error),
  );
  const model = await json(`v1/models/${encodeURIComponent(chosen)}`);
  connected = true;
  suggest(model.commands);
  if (!listening && !currentTake().result.duration)
    show(new Take({ styles: model.styles, frame_step: model.frame_step }));
  await rest;
}

async function reconnect(key) {
  dismiss();
  await connect(key).catch((error) => complain("Cannot start", error));
  showStatus();
}

async function listen() {
  if (listening) return listening.stop();
  if (starting) return;
  starting = true;
  upload?.abort();
  dismiss();
  try {
    await connect();
    showStatus("Waiting for the microphone…");
    listening = await startListening(chosenOptions);
  } catch (error) {
    return fail("Cannot listen", error);
  } finally {
    starting = false;
    showStatus();
  }
  reportOptions("");
  const failure = await listening.ended;
  listening = null;
  showStatus();
  if (failure) complain("Listening stopped", failure);
}

/** Whether it worked. The take on show is replaced only if it does. */
async function open(file) {
  upload?.abort();
  const { signal } = (upload = new AbortController());
  listening?.stop();
  await listening?.ended;
  dismiss();
  showStatus(`Recognizing ${file.name}…`);
  try {
    const options = chosenOptions();
    const take = await recognizeFile(file, options, signal);
    signal.throwIfAborted();
    show(take);
    fileOptions = JSON.stringify(options);
    reportOptions("");
    return true;
  } catch (error) {
    if (!signal.aborted) fail(`Cannot recognize ${file.name}`, error);
    return false;
  } finally {
    if (!signal.aborted) showStatus();
  }
}

const reopen = () => currentTake().file && open(currentTake().file);

/** A stream follows the typing. A file is sent again only when the user asks. */
async function applyOptions(asked) {
  try {
    const options = chosenOptions();
    if (listening) {
      await listening.configure(options);
      reportOptions("In use from the next utterance.");
    } else if (currentTake().file) {
      if (!asked) reportOptions(JSON.stringify(options) === fileOptions ? "" : "Not yet applied to the file.");
      else if (await reopen()) reportOptions("Applied to the file.");
    } else if (asked) {
      const trial = new Stream(16000, options, () => {}); // a stream with no audio: the server checks the options
      await trial.ready;
      trial.end();
      reportOptions("Ready to listen.");
    }
  } catch (error) {
    reportOptions(error);
  }
}

$("listen").addEventListener("click", listen);
$("model").addEventListener("change", () => reconnect().then(reopen));
$("key-open").addEventListener("click", async () => {
  const key = await askForKey("Enter one of this server’s keys. Enrolling and deleting speakers need an admin key.");
  if (key) reconnect(key);
});
rosterEvents.addEventListener("change", reopen);
onOptions(applyOptions);
onFilesOffered(([file, ...others]) => {
  if (others.length)
    complain(
      "Cannot open several files",
      new Error("the console shows one at a time. For many, use `stentor recognize`"),
    );
  else open(file);
});
reconnect();
