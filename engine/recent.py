"""What a stream keeps of its last utterance's worth of audio."""

import numpy as np

from stentor.engine.arrays import Floats, Records
from stentor.engine.decoder.history import History
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.model import Model


class Recent:
    def __init__(self, model: Model, seconds: float) -> None:
        self._seconds, self._rows_in_frame = seconds, round(model.acoustics.frame_step / FRAME_STEP)
        self._frames = History(round(seconds / model.acoustics.frame_step))
        self._spectra: History | None = None
        self._spectrum_rows = 0

    @property
    def has_spectra(self) -> bool:
        return self._spectra is not None

    def keep_spectra(self) -> None:
        """From now on."""
        self._spectra = self._spectra or History(round(self._seconds / FRAME_STEP), self._spectrum_rows)

    def append(self, spectrum: Floats, frames: Records, oldest: int) -> None:
        """Frames before number `oldest` are no longer needed."""
        self._spectrum_rows += len(spectrum)
        self._frames.append(frames, oldest)
        if self._spectra:
            self._spectra.append(spectrum, oldest * self._rows_in_frame)

    def segment(self, first: int, stop: int) -> Segment:
        """A copy."""
        rows = np.arange(first * self._rows_in_frame, stop * self._rows_in_frame).reshape(-1, self._rows_in_frame)
        return Segment(
            first, self._frames.rows(np.arange(first, stop)), self._spectra.rows(rows) if self._spectra else None
        )
