"""Word graphs expanded into HMM states: what the decoder searches.

Each node of the word graph starts a prefix tree of its words' units. Each word ends in a gap of its own
(silence, and CTC's blank if the model has one), so alternative words reach the next node on the same frame.
A second branch holds the filler and the keywords.

Filler words loop at the grammar's start. Each word that can end a command also leads to one more node, where they loop
again, and which shares the start's tree, so that another command can follow.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, Self

import numpy as np
from numpy.typing import ArrayLike

from stentor.engine.arrays import Ints, Records
from stentor.engine.decoder.endpointing import COMPLETE, OUTSIDE_GRAMMAR, node_rules
from stentor.engine.decoder.topology import FILLER, SILENCE, Topology
from stentor.engine.errors import LimitError
from stentor.engine.grammar.word_graph import ANY_WORDS, WordArc, WordGraph

MAX_UNITS = 400_000  # in all the prefix trees
LONG_PHRASE = 16
# As shares of what the beam leaves after a word's penalty.
ASIDE_PENALTY = 0.3  # for a filler word or a further command: a loop of short words would fit any speech
ANY_PENALTY = 0.05  # for unknown words, which lose a tie with speech outside the grammar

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
    filler_words: range  # their arcs
    after: int  # the node after a command

    @cached_property
    def bare(self) -> Self:
        """The same states, with no way through a filler word or on to a further command."""
        edges, words = self.edges.copy(), self.filler_words
        is_filler_word = (edges["arc"] >= words.start) & (edges["arc"] < words.stop)
        edges["weight"][is_filler_word | (edges["target"] == self.after)] = -np.inf
        return replace(self, edges=edges)

    @cached_property
    def longest_phrase(self) -> int:
        """In words, up to LONG_PHRASE."""
        own = self.arcs[FIRST_WORD_ARC : self.filler_words.start]
        sources, targets = np.array([arc[:2] for arc in own], int).reshape(-1, 2).T
        reached = np.zeros(1, int)
        for words in range(LONG_PHRASE):
            if not len(reached := targets[np.isin(sources, reached)]):
                return words
        return LONG_PHRASE

    def commands(self, arcs: Sequence[int]) -> list[range]:
        """The places of each command's words among a path's."""
        found: list[range] = []
        node = NODE
        for place, arc in enumerate(arcs):
            if arc not in self.filler_words:
                found.append(range(found.pop().start if self.arcs[arc].source == node else place, place + 1))
                node = self.arcs[arc].target
        return found


def compile_graph(
    grammar: WordGraph,
    keywords: WordGraph,
    pronounce: Pronouncer,
    topology: Topology,
    filler_words: WordGraph | None = None,
) -> Graph:
    """`keywords` and `filler_words` come from `phrase_graph`, and any graph may be empty.

    If `filler_words` is None, an utterance is one command.
    """
    aside, unknown = (share * (topology.word_penalty - topology.beam) for share in (ASIDE_PENALTY, ANY_PENALTY))
    after = _size(grammar)
    worded = [arc._replace(weight=arc.weight + unknown) if arc.word == ANY_WORDS else arc for arc in grammar.arcs]
    asides: list[WordArc] = []
    outside = after + 1
    if filler_words is not None:
        for home in (0, after):
            asides += _loops(filler_words, home, outside, aside)
            outside += _size(filler_words)
    arcs = [WordArc(0, 0, ""), WordArc(outside, outside, ""), WordArc(outside, outside, ""), *worded, *asides]
    own = slice(FIRST_WORD_ARC, FIRST_WORD_ARC + len(worded))
    filler_arcs = range(own.stop, len(arcs))
    arcs += _loops(keywords, outside, outside, topology.keyword_bonus)
    sources, targets, words, weights = zip(*arcs, strict=True)
    nodes = max(targets) + 1

    final = np.full(nodes, -np.inf)
    final[[*grammar.finals, after]] = [*grammar.finals.values(), 0]
    builder = _Builder()
    builder.add_states(np.full(nodes, NODE), branch=np.arange(nodes) >= outside, final=final)

    arc_targets, arc_weights = np.array(targets), np.array(weights)
    branch, is_any = arc_targets >= outside, np.array([word == ANY_WORDS for word in words])
    onward = np.full(len(arcs), -np.inf)  # the weight with which each arc leads to `after`
    if filler_words is not None:
        onward[own] = (arc_weights + final[arc_targets])[own]

    def complete(states: Ints, their_arcs: np.ndarray) -> None:
        builder.add_edges(states, arc_targets[their_arcs], arc_weights[their_arcs], their_arcs)
        last = np.isfinite(onward[their_arcs])
        builder.add_edges(states[last], np.full(last.sum(), after), onward[their_arcs[last]], their_arcs[last])

    ends, ended_arcs, roots = _add_trees(builder, arcs, pronounce, topology, outside)
    complete(ends, ended_arcs)
    builder.add_edges(np.full(len(roots), after), roots, aside - topology.word_penalty)

    rules = node_rules(final, np.array(sources[own], int), after)[arc_targets]
    rules[is_any & (rules == COMPLETE)] = OUTSIDE_GRAMMAR
    rules[filler_arcs] = np.where(arc_targets[filler_arcs] == after, COMPLETE, OUTSIDE_GRAMMAR)
    rules[:LEADING_GAPS] = COMPLETE
    every_arc, gaps = np.arange(len(arcs)), []
    for unit in (SILENCE,) if topology.blank is None else (SILENCE, topology.blank):
        gap = builder.add_states(np.full(len(arcs), unit), branch, every_arc, rules)
        builder.add_edges(ends, gap[ended_arcs])
        complete(gap, every_arc)
        gaps.append(gap)
    if topology.blank is not None:
        builder.add_edges(gaps[0], gaps[1])
        builder.add_edges(gaps[1], gaps[0])
    resumed = is_any[ended_arcs]  # such words go on after a pause
    builder.add_edges(gaps[0][ended_arcs[resumed]], ends[resumed], -topology.word_penalty)
    return Graph(*builder.tables(), gaps[0][:LEADING_GAPS], arcs, outside, bool(grammar.arcs), filler_arcs, after)


def _size(graph: WordGraph) -> int:
    return 1 + max((max(arc.source, arc.target) for arc in graph.arcs), default=0)


def _loops(phrases: WordGraph, home: int, offset: int, weight: float) -> Iterator[WordArc]:
    """A phrase graph, renumbered so that every phrase starts and ends at `home`. Other nodes follow `offset`."""
    for source, target, word, _ in phrases.arcs:
        start = offset + source if source else home
        if target in phrases.finals:
            yield WordArc(start, home, word, weight)
        if target != 1:
            yield WordArc(start, offset + target, word)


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
) -> tuple[Ints, Ints, Ints]:
    """Adds every node's prefix tree. Returns the states where pronunciations end, their arcs, and node 0's roots."""
    nodes, unit_count = builder.size, len(topology.log_transitions)
    pronunciations: dict[str, Sequence[tuple[int, ...]]] = {"": [(FILLER,)], ANY_WORDS: [(FILLER,)]}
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
    roots, first_roots = parents < nodes, states[parents == 0]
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
    return np.array(ends, np.int32), np.array(ended_arcs, np.int32), first_roots
