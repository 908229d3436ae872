import pickle
from dataclasses import replace

import numpy as np
import pytest

from stentor.engine import Audio, Recognizer
from stentor.engine.errors import GrammarError
from stentor.models import train
from stentor.models.data.synthetic import STYLES, WORDS, say, synthetic_rows

TIMES = np.arange(16000) / 8000
NOISE = np.random.default_rng(1).normal(0, 0.1, len(TIMES))
NOT_SPEECH = {
    "digital silence": 0 * TIMES,
    "white noise": NOISE,
    "brown noise": np.cumsum(NOISE) / 50,
    "noise that stops": NOISE * (TIMES < 1),
    "hum": np.sin(2 * np.pi * 50 * TIMES) + 0.3 * np.sin(2 * np.pi * 150 * TIMES) + NOISE / 100,
    "beeps": np.sin(2 * np.pi * 1000 * TIMES) * (TIMES % 0.8 > 0.4),
    "dial tone": np.sin(2 * np.pi * 350 * TIMES) + np.sin(2 * np.pi * 440 * TIMES),
    "taps": NOISE * (np.exp(-(TIMES % 0.4) / 0.01) + 0.003),
    "breath": NOISE * (np.exp(-(((TIMES - 1) / 0.2) ** 2)) + 0.01),
}


def utterances(model, samples, **options):
    return Recognizer(model, **options).recognize(Audio(samples.astype(np.float32), 8000))["utterances"]


def texts(model, samples, **options):
    return [utterance["text"] for utterance in utterances(model, samples, **options)]


@pytest.mark.parametrize("style", STYLES)
def test_connected_words_and_their_style_from_an_unheard_speaker(word_model, style):
    (utterance,) = utterances(word_model, say("go left stop", style, "dee").samples)
    assert (utterance["text"], utterance["stress"]["style"]) == ("go left stop", style)
    assert sum(utterance["stress"]["scores"].values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_noises_yield_no_utterance(word_model, name):
    assert texts(word_model, NOT_SPEECH[name]) == []


def test_unknown_words_have_a_style_and_are_mostly_rejected(word_model):
    heard = [u for number in range(20) for u in utterances(word_model, say(f"other{number}", "angry").samples)]
    assert [utterance["stress"]["style"] for utterance in heard] == ["angry"] * 20
    assert sum(not utterance["text"] for utterance in heard) >= 14


def test_a_trained_word_outside_the_phrases_is_rejected(word_model):
    heard = [texts(word_model, say(word, speaker="dee").samples, phrases=["Go"]) for word in WORDS]
    assert heard == [["Go" if word == "go" else ""] for word in WORDS]


@pytest.mark.parametrize(("trained", "tested"), [(0, 0), (0, 3), (3, 0)])
def test_recordings_may_be_tightly_trimmed_or_mostly_silence(trained, tested):
    rows = [replace(row, audio=say(row.text, row.style, row.speaker, pause=trained)) for row in synthetic_rows()[:16]]
    model = train(rows)
    assert all(13 <= states <= 17 for states in model.lengths)
    assert [texts(model, say(word, take=1, pause=tested).samples) for word in WORDS] == [[word] for word in WORDS]


def test_words_are_timed_and_survive_digital_silence_around_them(word_model):
    samples = say("right", pause=0).samples
    (utterance,) = utterances(word_model, np.pad(samples, 8000))
    assert utterance["text"] == "right"
    assert (utterance["start"], utterance["end"]) == pytest.approx((1, 1 + len(samples) / 8000), abs=0.08)


def test_phrases_are_cut_into_trained_commands(word_model):
    model = replace(word_model, commands=("turn left", "turn", "left now", "go"))
    assert model.lexicon.tokens("Go  turn left") == ["Go", "turn left"]
    assert model.lexicon.tokens("turn left now") == ["turn", "left now"]
    with pytest.raises(GrammarError, match="not trained on 'home'"):
        Recognizer(model, phrases=["go home"])
    with pytest.raises(GrammarError, match="no pronunciations"):
        Recognizer(model, pronunciations={"go": "G OW"})


def test_a_used_model_can_go_to_another_process(word_model):
    samples = say("stop").samples
    expected = utterances(word_model, samples)
    assert utterances(pickle.loads(pickle.dumps(word_model)), samples) == expected
