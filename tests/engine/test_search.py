"""The streaming search against plain, slow oracles."""

import itertools

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

from stentor.engine.decoder.backpointers import FEWEST_BACKPOINTERS
from stentor.engine.decoder.graph import compile_graph
from stentor.engine.decoder.search import Search, SearchSpace
from stentor.engine.decoder.topology import FILLER, LEAVE, SILENCE, STAY, Topology, Tracing
from stentor.engine.decoder.viterbi import ENDPOINT
from stentor.engine.grammar.word_graph import WordArc, WordGraph, loop_graph, phrase_graph

SPELLINGS = {"a": [(2, 3)], "b": [(2, 4), (4,)], "c": [(3, 3)]}
BLANK, UNITS = 5, 6
STEP = 0.01
NO_KEYWORDS = phrase_graph([])


def random_topology(rng, channels, blank=None, beam=1e4):
    log_transitions = np.log(rng.uniform(0.05, 1, (UNITS, 2, channels, channels))).astype(np.float32)
    return Topology(log_transitions, beam, word_penalty=0.7, tracing=Tracing(lag=3, scale=1.0), blank=blank)


def search_for(words, topology, step=STEP, pronunciations=SPELLINGS):
    graph = compile_graph(words, NO_KEYWORDS, pronunciations.__getitem__, topology)
    return Search(SearchSpace(graph, topology, step, np.zeros(topology.log_transitions.shape[-1])))


def decode(search, scores):
    assert search.advance(scores).taken == len(scores)
    best = search.endings()[0][0]
    path = search.path(best.backpointer, best.arc)
    return best.score, [search.graph.arcs[word.arc].word for word in path.words], path


def enumerate_paths(phrases, topology, scores):
    """Every way to spread every phrase over the frames, with silences, in every sequence of channels."""
    frames, _, channels = scores.shape
    for phrase in phrases:
        for spelled in itertools.product(*(SPELLINGS[word] for word in phrase)):
            for pauses in itertools.product(([], [SILENCE]), repeat=len(phrase) + 1):
                chain = pauses[0] + [
                    u for word, pause in zip(spelled, pauses[1:], strict=True) for u in [*word, *pause]
                ]
                for cuts in itertools.combinations(range(1, frames), len(chain) - 1):
                    places = np.searchsorted(cuts, np.arange(frames), side="right")
                    units = np.array(chain)[places]
                    kinds = np.where(np.diff(places), LEAVE, STAY)
                    routes = np.array(list(itertools.product(range(channels), repeat=frames)))
                    totals = scores[np.arange(frames), units, routes].sum(axis=1) - topology.word_penalty * len(phrase)
                    totals += topology.log_transitions[units[:-1], kinds, routes[:, :-1], routes[:, 1:]].sum(axis=1)
                    totals += topology.log_transitions[SILENCE, STAY if pauses[0] else LEAVE].max(axis=0)[routes[:, 0]]
                    yield totals.max(), list(phrase), units, routes[totals.argmax()]


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("seed", range(3))
def test_best_path_is_the_best_of_all_paths(channels, seed):
    rng = np.random.default_rng([seed, channels])
    topology = random_topology(rng, channels)
    scores = rng.normal(0, 2, (6 if channels < 9 else 4, UNITS, channels)).astype(np.float32)
    phrases = [("a",), ("a", "b"), ("b", "c"), ("c",)]
    expected, words, units, route = max(enumerate_paths(phrases, topology, scores), key=lambda found: found[0])

    score, heard, path = decode(search_for(phrase_graph(phrases), topology), scores)

    span = slice(path.first, path.first + len(path.units))
    assert score == pytest.approx(expected, abs=1e-3)
    assert heard == words
    assert path.units.tolist() == units[span].tolist()
    assert path.channels.tolist() == np.where(units == SILENCE, -1, route)[span].tolist()


def test_one_channel_agrees_with_hmmlearn():
    rng = np.random.default_rng(0)
    stay, means = rng.uniform(0.6, 0.9, 4), np.arange(4.0)[:, None]
    features = np.repeat(means, 15, axis=0) + rng.normal(0, 0.8, (60, 1))
    peer = GaussianHMM(4)
    peer.startprob_, peer.means_, peer.covars_ = np.eye(4)[0], means, np.ones((4, 1))
    stay[-1] = 1
    peer.transmat_ = np.diag(stay) + np.diag(1 - stay[:-1], 1)
    expected, states = peer.decode(features)

    log_transitions = np.zeros((UNITS, 2, 1, 1), np.float32)
    log_transitions[2:, STAY, 0, 0], log_transitions[2:5, LEAVE, 0, 0] = np.log(stay), np.log(1 - stay[:-1])
    scores = np.full((60, UNITS, 1), -1e3, np.float32)
    scores[:, 2:, 0] = -0.5 * ((features - means.T) ** 2 + np.log(2 * np.pi))
    search = search_for(
        phrase_graph([["w"]]), Topology(log_transitions, 1e4, 0, Tracing(0, 1)), pronunciations={"w": [(2, 3, 4, 5)]}
    )
    score, _, path = decode(search, scores)

    assert score == pytest.approx(expected, abs=1e-3)
    assert (path.units - 2).tolist() == states.tolist()


