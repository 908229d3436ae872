"""What a stream keeps of its last utterance's worth of audio."""

from collections.abc import Callable

import numpy as np

from stentor.engine.arrays import Floats, Records
from stentor.engine.decoder.history import History
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.model import SPEAKER_CONTEXT, Model


class Recent:
    def __init__(self, model: Model, seconds: float, first_frame: int) -> None:
        step, second_pass = model.acoustics.frame_step, model.second_pass
        self._seconds, self._rows_in_frame, self._samples_in_frame = (
            seconds,
            round(step / FRAME_STEP),
            round(step * model.rate),
        )
        self._frames = History(round(seconds / step), first_frame)
        self._first_frame, self._context = first_frame, round(SPEAKER_CONTEXT / step)
        self._samples: History | None = None
        self._spectra: History | None = None
        self._spectrum_rows = first_frame * self._rows_in_frame
        self._sample_count = first_frame * self._samples_in_frame
        self._sample_room = round(seconds * model.rate)
        if model.transcriber or (second_pass and second_pass.needs_samples):
            self.keep_samples(first_frame)

    @property
    def has_spectra(self) -> bool:
        return self._spectra is not None

    def keep_spectra(self) -> None:
        """From now on."""
        self._spectra = self._spectra or History(round(self._seconds / FRAME_STEP), self._spectrum_rows)

    def keep_samples(self, oldest: int) -> None:
        """From now on. Those since frame `oldest` are gone, and silence stands for them."""
        if self._samples is None:
            first = max(oldest * self._samples_in_frame, self._sample_count - self._sample_room)
            self._samples = History(self._sample_room, first)
            self._samples.append(np.zeros(self._sample_count - first, np.float32), first)

    def append(self, samples: Floats, spectrum: Floats, frames: Records, oldest: int) -> None:
        """Frames before number `oldest` are no longer needed."""
        self._spectrum_rows += len(spectrum)
        self._sample_count += len(samples)
        self._frames.append(frames, oldest - self._context)
        if self._spectra:
            self._spectra.append(spectrum, oldest * self._rows_in_frame)
        if self._samples:
            self._samples.append(samples, oldest * self._samples_in_frame)

    def rewrite(self, oldest: int, change: Callable[[Records], None]) -> None:
        """Has `change` alter the frames from number `oldest` on, and the SPEAKER_CONTEXT before them."""
        self._frames.rewrite(max(oldest - self._context, self._first_frame), change)

    def frames(self, first: int, stop: int) -> Records:
        """A copy."""
        return self._frames.rows(first, stop)

    def samples(self, first: int, stop: int) -> Floats | None:
        """A copy of these frames' samples, if samples are kept."""
        count = self._samples_in_frame
        return self._samples.rows(first * count, stop * count) if self._samples else None

    def segment(self, first: int, stop: int, with_samples: bool = False) -> Segment:
        """A copy."""

        def by_frame(history: History, count: int) -> Floats:
            rows = history.rows(first * count, stop * count)
            return rows.reshape(stop - first, count, *rows.shape[1:])

        return Segment(
            first,
            self._frames.rows(first, stop),
            by_frame(self._spectra, self._rows_in_frame) if self._spectra else None,
            by_frame(self._samples, self._samples_in_frame) if self._samples and with_samples else None,
        )
