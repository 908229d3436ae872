// A take: all that is known of one file, or of one spell of listening. It holds a Result, as /v1/recognize gives it.

export const PEAK_STEP = 0.02; // seconds for each point of the sound's outline
const LONGEST_PAUSE = 2.2; // the server has ended any utterance by then

/** The index of the last item whose `field` is at or before `time`, or -1. */
export function lastBefore(items, field, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle][field] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export class Take {
  peaks = [];
  partial = null;
  #samples = 0;
  #lastSpeech = -Infinity;

  /** `result` needs only styles and frame_step. `file` is null for the microphone. */
  constructor(result, file = null) {
    const trace = result.styles.length ? { trace: { start: 0, end: 0, path: [], scores: [], level: [] } } : {};
    this.result = { duration: 0, utterances: [], alerts: [], warnings: [], ...trace, ...result };
    this.file = file;
  }

  /** Extends the outline. `scale` is the value of a full-scale sample. */
  addSound(samples, rate, scale) {
    for (const sample of samples) {
      const point = Math.floor(this.#samples++ / (rate * PEAK_STEP));
      this.peaks[point] = Math.max(this.peaks[point] ?? 0, Math.abs(sample) / scale);
    }
    if (!this.file) this.result.duration = this.#samples / rate;
  }

  addEvent({ type, ...event }) {
    const { trace, utterances, alerts } = this.result;
    if (type === "trace") {
      for (const field of ["path", "scores", "level"]) trace[field].push(...event[field]);
      trace.end = event.end;
      if (event.path.some((channel) => channel >= 0)) this.#lastSpeech = event.end;
    } else if (type === "partial") {
      this.partial = event;
      this.#lastSpeech = Math.max(this.#lastSpeech, event.end);
    } else if (type === "final") {
      utterances.push(event);
      this.partial = null;
    } else if (type === "alert") {
      alerts.push(event);
    }
  }

  utteranceAt(time) {
    return this.result.utterances[lastBefore(this.result.utterances, "start", time)] ?? null;
  }

  alertAt(time) {
    return this.result.alerts[lastBefore(this.result.alerts, "time", time)]?.state === "raised";
  }

  /** The utterance in progress, if any. A noise can have a partial and never a final, so it lapses. */
  inProgress() {
    if (!this.partial || this.result.duration - this.#lastSpeech > LONGEST_PAUSE) return null;
    const { styles, frame_step: step, trace } = this.result;
    const mean = trace && this.meanOf(Math.round(this.partial.start / step), trace.path.length);
    const style = mean && styles[mean.scores.indexOf(Math.max(...mean.scores))];
    return { ...this.partial, stress: mean ? { style, level: mean.level } : null };
  }

  /** The mean of the speech among frames first..stop, with its commonest channel; null if there is none. */
  meanOf(first, stop) {
    const { path, scores, level } = this.result.trace;
    const sums = this.result.styles.map(() => 0);
    const visits = [...sums];
    let [frames, levels] = [0, 0];
    for (let frame = first; frame < Math.min(stop, path.length); frame++) {
      if (path[frame] < 0) continue;
      frames++;
      visits[path[frame]]++;
      levels += level[frame];
      scores[frame].forEach((score, channel) => (sums[channel] += score));
    }
    if (!frames) return null;
    const channel = visits.indexOf(Math.max(...visits));
    return { channel, level: levels / frames, scores: sums.map((sum) => sum / frames) };
  }
}
