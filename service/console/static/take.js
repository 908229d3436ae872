// A take: a recording that is open. It holds a Result, as /v1/recognize gives it, and what the page works out from it.

const LONGEST_PAUSE = 2.2; // the server has ended any utterance by then
const READOUT_SECONDS = 1; // of the trace; single frames flicker

/** The index of the last item that starts at or before `time`, or -1. */
export function lastBefore(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].start <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** One trace for all the tracks: at each frame, that of the most stressed track with speech. */
function merged(traces) {
  const height = (trace, frame) => (trace.path[frame] >= 0 ? trace.level[frame] : -1);
  const chosen = traces[0].path.map((_, frame) =>
    traces.reduce((a, b) => (height(b, frame) > height(a, frame) ? b : a)),
  );
  const column = (field) => chosen.map((trace, frame) => trace[field][frame]);
  return { path: column("path"), scores: column("scores"), level: column("level") };
}

export class Take {
  live = false;
  /** Alerts and keywords, by their starts. An alert's `cleared` is the event that ended it. */
  marks = [];
  /** [a time in the take, the time of day then]: push-to-talk stops the take's clock. */
  clocks = [];
  /** The outline of a stored spell of listening, whose sound is gone. */
  peaks = [];
  #speech = null; // since the last final

  /** `result` needs only styles and frame_step. `kept` holds what `toJSON` gave of the other fields. */
  constructor(recording, { result, ...kept }) {
    const trace = result.styles.length &&
      !result.traces && { trace: { start: 0, end: 0, path: [], scores: [], level: [] } };
    this.recording = recording;
    this.result = { duration: 0, utterances: [], alerts: [], warnings: [], ...trace, ...result };
    const { utterances, alerts, traces } = this.result;
    this.trace = traces ? merged(traces) : this.result.trace;
    /** The utterances of each track. */
    const length = traces?.length ?? utterances.reduce((most, { track = 0 }) => Math.max(most, track + 1), 1);
    const onTrack = (_, number) => utterances.filter(({ track }) => track === number);
    this.tracks = length > 1 ? Array.from({ length }, onTrack) : [utterances];
    for (const { track, keywords = [] } of utterances)
      for (const keyword of keywords) this.#mark({ ...keyword, kind: "keyword", track });
    for (const alert of alerts) this.#markAlert(alert);
    Object.assign(this, kept);
  }

  toJSON() {
    const { result, marks, clocks, recording } = this;
    return { result, marks, clocks, peaks: recording.sound?.peaks };
  }

  /** The microphone has given this much by now. */
  reach(duration) {
    this.result.duration = duration;
    if (!(Math.abs(this.timeOfDay(duration) - Date.now()) < 1000)) this.clocks.push([duration, Date.now()]);
  }

  /** In milliseconds since 1970; undefined for a file. */
  timeOfDay(time) {
    const anchor = this.clocks.findLast(([then]) => then <= time) ?? this.clocks[0];
    return anchor && anchor[1] + 1000 * (time - anchor[0]);
  }

  /** Returns the utterance or mark that the event adds or changes, if any. */
  addEvent({ type, ...event }) {
    const { trace, utterances, alerts, frame_step: step } = this.result;
    if (type === "trace") {
      for (const field of ["path", "scores", "level"]) trace[field].push(...event[field]);
      trace.end = event.end;
      const first = event.path.findIndex((channel) => channel >= 0);
      if (first >= 0) this.#hearSpeech({ end: event.end }, event.start + first * step);
    } else if (type === "partial") {
      this.#hearSpeech(event);
    } else if (type === "final") {
      this.#speech = null;
      utterances.push(event);
      return event;
    } else if (type === "keyword") {
      return this.#mark({ ...event, kind: "keyword" });
    } else if (type === "alert") {
      alerts.push(event);
      return this.#markAlert(event);
    } else if (type === "flushed") {
      this.#speech = null;
    } else if (type === "done") {
      this.result.summary = event.summary;
    }
  }

  #hearSpeech(news, start) {
    const goesOn = this.#speech && news.end - this.#speech.end < LONGEST_PAUSE;
    this.#speech = { text: "", start, ...(goesOn && this.#speech), ...news, keywords: [] };
  }

  #mark(mark) {
    this.marks.splice(lastBefore(this.marks, mark.start) + 1, 0, mark);
    return mark;
  }

  /** Each voice and track raises and clears its own. */
  #markAlert(alert) {
    if (alert.state === "raised") return this.#mark({ start: alert.time, end: alert.time, ...alert, kind: "alert" });
    const isOpen = ({ kind, cleared, track, voice }) =>
      kind === "alert" && !cleared && track === alert.track && voice === alert.voice;
    const mark = this.marks.findLast(isOpen);
    return mark && Object.assign(mark, { cleared: alert, end: alert.end ?? alert.time });
  }

  /** The one being spoken, or else the last that was. */
  utteranceAt(time) {
    const latest = this.tracks.map((own) => own[lastBefore(own, time)]).filter(Boolean);
    const rank = ({ start, end }) => (end >= time ? time + start : end);
    return latest.sort((a, b) => rank(b) - rank(a))[0] ?? null;
  }

  /** Whether one is raised for the utterance's voice and track; or for any, where those are not known. */
  alertAt(time, utterance) {
    const isOwn = (mark) => ["voice", "track"].every((key) => [undefined, mark[key]].includes(utterance?.[key]));
    const isRaised = ({ kind, start, cleared }) => kind === "alert" && start <= time && !(cleared?.time <= time);
    return this.marks.some((mark) => isRaised(mark) && isOwn(mark));
  }

  /** The speech that has had no final yet. A noise may never get one, so it lapses. */
  inProgress() {
    return this.live && this.result.duration - this.#speech?.end < LONGEST_PAUSE ? this.#speech : null;
  }

  /** The trace's style and level around `time`, among the frames of `span` on its own track; null if none is speech. */
  stressAt(time, span) {
    const { styles, frame_step: step } = this.result;
    const stop = Math.min(span.end, time + READOUT_SECONDS / 2);
    const frames = [Math.max(span.start, stop - READOUT_SECONDS), stop].map((edge) => Math.round(edge / step));
    const mean = this.trace && this.meanOf(...frames, this.result.traces?.[span.track]);
    return mean && { style: styles[mean.channel], level: mean.level };
  }

  /** The mean of the speech among frames first..stop, with its commonest channel; null if there is none. */
  meanOf(first, stop, { path, scores, level } = this.trace) {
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
