"""Training a phone model's channels, on made-up takes whose answer is known."""

import numpy as np
import pytest

from stentor.engine import Recognizer
from stentor.engine.decoder.search import Search
from stentor.engine.decoder.topology import FILLER
from stentor.engine.neural.towers import SOUNDS
from stentor.engine.neural.units import UNITS
from stentor.models.io.loading import english

torch = pytest.importorskip("torch", reason="needs the recipe extra")

from stentor.models.recipe.voice.channels import Take, fit_evidence, fit_offsets, trace_logits  # noqa: E402


def take(rng, style):
    """Sound 1 tells the style and sound 2 does not. The tower hears phone 3 too much in style 0, too little in 1."""
    likeliest = rng.integers(1, 3, 30)
    logits = rng.normal(0, 2, (30, 2)) + 1.5 * np.outer(likeliest == 1, np.eye(2)[style])
    sounds = np.zeros((5, SOUNDS), np.float32)
    sounds[:, 0], sounds[1, 3], sounds[3, 4], sounds[4, 3] = 8, 5 if style else 12, 9, 0 if style else 7
    odds = (logits - logits.max(axis=1, keepdims=True)).astype(np.float32)
    return Take("ada", style, *map(torch.tensor, ([3, 4], sounds, likeliest, odds)))


@pytest.fixture(scope="module")
def takes():
    rng = np.random.default_rng(0)
    return [take(rng, n % 2) for n in range(120)]


def test_the_sound_that_tells_the_style_weighs_more(takes):
    weights, log_transitions = fit_evidence(takes, 2)
    assert weights[1] > 1.5 * weights[2]
    assert np.sign(log_transitions).tolist() == [[0, -1], [-1, 0]]


def test_a_style_makes_up_for_the_phone_that_it_hides_and_for_no_other(takes):
    offsets = fit_offsets(takes, 2)
    assert not offsets[0].any()
    assert offsets[1, 3] > 0.5
    assert offsets[1, 4] < 0.1


def test_training_follows_the_decoders_trace():
    model, scores = english(), np.full((80, UNITS, 6), -30, np.float32)
    scores[:, FILLER] = np.repeat(np.random.default_rng(0).normal(0, 0.3, (2, 6)), 40, axis=0)
    progress = Search(Recognizer(model).configuration.space).advance(scores, finish=True)
    logits = trace_logits(torch.tensor(scores[:, None, FILLER]), torch.tensor(model.channels.log_transitions))
    lag = model.acoustics.topology.tracing.lag
    np.testing.assert_allclose(progress.styles[:-lag], logits[lag:, 0].softmax(1), atol=2e-4)
