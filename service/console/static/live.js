// One spell of listening: from the microphone, through a stream, into a recording of its own.

import { spoken } from "./marks.js";
import { openMicrophone } from "./microphone.js";
import { announce, complain, withdraw } from "./notices.js";
import { add, open, remove, save, shown } from "./recordings.js";
import { Sound } from "./sound.js";
import { Stream } from "./stream.js";
import { Take } from "./take.js";
import { isTalking } from "./talk.js";
import { showEntry } from "./timeline.js";

const LONGEST_DEAD_AIR = 4000; // milliseconds
const MOST_EARLY_CHUNKS = 125; // five seconds
const KEPT_SECONDS = 3600; // of sound, to play back

export class Listening {
  status = "Connecting…";
  stopped = false;
  take = null;
  #microphone;
  #stream;
  #onChange;
  #talking = false;
  #deadAir = null; // a timer, until the microphone gives any sound

  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Resolves once the last results are in, and rejects with whatever cut it short. */
  async run(readOptions) {
    if (this.stopped) return;
    this.#setStatus("Waiting for the microphone…");
    const microphone = (this.#microphone = await openMicrophone());
    if (this.stopped) return microphone.close();
    const options = readOptions(); // only now: the user may have typed meanwhile
    this.#stream = new Stream(microphone.rate, options, (event) => this.#hear(event));
    let [early, unplugged] = [[], null]; // people speak as soon as the microphone is on
    const message = "the microphone gives pure silence, or nothing. Check that it is not muted";
    this.#deadAir = setTimeout(complain, LONGEST_DEAD_AIR, "No sound yet", { code: "silence", message });
    microphone.start(
      (chunk) => {
        if (this.#deadAir && chunk.some(Boolean)) this.#endDeadAir();
        if (!early) this.#send(chunk);
        else if (early.push(chunk) > MOST_EARLY_CHUNKS) early.shift();
      },
      (error) => {
        unplugged = error;
        this.stop();
      },
    );
    const { styles, frame_step, warnings } = await this.#stream.ready;
    if (this.stopped) return;

    const name = `Microphone, ${new Date().toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}`;
    const recording = add({ name, options, sound: new Sound(microphone.rate, KEPT_SECONDS) });
    this.take = recording.take = new Take(recording, { result: { styles, frame_step, warnings }, live: true });
    for (const chunk of early) this.#send(chunk);
    early = null;
    open(recording);
    this.#setStatus("Listening");
    const failure = (await this.#stream.closed) ?? unplugged;
    this.stop();
    this.#keep();
    if (failure) throw failure;
  }

  async configure(options) {
    await this.#stream.configure(options);
    this.take.recording.options = options;
  }

  /** It takes effect at once, whatever the server does. The last results are added when they come. */
  stop() {
    if (this.stopped) return;
    this.stopped = true;
    this.#microphone?.close();
    this.#stream?.end();
    this.#endDeadAir();
    if (this.take) this.#keep();
    this.#onChange();
  }

  #keep() {
    const { recording, result } = Object.assign(this.take, { live: false });
    if (!result.duration) return remove([recording]);
    save(this.take);
    if (shown() === recording) open(recording);
  }

  #setStatus(status) {
    this.status = status;
    this.#onChange();
  }

  #send(chunk) {
    const wasTalking = this.#talking;
    this.#talking = isTalking();
    if (!this.#talking && !wasTalking) return;
    const { sound } = this.take.recording;
    sound.add(chunk);
    this.take.reach(sound.duration);
    this.#stream.send(chunk);
    if (!this.#talking) this.#stream.flush();
  }

  #endDeadAir() {
    clearTimeout(this.#deadAir);
    this.#deadAir = null;
    withdraw("silence");
  }

  #hear(event) {
    if (event.type === "stalled")
      return this.#setStatus(event.stalled ? "Waiting for the server…" : this.take ? "Listening" : "Connecting…");
    const entry = this.take?.addEvent(event);
    if (entry) showEntry(this.take, entry);
    // Only matches: the microphone may hear the screen reader, and each announcement would cause the next.
    if (event.type === "final" && event.text) announce(spoken({ ...event, transcript: "" }));
    if (event.state === "cleared") announce("Stress alert cleared");
  }
}
