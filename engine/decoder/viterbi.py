"""The frame step of the N-channel Viterbi search, by token passing."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints, Records
from stentor.engine.decoder.backpointers import collect_backpointers, new_backpointer, with_room
from stentor.engine.decoder.endpointing import is_endpoint
from stentor.engine.decoder.graph import GRAMMAR, NODE, OUTSIDE
from stentor.engine.decoder.partials import has_changed, has_spotted
from stentor.engine.decoder.pruning import MAX_ACTIVE, histogram_beam, keep_survivors
from stentor.engine.decoder.tokens import LANES, NOTHING, Arrivals, Tokens, arrive, cross_channels, row_of
from stentor.engine.decoder.topology import LEAVE, STAY
from stentor.engine.decoder.trace import commit, gather_evidence
from stentor.engine.kernels.jit import inner_kernel, kernel

# Why the search hands back to its caller.
DRAINED: Final = 0  # the scores ran out
CHANGED: Final = 1  # there may be a new partial result
ENDPOINT: Final = 2
SPOTTED: Final = 3  # there may be a keyword to judge


@kernel
def advance(
    states: Records,
    edges: Records,
    log_transitions: Floats,
    trace_table: Doubles,
    scores: Floats,
    loudness: Floats,
    token_states: Ints,
    token_scores: Floats,
    token_backpointers: Ints,
    evidence: Doubles,
    status: Records,
    pool: Records,
    finish: bool,
) -> tuple[int, int, Records, Ints, Doubles, Doubles]:
    """Take frames of `scores` until they run out, the best hypothesis changes, or the utterance ends.

    `loudness` is a ring of the frames' levels.
    `finish` ends the utterance after the last frame. Returns why it stopped, the frames taken, the backpointers
    (which may have moved), and the trace of the newly committed frames: path, probabilities and level.
    """
    now, channels, width = status[0], trace_table.shape[1], token_scores.shape[1]
    tokens = Tokens(token_states, token_scores, token_backpointers)
    size = len(states)
    arrivals = Arrivals(
        np.empty(size, np.int32),
        np.empty((size, width), np.float32),
        np.empty((size, width), np.int32),
        np.empty(size, np.float32),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
        np.empty(1, np.int32),
        np.empty(2, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.int32),
    )
    room = len(scores) + now["trace_lag"]
    path, styles, levels = np.empty(room, np.int32), np.empty((room, channels)), np.empty(room)
    first_traced, reason, taken = now["traced"], DRAINED, 0
    frame = np.zeros((scores.shape[1] + LANES, channels), np.float32)  # with room to load whole vectors at its end
    while reason == DRAINED and taken < len(scores):
        _copy(scores[taken].ravel(), frame.ravel())
        if now["used"] >= now["collect_at"]:
            collect_backpointers(token_backpointers, status, pool)
        pool = with_room(pool, now["used"] + _edge_count(states, tokens, now["active"]) * (channels + 1))
        _leave_states(states, edges, log_transitions, frame, tokens, arrivals, status, pool)
        _enter_words(states, edges, frame, arrivals, status, pool)
        pool = with_room(pool, now["used"] + min(arrivals.size[0], MAX_ACTIVE) * channels + 1)
        keep_survivors(states, arrivals, histogram_beam(states, arrivals), channels, tokens, status, pool)
        gather_evidence(frame, states, trace_table, evidence, status)
        taken += 1
        if is_endpoint(states, status, pool, loudness):
            reason = ENDPOINT
        elif has_spotted(states, edges, tokens, status, pool):
            reason = SPOTTED
        elif has_changed(states, status, pool):
            reason = CHANGED
        commit(states, trace_table, evidence, status, pool, now["trace_lag"], first_traced, path, styles, levels)
    if finish and reason == DRAINED:
        reason = ENDPOINT
    if reason == ENDPOINT:
        commit(states, trace_table, evidence, status, pool, 0, first_traced, path, styles, levels)
    count = now["traced"] - first_traced
    return reason, taken, pool, path[:count], styles[:count], levels[:count]


@inner_kernel
def _leave_states(
    states: Records,
    edges: Records,
    log_transitions: Floats,
    frame: Floats,
    tokens: Tokens,
    arrivals: Arrivals,
    status: Records,
    pool: Records,
) -> None:
    """Every token stays, moves on, or completes a word, into any channel."""
    now = status[0]
    arrivals.size[0] = 0
    arrivals.best[GRAMMAR] = arrivals.best[OUTSIDE] = NOTHING
    for row in range(now["active"]):
        state = tokens.states[row]
        cross_channels(log_transitions, states[state]["unit"], STAY, tokens, row, arrivals)
        arrive(states, frame, state, np.float32(0), now["beam"], arrivals)
    # Leaving comes second so that a tie stays put, and so that the stays have already narrowed the beam.
    for row in range(now["active"]):
        state = tokens.states[row]
        cross_channels(log_transitions, states[state]["unit"], LEAVE, tokens, row, arrivals)
        for index in range(states[state]["edges"], states[state + 1]["edges"]):
            edge = edges[index]
            if edge["arc"] < 0:
                arrive(states, frame, edge["target"], edge["weight"], now["beam"], arrivals)
            elif states[edge["target"]]["edges"] < states[edge["target"] + 1]["edges"]:
                _complete_word(edge["target"], edge["arc"], edge["weight"], arrivals, status, pool)


@inner_kernel
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner_kernel
def _complete_word(node: int, arc: int, weight: np.float32, arrivals: Arrivals, status: Records, pool: Records) -> None:
    row, leader = row_of(node, arrivals), 0
    for channel in range(len(arrivals.offer)):
        leader = channel if arrivals.offer[channel] > arrivals.offer[leader] else leader
    if arrivals.offer[leader] == NOTHING:
        return
    top = arrivals.offer[leader] + weight
    listed = new_backpointer(status, pool, ~arrivals.offer_backpointers[leader], ~arc, leader, top)
    pool[listed]["alternative"], arrivals.alternatives[row] = arrivals.alternatives[row], listed
    for channel in range(len(arrivals.offer)):
        if arrivals.offer[channel] + weight > arrivals.scores[row, channel]:
            arrivals.scores[row, channel] = arrivals.offer[channel] + weight
            arrivals.backpointers[row, channel] = new_backpointer(
                status, pool, ~arrivals.offer_backpointers[channel], ~arc, channel, top
            )


@inner_kernel
def _enter_words(
    states: Records, edges: Records, frame: Floats, arrivals: Arrivals, status: Records, pool: Records
) -> None:
    """Nodes emit nothing, so tokens that reached one go straight on into its words."""
    for row in range(arrivals.size[0]):
        node = arrivals.states[row]
        if states[node]["unit"] != NODE:
            continue
        for channel in range(len(arrivals.offer)):
            arrivals.offer[channel] = arrivals.scores[row, channel]
            arrivals.offer_backpointers[channel] = ~arrivals.backpointers[row, channel]
            if arrivals.offer[channel] > NOTHING:
                pool[arrivals.backpointers[row, channel]]["alternative"] = arrivals.alternatives[row]
        for index in range(states[node]["edges"], states[node + 1]["edges"]):
            arrive(states, frame, edges[index]["target"], edges[index]["weight"], status[0]["beam"], arrivals)


@inner_kernel
def _edge_count(states: Records, tokens: Tokens, active: int) -> int:
    count = 0
    for row in range(active):
        count += states[tokens.states[row] + 1]["edges"] - states[tokens.states[row]]["edges"]
    return count
