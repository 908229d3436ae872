"""Query by example: how close a word comes to its training tokens, in the hidden states of a phone network.

Those states keep the sounds of any language and lose most of the speaker. They are computed only for a decoded word.
"""

from dataclasses import dataclass
from functools import cache
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.features.spectrum import BAND_FLOOR, BANDS, fft_size, mel_weights
from stentor.engine.kernels.jit import kernel
from stentor.engine.neural.tower import Tower
from stentor.engine.neural.towers import RATE, ROW_WIDTH, STACK

# Stored models depend on every constant here.
TEMPLATE_FEATURES: Final = 4
LEAD_STEPS: Final = 7  # the Gaussians give an impostor's extra sounds to silence, so what lies around a word counts
NARROW_RATE, NARROW_HERTZ = 8000, 3850


@dataclass(frozen=True, eq=False)
class Templates:
    network: Tower  # its head whitens what varies among the tokens of one state
    states: Floats  # [word states, network.outputs]: each state's mean embedding in training, of unit length
    consistency: Floats  # [commands]: the mean cosine of a word's own tokens with those

    def features(self, embeddings: Floats, units: Ints, states: slice, command: int) -> Doubles:
        """Of one saying of a command, which has these `states`."""
        cosines = embeddings @ self.states[states].T
        aligned = np.sum(state_means(embeddings, units) * self.states[states], axis=1)
        quarter = max(1, len(aligned) // 4)
        worst = np.convolve(aligned, np.ones(quarter), "valid").min() / quarter  # a rhyme differs in one part only
        return np.array([warped_mean(cosines), worst, self.consistency[command], self.consistency.mean()])


def network_outputs(network: Tower, spectrum: NDArray[np.floating], first: int, stop: int) -> Floats:
    """One row for every STACK of the frames from `first` to `stop`. Digital silence follows the `spectrum`."""
    lead = min(LEAD_STEPS, first // STACK)
    steps = np.zeros((lead + -(-(stop - first) // STACK) + network.delay, STACK * ROW_WIDTH), np.float32)
    rows = steps.reshape(-1, ROW_WIDTH)
    known = wideband(spectrum[first - STACK * lead :][: len(rows)].astype(np.float32))
    rows[: len(known)], rows[len(known) :, :-1] = known, np.log(BAND_FLOOR)
    return network.run(steps, network.memory(), 0)[lead + network.delay :]


def embed(network: Tower, spectrum: Floats, first: int, stop: int) -> Floats:
    return normalised(network_outputs(network, spectrum, first, stop))


def normalised(rows: Floats) -> Floats:
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-18)[:, None])


def state_means(embeddings: Floats, units: Ints) -> Floats:
    """[states, width], of unit length, along the Gaussians' alignment of a word."""
    counts = np.zeros((units[-1] - units[0] + 1, len(embeddings)), np.float32)
    np.add.at(counts, (units - units[0], np.arange(len(units)) // STACK), 1)
    return normalised(counts @ embeddings)


@kernel
def warped_mean(cosines: Floats) -> float:
    """Their mean along the best path of symmetric dynamic time warping, from corner to corner."""
    steps, states = cosines.shape
    best = np.full((steps + 1, states + 1), -np.inf)
    best[0, 0] = 0
    for t in range(steps):
        for s in range(states):
            best[t + 1, s + 1] = cosines[t, s] + max(best[t, s] + cosines[t, s], best[t, s + 1], best[t + 1, s])
    return float(best[steps, states] / (steps + states))


def wideband(spectrum: Floats) -> Floats:
    """`MelSpectrum` rows at either rate, as the same sound would give them at 16 kHz. Each keeps its total energy."""
    if spectrum.shape[1] == ROW_WIDTH:
        return spectrum
    narrow = np.maximum(np.exp(spectrum[:, :-1]) - BAND_FLOOR, 0)
    wide = narrow @ _widening()
    wide *= (narrow.sum(axis=1) / (wide.sum(axis=1) + 1e-30))[:, None]
    return np.hstack((np.log(wide + BAND_FLOOR), spectrum[:, -1:]))


@cache
def _widening() -> Floats:
    """[narrow bands, wide bands], by way of a power spectrum that is linear between the narrow bands' centres."""
    narrow, wide = (mel_weights(rate, BANDS[rate]) for rate in (NARROW_RATE, RATE))
    low, hertz = (np.fft.rfftfreq(fft_size(rate), 1 / rate) for rate in (NARROW_RATE, RATE))
    areas = narrow.sum(axis=1)
    spectra = [np.interp(hertz, narrow @ low / areas, band) * (hertz < NARROW_HERTZ) for band in np.diag(1 / areas)]
    return np.asarray(np.array(spectra) @ wide.T, np.float32)
