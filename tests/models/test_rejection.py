from dataclasses import replace

import numpy as np
import pytest
from soxr import resample

from stentor.engine import Audio, Recognizer
from stentor.engine.features.cepstra import FEATURE_SETS
from stentor.engine.features.spectrum import MelSpectrum
from stentor.engine.whole_word.sound_network import QUIET, SOUNDS, SoundNetwork
from stentor.engine.whole_word.templates import TEMPLATE_FEATURES, embed, state_means, warped_mean, wideband
from stentor.engine.whole_word.verifier import SPEECH_FEATURES, WORD_FEATURES, state_sounds
from stentor.models import load, train
from stentor.models.data.synthetic import say, synthetic_rows
from stentor.models.data.tokens import analyse
from stentor.models.recipe.whole_word import rejection
from stentor.models.recipe.whole_word.rejection_trials import EVEN, RATE, Corpora, Split, Task, Trial
from stentor.models.training import templates, verification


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
    monkeypatch.setattr(templates, "english", None)
    assert Recognizer(load(word_model_path)).recognize(say("stop"))["utterances"][0]["text"] == "stop"


def test_the_network_runs_once_for_an_accepted_utterance(word_model, monkeypatch):
    calls, probabilities = [], SoundNetwork.probabilities
    monkeypatch.setattr(SoundNetwork, "probabilities", lambda *given: calls.append(1) or probabilities(*given))
    (utterance,) = Recognizer(word_model).recognize(say("go left stop"))["utterances"]
    assert (utterance["text"], len(calls)) == ("go left stop", 1)


def test_less_is_expected_of_a_word_with_no_token_to_hold_out(word_model):
    rows = {row.text: replace(row, style=None) for row in synthetic_rows()}
    assert train(list(rows.values())).verifier.usual == pytest.approx(verification.LONE_SIMILARITY)
    assert word_model.verifier.usual.min() > verification.LONE_SIMILARITY + 0.2


def test_time_warping_finds_the_best_of_all_paths():
    cosines = np.random.default_rng(0).uniform(-1, 1, (4, 3)).astype(np.float32)

    def totals(t, s):
        if min(t, s) < 0:
            return [0.0] if t == s == -1 else []
        moves = ((1, 1, 2), (1, 0, 1), (0, 1, 1))
        return [before + times * cosines[t, s] for dt, ds, times in moves for before in totals(t - dt, s - ds)]

    assert warped_mean(cosines) == pytest.approx(max(totals(3, 2)) / 7, abs=1e-6)
    assert warped_mean(np.ones((1, 9), np.float32)) == pytest.approx(1)


def test_a_states_embedding_is_the_mean_over_its_frames():
    means = state_means(np.eye(2, dtype=np.float32), np.array([7, 8, 8, 8, 9], np.int32))
    assert means == pytest.approx(np.array([[1, 0], [2, 1] / np.sqrt(5), [0, 1]]), abs=1e-6)


def test_a_narrow_spectrum_embeds_as_the_same_sound_does_at_16_khz(word_model):
    samples, network = say("left right").samples, word_model.verifier.templates.network
    narrow, wide = MelSpectrum(8000, 32).push(samples), MelSpectrum(16000, 64).push(resample(samples, 8000, 16000))
    assert np.exp(wideband(narrow)[:, :-1]).sum(axis=1) == pytest.approx(np.exp(narrow[:, :-1]).sum(axis=1), abs=1e-4)
    ours, theirs = (embed(network, spectrum, 0, len(narrow)) for spectrum in (narrow, wide))
    assert np.sum(ours * theirs, axis=1).mean() > 0.9


def test_a_word_is_compared_with_the_sound_before_it_but_not_with_earlier_words(word_model):
    match, confidence = Recognizer(word_model).decodings(say("go left"))[0].match, word_model.confidence
    first, second = match.words

    def similarities(silenced):
        frames = match.context.frames.copy()
        frames["spectrum"][: match.segment.first - match.context.first + silenced] = -16
        changed = replace(match, context=match.context._replace(frames=frames))
        return [confidence.word_features(changed, confidence.fit(changed), word)[0] for word in (first, second)]

    usual = [confidence.word_features(match, confidence.fit(match), word)[0] for word in (first, second)]
    assert similarities(0)[0] != usual[0]
    assert similarities(first.stop)[1] == usual[1]


def test_a_keyword_is_found_after_other_words(word_model):
    (utterance,) = Recognizer(word_model, keywords=["stop"]).recognize(say("go left stop", "angry"))["utterances"]
    assert [keyword["word"] for keyword in utterance["keywords"]] == ["stop"]


def test_a_model_of_one_word_and_one_take_has_finite_templates():
    model = train([replace(synthetic_rows()[0], style=None)])
    assert np.linalg.norm(model.verifier.templates.states, axis=1) == pytest.approx(1, abs=1e-4)
    (utterance,) = Recognizer(model).recognize(synthetic_rows()[0].audio)["utterances"]
    assert utterance["text"] == model.commands[0]


def test_the_recipe_labels_what_a_model_heard(word_model):
    samples = resample(say("go left").samples, 8000, RATE)
    ((trial, paths),) = rejection.decoded(word_model, [Trial("string", ("go", "stop"), samples)])
    words = [(len(features), right) for features, right in rejection.word_examples(word_model, trial, paths)]
    speech = [(len(features), right) for features, right in rejection.speech_examples(word_model, trial, paths)]
    count = TEMPLATE_FEATURES + WORD_FEATURES
    assert (words, speech) == ([(count, True), (count, False)], [(SPEECH_FEATURES, True)])


def test_the_regression_recovers_known_weights():
    random, weights = np.random.default_rng(0), np.array([2, -0.1, 1])
    features = random.normal([0, 10, 1], [1, 10, 0], (20_000, 3))
    right = random.logistic(size=len(features)) < features @ weights
    assert rejection.regression(list(zip(features, right, strict=True))) == pytest.approx(weights, rel=0.1)


def test_real_noises_and_unknown_words_are_mostly_rejected(speech):
    corpora, task = Corpora(speech), Task("commands", EVEN, 20)
    model = corpora.model(task, Split.VALIDATION)
    recognizer, heard = Recognizer(model), {"known": [], "unknown": [], "noise": []}
    for trial in corpora.trials(task, model.commands, Split.VALIDATION)[::3]:
        utterances = recognizer.recognize(Audio(trial.samples, RATE))["utterances"]
        heard[trial.kind].append(" ".join(u["text"] for u in utterances).split() == list(trial.said))
    assert np.mean(heard["known"]) > 0.8
    assert np.mean(heard["unknown"]) > 0.8
    assert np.mean(heard["noise"]) > 0.9
