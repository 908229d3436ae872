"""Run the frozen encoder and the first pass over random examples once, and keep what they give in shards."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Ints
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.neural.phone_head import FRAME_SAMPLES, encoded
from stentor.engine.text.lexicon import PHONES
from stentor.models.io import pretrained
from stentor.models.io.loading import english
from stentor.models.recipe.data.examples import Example, Examples
from stentor.models.recipe.data.pack import RATE, pack_paths, read_packs

SHARES = {
    "librispeech": 0.3,
    "common_voice_labelled": 0.24,
    "common_voice_clips": 0.09,
    "speech_commands": 0.09,
    "shtooka": 0.09,
    "speechocean": 0.05,
    "crema": 0.065,
    "an4": 0.04,
    "synthetic": 0.03,
    "wake_words": 0.005,
}
EXAMPLES_IN_SHARD = 2000
STATE_SCALE = 26  # brings every state within 8 bits
PAUSE_STEPS = 5  # a shorter gap counts as speech


class Shard(NamedTuple):
    """Example n holds the rows from `starts[n, 0]` and the phones from `starts[n, 1]`."""

    states: NDArray[np.int8]  # [rows, HEAD_INPUTS]
    steps: NDArray[np.float16]  # [rows, 195]: the first pass's input
    first_pass: NDArray[np.float16]  # [rows, 41]: its output
    speech: NDArray[np.bool_]  # [rows]
    phones: NDArray[np.int8]  # from 1; 0 is the blank
    initial: NDArray[np.bool_]  # for each phone, whether a word starts with it
    starts: Ints  # [examples + 1, 2]

    def example(self, number: int) -> "Shard":
        rows, phones = (slice(*span) for span in self.starts[number : number + 2].T.tolist())
        return Shard._make(
            [*(field[rows] for field in self[:4]), self.phones[phones], self.initial[phones], self.starts[:0]]
        )


def shard_of(examples: Iterable[Example]) -> Shard:
    encoder, tower, fields = pretrained.encoder(), english().towers.words, []
    for samples, words in examples:
        count = len(samples) // FRAME_SAMPLES
        padded = np.pad(samples[: count * FRAME_SAMPLES], (0, tower.delay * FRAME_SAMPLES))
        steps = MelSpectrum(RATE, BANDS[RATE]).push(padded).reshape(count + tower.delay, -1)
        speech, spans = np.zeros(count, np.bool_), np.array([word[2:] for word in words]) / FRAME_SAMPLES
        for (start, end), (following, _) in zip(spans, [*spans[1:], (np.inf, 0)], strict=False):
            speech[max(round(start), 0) : round(following if following - end < PAUSE_STEPS else end)] = True
        fields.append(
            (
                np.clip(np.round(encoded(encoder, samples) * STATE_SCALE), -127, 127).astype(np.int8),
                steps[:count].astype(np.float16),
                tower.run(steps, tower.memory(), 0)[tower.delay :].astype(np.float16),
                speech,
                np.array([1 + PHONES.index(phone) for word in words for phone in word.phones.split()], np.int8),
                np.array([not place for word in words for place in range(len(word.phones.split()))], np.bool_),
            )
        )
    starts = np.cumsum([(0, 0), *((len(field[0]), len(field[-1])) for field in fields)], axis=0, dtype=np.int32)
    return Shard._make([*map(np.concatenate, zip(*fields, strict=True)), starts])


def read_shards(folder: Path, unused: str = "") -> list[Shard]:
    """Into memory, since training reads at random. The `unused` field is given no columns."""

    def read(path: Path) -> np.ndarray:
        return np.array(np.load(path, mmap_mode="r")[..., : 0 if path.stem == unused else None])

    return [
        Shard._make(read(path / f"{field}.npy") for field in Shard._fields) for path in sorted(folder.glob("[0-9]*"))
    ]


def extract(packs: Path, out: Path, first: int = 0, count: int = 64, held_out: bool = False) -> None:
    """Write COUNT shards of 80 minutes each. A shard's number is its seed, and one that exists is kept."""
    clips, audio = read_packs(pack_paths(packs))
    for number in range(first, first + count):
        if not (out / f"{number:03}").exists():
            examples, draft = Examples(clips, audio, held_out, number), out / f"draft-{number}"
            shard = shard_of(examples.any(SHARES) for _ in range(EXAMPLES_IN_SHARD))
            draft.mkdir(parents=True, exist_ok=True)
            for field, values in shard._asdict().items():
                np.save(draft / f"{field}.npy", values)
            draft.rename(out / f"{number:03}")
