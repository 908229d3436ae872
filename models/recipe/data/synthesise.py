"""Synthetic monosyllables.

Read speech has few words said alone or with care, and its common words dominate. These Piper voices say one to three
words at a time, drawn evenly from the dictionary's monosyllables, where only the sounds can tell which word it is.
"""

import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import soxr

from stentor.engine.arrays import Floats
from stentor.engine.text.lexicon import PHONES, VOWELS
from stentor.models.recipe.data.align import Aligner, dictionary
from stentor.models.recipe.data.pack import RATE, Clip, write_packs
from stentor.models.recipe.data.prepare import trimmed

# eSpeak's American spelling of each phone under stress, which is what Piper voices read.
_IPA = "ɑː æ ʌ ɔː aʊ aɪ b tʃ d ð ɛ ɜː eɪ f ɡ h ɪ iː dʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ uː v w j z ʒ"  # noqa: RUF001
IPA = {p: "\u02c8" * (p in VOWELS) + ipa for p, ipa in zip(PHONES, _IPA.split(), strict=True)}


def monosyllables() -> list[str]:
    """One word for each single-syllable pronunciation, among the words that have no other."""
    words = {
        phones: word
        for word, phones in dictionary().items()
        if word.isalpha() and f"{word}(2)" not in dictionary() and sum(p in VOWELS for p in phones.split()) == 1
    }
    return list(words.values())


class Voice:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.name, self._session = path.stem, onnxruntime.InferenceSession(path, options)
        self._config = json.loads(path.with_suffix(".onnx.json").read_text(encoding="utf-8"))

    def say(self, ipa: str, slowness: float) -> Floats:
        table = self._config["phoneme_id_map"]
        ids = [number for symbol in f"^{ipa}" for number in table[symbol] + table["_"]] + table["$"]
        scales = np.array([0.667, slowness, 0.8], np.float32)
        inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
        samples: Floats = soxr.resample(
            self._session.run(None, inputs)[0].ravel(), self._config["audio"]["sample_rate"], RATE
        )
        return samples


def synthetic_clips(voices: Sequence[Voice], hours: float) -> Iterator[tuple[Clip, Floats]]:
    rng, aligner, vocabulary = random.Random(0), Aligner(), monosyllables()
    weights = [0.5 ** max(dictionary()[word].count(" "), 2) for word in vocabulary]  # clusters would crowd out the rest
    remaining = hours * 3600 * RATE
    while remaining > 0:
        voice, words = rng.choice(voices), rng.choices(vocabulary, weights, k=rng.choice((1, 2, 3, 3)))
        spelled = ["".join(IPA[phone] for phone in dictionary()[word].split()) for word in words]
        samples = voice.say(rng.choice((" ", ", ")).join(spelled) + rng.choice("..!?"), rng.uniform(1.0, 1.35))
        remaining -= len(samples)
        if aligned := aligner.align(samples, " ".join(words)):
            yield trimmed(Clip("synthetic", voice.name, words=aligned), samples)


def synthesise(packs: Path, voices: list[Path], hours: float = 2.0) -> None:
    """Pack synthetic monosyllables.

    Each of VOICES is a Piper voice's .onnx file, with its .onnx.json beside it.
    """
    write_packs(synthetic_clips([Voice(path) for path in voices], hours), packs / "synthetic")
