"""Pitch, intensity and speaking rate, against sounds whose true values are known."""

import numpy as np
import pytest

from stentor.engine import Audio, Recognizer
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.prosody import ProsodyMeter
from stentor.models.data.synthetic import say

RATE = 8000


def syllables(hertz, count, decibels):
    """Two seconds of a harmonic sound that swells `count` times."""
    time = np.arange(2 * RATE) / RATE
    sound = sum(np.sin(2 * np.pi * hertz * n * time) / n for n in range(1, 9))
    sound *= 1.2 - np.cos(np.pi * count * time)
    return (sound / sound.std() * 10 ** (decibels / 20)).astype(np.float32)


def test_the_measures_are_right_and_each_voice_has_its_own_usual_intensity(word_model):
    configuration, meter = Recognizer(word_model, prosody=True).configuration, ProsodyMeter()

    def measure(samples, voice):
        segment = Segment(100, np.zeros(200), samples=samples.reshape(200, -1))
        return meter.measure(configuration, segment, {"start": 1, "end": 3, "voice": voice})

    turns = [(110, 6, -30, 0), (320, 12, -10, 1), (180, 9, -24, 0)]
    found = [measure(syllables(*turn), voice) for *turn, voice in turns]
    assert [each["pitch"] for each in found] == pytest.approx([110, 320, 180], rel=0.02)
    assert [each["rate"] for each in found] == [3, 6, 4.5]
    assert [each["intensity"] for each in found] == pytest.approx([-30, -10, -24], abs=0.5)
    assert [each["relative_intensity"] for each in found] == [None, None, pytest.approx(6, abs=0.3)]
    for unvoiced in (np.zeros(2 * RATE), np.random.default_rng(0).normal(size=2 * RATE)):
        prosody = measure(unvoiced.astype(np.float32), 2)
        assert (prosody["pitch"], prosody["pitch_range"], prosody["rate"]) == (None, None, 0)


def test_a_stream_that_turns_it_on_measures_as_a_file_does(word_model):
    first, second = say("left", pause=1.5).samples, say("stop go", "angry", pause=1).samples
    recognizer, stream = Recognizer(word_model, prosody=True), Recognizer(word_model).stream(RATE)
    events = stream.feed(first) + stream.switch(recognizer)
    events += [event for piece in np.array_split(second, 23) for event in stream.feed(piece)] + stream.finish()
    before, after = (event for event in events if event["type"] == "final")
    calm, angry = (u["prosody"] for u in recognizer.recognize(Audio(np.append(first, second), RATE))["utterances"])
    assert "prosody" not in before
    for name in ("pitch", "intensity", "rate"):
        assert after["prosody"][name] == pytest.approx(angry[name], rel=0.03)
    assert angry["pitch"] > calm["pitch"]
