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
from stentor.engine.options import Options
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
    return _compile(model, options.phrases, options.grammar, options.keywords, own)


def _knows(lexicon: Lexicon, word: str) -> bool:
    try:
        return bool(lexicon.pronunciations(word))
    except GrammarError:
        return False


@cached(LRUCache(CACHE_SIZE, lambda compiled: max(len(compiled.graph.states), LEAST_SIZE)), lock=Lock())
def _compile(
    model: Model,
    phrases: tuple[str, ...] | None,
    grammar: str | None,
    keywords: tuple[str, ...],
    pronunciations: tuple[tuple[str, tuple[str, ...]], ...],
) -> CompiledGrammar:
    meaning = None
    if grammar is not None:
        parsed = parse_jsgf(grammar, model.lexicon.tokens, cache(partial(_knows, model.lexicon)))
        words, meaning = parsed.graph, parsed.meaning
    elif phrases is not None:
        words = phrase_graph(map(model.lexicon.tokens, phrases))
    else:
        words = WordGraph([], {}) if keywords else loop_graph(model.commands)

    own = {word_key(plain(word)): said for word, said in pronunciations}
    for word, said in pronunciations:
        model.lexicon.pronunciations(word, said)  # a mistake is reported even in a word that nothing uses
    graph = compile_graph(
        words,
        phrase_graph(map(model.lexicon.tokens, keywords)),
        lambda token: model.lexicon.pronunciations(token, own.get(word_key(plain(token)), ())),
        model.acoustics.topology,
    )
    return CompiledGrammar(graph, meaning, keywords_only=not words.arcs and bool(keywords))
