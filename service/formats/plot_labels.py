"""Where a plot writes each utterance's speaker and words, so that none overprints another."""

import textwrap
from typing import NamedTuple

from stentor.engine.events import Utterance, said, said_by

LETTERS_ACROSS = 150
LINE_LETTERS = 36
MOST_LINES = 32
CROWDED_LINES = 8  # for a result too long to label in full


class Label(NamedTuple):
    time: float  # of the utterance's start
    left: float  # of the text, which is moved in from the right edge
    line: int
    lines: list[str]


def labels_of(utterances: list[Utterance], end: float) -> list[Label]:
    """Fewer than the utterances only if they cannot all fit."""
    labels = _placed(utterances, end, MOST_LINES)
    return labels if len(labels) == len(utterances) else _placed(utterances, end, CROWDED_LINES)


def _placed(utterances: list[Utterance], end: float, most_lines: int) -> list[Label]:
    labels, letter = [], end / LETTERS_ACROSS
    free = [0.0] * most_lines  # the time from which each line is empty
    for utterance in utterances:
        start = utterance["start"]
        if min(free) > start:
            continue
        lines = textwrap.wrap(_text(utterance)[: LINE_LETTERS * MOST_LINES], LINE_LETTERS) or [""]
        width, height = (max(map(len, lines)) + 1) * letter, len(lines)
        left = min(start, end - width)
        for line in range(most_lines - height + 1):
            if max(free[line : line + height]) <= left:
                free[line : line + height] = [left + width] * height
                labels.append(Label(start, left, line, lines))
                break
    return labels


def _text(utterance: Utterance) -> str:
    keywords = " ".join(f"…{keyword['word']}…" for keyword in utterance.get("keywords", []))
    words = said(utterance) or keywords or "(no match)"
    who = said_by(utterance) or (utterance["speaker"] and "unknown")
    return " ".join((f"{who}: {words}" if who else words).split())
