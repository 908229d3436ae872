import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

from stentor.engine.audio.files import Audio
from stentor.engine.decoder.hypothesis import Hypothesis, Segment
from stentor.engine.errors import AudioError
from stentor.engine.speakers.roster import Roster, enrolment_clip, voiceprint
from stentor.engine.speakers.speaker_hmm import HmmSpeakers
from stentor.models.recipe.whole_word.speaker_hmm import Split, measure, read_corpus

RATE = 8000
VOWELS = [(730, 1090, 2440), (270, 2290, 3010), (300, 870, 2240), (530, 1840, 2480), (570, 840, 2410)]
VOICES = {"low": (100, 0.85), "middle": (160, 1.0), "high": (240, 1.2)}  # pitch, and the scale of the formants


def talk(voice, seconds, seed, pause=0.0):
    """Synthetic syllables, with faint noise for `pause` seconds on each side."""
    rng, (pitch, scale), syllables = np.random.default_rng(seed), VOICES[voice], []
    for _ in range(round(seconds * 4)):
        syllable = np.diff(np.floor(np.arange(RATE // 4 + 1) * pitch * rng.uniform(0.9, 1.1) / RATE))
        for formant in VOWELS[rng.integers(len(VOWELS))]:
            angle = 2 * np.pi * formant * scale * rng.uniform(0.95, 1.05) / RATE
            syllable = lfilter([1], [1, -1.9 * np.cos(angle), 0.9025], syllable)
        syllables.append(0.3 * syllable / np.abs(syllable).max() * np.hanning(len(syllable)))
    samples = np.pad(np.concatenate(syllables), round(pause * RATE))
    return Audio((samples + rng.normal(0, 3e-4, len(samples))).astype(np.float32), RATE)


def identify(roster, audio):
    spectrum = enrolment_clip(audio)[roster.model.rate].astype(np.float32)
    speech = np.zeros(len(spectrum), np.int32)
    return roster.identify(Hypothesis(Segment(0, speech, spectrum[:, None]), speech, speech))


@pytest.fixture(scope="module", params=[1, 2, 3])
def roster(request):
    recordings = {name: [talk(name, 5, seed, pause=0.5) for seed in range(3)] for name in ("low", "high")}
    return Roster.enrol(HmmSpeakers(RATE, request.param), recordings)


@pytest.mark.parametrize("name", ["low", "high"])
def test_an_enrolled_voice_is_named_alone_or_among_others(roster, name):
    for scorer in (roster, roster.only([name])):
        assert identify(scorer, talk(name, 3, seed=10))["name"] == name


def test_a_stranger_is_ranked_but_not_named(roster):
    for scorer in (roster, roster.only(["low"])):
        speaker = identify(scorer, talk("middle", 3, seed=10))
        assert speaker["name"] is None
        assert len(speaker["ranking"]) == len(scorer.names)


@pytest.mark.parametrize("samples", [1, 80, 1600])
def test_too_little_speech_is_unknown(roster, samples):
    speaker = identify(roster, Audio(talk("low", 1, seed=0).samples[:samples], RATE))
    assert (speaker["name"], speaker["confidence"]) == (None, 0)
    assert np.isfinite([voice["score"] for voice in speaker["ranking"]]).all()


def test_gain_and_pickling_change_nothing(roster):
    audio = talk("low", 2, seed=11)
    clean = identify(roster, audio)
    quiet = identify(pickle.loads(pickle.dumps(roster)), Audio(audio.samples / 128, RATE))
    assert quiet["ranking"][0]["score"] == pytest.approx(clean["ranking"][0]["score"], abs=0.05)


def test_long_pauses_stay_out_of_a_voice():
    roster = Roster.enrol(HmmSpeakers(RATE), {str(pause): [talk("low", 10, 0, pause)] for pause in (0.2, 20)})
    first, second = identify(roster, talk("low", 3, seed=10))["ranking"]
    assert first["score"] - second["score"] < 1


def test_a_voice_scores_the_same_in_a_large_scorer():
    model = HmmSpeakers(RATE)
    low, high = (voiceprint(model, [enrolment_clip(talk(name, 1.5, 0, 0.2))]) for name in ("low", "high"))
    crowd = Roster(model, {f"high{i}": high for i in range(70)} | {"low": low})
    best, alone = (identify(roster, talk("low", 2, 1))["ranking"][0] for roster in (crowd, crowd.only(["low"])))
    assert best == {"name": "low", "score": pytest.approx(alone["score"], abs=0.002)}


@pytest.mark.parametrize("order", [1, 2, 3])
def test_identical_frames_enrol_without_nan(order):
    clip = np.full((300, 33), -4, np.float32)
    clip[:, -1], clip[:50, :-1] = 0, -14
    assert np.isfinite(HmmSpeakers(RATE, order).voiceprint([clip, clip[:0]])).all()


@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_steady_noise_do_not_enrol(level):
    noise = np.random.default_rng(0).normal(0, level, 10 * RATE).astype(np.float32)
    with pytest.raises(AudioError, match=r"0\.00 seconds of speech"):
        Roster.enrol(HmmSpeakers(RATE), {"nobody": [Audio(noise, RATE)]})


def test_each_rate_and_order_has_its_own_identity():
    assert len({HmmSpeakers(rate, order).identity for rate in (8000, 16000) for order in (1, 2, 3)}) == 6


def test_real_speakers_on_other_sentences(speech):
    figures = measure(read_corpus(speech / "crema.jsonl", Split.VALIDATION), HmmSpeakers(16000))
    assert figures["neutral error"] < 0.15
    assert figures["neutral named"] > 0.7
    assert figures["strangers named"] < 0.2
