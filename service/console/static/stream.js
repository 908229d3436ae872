// One call on the WebSocket /v1/stream.

import { Problem, currentKey, unreachable } from "./api.js";

const MOST_BACKLOG_SECONDS = 20;

export class Stream {
  #socket;
  #rate;
  #abandon; // settles `closed` without waiting for a stalled socket
  #failure = unreachable();
  #waiting = []; // `start` and each `configure` are answered once, in order

  /** `ready` resolves to the server's greeting. `closed` resolves to null after `done`, or else to the Problem. */
  constructor(rate, options, onEvent) {
    const url = new URL("v1/stream", document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    this.#rate = rate;
    this.#socket = new WebSocket(url);
    this.#socket.onopen = () => {
      this.#failure = new Problem({ code: "lost", message: "the connection to the server was lost" });
      this.#say({ type: "start", sample_rate: rate, encoding: "pcm_s16le", options, key: currentKey() });
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data), onEvent);
    this.ready = this.#answer();
    this.closed = new Promise((resolve) => {
      this.#socket.onclose = () => {
        for (const { reject } of this.#waiting.splice(0)) reject(this.#failure ?? new Error("the stream has ended"));
        resolve(this.#failure);
      };
      this.#abandon = resolve;
    });
  }

  send(chunk) {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount < MOST_BACKLOG_SECONDS * 2 * this.#rate) return this.#socket.send(chunk);
    this.#socket.onmessage = null;
    this.#socket.close();
    this.#abandon(new Problem({ code: "slow", message: "the connection is too slow for live audio" }));
  }

  configure(options) {
    this.#say({ type: "configure", options });
    return this.#answer();
  }

  flush() {
    this.#say({ type: "flush" });
  }

  end() {
    this.#say({ type: "end" });
  }

  #say(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #answer() {
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  #receive(event, onEvent) {
    if (event.type === "ready" || event.type === "configured") this.#waiting.shift()?.resolve(event);
    else if (event.type === "error" && event.fatal) this.#failure = new Problem(event);
    else if (event.type === "error") this.#waiting.shift()?.reject(new Problem(event));
    else {
      if (event.type === "done") this.#failure = null;
      onEvent(event);
    }
  }
}
