"""Womack and Hansen, 1999: Tables I to III and Fig. 2."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.data.manifest import Row
from stentor.models.data.tokens import read_samples
from stentor.models.papers.corpus import RATE, Task, speakers_of
from stentor.models.papers.tables import ALL, Claim, StatePaths, Table, Trials
from stentor.models.training.closed_set import ClosedSet, WordPath


def published(*figures: float) -> dict[str, float]:
    return dict(zip(("neutral", "angry", "clear", "Lombard", ALL), figures, strict=True))


class Separations(NamedTuple):
    """For each test row, by each system. A row is right if its separation is positive; NaN is an error."""

    neutral: Doubles
    multi_style: Doubles
    mixed_style: Doubles  # the same, with as many Gaussians as the N-channel model has
    each_style: Doubles  # [rows, styles]: by that style's models alone
    best_style: Doubles
    n_channel: Doubles


def own_paths(model: WordModel, rows: Sequence[Row]) -> list[WordPath]:
    """Each row's best path through the model of its own text."""
    closed = ClosedSet(model)
    return [closed.path(closed.scores(read_samples(row, RATE)), row.text) for row in rows]


def most_occupied(paths: Sequence[WordPath]) -> np.ndarray:
    """Each path's commonest channel, or -1 where no path fits."""
    return np.array([np.bincount(path.channels).argmax() if len(path.channels) else -1 for path in paths])


def separations(model: WordModel, rows: Sequence[Row], channels: Sequence[int | None] = (None,)) -> Doubles:
    """[channels, rows]."""
    closed, found = ClosedSet(model), []
    for row in rows:
        scores = closed.scores(read_samples(row, RATE))
        found.append([closed.separation(scores, row.text, channel) for channel in channels])
    return np.array(found, float).T


def stress_table(task: Task, neural: np.ndarray) -> tuple[Table, StatePaths]:
    """`neural` is the untargeted classifier's channel for each test row."""
    truth, trials = np.array([task.channel_of(row) for row in task.test]), Trials(task.test, task.styles)

    def right(**fields: str) -> np.ndarray:
        return np.asarray(most_occupied(own_paths(task.train(mixtures=1, **fields), task.test)) == truth)

    model = task.train(features="table-1", mixtures=1, phase="2")
    paths = own_paths(model, task.test)
    second, third = most_occupied(paths) == truth, right(features="table-1", phase="3")
    lines = [
        trials.line("neural network, untargeted", neural == truth, published(31.90, 11.43, 81.90, 11.90, 34.28)),
        trials.line(
            "1-channel HMMs",
            right(features="table-1", method="per-style"),
            published(53.81, 84.76, 51.43, 44.29, 58.57),
        ),
        trials.line("N-channel, phase 3", third, published(45.71, 72.86, 50.95, 43.81, 53.33)),
        trials.line("N-channel, phase 2", second, published(46.67, 78.57, 54.29, 50.95, 57.62)),
        trials.line("phase 2, `full` features", full := right(features="full", phase="2")),
        trials.line("phase 2, `teager` features", teager := right(features="teager", phase="2")),
    ]
    claims = [
        Claim(
            "N-channel names the style better than the neural network (points)",
            23.34,
            trials.gain(second, neural == truth),
        ),
        Claim("Phase 2 names the style better than phase 3 (points)", 4.29, trials.gain(second, third)),
        Claim("Teager energy adds to `full` features (points)", None, trials.gain(teager, full)),
    ]
    method = (
        "Isolated words, with `table-1` features unless others are named. The HMMs have one Gaussian a state and are "
        "told the word. The 1-channel HMMs give the style that scores best, and the N-channel HMM the most occupied."
    )
    return Table("1999-table-1", "1999, Table I: stress classification", method, "% right", lines, claims), _figure(
        task, model, paths
    )


def _figure(task: Task, model: WordModel, paths: Sequence[WordPath]) -> StatePaths:
    """The longest word, by the first test speaker who says it, whether or not it comes out right."""
    lengths = dict(zip(map(word_key, model.commands), model.lengths, strict=True))
    word = max((word_key(row.text) for row in task.test), key=lengths.__getitem__)
    sayings = [(row, path) for row, path in zip(task.test, paths, strict=True) if word_key(row.text) == word]
    speaker = speakers_of([row for row, _ in sayings])[0]
    own = {task.channel_of(row): path for row, path in reversed(sayings) if row.speaker == speaker}
    numbered = {task.styles[k]: (own[k].channels * lengths[word] + own[k].states).tolist() for k in sorted(own)}
    return StatePaths(word, speaker, lengths[word], task.styles, numbered)


def measure_words(task: Task) -> Separations:
    def measured(method: str, channels: Sequence[int | None] = (None,), mixtures: int = 1) -> Doubles:
        return separations(task.train(method=method, features="table-2", mixtures=mixtures), task.test, channels)

    per_style = measured("per-style", [None, *range(len(task.styles))])
    return Separations(
        measured("neutral")[0],
        measured("multi-style")[0],
        measured("multi-style", mixtures=len(task.styles))[0],
        per_style[1:].T,
        per_style[0],
        measured("n-channel")[0],
    )


def word_tables(task: Task, found: Separations) -> list[Table]:
    trials = Trials(task.test, task.styles)
    oracle = found.each_style[np.arange(len(task.test)), [task.channel_of(row) for row in task.test]]
    systems = [
        (
            "neutral-trained",
            found.neutral,
            published(80.00, 40.48, 81.43, 69.05, 67.74),
            published(4.21, -0.48, 4.08, 2.94, 2.69),
        ),
        (
            "per-style, told the style (oracle)",
            oracle,
            published(80.00, 71.90, 82.38, 80.48, 78.69),
            published(4.21, 2.49, 5.08, 4.64, 4.10),
        ),
        ("per-style, best score", found.best_style, None, None),
        ("multi-style", found.multi_style, None, None),
        ("multi-style, as many Gaussians as N-channel", found.mixed_style, None, None),
        (
            "N-channel",
            found.n_channel,
            published(96.19, 89.52, 96.67, 95.24, 94.41),
            published(6.87, 5.97, 8.13, 7.32, 7.07),
        ),
    ]
    removed = [
        Claim(
            f"N-channel removes the errors of {name} (%)",
            paper,
            trials.errors_removed(found.n_channel > 0, baseline > 0),
        )
        for name, paper, baseline in (
            ("neutral training", 82.7, found.neutral),
            ("per-style models, told the style", 73.8, oracle),
            ("per-style models, by best score", None, found.best_style),
            ("multi-style training", None, found.multi_style),
            ("multi-style training with as many Gaussians", None, found.mixed_style),
        )
    ]
    widened = trials.gain(found.n_channel, oracle, scale=1)
    return [
        Table(
            "1999-table-2",
            "1999, Table II: word recognition",
            "Isolated words, with `table-2` features and one Gaussian a state. The best-scoring word wins.",
            "% right",
            [trials.line(name, values > 0, paper) for name, values, paper, _ in systems],
            removed,
        ),
        Table(
            "1999-table-3",
            "1999, Table III: score separation",
            "The right word's log score less the best other word's, for a frame. The paper does not give its unit.",
            "nats a frame",
            [trials.line(name, values, paper, scale=1) for name, values, _, paper in systems],
            [Claim("N-channel separates words further than per-style models, told the style (nats)", None, widened)],
        ),
    ]
