"""Word times and pronunciations, by PocketSphinx's forced alignment against its CMUdict."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pocketsphinx

from stentor.engine.arrays import Floats
from stentor.models.recipe.data.pack import RATE, Word

FRAME = RATE // 100
FRAME_CENTRE = 125  # the aligner's window starts at the frame's time; this moves a boundary to between two centres
UNKNOWN = "?"  # marks a word that the aligner was taught only so that it can find the words around it
LETTER_PHONES = "AE B K D EH F G HH IH JH K L M N AA P K R S T AH V W S IY Z".split()  # noqa: SIM905


@cache
def dictionary() -> dict[str, str]:
    """Phones by entry; a word's later pronunciations are the entries `word(2)` and so on."""
    lines = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text(encoding="utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)


class Aligner:
    def __init__(self) -> None:
        # Scoring the codebooks at every third frame is 2.5 times as fast, and moves boundaries by a frame or two.
        self._decoder = pocketsphinx.Decoder(lm=None, bestpath=False, ds=3, topn=2, loglevel="FATAL")

    def align(self, samples: Floats, text: str) -> list[Word]:
        """The words of `text`, or none if they do not fit the audio."""
        entries = [self._entry(word) for word in re.findall(r"'*[a-z][a-z']*", text.lower())]
        scaled = samples * (20000 / max(np.abs(samples).max(), 1e-6))
        dither = np.random.default_rng(0).integers(-2, 3, len(samples))  # digital silence upsets the cepstral mean
        self._decoder.set_align_text(" ".join(entries))
        self._decoder.start_utt()
        self._decoder.process_raw((scaled + dither).astype(np.int16).tobytes(), full_utt=True)
        self._decoder.end_utt()
        words = [
            Word(
                segment.word.partition("(")[0].removeprefix(UNKNOWN),
                dictionary().get(segment.word, ""),
                segment.start_frame * FRAME + FRAME_CENTRE,
                min((segment.end_frame + 1) * FRAME + FRAME_CENTRE, len(samples)),
            )
            for segment in self._decoder.seg() or ()
            if segment.word[0] not in "<[("
        ]
        return words if len(words) == len(entries) else []

    def _entry(self, word: str) -> str:
        if word in dictionary():
            return word
        if not self._decoder.lookup_word(UNKNOWN + word):
            letters = re.sub(r"(.)\1", r"\1", word.replace("'", ""))
            self._decoder.add_word(UNKNOWN + word, " ".join(LETTER_PHONES[ord(c) - ord("a")] for c in letters), False)
        return UNKNOWN + word
