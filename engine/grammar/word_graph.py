"""What may be said, as a weighted automaton over words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from stentor.engine.errors import GrammarError

ANY_WORDS: Final = "<any>"  # the word of an arc that stands for one or more words of any kind


class WordArc(NamedTuple):
    source: int
    target: int
    word: str
    weight: float = 0.0  # log, and 0 for the likeliest alternative


@dataclass(frozen=True, eq=False)
class WordGraph:
    """Nodes are numbered from 0, the start, without gaps. Every arc has a word."""

    arcs: Sequence[WordArc]
    finals: Mapping[int, float]


def phrase_graph(phrases: Iterable[Sequence[str]]) -> WordGraph:
    """Exactly one of the phrases, which share their common beginnings. Those that no other continues end at node 1."""
    end, nodes = 1, dict[tuple[int, str], int]()
    last_words = dict[tuple[int, str], None]()
    for phrase in phrases:
        if not phrase:
            raise GrammarError("a phrase holds no words")
        node = 0
        for word in phrase[:-1]:
            node = nodes.setdefault((node, word), len(nodes) + 2)
        last_words[node, phrase[-1]] = None
    arcs = [WordArc(source, target, word) for (source, word), target in nodes.items()]
    arcs += [WordArc(source, end, word) for source, word in last_words if (source, word) not in nodes]
    return WordGraph(arcs, {nodes.get(last, end): 0.0 for last in last_words})


def loop_graph(words: Iterable[str]) -> WordGraph:
    """Any sequence of the words."""
    return WordGraph([WordArc(0, 0, word) for word in words], {0: 0.0})
