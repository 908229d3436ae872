"""Tokens, and passing them along an edge.

A token is the best path into one (state, channel): a score, and a backpointer to its past.
"""

from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.decoder.topology import LEAVE
from stentor.engine.kernels.jit import inner_kernel
from stentor.engine.kernels.lanes import largest, load, spread, store, where_greater

LANES: Final = 8  # rows of channels are padded to a multiple of this, with -inf
NOTHING = np.float32(-np.inf)


class Tokens(NamedTuple):
    """Row r holds the tokens of state `states[r]`."""

    states: Ints
    scores: Floats  # [rows, channels]
    backpointers: Ints  # [rows, channels]


class Arrivals(NamedTuple):
    """The next frame's tokens, as a sparse set: `rows[state]` counts only if that row names the state back."""

    states: Ints
    scores: Floats
    backpointers: Ints  # ~backpointer where the path has just changed state or channel, and needs a new one
    tops: Floats  # each row's best score
    alternatives: Ints  # for the row of a node
    rows: Ints
    size: Ints  # [1]
    best: Floats  # for each branch
    offer: Floats  # [channels]: the scores being passed along an edge
    offer_backpointers: Ints


def padded_log_transitions(log_transitions: Floats) -> Floats:
    """[units, 2, channels + 1, width]: each table of log_transitions, then its diagonal, in whole vectors."""
    tables = np.concatenate(
        (log_transitions, np.diagonal(log_transitions, axis1=2, axis2=3)[:, :, None]), axis=2, dtype=np.float32
    )
    return np.pad(tables, [(0, 0)] * 3 + [(0, -log_transitions.shape[3] % LANES)], constant_values=-np.inf)


@inner_kernel
def cross_channels(log_transitions: Floats, unit: int, move: int, tokens: Tokens, row: int, arrivals: Arrivals) -> None:
    """offer[j] = max over i of scores[i] + log_transitions[i, j], and a tie keeps its channel."""
    channels, width = log_transitions.shape[2] - 1, log_transitions.shape[3]
    table, at = (unit * 2 + move) * (channels + 1) * width, row * width
    for lane in range(0, width, LANES):
        best = load(tokens.scores, at + lane, LANES) + load(log_transitions, table + channels * width + lane, LANES)
        backpointers = load(tokens.backpointers, at + lane, LANES)
        if move == LEAVE:
            best = spread(NOTHING, best)
        for before in range(channels):
            score = load(log_transitions, table + before * width + lane, LANES) + tokens.scores[row, before]
            backpointers = where_greater(
                score, best, spread(~tokens.backpointers[row, before], backpointers), backpointers
            )
            best = where_greater(score, best, score, best)
        store(arrivals.offer, lane, best)
        store(arrivals.offer_backpointers, lane, backpointers)


@inner_kernel
def row_of(state: int, arrivals: Arrivals) -> int:
    row: int = np.uint32(arrivals.rows[state])  # type: ignore[assignment]
    if row >= arrivals.size[0] or arrivals.states[row] != state:
        row, width = np.uint32(arrivals.size[0]), len(arrivals.offer)  # type: ignore[assignment]
        arrivals.size[0] += 1
        arrivals.rows[state], arrivals.states[row], arrivals.tops[row], arrivals.alternatives[row] = (
            row,
            state,
            NOTHING,
            -1,
        )
        for lane in range(0, width, LANES):
            store(arrivals.scores, row * width + lane, spread(NOTHING, load(arrivals.offer, lane, LANES)))
    return row


@inner_kernel
def arrive(
    states: Records, frame: Floats, state: int, weight: np.float32, beam: np.float32, arrivals: Arrivals
) -> None:
    width, branch, top = len(arrivals.offer), np.uint32(states[state]["branch"]), NOTHING
    emissions = states[state]["unit"] * frame.shape[1]
    for lane in range(0, width, LANES):
        top = max(top, largest(load(arrivals.offer, lane, LANES) + load(frame, emissions + lane, LANES)))
    top += weight
    if top <= arrivals.best[branch] - beam:
        return
    row = row_of(state, arrivals)
    arrivals.best[branch], arrivals.tops[row] = max(arrivals.best[branch], top), max(arrivals.tops[row], top)
    for lane in range(0, width, LANES):
        at = row * width + lane
        held, backpointers = load(arrivals.scores, at, LANES), load(arrivals.backpointers, at, LANES)
        score = load(arrivals.offer, lane, LANES) + load(frame, emissions + lane, LANES) + weight
        store(arrivals.scores, at, where_greater(score, held, score, held))
        store(
            arrivals.backpointers,
            at,
            where_greater(score, held, load(arrivals.offer_backpointers, lane, LANES), backpointers),
        )
