"""The words tower's speech activity output.

The tower trains on trimmed clips, so it learns to take a room's own background for speech. This fits that one output
again, on whole recordings. The labels are model-labelled: loud frames near the tower's own phones.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import soxr
import typer
from safetensors.numpy import load_file, save_file
from scipy import ndimage

from stentor.engine.arrays import Flags, Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.neural.tower import Tensors, Tower
from stentor.engine.neural.towers import RATE, SOUNDS, SPEECH, STACK, STEP
from stentor.models.data.corpora import READERS, Recording, is_held_out
from stentor.models.recipe.data.clip_lists import find_recordings
from stentor.models.recipe.regression import logistic_regression

HOP = round(STEP * RATE)
MINUTES = 25  # of each corpus
LONGEST = 8 * RATE
OVER_FLOOR, UNDER_PEAK = 7.0, 40.0  # dB
NEAR_PHONE, SHORT_GAP = 10, 5  # steps
SPEECH_WEIGHT = 2.0  # missing speech costs more than a false alarm
DECAY = 30.0


class HiddenLayer:
    """The tower's last hidden values, from which its head is one linear map."""

    def __init__(self, tensors: Tensors) -> None:
        width = tensors["head.weight"].shape[1]
        self._tower = Tower({**tensors, "head.weight": np.eye(width, dtype="f4"), "head.bias": np.zeros(width, "f4")})
        self.head = np.vstack([tensors["head.weight"].T, tensors["head.bias"]])

    def hidden(self, samples: Floats) -> Floats:
        """[steps, width + 1], the last column all ones. It runs three steps into the silence after the end."""
        steps = len(samples) // HOP + 3 + self._tower.delay
        rows = MelSpectrum(RATE, BANDS[RATE]).push(np.pad(samples, (0, steps * HOP - len(samples))))
        values = self._tower.run(rows.reshape(steps, STACK * rows.shape[1]), self._tower.memory(), 0)
        return np.pad(values[self._tower.delay :], ((0, 0), (0, 1)), constant_values=1)

    def labels(self, samples: Floats) -> Flags:
        phones = (self.hidden(samples) @ self.head[:, :SOUNDS]).argmax(axis=1) > 0
        steps = np.diff(samples, prepend=samples[0])[: len(samples) // HOP * HOP].reshape(-1, HOP)
        decibels = 10 * np.log10((steps**2).mean(axis=1) + 1e-12)
        loud = decibels > max(np.percentile(decibels, 10) + OVER_FLOOR, decibels.max() - UNDER_PEAK)
        speech = phones | np.pad(loud, (0, 3)) & ndimage.binary_dilation(phones, iterations=NEAR_PHONE)
        return np.asarray(speech | ndimage.binary_closing(speech, np.ones(SHORT_GAP + 1)))


def examples(
    layer: HiddenLayer, recordings: Sequence[Recording], noise: Floats, rng: random.Random
) -> Iterator[tuple[Floats, Flags]]:
    """Each recording as it is, cut tight or in noise; noises from anywhere, at several speeds."""
    seconds = 0.0
    while seconds < 60 * MINUTES:
        recording = rng.choice(recordings)
        samples = read_audio(recording.path, RATE)
        if recording.text:
            samples = samples[:LONGEST]
            speech = layer.labels(samples)
        else:
            samples = samples[rng.randrange(len(samples) // 2) :][: LONGEST // 2]
            samples = soxr.resample(samples, RATE, rng.randrange(11_000, 23_000, 1000))
            speech = np.zeros(len(samples) // HOP + 3, bool)
        if speech.any() and rng.random() < 0.2:
            first, last = np.flatnonzero(speech)[[0, -1]]
            samples, speech = samples[first * HOP : (last + 1) * HOP], speech[first:]
        elif speech.any() and rng.random() < 0.5:
            lead, tail = rng.randrange(40), rng.randrange(40)
            level = np.abs(samples).max() / 10 ** (rng.uniform(12, 40) / 20)
            samples, speech = np.pad(samples, (lead * HOP, tail * HOP)), np.pad(speech, (lead, tail))
            excerpt = noise.take(rng.randrange(len(noise)) + np.arange(len(samples)), mode="wrap")
            samples = samples + excerpt * np.float32(level / (excerpt.std() + 1e-4))
        if rng.random() < 0.25:
            samples = soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)[: len(samples)]
        hidden = layer.hidden(samples)
        seconds += len(samples) / RATE
        yield hidden, speech[: len(hidden)]


def refit_speech_head(
    tower: Path,
    out: Path,
    sources: Annotated[list[str], typer.Argument(metavar="NAME=FOLDER...", help="Corpora of speech, and of noise.")],
) -> None:
    """Fit a words tower's speech activity output again, on whole recordings."""
    folders = {name: folder for name, _, folder in (source.partition("=") for source in sources)}
    if not all(name in READERS and folder for name, folder in folders.items()):
        raise typer.BadParameter(f"give each corpus as NAME=FOLDER; the names are {', '.join(READERS)}")
    corpora = {name: find_recordings(name, READERS[name], [Path(folder)], None) for name, folder in folders.items()}
    tensors, rng = load_file(tower), random.Random(0)
    layer = HiddenLayer(tensors)

    def gathered(held_out: bool) -> Iterator[tuple[str, Floats, Flags]]:
        chosen = {
            name: [r for r in recordings if is_held_out(r.speaker) == held_out] for name, recordings in corpora.items()
        }
        noise = np.concatenate([read_audio(r.path, RATE) for some in chosen.values() for r in some if not r.text])
        for name, recordings in chosen.items():
            hidden, speech = zip(*examples(layer, recordings, noise, rng), strict=True)
            yield name, np.concatenate(hidden), np.concatenate(speech)

    _, hidden, speech = zip(*gathered(held_out=False), strict=True)
    labels = np.concatenate(speech)
    row = logistic_regression(np.concatenate(hidden), labels, np.where(labels, SPEECH_WEIGHT, 1), DECAY)
    print("validation steps: % of speech missed, and % of the rest taken for speech")
    for name, values, truth in gathered(held_out=True):
        for when, weights in {"before": layer.head[:, SPEECH], "after": row}.items():
            detected = values @ weights > 0
            missed, false = (~detected & truth).sum() / max(1, truth.sum()), (detected & ~truth).sum() / (~truth).sum()
            print(f"{name:18}{when:8}{100 * missed:6.1f}{100 * false:6.1f}")
    tensors["head.weight"][SPEECH], tensors["head.bias"][SPEECH] = row[:-1], row[-1]
    save_file(tensors, out)
