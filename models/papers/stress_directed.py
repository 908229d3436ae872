"""Womack and Hansen, 1996: Figs. 2 and 3, and the same systems on whole recordings."""

from collections.abc import Mapping
from typing import get_args

import numpy as np

from stentor.engine.recognizer import Recognizer
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.data.tokens import read_samples
from stentor.models.evaluation import likeliest_style
from stentor.models.papers.corpus import RATE, Task
from stentor.models.papers.n_channel import Separations
from stentor.models.papers.tables import ALL, Claim, Line, Table, Trials, estimate
from stentor.models.training.closed_set import ClosedSet
from stentor.models.training.directed import Partitioned, spoken_frames
from stentor.models.training_options import Design

PAPER_SHARE = 34.4  # of the neutral-trained model's errors: from 70.50% right to 80.64%
CLOSED, OPEN = "words, closed set", "words, rejection off"


def classify(task: Task) -> dict[str, np.ndarray]:
    """Each design's channel for each test row."""
    training = Partitioned.of(task.training, task.styles, RATE)
    pieces = [training.partitioner.pieces(spoken_frames(read_samples(row, RATE), RATE)) for row in task.test]
    chosen = {}
    for design in get_args(Design):
        classifier = training.classifier(design)
        chosen[design] = np.array([classifier.classify(utterance).argmax() for utterance in pieces])
    return chosen


def classifier_table(task: Task, chosen: Mapping[str, np.ndarray]) -> Table:
    truth, trials = np.array([task.channel_of(row) for row in task.test]), Trials(task.test, task.styles)
    mono, tri, untargeted = (chosen[design] == truth for design in ("mono-partition", "tri-partition", "untargeted"))
    return Table(
        "1996-figure-2",
        "1996, Fig. 2: stress classification by targeted features",
        "Isolated words. The classifier is not told the word. The paper has ten styles.",
        "% right",
        [trials.line("mono-partition", mono, {ALL: 56.68}), trials.line("tri-partition", tri, {ALL: 91.01})],
        [
            Claim("Tri-partition names the style better than mono-partition (points)", 34.33, trials.gain(tri, mono)),
            Claim("Targeted features name it better than untargeted ones (points)", None, trials.gain(tri, untargeted)),
        ],
    )


def recognition_table(task: Task, chosen: Mapping[str, np.ndarray], found: Separations) -> Table:
    trials, neutral, multi_style = Trials(task.test, task.styles), found.neutral > 0, found.multi_style > 0
    directed = found.each_style[np.arange(len(task.test)), chosen["tri-partition"]] > 0
    return Table(
        "1996-figure-3",
        "1996, Fig. 3: stress-directed recognition",
        "The words and models of the 1999 Table II. The tri-partition classifier chooses among the per-style models.",
        "% right",
        [
            trials.line("neutral-trained", neutral, {ALL: 70.50}),
            trials.line("multi-style", multi_style, {ALL: 65.21}),
            trials.line("stress-directed", directed, {ALL: 80.64}),
        ],
        [
            Claim(
                "Stress-directed removes the errors of neutral training (%)",
                PAPER_SHARE,
                trials.errors_removed(directed, neutral),
            ),
            Claim("Stress-directed beats multi-style training (points)", 15.43, trials.gain(directed, multi_style)),
            Claim("Neutral training beats multi-style training (points)", 5.29, trials.gain(neutral, multi_style)),
        ],
    )


def served_table(task: Task) -> Table:
    trials, outcomes = Trials(task.test), {}
    for method in ("neutral", "multi-style", "per-style", "stress-directed", "n-channel"):
        model = task.train(method=method)
        (words, channels), (guarded, _) = _served(model, task, 0), _served(model, task, None)
        closed, directed = ClosedSet(model), method == "stress-directed"
        leads = [
            closed.separation(closed.scores(read_samples(row, RATE)), row.text, channel if directed else None)
            for row, channel in zip(task.test, channels, strict=True)
        ]
        styles = np.equal(np.array(channels, float), [task.channel_of(row) for row in task.test])
        outcomes[method] = {
            CLOSED: np.array(leads, float) > 0,
            OPEN: words,
            "words, default rejection": guarded,
            "styles": styles if len(model.styles) > 1 else np.full(len(styles), np.nan),
        }
    lines = [
        Line(f"`{method}`", {name: estimate(100 * trials.mean(each)) for name, each in columns.items()})
        for method, columns in outcomes.items()
    ]
    claims = [
        Claim(
            f"Whole recordings, {name}: stress-directed removes the errors of neutral training (%)",
            PAPER_SHARE,
            trials.errors_removed(outcomes["stress-directed"][column], outcomes["neutral"][column]),
        )
        for name, column in (("closed set", CLOSED), ("served with rejection off", OPEN))
    ]
    method = (
        "Whole recordings, with `stentor train`'s defaults. In the closed set, as in the papers, the best-scoring text "
        "wins. The other columns come from the streaming recognizer, which may hear any sequence of texts, or none."
    )
    return Table("served", "Each method on whole recordings", method, "% right", lines, claims)


def _served(model: WordModel, task: Task, min_confidence: float | None) -> tuple[np.ndarray, list[int | None]]:
    """Whether each row's text is heard, and the channel of the style that it is given."""
    recognizer, words, channels = Recognizer(model, min_confidence=min_confidence), [], []
    for row in task.test:
        utterances = recognizer.recognize(row.audio)["utterances"]
        words.append(word_key(" ".join(utterance["text"] for utterance in utterances)) == word_key(row.text))
        channels.append(model.styles.index(style) if (style := likeliest_style(utterances)) else None)
    return np.array(words), channels
