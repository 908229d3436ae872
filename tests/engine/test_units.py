"""A phone model's scores for each sound in each style."""

from dataclasses import replace

import numpy as np
import pytest

from stentor.engine.decoder.topology import FILLER, SILENCE, STAY
from stentor.engine.neural.channels import Channels
from stentor.engine.neural.towers import SOUNDS
from stentor.engine.neural.units import BLANK, STYLE_LIMIT
from stentor.models.io.loading import english


def random_frames(model):
    rng, frames = np.random.default_rng(0), np.zeros(300, model.towers.frame_type)
    frames["sounds"], frames["voice"] = (rng.normal(0, 3, frames[field].shape) for field in ("sounds", "voice"))
    return frames


def test_a_states_score_depends_on_its_sound_and_its_style_together():
    rng, base = np.random.default_rng(1), english()
    weights, offsets = rng.uniform(0, 1, SOUNDS).astype("f4"), rng.normal(0, 1, (6, SOUNDS)).astype("f4")
    model = replace(base, channels=replace(base.channels, weights=weights, offsets=offsets))
    frames, head, tuning = random_frames(model), model.style_classifier, model.tuning
    scores = model.acoustics.unit_scores(frames)

    plain = frames["sounds"] - tuning.blank_penalty * np.eye(SOUNDS)[0]
    sounds = plain[:, :, None] + offsets.T
    sounds -= sounds.max(axis=1, keepdims=True)
    logits = frames["voice"][:, : head.weight.shape[1]] @ head.weight.T + head.bias
    odds = np.maximum(logits - logits.max(axis=1, keepdims=True), -STYLE_LIMIT)
    free = np.maximum(sounds[:, 0], sounds[:, 1:].max(axis=1) - tuning.filler_penalty)
    np.testing.assert_allclose(scores[:, BLANK:], sounds + weights[:, None] * odds[:, None], atol=1e-4)
    np.testing.assert_allclose(scores[:, FILLER], free + weights[plain.argmax(axis=1), None] * odds, atol=1e-4)
    np.testing.assert_allclose(scores[:, SILENCE], sounds[:, 0], atol=1e-4)


def test_untrained_channels_treat_all_sounds_and_all_switches_alike():
    model = replace(english(), channels=None)
    scores = model.acoustics.unit_scores(random_frames(model))[:, FILLER:]
    assert np.ptp(scores - scores[:, :, :1], axis=1).max() < 1e-4
    switches = model.acoustics.topology.log_transitions[FILLER, STAY]
    assert switches == pytest.approx(model.tuning.switch_penalty * (np.eye(6) - 1))


def test_the_built_in_models_channels_are_trained():
    channels = english().channels
    assert np.ptp(channels.weights) > 0
    assert channels.offsets[1:].any(axis=1).all()
    assert np.ptp(channels.log_transitions[~np.eye(6, dtype=bool)]) > 0.5


def test_other_styles_keep_what_is_known_of_them():
    offsets, switches = np.arange(1, 3, dtype="f4")[:, None] * np.ones(SOUNDS, "f4"), np.array([[0, -2], [-6, 0]], "f4")
    channels = Channels(np.ones(SOUNDS, "f4"), offsets, switches).for_styles([1, None, 0, None])
    assert channels.offsets[:, 0].tolist() == [2, 0, 1, 0]
    assert channels.log_transitions.tolist() == [[0, -4, -6, -4], [-4, 0, -4, -4], [-2, -4, 0, -4], [-4, -4, -4, 0]]
    assert channels.log_transitions.dtype == channels.offsets.dtype == np.float32
