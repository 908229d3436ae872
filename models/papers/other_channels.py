"""What the 1999 paper proposes but does not measure: a channel for each sex, and one for each speaker."""

from dataclasses import replace

import numpy as np

from stentor.models.data.manifest import Row, select
from stentor.models.papers.corpus import RATE, TRAINING_SPEAKERS, Corpus, decoded, known, speakers_of
from stentor.models.papers.n_channel import most_occupied, own_paths, separations
from stentor.models.papers.tables import Claim, Line, Table, Trials, estimate
from stentor.models.training.whole_word import train

THRESHOLDS = (0.5, 0.7, 0.9)


def sex_table(corpus: Corpus) -> Table | None:
    """None unless the training and test rows name two sexes."""
    rows = select(corpus.rows, "train", corpus.words.styles)
    sexes = sorted({_sex(row) for row in [*rows, *corpus.words.test]})
    groups = [speakers_of([row for row in rows if _sex(row) == sex])[: TRAINING_SPEAKERS // 2] for sex in sexes]
    if len(sexes) != 2 or "" in sexes or not all(groups):
        return None
    chosen = select(rows, "train", speakers=[*groups[0], *groups[1]])
    _, training = decoded(chosen, corpus.words is not corpus.whole, "", None)
    task = replace(corpus.words, training=training, test=known(corpus.words.test, training))
    model, trials = task.train(channel="sex", mixtures=1), Trials(task.test, task.styles)
    channels = np.array([*map(str.lower, model.styles), ""])[most_occupied(own_paths(model, task.test))]
    words = separations(model, task.test)[0] > 0
    mixed = separations(task.train(method="multi-style", mixtures=2), task.test)[0] > 0
    return Table(
        "sex",
        "1999, a channel for each sex",
        "Isolated words, with `full` features, trained on the first three speakers of each sex in every style.",
        "% right",
        [
            trials.line("sex, by occupancy", channels == [_sex(row) for row in task.test]),
            trials.line("words, two channels of one Gaussian", words),
            trials.line("words, one channel of two Gaussians", mixed),
        ],
        [Claim("A channel for each sex recognizes better than two mixtures (points)", None, trials.gain(words, mixed))],
    )


def verification_table(corpus: Corpus) -> Table:
    task = corpus.whole
    enrolment = [row for row in task.training if task.channel_of(row)]
    model = train(enrolment, channel="speaker", rate=RATE, phase="2")
    calm = [row for row in task.training if not task.channel_of(row) and row.speaker in model.styles]
    claimants = known(calm, enrolment)
    strangers = known([row for row in task.test if not task.channel_of(row)], enrolment)
    own, foreign = (
        np.array(
            [np.bincount(path.channels, minlength=len(model.styles)) / max(len(path.channels), 1) for path in paths]
        )
        for paths in (own_paths(model, claimants), own_paths(model, strangers))
    )
    true = np.array([[row.speaker == name for name in model.styles] for row in claimants])
    lines = []
    for threshold in THRESHOLDS:
        accepted = {
            "the speaker": (claimants, own[true] > threshold),
            "another enrolled speaker": (claimants, np.mean(own > threshold, axis=1, where=~true)),
            "a stranger": (strangers, np.mean(foreign > threshold, axis=1)),
        }
        cells = {name: estimate(100 * Trials(rows).mean(shares)) for name, (rows, shares) in accepted.items()}
        lines.append(Line(f"occupancy over {threshold}", cells))
    method = (
        "Whole recordings with a known text. Each training speaker has a channel, trained on their stressed styles "
        "and tested on their calm one. The strangers are the test speakers, who claim each name in turn."
    )
    return Table("verification", "1999, speaker verification by occupancy", method, "% of claims accepted", lines)


def _sex(row: Row) -> str:
    return row.others.get("sex", "").lower()
