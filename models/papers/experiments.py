"""Every experiment, in the order of the report."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from stentor.engine.text.normalization import word_key
from stentor.models.data.manifest import Row
from stentor.models.papers import n_channel, other_channels, stress_directed, third_order
from stentor.models.papers.corpus import Corpus, Task, speakers_of
from stentor.models.papers.tables import StatePaths, Table
from stentor.models.progress import Item, Progress, tracked

STYLES = ("neutral", "angry", "fearful", "sad")
STEPS = 7


@dataclass(frozen=True)
class Size:
    texts: list[str]
    training_speakers: list[str]
    training_rows: int
    test_speakers: list[str]
    test_rows: int


@dataclass(frozen=True)
class Results:
    whole: Size
    words: Size
    cut: bool  # the words were cut out of the whole recordings
    tables: list[Table]
    state_paths: StatePaths
    cpu_seconds: float


def reproduce(
    rows: Sequence[Row],
    styles: Sequence[str] | None = None,
    speakers: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Results:
    """`styles` starts with the calm one and the angriest. `speakers` train; by default, the first six."""
    began = time.process_time()
    corpus = Corpus.of(rows, styles or STYLES, speakers, progress)
    words, steps = corpus.words, tracked(range(STEPS), "Running the experiments", progress)

    def step(result: Item) -> Item:
        next(steps, None)
        return result

    next(steps)
    shahin = step(third_order.speaker_tables(rows, *words.styles[:2]))
    verification = step(other_channels.verification_table(corpus))
    chosen = step(stress_directed.classify(words))
    stress, paths = step(n_channel.stress_table(words, chosen["untargeted"]))
    found = step(n_channel.measure_words(words))
    sex = step(other_channels.sex_table(corpus))
    served = step(stress_directed.served_table(corpus.whole))
    tables = [
        stress,
        *n_channel.word_tables(words, found),
        *([sex] if sex else []),
        verification,
        stress_directed.classifier_table(words, chosen),
        stress_directed.recognition_table(words, chosen, found),
        served,
        *shahin,
    ]
    return Results(
        _size(corpus.whole), _size(words), words is not corpus.whole, tables, paths, time.process_time() - began
    )


def _size(task: Task) -> Size:
    texts = sorted({word_key(row.text) for row in task.training})
    return Size(texts, speakers_of(task.training), len(task.training), speakers_of(task.test), len(task.test))
