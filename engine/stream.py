"""One live stream, and all of its mutable state: bytes -> samples -> spectra -> scores -> search -> events."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from stentor.engine.alerts import Alarm
from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Resampler, as_samples
from stentor.engine.audio.raw import Encoding, RawDecoder
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding
from stentor.engine.decoder.lattice import LEAD_IN, decoding_of
from stentor.engine.decoder.search import Progress, Search
from stentor.engine.decoder.viterbi import CHANGED, DRAINED, ENDPOINT
from stentor.engine.errors import OptionsError, StentorError
from stentor.engine.events import Event
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.partial_results import PartialResults
from stentor.engine.passes import finals, is_costly
from stentor.engine.recent import Recent
from stentor.engine.speakers.roster import Roster

LEAST_SECONDS = 0.08  # shorter input waits for more: a step costs nearly as much for one frame as for four
BLOCK_SECONDS = 0.96  # longer input is worked through in pieces that stay in the processor's cache

Report = Callable[[Configuration, Decoding, float], Sequence[Event]]
Deferred = Callable[[], Sequence[Event]]


class Configured(Protocol):
    configuration: Configuration


class Stream:
    """Made by `Recognizer.stream`. Use it from one thread at a time."""

    def __init__(
        self, configuration: Configuration, sample_rate: int, encoding: Encoding, live: bool, report: Report = finals
    ) -> None:
        model = configuration.model
        self._model, self._sample_rate, self._live, self._report = model, sample_rate, live, report
        self._decoder, self._resampler = RawDecoder(encoding, sample_rate), Resampler(sample_rate, model.rate)
        self._spectrum, self._scorer = MelSpectrum(model.rate, BANDS[model.rate]), model.acoustics.scorer()
        self._frame_step = model.acoustics.frame_step
        self._recent = Recent(model, configuration.space.endpointing.longest + BLOCK_SECONDS + LEAD_IN + 1)
        self._alarm = Alarm(self._frame_step)
        self._no_scores = np.zeros((0, len(model.acoustics.topology.log_transitions), len(model.styles)), np.float32)
        self.least_seconds = LEAST_SECONDS  # raise it to trade delay for speed; results stay the same
        self.defers = False  # if set, second passes wait for `resume`, and so do the events after them
        self._queue: list[Event | Deferred] = []
        self._held: list[Floats] = []
        self._samples = self._heard = self._traced = 0
        self._end = math.inf  # the duration, once the stream has finished
        self._configuration = configuration
        self._waiting: Configuration | None = None
        self._adopt(configuration, first_frame=0)

    @property
    def duration(self) -> float:
        return self._samples / self._sample_rate

    def feed(self, audio: bytes | np.ndarray) -> list[Event]:
        """Take raw bytes in the stream's encoding, or mono samples, cut anywhere."""
        self._check_open()
        samples = as_samples(audio).copy() if isinstance(audio, np.ndarray) else self._decoder.push(audio)
        self._samples += len(samples)
        if len(samples):
            self._held.append(samples)
        if self._samples - self._heard >= self.least_seconds * self._sample_rate:
            self._hear_held()
        return self._ready()

    def finish(self) -> list[Event]:
        """What remains, then `done`."""
        self._check_open()
        self._hear_held()
        self._end = self.duration
        if self._samples:
            padding = round((self._model.acoustics.lookahead + self._frame_step) * self._model.rate)
            self._hear(np.concatenate((self._resampler.finish(), np.zeros(padding, np.float32))))
            self._decode(self._no_scores, finish=True)
        self._queue.append({"type": "done", "duration": round(self._end, 6)})
        return self._ready()

    @property
    def has_deferred(self) -> bool:
        return bool(self._queue)

    def resume(self) -> list[Event]:
        """Run the second passes that `defers` left. Each takes milliseconds, mostly without the GIL."""
        queue, self._queue = self._queue, []
        return [event for item in queue for event in (item() if callable(item) else [item])]

    def switch(self, recognizer: Configured) -> list[Event]:
        """Take another recognizer's options and speakers: at once, or after the utterance in progress."""
        self._check_open()
        if recognizer.configuration.model is not self._model:
            raise OptionsError("a stream cannot change its model: start another stream")
        return self._switch(recognizer.configuration)

    def set_roster(self, roster: Roster | None) -> list[Event]:
        """Choose among these speakers from now on, in the utterance in progress too."""
        self._check_open()
        roster = roster if roster and roster.names else None
        if roster and roster.model.needs_spectrum and not self._recent.has_spectra:  # what they would need was not kept
            return self._switch(replace(self._waiting or self._configuration, roster=roster))
        self._configuration, self._waiting = (
            replace(self._configuration, roster=roster),
            self._waiting and replace(self._waiting, roster=roster),
        )
        self._start_reporting()
        return []

    def _switch(self, configuration: Configuration) -> list[Event]:
        self._hear_held()
        self._waiting = configuration
        if not len(self._search.leader()[0].units):
            self._decode(self._no_scores, finish=True)
        return self._ready()

    def _ready(self) -> list[Event]:
        """The events before the first deferred pass."""
        events: list[Event] = []
        for item in self._queue:
            if callable(item):
                break
            events.append(item)
        del self._queue[: len(events)]
        return events

    def _check_open(self) -> None:
        if self._end < math.inf:
            raise StentorError("the stream has finished")

    def _adopt(self, configuration: Configuration, first_frame: int) -> None:
        options = configuration.options
        self._configuration, self._waiting = configuration, None
        self._tracing = options.stress and (self._live if options.trace is None else options.trace)
        self._alerting = options.alert if options.stress else None
        if configuration.roster and configuration.roster.model.needs_spectrum:
            self._recent.keep_spectra()
        self._search = Search(configuration.space, first_frame)
        self._start_reporting()

    def _start_reporting(self) -> None:
        self._search.report(words=self._live, speaker=self._live and self._configuration.roster is not None)
        self._partials = PartialResults(self._configuration, self._search, self._recent.segment)

    def _hear_held(self) -> None:
        if not self._held:
            return
        samples = np.concatenate(self._held) if len(self._held) > 1 else self._held[0]
        self._held, self._heard = [], self._samples
        block = round(BLOCK_SECONDS * self._sample_rate)
        for first in range(0, len(samples), block):
            self._hear(self._resampler.push(samples[first : first + block]))

    def _hear(self, samples: Floats) -> None:
        spectrum = self._spectrum.push(samples)
        scores, frames = self._scorer.push(samples, spectrum)
        self._recent.append(samples, spectrum, frames, self._search.origin)
        if len(scores):
            self._decode(scores)

    def _decode(self, scores: Floats, finish: bool = False) -> None:
        while True:
            progress = self._search.advance(scores, finish)
            if self._tracing or self._alerting:
                self._report_trace(progress)
            self._traced += len(progress.path)
            if progress.reason == CHANGED and (latest := self._partials.latest(self._end)):
                self._queue.append(latest)
            elif progress.reason == ENDPOINT:
                self._end_utterance()
                self._restart()
            if progress.reason == DRAINED or progress.taken == len(scores):
                return
            scores = scores[progress.taken :]

    def _end_utterance(self) -> None:
        search, configuration = self._search, self._configuration
        first = max(search.origin, search.earliest - round(LEAD_IN / self._frame_step))
        segment = self._recent.segment(first, search.frame, with_samples=True)
        decoding = decoding_of(search, segment, configuration.options.alternatives)
        report = partial(self._report, configuration, decoding, self._end)
        self._queue += [report] if self.defers and is_costly(configuration, decoding) else report()

    def _restart(self) -> None:
        if self._waiting:
            self._adopt(self._waiting, self._search.frame)
        else:
            self._search.restart()
            self._start_reporting()

    def _report_trace(self, progress: Progress) -> None:
        step, first, count = self._frame_step, self._traced, len(progress.path)
        if self._end < math.inf:  # the padding after the last sample is decoded, but is no part of the stream
            count = min(count, math.ceil(self._end / step - 1e-6) - first)
        if count <= 0:
            return
        path, levels = progress.path[:count].tolist(), progress.levels[:count].tolist()
        if self._tracing:
            start, end = round(first * step, 3), round((first + count) * step, 3)
            scores = progress.styles[:count].tolist()
            self._queue.append(
                {"type": "trace", "start": start, "end": end, "path": path, "scores": scores, "level": levels}
            )
        if self._alerting:
            self._queue.extend(self._alarm.watch(self._alerting, first, path, levels))
