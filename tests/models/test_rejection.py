from dataclasses import replace

import numpy as np
import pytest
from soxr import resample

from stentor.engine import Audio, Recognizer
from stentor.engine.features.cepstra import FEATURE_SETS
from stentor.engine.whole_word.sound_network import QUIET, SOUNDS, SoundNetwork
from stentor.engine.whole_word.verifier import SPEECH_FEATURES, WORD_FEATURES, state_sounds
from stentor.models import load, train
from stentor.models.data.synthetic import say, synthetic_rows
from stentor.models.data.tokens import analyse
from stentor.models.recipe.whole_word import rejection
from stentor.models.recipe.whole_word.rejection_trials import EVEN, RATE, Corpora, Split, Task, Trial
from stentor.models.training import verification


def test_a_state_is_the_mean_of_its_frames_root_probabilities():
    sounds = np.eye(SOUNDS, dtype=np.float32)[[9, 0, 1, 2]]  # a row for two frames
    rows, stays = state_sounds(sounds, np.array([7, 7, 7, 8, 8], np.int32), 2)
    assert stays.tolist() == [3, 2]
    assert rows[:, :3] == pytest.approx(np.array([[2, 1, 0] / np.sqrt(5), [0, 1, 1] / np.sqrt(2)]), abs=1e-6)


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("features", FEATURE_SETS)
def test_the_shipped_network_tells_speech_from_noise_with_any_features(rate, features):
    network = verification.sound_network(verification.read_constants(), rate, features)
    voice = say("left right", pause=0)
    noise = np.random.default_rng(0).normal(0, 0.1, rate).astype(np.float32)
    speech, hiss = (
        network.probabilities(analyse(samples, rate, FEATURE_SETS[features])[0])[:, :QUIET].sum(axis=1).mean()
        for samples in (resample(voice.samples, voice.rate, rate), noise)
    )
    assert speech > 0.5 > hiss


def test_the_network_ignores_the_teager_features():
    samples, constants = say("go").samples, verification.read_constants()
    full, teager = (
        verification.sound_network(constants, 8000, name).probabilities(analyse(samples, 8000, FEATURE_SETS[name])[0])
        for name in ("full", "teager")
    )
    assert teager == pytest.approx(full, abs=1e-4)


def test_a_stored_model_needs_nothing_that_is_shipped(word_model_path, monkeypatch, tmp_path):
    monkeypatch.setattr(verification, "CONSTANTS", tmp_path / "absent")
    assert Recognizer(load(word_model_path)).recognize(say("stop"))["utterances"][0]["text"] == "stop"


def test_the_network_runs_once_for_an_accepted_utterance(word_model, monkeypatch):
    calls, probabilities = [], SoundNetwork.probabilities
    monkeypatch.setattr(SoundNetwork, "probabilities", lambda *given: calls.append(1) or probabilities(*given))
    (utterance,) = Recognizer(word_model).recognize(say("go left stop"))["utterances"]
    assert (utterance["text"], len(calls)) == ("go left stop", 1)


def test_less_is_expected_of_a_word_with_no_token_to_hold_out(word_model):
    rows = {row.text: replace(row, style=None) for row in synthetic_rows()}
    assert train(list(rows.values())).verifier.usual == pytest.approx(verification.LONE_LIKENESS)
    assert word_model.verifier.usual.min() > verification.LONE_LIKENESS + 0.2


def test_the_recipe_labels_what_a_model_heard(word_model):
    samples = resample(say("go left").samples, 8000, RATE)
    ((trial, paths),) = rejection.decoded(word_model, [Trial("string", ("go", "stop"), samples)])
    words = [(len(features), right) for features, right in rejection.word_examples(word_model, trial, paths)]
    speech = [(len(features), right) for features, right in rejection.speech_examples(word_model, trial, paths)]
    assert (words, speech) == ([(WORD_FEATURES, True), (WORD_FEATURES, False)], [(SPEECH_FEATURES, True)])


def test_the_regression_recovers_known_weights():
    random, weights = np.random.default_rng(0), np.array([2, -0.1, 1])
    features = random.normal([0, 10, 1], [1, 10, 0], (20_000, 3))
    right = random.logistic(size=len(features)) < features @ weights
    assert rejection.regression(list(zip(features, right, strict=True))) == pytest.approx(weights, rel=0.1)


def test_real_noises_and_unknown_words_are_mostly_rejected(speech):
    corpora, task = Corpora(speech), Task("commands", EVEN, 20)
    model = corpora.model(task)
    recognizer, heard = Recognizer(model), {"known": [], "unknown": [], "noise": []}
    for trial in corpora.trials(task, model.commands, Split.VALIDATION)[::3]:
        utterances = recognizer.recognize(Audio(trial.samples, RATE))["utterances"]
        heard[trial.kind].append(" ".join(u["text"] for u in utterances).split() == list(trial.said))
    assert np.mean(heard["known"]) > 0.8
    assert np.mean(heard["unknown"]) > 0.6
    assert np.mean(heard["noise"]) > 0.8
