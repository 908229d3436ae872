// The microphone, unprocessed: gain control and noise suppression would flatten the very cues of stress.

import { withdraw } from "./notices.js";
import { problem } from "./problem.js";

const RAW = { autoGainControl: false, noiseSuppression: false, echoCancellation: false, channelCount: 1 };

const CAUSES = {
  NotAllowedError: "the microphone is blocked. Allow it in the site settings, beside the address bar, and try again",
  NotFoundError: "no microphone was found. Plug one in, or open a file instead",
  NotReadableError: "the microphone cannot be opened. Another program may be using it",
};

/** Resolves to {rate, start(onChunk, onLost), close()}. The rate is the device's own: the server resamples. */
export async function openMicrophone() {
  if (!isSecureContext) {
    throw new Error("browsers offer the microphone only over HTTPS or on localhost. Files work here all the same");
  }
  const media = await navigator.mediaDevices.getUserMedia({ audio: RAW }).catch((error) => {
    throw problem("microphone", CAUSES[error.name] ?? `the microphone failed: ${error.message}`);
  });
  const [track] = media.getAudioTracks();
  const context = new AudioContext();
  let capture = null;

  function close() {
    if (capture) capture.port.onmessage = null;
    track.stop();
    if (context.state !== "closed") context.close();
  }

  function start(onChunk, onLost) {
    capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => onChunk(data);
    track.onended = () => onLost(new Error("the microphone was unplugged, or its permission was withdrawn"));
    context.createMediaStreamSource(media).connect(capture).connect(context.destination); // its output is silent
    context.resume();
  }

  try {
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
  } catch (error) {
    close();
    throw error;
  }
  return { rate: context.sampleRate, start, close };
}

// Either may end the reason for a complaint.
const reconsider = () => withdraw("microphone");
navigator.mediaDevices?.addEventListener("devicechange", reconsider);
navigator.permissions?.query({ name: "microphone" }).then(
  (permission) => (permission.onchange = () => permission.state !== "denied" && reconsider()),
  () => {}, // not every browser tells
);
