"""The trace: one recursion behind its path, its probabilities and its level."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

from stentor.engine import Audio, Recognizer
from stentor.engine.decoder.graph import compile_graph
from stentor.engine.decoder.search import TRACE_MEMORY, TRACE_PRIOR, Search, SearchSpace
from stentor.engine.decoder.topology import FILLER, SILENCE, Topology, Tracing
from stentor.engine.grammar.word_graph import phrase_graph
from stentor.models import load
from stentor.models.data.synthetic import say

STEP, STRESSED = 0.03, np.array([0.0, 1, 1])


def traced(filler_scores, tracing, log_transitions):
    """Of speech that only the filler takes."""
    topology = Topology(np.tile(log_transitions, (2, 2, 1, 1)).astype(np.float32), 50, 0, tracing)
    graph = compile_graph(phrase_graph([]), phrase_graph([]), lambda word: [], topology)
    scores = np.zeros((len(filler_scores), 2, 3), np.float32)
    scores[:, SILENCE], scores[:, FILLER] = -40, filler_scores
    search = Search(SearchSpace(graph, topology, STEP, STRESSED))
    return search.advance(scores, finish=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_frames_logits_are_those_of_the_best_fading_path_into_each_channel(seed):
    rng = np.random.default_rng(seed)
    scores, switches, bias = rng.normal(0, 1, (6, 3)), rng.uniform(0.3, 2, (3, 3)) * (np.eye(3) - 1), rng.normal(size=3)
    progress = traced(scores, Tracing(0, 2.0, bias=bias, log_transitions=switches), switches)

    for frames in range(1, len(scores) + 1):
        routes = np.array(list(itertools.product(range(3), repeat=frames)))
        fading = np.exp(-STEP / TRACE_MEMORY) ** np.arange(frames)[::-1]
        totals = scores[np.arange(frames), routes] @ fading + switches[routes[:, :-1], routes[:, 1:]] @ fading[1:]
        best = np.array([totals[routes[:, -1] == channel].max() for channel in range(3)])
        expected = softmax(2 * best / (fading.sum() + TRACE_PRIOR / STEP) + bias)
        assert progress.styles[frames - 1] == pytest.approx(expected, abs=2e-4)
        assert progress.levels[frames - 1] == pytest.approx(expected @ STRESSED, abs=2e-4)
        assert progress.path[frames - 1] == expected.argmax()


def test_one_wild_frame_and_a_closed_channel_leave_the_trace_sound():
    scores = np.tile([0, -1, -np.inf], (30, 1))
    scores[20] = -30, 0, -np.inf
    progress = traced(scores, Tracing(2, 1.0, limit=20), np.zeros((3, 3)))
    assert np.isfinite(progress.styles).all()
    assert progress.styles[-1, 2] < 1e-3

    scores[:, 2] = -1
    assert traced(scores, Tracing(2, 1.0, limit=30), np.zeros((3, 3))).path[-1] == 1
    assert not traced(scores, Tracing(2, 1.0, limit=2), np.zeros((3, 3))).path.any()


@pytest.mark.parametrize("kind", ["phones", "words"])
def test_path_scores_and_level_never_disagree(kind, word_model):
    model = load("en-light") if kind == "phones" else word_model
    parts = [say("left go", style) for style in ("neutral", "angry", "sad", "fearful")]
    speech = Audio(np.concatenate([part.samples for part in parts]), parts[0].rate)
    trace = Recognizer(model, trace=True).recognize(speech)["trace"]
    spoken = np.array(trace["path"]) >= 0
    path, scores, level = (np.array(trace[field])[spoken] for field in ("path", "scores", "level"))
    assert len(set(path)) > 1
    assert (scores[np.arange(len(path)), path] == scores.max(axis=1)).all()
    assert level == pytest.approx(scores @ np.isin(model.styles, model.stressed), abs=3e-4)


@pytest.mark.parametrize("style", ["neutral", "angry", "sad", "fearful"])
@pytest.mark.parametrize("text", ["go", "left", "right"])
def test_a_word_models_trace_averages_its_utterances_level(word_model, style, text):
    result = Recognizer(word_model, trace=True).recognize(say(text, style, speaker="zed"))
    levels = np.array(result["trace"]["level"])[np.array(result["trace"]["path"]) >= 0]
    assert levels.mean() == pytest.approx(result["utterances"][0]["stress"]["level"], abs=0.05)
