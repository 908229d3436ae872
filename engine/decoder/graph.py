"""Word graphs expanded into HMM states: what the decoder searches.

Each node of the word graph starts a prefix tree of its words' units. Each word ends in a gap of its own
(silence, and CTC's blank if the model has one), so alternative words reach the next node on the same frame.
A second branch holds the filler and the keywords.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from stentor.engine.arrays import Ints, Records
from stentor.engine.decoder.endpointing import COMPLETE, node_rules
from stentor.engine.decoder.topology import FILLER, SILENCE, Topology
from stentor.engine.errors import LimitError
from stentor.engine.grammar.word_graph import WordArc, WordGraph

MAX_UNITS = 400_000  # in all the prefix trees

GRAMMAR: Final = 0
OUTSIDE: Final = 1
NODE: Final = -1  # the unit of a word-graph node, which emits nothing

# The first arcs have no word: each branch's leading gap, then the filler.
LEADING_GAPS: Final = 2
FIRST_WORD_ARC: Final = 3

STATE = np.dtype(
    [
        ("unit", "i4"),
        ("branch", "i4"),
        ("arc", "i4"),  # the only word arc that this state can end in, or -1
        ("endpoint_rule", "i4"),  # for a silence here
        ("edges", "i4"),  # its edges run from here to the next state's
        ("final", "f4"),  # a node's final weight, or -inf
    ]
)
EDGE = np.dtype([("target", "i4"), ("weight", "f4"), ("arc", "i4")])  # arc: the word that it completes, or -1

Pronouncer = Callable[[str], Sequence[tuple[int, ...]]]


@dataclass(frozen=True, eq=False)
class Graph:
    states: Records  # STATE, with one more at the end to close the last run of edges
    edges: Records  # EDGE, by source
    starts: Ints  # each branch's leading silence
    arcs: Sequence[WordArc]
    outside: int  # the node that the filler and every keyword start and end at
    has_grammar: bool


def compile_graph(grammar: WordGraph, keywords: WordGraph, pronounce: Pronouncer, topology: Topology) -> Graph:
    """`keywords` comes from `phrase_graph`; either graph may be empty."""
    outside = 1 + max((max(arc.source, arc.target) for arc in grammar.arcs), default=0)
    arcs = [WordArc(0, 0, ""), WordArc(outside, outside, ""), WordArc(outside, outside, ""), *grammar.arcs]
    arcs += _keyword_arcs(keywords, outside, topology.keyword_bonus)
    sources, targets, _, weights = zip(*arcs, strict=True)
    nodes = max(targets) + 1

    final = np.full(nodes, -np.inf)
    final[list(grammar.finals)] = list(grammar.finals.values())
    builder = _Builder()
    builder.add_states(np.full(nodes, NODE), branch=np.arange(nodes) >= outside, final=final)

    arc_targets, arc_weights = np.array(targets), np.array(weights)
    branch = arc_targets >= outside
    ends, ended_arcs = _add_trees(builder, arcs, pronounce, topology, outside)
    builder.add_edges(ends, arc_targets[ended_arcs], arc_weights[ended_arcs], ended_arcs)

    rules = node_rules(final, np.array(sources[FIRST_WORD_ARC:], int), outside)[arc_targets]
    rules[:LEADING_GAPS] = COMPLETE
    every_arc, gaps = np.arange(len(arcs)), []
    for unit in (SILENCE,) if topology.blank is None else (SILENCE, topology.blank):
        gap = builder.add_states(np.full(len(arcs), unit), branch, every_arc, rules)
        builder.add_edges(ends, gap[ended_arcs])
        builder.add_edges(gap, arc_targets, arc_weights, every_arc)
        gaps.append(gap)
    if topology.blank is not None:
        builder.add_edges(gaps[0], gaps[1])
        builder.add_edges(gaps[1], gaps[0])
    return Graph(*builder.tables(), gaps[0][:LEADING_GAPS], arcs, outside, bool(grammar.arcs))


def _keyword_arcs(keywords: WordGraph, outside: int, bonus: float) -> Iterator[WordArc]:
    """A phrase graph, renumbered so that every phrase starts and ends at `outside`."""
    for source, target, word, _ in keywords.arcs:
        if target in keywords.finals:
            yield WordArc(outside + source, outside, word, bonus)
        if target != 1:
            yield WordArc(outside + source, outside + target, word)


class _Builder:
    def __init__(self) -> None:
        self._states: list[Records] = []
        self._edges: list[Records] = []
        self._sources: list[Ints] = []
        self.size = 0

    def add_states(
        self,
        unit: np.ndarray,
        branch: ArrayLike,
        arc: ArrayLike = -1,
        endpoint_rule: ArrayLike = COMPLETE,
        final: ArrayLike = -np.inf,
    ) -> Ints:
        rows = np.zeros(len(unit), STATE)
        rows["unit"], rows["branch"], rows["arc"], rows["endpoint_rule"], rows["final"] = (
            unit,
            branch,
            arc,
            endpoint_rule,
            final,
        )
        self._states.append(rows)
        self.size += len(rows)
        return np.arange(self.size - len(rows), self.size, dtype=np.int32)

    def add_edges(self, source: np.ndarray, target: np.ndarray, weight: ArrayLike = 0, arc: ArrayLike = -1) -> None:
        rows = np.zeros(len(source), EDGE)
        rows["target"], rows["weight"], rows["arc"] = target, weight, arc
        self._edges.append(rows)
        self._sources.append(source)

    def tables(self) -> tuple[Records, Records]:
        states, sources = np.concatenate([*self._states, np.zeros(1, STATE)]), np.concatenate(self._sources)
        states["edges"][1:] = np.cumsum(np.bincount(sources, minlength=self.size))
        return states, np.concatenate(self._edges).take(np.argsort(sources, kind="stable"))


def _add_trees(
    builder: _Builder, arcs: Sequence[WordArc], pronounce: Pronouncer, topology: Topology, outside: int
) -> tuple[Ints, Ints]:
    """Adds every node's prefix tree. Returns the states where pronunciations end, and their arcs."""
    nodes, unit_count = builder.size, len(topology.log_transitions)
    pronunciations: dict[str, Sequence[tuple[int, ...]]] = {"": [(FILLER,)]}
    children: dict[int, int] = {}  # parent * unit_count + unit -> state
    first_arcs, shared, ends, ended_arcs = [], set(), [], []
    for index in range(LEADING_GAPS, len(arcs)):
        source, _, word, _ = arcs[index]
        if word not in pronunciations:
            pronunciations[word] = pronounce(word)
        for pronunciation in pronunciations[word]:
            state = source
            for unit in pronunciation:
                fresh = nodes + len(children)
                state = children.setdefault(state * unit_count + unit, fresh)
                if state == fresh:
                    first_arcs.append(index)
                elif first_arcs[state - nodes] != index:
                    shared.add(state - nodes)
            ends.append(state)
            ended_arcs.append(index)
        if len(children) > MAX_UNITS:
            raise LimitError(f"the phrases or grammar spell out to more than the limit of {MAX_UNITS:,} sounds")

    parents, units = np.divmod(np.fromiter(children, np.int64), unit_count)
    only_arc = np.array(first_arcs)
    branch = np.array([arc.target >= outside for arc in arcs])[only_arc]
    only_arc[list(shared)] = -1
    states = builder.add_states(units, branch, only_arc)
    roots = parents < nodes
    builder.add_edges(parents[roots], states[roots], -topology.word_penalty)
    parents, later = parents[~roots], states[~roots]
    if topology.blank is not None:
        inner, inner_of = np.unique(parents - nodes, return_inverse=True)
        blanks = builder.add_states(np.full(len(inner), topology.blank), branch[inner], only_arc[inner])
        builder.add_edges(states[inner], blanks)
        builder.add_edges(blanks[inner_of], later)
        differs = units[parents - nodes] != units[later - nodes]  # only a blank tells a repeat from a long sound
        parents, later = parents[differs], later[differs]
    builder.add_edges(parents, later)
    return np.array(ends, np.int32), np.array(ended_arcs, np.int32)