def spoken(units, channel=0, channels=2):
    """Scores that plainly say `units`, one for each frame."""
    scores = np.full((len(units), UNITS, channels), -9, np.float32)
    scores[np.array(units) != SILENCE, FILLER] = -3
    scores[np.arange(len(units)), units] = -1
    scores[np.arange(len(units)), units, channel] = 0
    return scores


def plain_topology(blank=None, beam=30):
    log_transitions = np.broadcast_to(2 * np.eye(2) - 2, (UNITS, 2, 2, 2)).astype(np.float32, order="C")
    return Topology(log_transitions, beam, word_penalty=0.5, tracing=Tracing(lag=3, scale=1.0), blank=blank)


def test_a_repeated_unit_needs_a_blank_between():
    words = phrase_graph([["c"]])
    apart, _, _ = decode(search_for(words, plain_topology(BLANK)), spoken([3, BLANK, 3]))
    together, _, _ = decode(search_for(words, plain_topology(BLANK)), spoken([3, 3, 3]))
    assert apart == pytest.approx(-0.5)
    assert together == pytest.approx(-9.5)


def test_word_times_leave_out_pauses_and_take_in_blanks():
    units = [0, 0, BLANK, 2, BLANK, 3, BLANK, 0, 0, BLANK, 4, 2, 3, BLANK, 0]
    _, words, path = decode(search_for(loop_graph("ab"), plain_topology(BLANK)), spoken(units))
    assert words == ["a", "b", "a"]
    assert [(path.first + word.first, path.first + word.stop) for word in path.words] == [(2, 7), (9, 11), (11, 14)]


def test_weights_break_a_tie_and_the_loser_is_an_alternative():
    arcs = [WordArc(0, 1, "a", -2.0), WordArc(0, 1, "twin"), WordArc(1, 2, "c")]
    pronunciations = SPELLINGS | {"twin": SPELLINGS["a"]}
    search = search_for(WordGraph(arcs, {2: 0.0}), plain_topology(), pronunciations=pronunciations)
    _, words, path = decode(search, spoken([2, 3, 0, 3, 3]))
    loss, other = next(search.alternatives(path, search.endings()[0]))
    assert words == ["twin", "c"]
    assert (loss, [search.graph.arcs[arc].word for arc in other]) == (pytest.approx(2), ["a", "c"])


@pytest.mark.parametrize(
    ("phrases", "pause"), [([["a"]], 27), ([["a"], ["a", "b"]], 90), ([["a", "b"]], 180), ([["c"]], 54)]
)
def test_the_pause_that_ends_an_utterance_depends_on_the_grammar(phrases, pause):
    progress = search_for(phrase_graph(phrases), plain_topology()).advance(spoken([0] * 300 + [2, 2, 3] + [0] * 300))
    assert (progress.reason, progress.taken) == (ENDPOINT, 303 + pause)
    assert progress.path.tolist() == [-1] * 300 + [0] * 3 + [-1] * pause


def test_the_trace_follows_a_change_of_channel():
    scores = np.concatenate([spoken([2] * 100, channel=0), spoken([3] * 100, channel=1)])
    progress = search_for(phrase_graph([["a"]]), plain_topology()).advance(scores, finish=True)
    (change,) = np.flatnonzero(np.diff(progress.path))
    assert 100 <= change < 135
    assert progress.styles[[90, 199]].argmax(axis=1).tolist() == [0, 1]
    assert progress.styles.sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_a_long_search_collects_its_links_and_keeps_the_exact_path():
    rng = np.random.default_rng(1)
    said = rng.choice(["a", "c"], 150).tolist()
    units = [unit for word in said for unit in {"a": [2, 2, 2, 3, 3, 0], "c": [3, 3, 3, 3, 3, 0]}[word]]
    scores = spoken(units) + rng.normal(0, 0.1, (len(units), UNITS, 2)).astype(np.float32)
    search = search_for(loop_graph("ac"), plain_topology())
    _, words, path = decode(search, scores)
    assert words == said
    assert path.units.tolist() == units[:-1]

    sizes = []
    for _ in range(4):
        search.advance(spoken([0] * 200))
        search.restart(search.frame)
        search.advance(spoken([0] * 50_000))
        sizes.append(len(search._pool))
    assert max(sizes) <= 2 * FEWEST_BACKPOINTERS


def test_speech_that_never_pauses_is_cut():
    progress = search_for(loop_graph("a"), plain_topology()).advance(spoken([2, 3] * 2000))
    assert progress.reason == ENDPOINT
    assert 1900 < progress.taken <= 2000


def test_a_crowded_search_keeps_the_best_states():
    rng = np.random.default_rng(2)
    pronunciations = {
        str(n): [tuple(pronunciation)] for n, pronunciation in enumerate(itertools.product((2, 3, 4), repeat=8))
    }
    said = str(rng.integers(len(pronunciations)))
    search = search_for(
        phrase_graph([word] for word in pronunciations), plain_topology(BLANK, 1e4), pronunciations=pronunciations
    )
    _, words, _ = decode(search, spoken([frame for unit in pronunciations[said][0] for frame in (unit, BLANK)]))
    assert words == [said]
