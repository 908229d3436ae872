// The REST API, and the key that it may want. Paths are relative, so a proxy may mount the server anywhere.

import { $, confirmed } from "./dom.js";
import { forThisTab } from "./memory.js";
import { complain, sentence, withdraw } from "./notices.js";
import { Problem, problem, unreachable } from "./problem.js";

export const PATIENCE_SECONDS = 3;

/** `key`: a new one has worked. `lost`: the server cannot be reached. */
export const serverEvents = new EventTarget();

export const currentKey = () => forThisTab.stentorKey;

const stalled = new Set();

/** Warns for as long as any call has waited too long. */
export function setStalled(call, isStalled) {
  if (isStalled && !stalled.size)
    complain("The server is not answering", problem("stalled", "results are late, and may not come"));
  stalled[isStalled ? "add" : "delete"](call);
  if (!stalled.size) withdraw("stalled");
}

export function lost() {
  serverEvents.dispatchEvent(new Event("lost"));
  return unreachable();
}

let asking = null; // calls that are refused together share one dialog

export function askForKey(reason) {
  asking ??= (async () => {
    $("key-open").hidden = false;
    $("key-reason").textContent = reason;
    const key = (await confirmed($("key-dialog"))) ? $("key").value.trim() : null;
    $("key").value = "";
    asking = null;
    return key;
  })();
  return asking;
}

/** Waits for a step of the network's, with a warning if it should be prompt and is not. */
async function awaited(step, signal, isPrompt) {
  const timer = isPrompt ? setTimeout(setStalled, 1000 * PATIENCE_SECONDS, step, true) : null;
  try {
    return await step;
  } catch {
    signal?.throwIfAborted();
    throw lost();
  } finally {
    clearTimeout(timer);
    setStalled(step, false);
  }
}

/** The response, or a Problem. It asks for a key when one would help, and keeps a key only once it has worked. */
export async function request(path, init = {}, key = currentKey()) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await awaited(fetch(path, { ...init, headers }), init.signal, !init.body); // uploads take time
  if ([502, 504].includes(response.status)) throw lost(); // a proxy, with no server behind it
  if (![401, 403].includes(response.status) && key && key !== currentKey()) {
    forThisTab.stentorKey = key;
    serverEvents.dispatchEvent(new Event("key"));
  }
  if (response.ok) return response;

  const refusal = await problemOf(response);
  const needsAdmin = refusal.code === "forbidden" && key && path.startsWith("v1/speakers/");
  if (refusal.code !== "unauthorized" && !needsAdmin) throw refusal;
  const another = await askForKey(
    key ? sentence(refusal.message) : "This server needs a key. Its operator can give you one.",
  );
  if (another) return request(path, init, another);
  throw needsAdmin ? refusal : problem(refusal.code, "this server needs a key: choose API key to enter one");
}

export const json = async (...call) => (await request(...call)).json();

/** Posts a file with its options, and yields the answer's body as it comes. `decoder` may make text of it. */
export async function* upload(path, file, options, signal, decoder = new TransformStream()) {
  const unreadable = () => Promise.reject(problem("bad_audio", "the file has changed or moved since it was chosen"));
  await file.slice(0, 1).arrayBuffer().catch(unreadable); // `fetch` would blame the network
  const body = new FormData();
  body.append("file", file);
  body.append("options", JSON.stringify(options));
  const reader = (await request(path, { method: "POST", body, signal })).body.pipeThrough(decoder).getReader();
  for (let piece; !(piece = await awaited(reader.read(), signal, true)).done;) yield piece.value;
}

async function problemOf(response) {
  const body = await response.json().catch(() => null); // a proxy's own error page is not JSON
  if (body?.message) return new Problem(body);
  return problem("http", `the server, or a proxy before it, answered ${response.status} ${response.statusText}`.trim());
}

$("key-open").hidden = !currentKey();
