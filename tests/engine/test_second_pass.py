"""`en`'s two passes, on the bundled synthetic speech and on validation speakers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from stentor.clients import SAMPLES
from stentor.engine import Audio, Recognizer
from stentor.engine.audio.files import read_audio
from stentor.engine.neural.encoder import Encoder
from stentor.models import load
from stentor.models.data.corpora import is_held_out
from stentor.models.recipe.data.voice_changes import Delivery, delivered

RATE = 16000
COMMANDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]


@pytest.fixture(scope="module")
def en():
    model = load("en")
    assert model.second_pass, model.warnings
    return model


@pytest.fixture
def encoded(monkeypatch):
    """The seconds of each segment that the encoder hears."""
    lengths, states = [], Encoder.states
    monkeypatch.setattr(
        Encoder, "states", lambda self, x, *rest: lengths.append(len(x) / RATE) or states(self, x, *rest)
    )
    return lengths


@pytest.fixture(scope="module")
def validation(speech):
    def some(corpus, count, keep):
        rows = map(json.loads, (speech / f"{corpus}.jsonl").read_text().splitlines())
        rows = [row for row in rows if row["split"] == "train" and is_held_out(row["speaker"]) and keep(row["text"])]
        return [(row["text"], read_audio(speech / row["audio"], RATE)) for row in rows[:: len(rows) // count][:count]]

    return some


def sample(name):
    return np.pad(read_audio(SAMPLES / "commands" / f"{name}.opus", RATE), RATE // 2)


def utterances(model, samples, **options):
    return Recognizer(model, **options).recognize(Audio(samples, RATE))["utterances"]


def heard(model, samples, **options):
    return " ".join(u["text"] for u in utterances(model, samples, **options) if u["text"])


def radio(samples):
    band = signal.sosfilt(signal.butter(3, [350, 2800], "band", fs=RATE, output="sos"), np.pad(samples, RATE // 2))
    return np.clip(5 * band / np.abs(band).max(), -1, 1)


def cried(samples):
    return np.pad(delivered(samples, np.zeros(1), Delivery(1.0, 1.5, 1.08, 1.7, 10))[0], RATE // 2)


def test_the_encoder_hears_only_what_is_in_doubt(en, encoded):
    talk = read_audio(SAMPLES / "enrol-john.opus", RATE)
    assert heard(en, sample("john-turn-left"), phrases=["turn left", "stop"]) == "turn left"
    assert heard(en, np.zeros(5 * RATE), phrases=["stop"]) == ""
    assert not encoded
    assert heard(en, sample("john-turn-left"), phrases=["turn right", "stop"]) == ""
    assert len(encoded) == 1
    assert heard(en, talk, keywords=["ambulance"]) == ""
    assert sum(encoded) < len(talk) / RATE / 2


def test_every_keyword_candidate_is_checked_and_en_light_checks_none(en, encoded):
    assert heard(load("en-light"), sample("john-hold-position"), keywords=["position"]) == "position"
    assert not encoded
    assert heard(en, sample("john-hold-position"), keywords=["position"]) == "position"
    assert encoded


def test_both_passes_give_a_confidence_to_each_word(en):
    always = replace(en, tuning=en.tuning.model_copy(update={"beyond_doubt": 1.0}))
    (found,) = utterances(always, sample("john-lights-on"), phrases=["lights red"], min_confidence=0)
    right, wrong = (word["confidence"] for word in found["words"])
    assert found["confidence"] < 0.5
    assert wrong < 0.5 < right


@pytest.mark.parametrize(("change", "most"), [(radio, 0.12), (cried, 0.12)])
def test_commands_are_heard_over_a_radio_and_cried(en, validation, change, most):
    clips = validation("commands", 60, lambda text: text in COMMANDS)
    assert np.mean([heard(en, change(x), phrases=COMMANDS) != text for text, x in clips]) <= most


def test_a_cried_word_is_found_as_a_keyword(en, validation):
    clips = validation("commands", 40, lambda text: text in ("stop", "left", "down", "right"))
    assert np.mean([heard(en, cried(x), keywords=[text]) == text for text, x in clips]) >= 0.7


@pytest.mark.parametrize(("said", "keyword"), [("jacket", "jack"), ("surface", "surf"), ("appointment", "point")])
def test_a_keyword_is_not_found_inside_another_word(en, validation, said, keyword):
    clips = validation("crema", 15, lambda text: said in text)
    assert sum(heard(en, x, keywords=[keyword]) != "" for _, x in clips) <= 4
    assert sum(heard(en, x, keywords=[said]) == said for _, x in clips) >= 12


def test_talk_gives_none_of_the_default_commands(en, validation):
    assert [text for _, x in validation("crema", 60, bool) if (text := heard(en, x))] == []


@pytest.mark.parametrize(
    "phrase", ["i would like a new clock", "would like a new alarm clock", "i would not like a new alarm clock"]
)
def test_a_word_too_many_or_too_few_sinks_the_match(en, validation, phrase):
    clips = validation("crema", 12, lambda text: "alarm" in text)
    assert sum(heard(en, x, phrases=[text]) == text for text, x in clips) >= 11
    assert sum(heard(en, x, phrases=[phrase]) != "" for _, x in clips) <= 4


def test_a_choice_of_a_or_an_casts_no_doubt(en, validation):
    for text, samples in validation("crema", 3, lambda text: "alarm" in text):
        grammars = (f"public <wish> = {said};" for said in (text, text.replace(" a ", " (a | an) ")))
        plain, choice = (utterances(en, samples, grammar=g, min_confidence=0)[0]["confidence"] for g in grammars)
        assert choice >= plain - 0.01


def test_only_a_cried_keyword_has_the_lower_threshold(en, validation):
    model = replace(en, tuning=en.tuning.model_copy(update={"cried_keyword_confidence": 0, "keyword_confidence": 1}))
    clips = validation("commands", 12, lambda text: text in ("stop", "left", "down", "right"))

    def found(change, **options):
        return sum(heard(model, change(x), keywords=[text], **options) != "" for text, x in clips)

    assert found(np.asarray) <= 3 < 7 <= found(cried)
    assert found(cried, stress=False) == 0


def test_a_command_is_heard_when_its_faint_edges_are_cut_off(en, validation):
    def clipped(samples):
        power = np.convolve(samples**2, np.ones(160), "same")
        loud = np.flatnonzero(power > power.max() / 200)
        return samples[loud[0] : loud[-1]]

    clips = validation("commands", 60, lambda text: text in COMMANDS)
    assert np.mean([heard(en, clipped(x), phrases=COMMANDS) != text for text, x in clips]) <= 0.15


@pytest.mark.parametrize("voice", ["john", "ljspeech"])
def test_a_phrase_with_another_word_is_refused(en, voice):
    assert heard(en, sample(f"{voice}-turn-left"), phrases=["turn right", "turn back", "lights off"]) == ""
