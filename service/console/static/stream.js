// One call on the WebSocket /v1/stream.

import { PATIENCE_SECONDS, currentKey, lost, setStalled } from "./api.js";
import { Problem, problem } from "./problem.js";

const MOST_BACKLOG_SECONDS = 20;
const LONGEST_FINISH_SECONDS = 30;

export class Stream {
  #socket;
  #rate;
  #onEvent;
  #settle; // `closed`, without waiting for a stalled socket
  #failure; // undefined until the socket opens
  #waiting = []; // `start` and each `configure` are answered once, in order
  #unanswered = 0; // seconds since the last question, or null once it is answered
  #ended = false;

  /**
   * `ready` resolves to the server's greeting. `closed` resolves to null after `done`, or else to the Problem.
   * `onEvent` also gets {type: "stalled", stalled}.
   */
  constructor(rate, options, onEvent) {
    const url = new URL("v1/stream", document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    [this.#rate, this.#onEvent, this.#socket] = [rate, onEvent, new WebSocket(url)];
    this.#socket.onopen = () => {
      this.#failure = problem("lost", "the connection to the server was lost");
      this.#say({ type: "start", sample_rate: rate, options: { ...options, tracks: "mix" }, key: currentKey() });
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#close(this.#failure === undefined ? lost() : this.#failure);
    this.ready = this.#answer();
    const timer = setInterval(() => this.#tick(), 1000);
    this.closed = new Promise((resolve) => (this.#settle = resolve)).finally(() => clearInterval(timer));
  }

  send(chunk) {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    if (this.#socket.bufferedAmount < MOST_BACKLOG_SECONDS * 2 * this.#rate) this.#socket.send(chunk);
    else this.#close(problem("slow", "the server, or the connection to it, is too slow for live audio"));
  }

  configure(options) {
    this.#say({ type: "configure", options: { ...options, tracks: "mix" } });
    return this.#answer();
  }

  flush() {
    this.#say({ type: "flush" });
  }

  end() {
    if (this.#socket.readyState === WebSocket.CONNECTING) return this.#close(null);
    this.#say({ type: "end" });
    [this.#ended, this.#unanswered] = [true, this.#unanswered ?? 0];
  }

  /** Pings queue behind the audio, so a late pong means late results. They also keep a quiet stream open. */
  #tick() {
    if (this.#unanswered === null) {
      this.#say({ type: "ping" });
      this.#unanswered = 0;
    } else if (++this.#unanswered >= PATIENCE_SECONDS) {
      this.#setStalled(true);
      if (this.#ended && this.#unanswered > LONGEST_FINISH_SECONDS)
        this.#close(problem("lost", "the server never answered, so the last of the sound was not recognized"));
    }
  }

  #setStalled(stalled) {
    setStalled(this, stalled);
    this.#onEvent({ type: "stalled", stalled });
  }

  #close(failure) {
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#setStalled(false);
    for (const { reject } of this.#waiting.splice(0)) reject(failure ?? new Error("the stream has ended"));
    this.#settle(failure);
  }

  #say(message) {
    if (this.#socket.readyState === WebSocket.OPEN && !this.#ended) this.#socket.send(JSON.stringify(message));
  }

  #answer() {
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  #receive(event) {
    if (event.type === "ready" || event.type === "pong") {
      if (this.#unanswered < PATIENCE_SECONDS) this.#setStalled(false);
      this.#unanswered = this.#ended ? 0 : null;
    }
    if (event.type === "ready" || event.type === "configured") this.#waiting.shift()?.resolve(event);
    else if (event.type === "error" && event.fatal) this.#failure = new Problem(event);
    else if (event.type === "error") this.#waiting.shift()?.reject(new Problem(event));
    else {
      if (event.type === "done") this.#failure = null;
      this.#onEvent(event);
    }
  }
}
