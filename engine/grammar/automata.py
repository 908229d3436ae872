"""Making a word automaton small. A path costs the sum of its arcs, and a text costs what its cheapest path does."""

from collections import defaultdict
from typing import NamedTuple

from stentor.engine.grammar.word_graph import WordArc, WordGraph

_COST_DIGITS = 6  # costs that agree this far are the same cost


class Node(NamedTuple):
    arcs: list[tuple[str, int, float]]  # word, target, cost
    final: float | None  # the cost of stopping here


Automaton = dict[int, Node]  # the first node is the start


def compact(automaton: Automaton, max_arcs: int) -> WordGraph:
    """The same texts at the same costs: trimmed, deterministic unless that is dear, and with equal tails merged."""
    automaton = _trimmed(automaton)
    if not automaton:
        return WordGraph([], {})
    size = sum(len(node.arcs) for node in automaton.values())
    return _merged(_deterministic(automaton, min(max_arcs, 8 * size + 2000)) or automaton)


def _trimmed(automaton: Automaton) -> Automaton:
    """Without the nodes that lead to no final one. Every node must be reachable from the start."""
    sources = defaultdict[int, list[int]](list)
    for source, node in automaton.items():
        for _, target, _ in node.arcs:
            sources[target].append(source)
    alive, waiting = set[int](), [number for number, node in automaton.items() if node.final is not None]
    while waiting:
        if (number := waiting.pop()) not in alive:
            alive.add(number)
            waiting += sources[number]
    if len(alive) == len(automaton):
        return automaton
    return {
        number: Node([arc for arc in node.arcs if arc[1] in alive], node.final)
        for number, node in automaton.items()
        if number in alive
    }


def _deterministic(automaton: Automaton, steps: int) -> Automaton | None:
    """Weighted subset construction, or None after so many steps: it may be exponential, or with weights, endless."""
    subsets = [frozenset({(next(iter(automaton)), 0.0)})]  # nodes, each with the cost that it still owes
    numbers, result = {subsets[0]: 0}, Automaton()
    for subset in subsets:
        reached, finals, arcs = defaultdict[str, dict[int, float]](dict), [], []
        for member, owed in subset:
            node = automaton[member]
            steps -= len(node.arcs)
            if node.final is not None:
                finals.append(owed + node.final)
            for word, target, cost in node.arcs:
                costs = reached[word]
                if target not in costs or owed + cost < costs[target]:
                    costs[target] = owed + cost
        if steps < 0:
            return None
        for word, costs in reached.items():
            least = min(costs.values())
            following = frozenset([(target, round(cost - least, _COST_DIGITS)) for target, cost in costs.items()])
            if following not in numbers:
                numbers[following] = len(subsets)
                subsets.append(following)
            arcs.append((word, numbers[following], least))
        result[len(result)] = Node(arcs, min(finals, default=None))
    return result


def _merged(automaton: Automaton) -> WordGraph:
    """Nodes with the same arcs become one. One pass from the ends finds all of them, except inside some loops."""
    start, equivalents, seen = next(iter(automaton)), dict[int, int](), dict[object, int]()
    for number in _targets_first(automaton, start):
        arcs, final = automaton[number]
        outlook = frozenset([(word, equivalents.get(target, target), cost) for word, target, cost in arcs])
        equivalents[number] = seen.setdefault((outlook, final), number)

    kept, numbers = [equivalents[start]], {equivalents[start]: 0}
    word_arcs, finals = dict[WordArc, None](), dict[int, float]()
    for source, number in enumerate(kept):
        arcs, final = automaton[number]
        if final is not None:
            finals[source] = 0.0 - final
        for word, target, cost in arcs:
            if (equivalent := equivalents[target]) not in numbers:
                numbers[equivalent] = len(kept)
                kept.append(equivalent)
            word_arcs[WordArc(source, numbers[equivalent], word, 0.0 - cost)] = None
    return WordGraph(list(word_arcs), finals)


def _targets_first(automaton: Automaton, start: int) -> list[int]:
    """Depth-first post-order."""
    order, met, path = [], {start}, [(start, iter(automaton[start].arcs))]
    while path:
        for _, target, _ in path[-1][1]:
            if target not in met:
                met.add(target)
                path.append((target, iter(automaton[target].arcs)))
                break
        else:
            order.append(path.pop()[0])
    return order
