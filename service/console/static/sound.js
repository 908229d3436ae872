// A take's 16-bit samples, to play, and their outline, to draw.

export const PEAK_STEP = 0.02; // seconds for each point of the outline
const PIECE_SECONDS = 30;

/** A WAV file of arrays or blobs of samples. */
export function wavOf(pieces, rate) {
  const samples = new Blob(pieces);
  const size = (value) => Uint32Array.of(value);
  const layout = [Uint16Array.of(1, 1), Uint32Array.of(rate, 2 * rate), Uint16Array.of(2, 16)]; // PCM, mono, 16 bits
  const header = ["RIFF", size(36 + samples.size), "WAVEfmt ", size(16), ...layout, "data", size(samples.size)];
  return new Blob([...header, samples], { type: "audio/wav" });
}

export class Sound {
  peaks = [];
  #samples = 0;
  #pieces = []; // blobs, which a browser may move out of memory
  #recent = [];
  #dropped = 0;
  #packed = 0;

  /** Only the last `keptSeconds` can be played. */
  constructor(rate, keptSeconds = Infinity) {
    Object.assign(this, { rate, keptSeconds });
  }

  get duration() {
    return this.#samples / this.rate;
  }

  /** The time at which `wav` starts. */
  get start() {
    return this.#dropped / this.rate;
  }

  add(samples) {
    for (let index = 0; index < samples.length; index++) {
      const point = Math.floor(this.#samples++ / (this.rate * PEAK_STEP));
      this.peaks[point] = Math.max(this.peaks[point] ?? 0, Math.abs(samples[index]));
    }
    this.#recent.push(samples);
    if (this.#samples - this.#packed < PIECE_SECONDS * this.rate) return;
    this.#pieces.push(new Blob(this.#recent.splice(0)));
    this.#packed = this.#samples;
    if (this.duration - this.start > this.keptSeconds + PIECE_SECONDS) this.#dropped += this.#pieces.shift().size / 2;
  }

  wav() {
    return wavOf([...this.#pieces, ...this.#recent], this.rate);
  }
}
