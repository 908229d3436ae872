"""Recordings as training sees them. A token, as in the papers, is one saying of one word."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio, read_audio
from stentor.engine.errors import AudioError, LimitError, ManifestError
from stentor.engine.features.cepstra import LOOKAHEAD, FeatureSet, FrontEnd
from stentor.engine.features.spectrum import BANDS, FRAME_STEP, MelSpectrum
from stentor.models.data.manifest import Row

LONGEST_RECORDING = 120  # seconds
DECIBEL = np.log(10) / 10  # in nats of energy
SPEECH_RANGE = 30 * DECIBEL  # under a recording's peak
LONGEST_PAUSE = 50  # frames; a sound that is further from the rest, and weak, is not part of the word
MARGIN = 60  # frames of silence kept on each side


@dataclass(frozen=True, eq=False)
class Token:
    features: Floats
    weights: Floats  # [frames]: how much each counts in re-estimation
    first: int  # where the word lies
    stop: int
    channel: int
    fold: int  # tokens of one fold are held out together
    spectrum: NDArray[np.float16] | None = None  # a row of `MelSpectrum` for each frame

    @property
    def speech(self) -> Floats:
        return self.features[self.first : self.stop]

    @property
    def silence(self) -> Floats:
        return np.concatenate((self.features[: self.first], self.features[self.stop :]))

    def trimmed(self) -> "Token":
        weights = self.weights[self.first : self.stop]
        return replace(self, features=self.speech, weights=weights, first=0, stop=len(weights), spectrum=None)


def read_samples(row: Row, rate: int) -> Floats:
    def refuse(loss: str) -> None:  # what is left may not be what the row says
        raise AudioError(loss)

    try:
        return read_audio(row.audio, rate, LONGEST_RECORDING, refuse)
    except (AudioError, LimitError) as error:
        raise row_error(row, str(error)) from error


def row_error(row: Row, cause: str) -> ManifestError:
    name = repr(row.text) if isinstance(row.audio, Audio) else row.audio
    return ManifestError(f"{row.place}: {name}: {cause}")


def analyse(samples: Floats, rate: int, layout: FeatureSet) -> tuple[Floats, Floats]:
    """The features that a stream of `samples` gives, and each frame's log energy relative to the loudest."""
    return _analysed(samples, rate, layout)[:2]


def _analysed(samples: Floats, rate: int, layout: FeatureSet) -> tuple[Floats, Floats, Floats]:
    padded = np.pad(samples, (0, round((LOOKAHEAD + FRAME_STEP) * rate)))
    spectrum = MelSpectrum(rate, BANDS[rate]).push(padded)
    features = FrontEnd(rate, layout).push(padded, spectrum)
    energy = _energy(spectrum)[: len(features)]
    return features, energy - energy.max(), spectrum


def make_token(samples: Floats, rate: int, layout: FeatureSet, channel: int, fold: int) -> Token:
    """With a first guess at where the word lies, and without the far ends of long silences."""
    features, energy, spectrum = _analysed(samples, rate, layout)
    first, stop = _loud_stretch(energy)
    kept = slice(max(0, first - MARGIN), stop + MARGIN)
    weights = np.clip(1 + (energy[kept] + 20 * DECIBEL) / (25 * DECIBEL), 0.2, 1).astype(np.float32)
    rows = spectrum[kept].astype(np.float16)
    return Token(features[kept].copy(), weights, first - kept.start, stop - kept.start, channel, fold, rows)


def speech_span(samples: Floats, rate: int) -> slice:
    """The frames that hold the speech, as far as energy tells."""
    return slice(*_loud_stretch(_energy(MelSpectrum(rate, BANDS[rate]).push(samples))))


def _energy(spectrum: Floats) -> Floats:
    return np.asarray(np.log(np.exp(spectrum[:, :-1]).sum(axis=1)) + np.cumsum(spectrum[:, -1]))[1:]


def _loud_stretch(energy: Floats) -> tuple[int, int]:
    smooth = np.convolve(np.pad(energy, 2, "edge"), np.full(5, 0.2), "valid")
    peak = smooth.max()
    noise = np.percentile(smooth[smooth > peak - 2 * SPEECH_RANGE], 10)
    # In a tightly trimmed recording the quietest frames are speech too, so the threshold stays well under the peak.
    threshold = max(peak - SPEECH_RANGE, min(noise + 0.3 * (peak - noise), peak - 12 * DECIBEL))
    if min(smooth[:5].max(), smooth[-6:].max()) > threshold:
        threshold = peak - SPEECH_RANGE
    loud = np.flatnonzero(smooth >= threshold)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > LONGEST_PAUSE) + 1)
    strengths = [float(np.sum(smooth[run] - threshold)) for run in runs]
    kept = [run for run, strength in zip(runs, strengths, strict=True) if strength >= 0.25 * max(strengths)]
    return int(kept[0][0]), int(kept[-1][-1]) + 1
