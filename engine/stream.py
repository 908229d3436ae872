"""One live stream, and all of its mutable state: bytes -> samples -> spectra -> scores -> search -> events."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Resampler, as_samples
from stentor.engine.audio.raw import Encoding, RawDecoder
from stentor.engine.configuration import Configuration
from stentor.engine.errors import OptionsError, StentorError
from stentor.engine.events import Event
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.outbox import Outbox, Report
from stentor.engine.reporter import Reporter
from stentor.engine.segmenter import BLOCK_SECONDS, Segmenter
from stentor.engine.speakers.roster import Roster

LEAST_SECONDS = 0.08  # shorter input waits for more: a step costs nearly as much for one frame as for four


class Configured(Protocol):
    configuration: Configuration


class Stream:
    """Made by `Recognizer.stream`. Use it from one thread at a time."""

    def __init__(
        self,
        configuration: Configuration,
        sample_rate: int,
        encoding: Encoding,
        live: bool,
        report: Report | None = None,
    ) -> None:
        self._model, self._sample_rate = configuration.model, sample_rate
        self._frame_step = self._model.acoustics.frame_step
        self._decoder = RawDecoder(encoding, sample_rate)
        self._outbox = Outbox(self._frame_step, live, report or Reporter())
        self.least_seconds = LEAST_SECONDS  # raise it to trade delay for speed; results stay the same
        self._held: list[Floats] = []
        self._samples = self._heard = 0
        self._has_finished = False
        self._diarizer = self._model.diarizer()  # voices outlast a flush
        self._start(configuration, first_frame=0, wake_end=None)

    @property
    def duration(self) -> float:
        return self._samples / self._sample_rate

    @property
    def defers(self) -> bool:
        """If set, second passes wait for `resume`, and so do the events after them."""
        return self._outbox.defers

    @defers.setter
    def defers(self, value: bool) -> None:
        self._outbox.defers = value

    @property
    def has_deferred(self) -> bool:
        return self._outbox.has_deferred

    @property
    def is_urgent(self) -> bool:
        """Whether a final or a keyword may be near, which a long `least_seconds` would hold up."""
        return self._segmenter.is_urgent

    def feed(self, audio: bytes | np.ndarray) -> list[Event]:
        """Take raw bytes in the stream's encoding, or mono samples, cut anywhere."""
        self._check_open()
        samples = as_samples(audio).copy() if isinstance(audio, np.ndarray) else self._decoder.push(audio)
        self._samples += len(samples)
        if len(samples):
            self._held.append(samples)
        if self._samples - self._heard >= self.least_seconds * self._sample_rate:
            self._hear_held()
        return self._outbox.ready()

    def flush(self) -> list[Event]:
        """The results for all the audio so far, then `flushed`. What follows is heard afresh, and its times go on."""
        self._check_open()
        rate = self._model.rate
        frames, rest = divmod(self._samples * rate // self._sample_rate, round(self._frame_step * rate))
        self._drain(frames)
        self._outbox.put({"type": "flushed"})
        self._start(self._segmenter.latest, frames, self._segmenter.wake_end)
        self._hear(np.zeros(rest, np.float32))  # in place of the start of the frame, which has had its results
        return self._outbox.ready()

    def finish(self) -> list[Event]:
        """What remains, then `done`."""
        self._check_open()
        self._has_finished = True
        self._drain(math.ceil(self.duration / self._frame_step - 1e-6))
        self._outbox.finish(round(self.duration, 6))
        return self._outbox.ready()

    def resume(self) -> list[Event]:
        """Run the second passes that `defers` left. Each takes milliseconds, mostly without the GIL."""
        return self._outbox.resume()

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
        self._follow_speakers(replace(self._segmenter.latest, roster=roster))
        if not self._segmenter.can_take(roster):
            return self._switch(replace(self._segmenter.latest, roster=roster))
        self._segmenter.set_roster(roster)
        return []

    def _switch(self, configuration: Configuration) -> list[Event]:
        self._hear_held()
        self._follow_speakers(configuration)
        self._segmenter.switch(configuration)
        return self._outbox.ready()

    def _check_open(self) -> None:
        if self._has_finished:
            raise StentorError("the stream has finished")

    def _start(self, configuration: Configuration, first_frame: int, wake_end: int | None) -> None:
        model = self._model
        self._resampler = Resampler(self._sample_rate, model.rate)
        self._spectrum, self._scorer = MelSpectrum(model.rate, BANDS[model.rate]), model.acoustics.scorer()
        self._segmenter = Segmenter(configuration, self._outbox, self._diarizer, first_frame, wake_end)
        self._hears_speakers = False
        self._follow_speakers(configuration)

    def _follow_speakers(self, configuration: Configuration) -> None:
        """A model may spend a third of its time on speakers, so it starts only once something needs them."""
        if not self._hears_speakers and (configuration.roster or configuration.options.diarize):
            self._hears_speakers = True
            self._segmenter.rewrite(self._scorer.hear_speakers)

    def _drain(self, frames: int) -> None:
        """Silence pushes the last samples through the model's look-ahead. The trace stops after so many frames."""
        self._hear_held()
        if not self._samples:
            return
        outbox, model = self._outbox, self._model
        outbox.end, outbox.last_frame = self.duration, frames
        padding = round((model.acoustics.lookahead + self._frame_step) * model.rate)
        self._hear(np.concatenate((self._resampler.finish(), np.zeros(padding, np.float32))))
        self._segmenter.close()
        outbox.end = outbox.last_frame = math.inf

    def _hear_held(self) -> None:
        if not self._held:
            return
        samples = np.concatenate(self._held) if len(self._held) > 1 else self._held[0]
        self._held, self._heard = [], self._samples
        block = round(BLOCK_SECONDS * self._sample_rate)  # so much stays in the processor's cache
        for first in range(0, len(samples), block):
            self._hear(self._resampler.push(samples[first : first + block]))

    def _hear(self, samples: Floats) -> None:
        spectrum = self._spectrum.push(samples)
        self._segmenter.hear(samples, spectrum, self._scorer.push(samples, spectrum))
