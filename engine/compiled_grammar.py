"""From a caller's phrases, grammar and keywords to a cached search graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock

from cachetools import LRUCache, cached

from stentor.engine.decoder.graph import Graph, compile_graph
from stentor.engine.errors import GrammarError
from stentor.engine.grammar.jsgf import Meaning, parse_jsgf
from stentor.engine.grammar.word_graph import WordGraph, loop_graph, phrase_graph
from stentor.engine.model import Lexicon, Model
from stentor.engine.options import DEFAULT_FILLERS, Options
from stentor.engine.text.normalization import plain, word_key

# In states. A large graph takes about 100 bytes for each, and a small one is counted as though it had the least.
CACHE_SIZE, LEAST_SIZE = 3_000_000, 30_000


@dataclass(frozen=True, eq=False)
class CompiledGrammar:
    graph: Graph
    meaning: Callable[[Sequence[str]], Meaning] | None
    keywords_only: bool


def compile_grammar(model: Model, options: Options) -> CompiledGrammar:
    own = tuple((word, (said,) if isinstance(said, str) else said) for word, said in options.pronunciations.items())
    return _compile(
        model, options.phrases, options.grammar, tuple(options.keywords), options.wake, options.fillers, own
    )


def _knows(lexicon: Lexicon, word: str) -> bool:
    try:
        return bool(lexicon.pronunciations(word))
    except GrammarError:
        return False


def _filler_graph(lexicon: Lexicon, fillers: Sequence[str], words: WordGraph) -> WordGraph:
    """A word that is a whole command is no filler."""
    commands = {word_key(plain(arc.word)) for arc in words.arcs if arc.source == 0 and arc.target in words.finals}
    return phrase_graph(lexicon.tokens(filler) for filler in fillers if word_key(plain(filler)) not in commands)


@cached(LRUCache(CACHE_SIZE, lambda compiled: max(len(compiled.graph.states), LEAST_SIZE)), lock=Lock())
def _compile(
    model: Model,
    phrases: tuple[str, ...] | None,
    grammar: str | None,
    keywords: tuple[str, ...],
    wake: tuple[str, ...],
    fillers: tuple[str, ...] | None,
    pronunciations: tuple[tuple[str, tuple[str, ...]], ...],
) -> CompiledGrammar:
    meaning = None
    if grammar is not None:
        parsed = parse_jsgf(grammar, model.lexicon.tokens, cache(partial(_knows, model.lexicon)))
        words, meaning = parsed.graph, parsed.meaning
    elif phrases is not None:
        words = phrase_graph(map(model.lexicon.tokens, phrases))
    else:
        words = WordGraph([], {}) if keywords and not wake else loop_graph(model.commands)
    if fillers is None and (grammar is not None or phrases is not None):
        fillers = tuple(word for word in DEFAULT_FILLERS if _knows(model.lexicon, word))

    own = {word_key(plain(word)): said for word, said in pronunciations}
    for word, said in pronunciations:
        model.lexicon.pronunciations(word, said)  # a mistake is reported even in a word that nothing uses
    graph = compile_graph(
        words,
        phrase_graph(map(model.lexicon.tokens, keywords + wake)),
        lambda token: model.lexicon.pronunciations(token, own.get(word_key(plain(token)), ())),
        model.acoustics.topology,
        None if fillers is None or not words.arcs else _filler_graph(model.lexicon, fillers, words),
    )
    return CompiledGrammar(graph, meaning, keywords_only=not words.arcs and bool(keywords))
