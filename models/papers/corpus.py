"""The rows that the experiments share, decoded once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from stentor.engine.audio.files import Audio
from stentor.engine.errors import ManifestError
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.data.cutting import cut_words
from stentor.models.data.manifest import Row, select
from stentor.models.data.tokens import read_samples
from stentor.models.io.loading import english
from stentor.models.progress import Progress, tracked
from stentor.models.training.whole_word import train

RATE = 8000
TRAINING_SPEAKERS = 6  # as in the 1999 paper


@dataclass(frozen=True)
class Task:
    """Recordings to train and to test on."""

    training: list[Row]
    test: list[Row]
    styles: tuple[str, ...]  # the calm one first

    def train(self, **fields: Any) -> WordModel:
        calm = None if "channel" in fields else self.styles[0]
        return train(self.training, styles=self.styles, neutral=calm, rate=RATE, **fields)

    def channel_of(self, row: Row) -> int:
        return [word_key(style) for style in self.styles].index(word_key(row.style or ""))


@dataclass(frozen=True)
class Corpus:
    rows: Sequence[Row]  # the whole manifest, not decoded
    whole: Task
    words: Task  # the same, if every text is one word already

    @classmethod
    def of(
        cls, rows: Sequence[Row], styles: Sequence[str], speakers: Sequence[str] | None, progress: Progress | None
    ) -> Self:
        for row in rows:
            if not (row.speaker and row.style and row.split):
                raise ManifestError(f"{row.place}: the experiments need `speaker`, `style` and `split` on every row")
        if len(styles) < 2 or len(set(map(word_key, styles))) < len(styles):
            raise ManifestError("the experiments need two or more different styles: the calm one, then the angriest")
        speakers = speakers or speakers_of(select(rows, "train", styles))[:TRAINING_SPEAKERS]
        training, test = select(rows, "train", styles, speakers), select(rows, "test", styles)
        trained = set(map(word_key, speakers_of(training)))
        if both := [speaker for speaker in speakers_of(test) if word_key(speaker) in trained]:
            raise ManifestError(f"the speaker {min(both)!r} is in both training and test rows")
        if len(speakers_of(training)) < 2 or len({word_key(row.text) for row in training}) < 2:
            raise ManifestError("the experiments need two or more training speakers, and two or more texts")
        cutting = any(" " in row.text for row in training)
        (training, training_words), (test, test_words) = (
            decoded(part, cutting, stage, progress)
            for part, stage in ((training, "Reading training rows"), (test, "Reading test rows"))
        )
        whole = Task(training, known(test, training), tuple(styles))
        return cls(
            rows, whole, Task(training_words, known(test_words, training_words), whole.styles) if cutting else whole
        )


def speakers_of(rows: Sequence[Row]) -> list[str]:
    """In the manifest's order."""
    return list(dict.fromkeys(row.speaker or "" for row in rows))


def known(test: Sequence[Row], training: Sequence[Row]) -> list[Row]:
    """The test rows that a closed set can get right."""
    texts = {word_key(row.text) for row in training}
    if not (kept := [row for row in test if word_key(row.text) in texts]):
        raise ManifestError("no test row has a text that the training rows have")
    return kept


def decoded(rows: Sequence[Row], cutting: bool, stage: str, progress: Progress | None) -> tuple[list[Row], list[Row]]:
    """The rows and their words, in memory at the papers' rate."""
    aligner, whole, words = english(), [], list[Row]()
    for row in tracked(rows, stage, progress):
        wide = _at_rate(row, aligner.rate)
        whole.append(_at_rate(wide, RATE))
        words += [_at_rate(word, RATE) for word in cut_words(wide, aligner)] if cutting else whole[-1:]
    return whole, words


def _at_rate(row: Row, rate: int) -> Row:
    return replace(row, audio=Audio(read_samples(row, rate), rate))
