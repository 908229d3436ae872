"""One stream's search: its tokens between calls, and the paths that they hold."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.decoder import traceback, viterbi
from stentor.engine.decoder.backpointers import BACKPOINTER, FEWEST_BACKPOINTERS
from stentor.engine.decoder.endpointing import DEFAULT_ENDPOINTING, in_frames
from stentor.engine.decoder.graph import FIRST_WORD_ARC, OUTSIDE, Graph
from stentor.engine.decoder.pruning import MAX_ACTIVE
from stentor.engine.decoder.status import STATUS
from stentor.engine.decoder.tokens import padded_log_transitions
from stentor.engine.decoder.topology import Topology
from stentor.engine.decoder.trace import trace_table
from stentor.engine.decoder.traceback import Ending
from stentor.engine.options import Endpointing

POLL_STEP = 0.09  # how often the best path is read for a partial result
FIRST_SPEAKER_GUESS = 0.6
SETTLE = 0.21  # what follows a keyword is heard for this long before it is judged
TRACE_MEMORY = 0.6  # the time constant of the trace's probabilities
TRACE_PRIOR = 0.06  # seconds of no evidence that hedge an utterance's first frames
NO_LEVELS = np.zeros(0, np.float32)


class Progress(NamedTuple):
    reason: int
    taken: int
    path: Ints
    styles: Doubles
    levels: Doubles


class PathWord(NamedTuple):
    arc: int
    first: int
    stop: int
    backpointer: int


class Path(NamedTuple):
    first: int  # in frames of the stream; all else counts from here
    units: Ints
    channels: Ints
    words: list[PathWord]

    @property
    def stop(self) -> int:
        return self.first + len(self.units)


@lru_cache(8)
def _padded_log_transitions(topology: Topology) -> Floats:
    return padded_log_transitions(topology.log_transitions)


class SearchSpace(NamedTuple):
    """All that a search needs but its scores."""

    graph: Graph
    topology: Topology
    frame_step: float
    stressed: Doubles  # 1 for each stressed channel
    endpointing: Endpointing = DEFAULT_ENDPOINTING

    @property
    def bare(self) -> Self:
        """For one command, with no filler words."""
        return self._replace(graph=self.graph.bare)

    def frames(self, seconds: float) -> int:
        return round(seconds / self.frame_step)


class Search:
    def __init__(
        self, space: SearchSpace, first_frame: int = 0, beam: float | None = None, levels: Floats = NO_LEVELS
    ) -> None:
        """With a stream's `Levels.raw`, an utterance can end as soon as its silence has been heard."""
        graph, topology, frame_step, stressed, endpointing = space
        self.space, self.graph, self._channels = space, graph, len(stressed)
        self._levels = levels
        self._blank = -1 if topology.blank is None else topology.blank
        self._longest = round(endpointing.longest / frame_step)
        self.first_guess = round(FIRST_SPEAKER_GUESS / frame_step)
        self._log_transitions = _padded_log_transitions(topology)
        rows, width = min(MAX_ACTIVE, len(graph.states)), self._log_transitions.shape[3]
        self._states = np.empty(rows, np.int32)
        self._scores = np.empty((rows, width), np.float32)
        self._backpointers = np.empty((rows, width), np.int32)
        self._trace_table, self._evidence = trace_table(topology.tracing, stressed), np.empty((2, self._channels))
        self._fresh = np.zeros(1, STATUS)
        for field, value in {
            "beam": beam or topology.beam,
            "trace_scale": topology.tracing.scale,
            "trace_filler_scale": topology.tracing.filler_scale,
            "trace_limit": topology.tracing.limit,
            "trace_decay": np.exp(-frame_step / TRACE_MEMORY),
            "trace_prior": TRACE_PRIOR / frame_step,
            "trace_lag": topology.tracing.lag,
            "poll_every": max(1, round(POLL_STEP / frame_step)),
            "endpointing": in_frames(endpointing, frame_step),
            "blank": self._blank,
            "delay": topology.delay if len(levels) else 0,
            "second": space.frames(1),
            "active": len(graph.starts),
            "used": 1,
            "collect_at": FEWEST_BACKPOINTERS,
            "best_state": graph.starts[0],
        }.items():
            self._fresh[field] = value
        self.restart(first_frame)

    def restart(self, frame: int) -> None:
        """Forget every path, and start again in silence."""
        self.frame = frame  # of the stream: the next to take
        self.origin, starts = frame, self.graph.starts
        self._status = self._fresh.copy()
        self._status["origin"] = frame
        self._states[: len(starts)], self._scores[: len(starts)], self._backpointers[: len(starts)] = starts, 0, 0
        self._scores[: len(starts), self._channels :] = -np.inf
        self._evidence[:] = 0
        self._pool = np.empty(2 * FEWEST_BACKPOINTERS, BACKPOINTER)
        self._pool[0] = (0, 0, starts[0], 0, -1, 0)

    def report(self, words: bool, speaker: bool, keywords: bool) -> None:
        """Until the next restart, stop when the best words change, for a new guess at the speaker, and for keywords."""
        self._status["settle"] = self.space.frames(SETTLE) * keywords
        self._status["report_words"], self._status["report_after"] = words, self.first_guess * speaker

    def advance(self, scores: Floats, finish: bool = False) -> Progress:
        reason, taken, self._pool, path, styles, levels = viterbi.advance(
            self.graph.states,
            self.graph.edges,
            self._log_transitions,
            self._trace_table,
            scores,
            self._levels,
            self._states,
            self._scores,
            self._backpointers,
            self._evidence,
            self._status,
            self._pool,
            finish,
        )
        self.frame += taken
        return Progress(reason, taken, path, styles, levels)

    @property
    def earliest(self) -> int:
        """No path reaches further back than this frame."""
        return max(self.origin, self.frame - self._longest)

    @property
    def is_pausing(self) -> bool:
        """Whether an endpoint may be near."""
        return bool(self._status[0]["pausing"])

    @property
    def ended_early(self) -> bool:
        """Whether the endpoint just reached rests on audio beyond the frames taken."""
        return bool(self._status[0]["ended_early"])

    def leader(self) -> tuple[Path, bool]:
        """The best path so far, and whether it runs outside the grammar."""
        now = self._status[0]
        state = self.graph.states[now["best_state"]]
        return self.path(int(now["best_backpointer"]), int(state["arc"])), bool(state["branch"] == OUTSIDE)

    def outsider(self) -> Path:
        """The best path outside the grammar."""
        _, (_, backpointer, arc) = self._endings()
        return self.path(backpointer, arc)

    def due(self) -> int:
        """The frame at which the utterance ends if no more is said."""
        now = self._status[0]
        return self.leader()[0].stop + int(now["endpointing"][self.graph.states[now["best_state"]]["endpoint_rule"]])

    def is_near_grammar(self) -> bool:
        """Whether any token is left in a grammar that has words."""
        branches = self.graph.states["branch"][self._states[: self._status[0]["active"]]]
        return self.graph.has_grammar and bool((branches != OUTSIDE).any())

    def endings(self) -> tuple[list[Ending], Ending]:
        """The ways to complete the grammar now, best first, and the best path outside it."""
        (complete, outside), offset = self._endings(), float(self._status[0]["offset"])
        ranked = [
            Ending(score + offset, backpointer, arc)
            for score, backpointer, arc in [outside, *sorted(complete, reverse=True)]
        ]
        return ranked[1:], ranked[0]

    def _endings(self) -> tuple[list[tuple[float, int, int]], tuple[float, int, int]]:
        graph, active = self.graph, self._states[: self._status[0]["active"]]
        return traceback.endings(graph.states, graph.edges, active, self._scores, self._backpointers)

    def path(self, backpointer: int, arc: int) -> Path:
        now = self.frame - self.origin
        first, units, channels, words = traceback.unroll(
            self.graph.states, self._pool, backpointer, arc, self.earliest - self.origin, now, self._blank
        )
        spoken = [PathWord(*word) for word in words.tolist() if word[0] >= FIRST_WORD_ARC]
        return Path(self.origin + first, units, channels, spoken)

    def alternatives(self, best: Path, complete: list[Ending]) -> Iterator[tuple[float, list[int]]]:
        """Paths that leave the best one once, each with the score that it loses, nearest first. Texts may repeat."""
        arcs = [word.arc for word in best.words]
        detours = [(complete[0].score - score, backpointer, arc, len(arcs)) for score, backpointer, arc in complete[1:]]
        for place, word in enumerate(best.words[:-1], 1):
            detours += [
                (loss, backpointer, -1, place)
                for loss, backpointer in traceback.alternatives(self._pool, word.backpointer)
            ]
        seen = {complete[0].arc}
        for loss, backpointer, arc, rejoin in sorted(detours):
            if arc < 0 or arc not in seen:  # a word ends in several states, all with the same text
                seen.add(arc)
                yield loss, [word.arc for word in self.path(backpointer, arc).words] + arcs[rejoin:]
