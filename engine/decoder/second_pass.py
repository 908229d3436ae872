"""Searching an utterance's frames a second time."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.decoder.graph import PAUSE_OUTSIDE, Graph
from stentor.engine.decoder.search import Search
from stentor.engine.model import SILENCE, Model

LEAD_IN = 0.5  # seconds before the first search's speech, in which the second may find that it starts
BLOCK = 100  # frames scored at once


def search_again(graph: Graph, model: Model, frames: Floats, first: int, score: Callable[[Floats], Floats]) -> Search:
    """A new search of `frames`, which start at the stream's frame `first`, past any endpoint of its own."""
    search = Search(graph, model.topology, model.frame_step, np.zeros(len(model.styles)), first)
    for start in range(0, len(frames), BLOCK):
        scores = score(frames[start : start + BLOCK])
        while len(scores):
            scores = scores[search.advance(scores).taken :]
    return search


def stretches(search: Search, frame_step: float) -> list[tuple[int, int]]:
    """The utterance's frames, cut in each pause that would have ended it had the grammar not waited for more."""
    outside = search.endings()[1]
    path = search.path(outside.link, outside.arc)
    speech = path.first + np.flatnonzero(path.units != SILENCE)
    pauses = np.flatnonzero(np.diff(speech) > PAUSE_OUTSIDE / frame_step)
    cuts = ((speech[pauses] + speech[pauses + 1]) // 2).tolist()
    return list(pairwise([opening(search, path.first, frame_step), *cuts, search.frame]))


def opening(search: Search, speech: int, frame_step: float) -> int:
    return max(search.origin, speech - round(LEAD_IN / frame_step))
