"""`en`'s levels, alerts and speaking rate, on real speech from validation speakers and on synthetic sirens."""

import json

import numpy as np
import pytest
from scipy import signal

from stentor.engine import Audio, Recognizer
from stentor.engine.audio.files import read_audio
from stentor.engine.text.lexicon import PHONES, VOWELS
from stentor.models import load
from stentor.models.data.corpora import is_held_out
from stentor.models.recipe.data.sirens import siren

RATE = 16000


@pytest.fixture(scope="module")
def sentences(speech):
    """Of a validation actor, by their place in order, in a style."""
    rows = map(json.loads, (speech / "crema.jsonl").read_text().splitlines())
    rows = [row for row in rows if row["split"] == "train" and is_held_out(row["speaker"])]
    actors = sorted({row["speaker"] for row in rows})

    def some(actor, style, count):
        own = [row for row in rows if (row["speaker"], row["style"]) == (actors[actor], style)][-count:]
        return [(row["text"], read_audio(speech / row["audio"], RATE)) for row in own]

    return some


def heard(clips, model="en-light", **options):
    samples = np.concatenate([0.5 * clip / np.abs(clip).max() for clip in clips], dtype=np.float32)
    return Recognizer(load(model), **options).recognize(Audio(samples, RATE))


def radio(samples):
    samples = signal.sosfilt(signal.butter(4, (300, 3000), "band", fs=RATE, output="sos"), samples)
    return np.clip(4 * samples / np.abs(samples).max(), -1, 1)


@pytest.mark.parametrize(("style", "counts"), [("angry", (7, 8)), ("fearful", (6, 7, 8)), ("neutral", (0,))])
def test_four_sentences_raise_an_alert_if_they_are_stressed(sentences, style, counts):
    assert sum(bool(heard(clip for _, clip in sentences(actor, style, 4))["alerts"]) for actor in range(8)) in counts


def test_calm_speech_over_a_clipping_radio_stays_calm(sentences):
    clips = [radio(clip) for actor in range(13) for _, clip in sentences(actor, "neutral", 3)]
    assert np.mean([heard([clip])["summary"]["stress"]["mean"] >= 0.5 for clip in clips]) <= 0.1


def test_a_siren_with_nobody_speaking_raises_no_alert():
    rng = np.random.default_rng(1)
    assert not any(heard([siren(rng, 8 * RATE) + rng.normal(0, 1e-3, 8 * RATE)])["alerts"] for _ in range(30))


def test_an_alert_names_the_angry_voice_and_quotes_it(sentences):
    calm, angry = sentences(2, "neutral", 3), sentences(3, "angry", 3)
    turns = [np.pad(clip, (0, RATE)) for pair in zip(calm, angry, strict=True) for _, clip in pair]
    result = heard(turns, diarize=True, keywords=[angry[0][0]])
    alert = result["alerts"][0]
    assert (alert["voice"], angry[0][0] in alert["text"]) == (1, True)
    assert [voice["alerts"] for voice in result["summary"]["voices"]][:2] == [0, 1]


def test_an_alert_in_long_speech_has_its_transcript_and_changes_no_other(sentences):
    if (model := load("en")).transcriber is None:
        pytest.skip("needs the pretrained download")
    angry = sentences(0, "angry", 4)
    spans = [heard([clip])["utterances"] for _, clip in angry]
    clips = [
        c[round(s[0]["start"] * RATE) : round(s[-1]["end"] * RATE)] for (_, c), s in zip(angry, spans, strict=True)
    ]
    stream = Recognizer(model, transcribe=True).stream(RATE)
    events = stream.feed(np.concatenate(clips)) + stream.finish()
    alert, final = (event for event in events if event["type"] in ("alert", "final"))
    assert (alert["type"], alert["text"].split()[:3]) == ("alert", final["transcript"].split()[:3])
    assert len(alert["text"]) > 10


def test_the_speaking_rate_counts_the_syllables_said(sentences):
    lexicon = load("en-light").lexicon.english
    for text, clip in sentences(2, "neutral", 5):
        vowels = sum(PHONES[phone] in VOWELS for word in text.split() for phone in lexicon.phones(word)[0])
        found = heard([clip], prosody=True)["utterances"]
        assert sum(u["prosody"]["rate"] * (u["end"] - u["start"]) for u in found) == pytest.approx(vowels, abs=1.3)
