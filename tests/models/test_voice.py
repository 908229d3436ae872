"""The built-in model's styles and speakers on real speech, and new styles for it.

All the voices are validation speakers. The words and speaker towers never trained on them, but the style tower did, and
the probabilities were calibrated on them. So these tests catch a broken model; they measure no accuracy on new voices.
"""

from functools import cache

import numpy as np
import pytest

from stentor.engine.audio.files import Audio, read_audio
from stentor.engine.errors import ManifestError, OptionsError
from stentor.engine.recognizer import Recognizer
from stentor.engine.speakers.roster import Roster
from stentor.models import Row, load, save
from stentor.models.adapt import adapt
from stentor.models.data.corpora import CREMA_TRAINING_SPEAKERS, is_held_out

SPEAKERS = ("1051", "1058", "1059", "1064", "1071", "1078")
ENROLLED_AND_STRANGERS = ("1006", "1010", "1019", "1032", "1045", "1050")
SENTENCES = ("TIE", "IOM", "IWW", "TAI", "MTI", "IWL", "DFA", "ITH", "TSI", "WSI")


@pytest.fixture(scope="module")
def en():
    return load("en")


@pytest.fixture(scope="module")
def clips(speech):
    @cache
    def clips(speaker, style, sentences=SENTENCES):
        assert is_held_out(speaker)
        assert int(speaker) in CREMA_TRAINING_SPEAKERS
        paths = (speech / "crema" / f"{speaker}_{sentence}_{style}_XX.opus" for sentence in sentences)
        return [Audio(read_audio(path, 16000), 16000) for path in paths if path.exists()]

    return clips


def longest(recognizer, audio):
    return max(recognizer.recognize(audio)["utterances"], key=lambda u: u["end"] - u["start"])


@pytest.mark.parametrize("rate", [16000, 8000])
def test_level_tells_anger_from_calm(en, clips, rate):
    def flagged(style):
        heard = (Audio(read_audio(clip, rate), rate) for name in SPEAKERS for clip in clips(name, style)[:4])
        return np.mean([longest(Recognizer(en), audio)["stress"]["level"] >= 0.5 for audio in heard])

    assert flagged("ANG") > 0.6
    assert flagged("NEU") < 0.2


def test_enrolled_voices_are_named_and_strangers_are_not(en, clips):
    known, strangers = ENROLLED_AND_STRANGERS[::2], ENROLLED_AND_STRANGERS[1::2]
    roster = Roster.enrol(en.speakers, {name: clips(name, "NEU", SENTENCES[:6]) for name in known})
    recognizer = Recognizer(en, roster=roster)

    def names(speakers):
        tests = ((name, clip) for name in speakers for clip in clips(name, "NEU", SENTENCES[6:]))
        return [(name, longest(recognizer, clip)["speaker"]["name"]) for name, clip in tests]

    assert np.mean([name == heard for name, heard in names(known)]) > 0.8
    assert np.mean([heard is not None for _, heard in names(strangers)]) < 0.2


@pytest.fixture(scope="module")
def rows(clips):
    names = {"ANG": "loud", "SAD": "Soft", "NEU": "neutral"}
    return [Row(c, "-", names[code], name) for code in names for name in SPEAKERS[:4] for c in clips(name, code)[:6]]


def test_new_styles_carry_to_other_voices_and_keep_words_and_enrolments(en, clips, rows, tmp_path):
    save(adapt(en, rows, stressed=["LOUD"]), tmp_path / "mine")
    mine = load(tmp_path / "mine")
    assert (mine.styles, mine.stressed) == (("neutral", "loud", "Soft"), ("loud",))
    assert mine.speakers.identity == en.speakers.identity
    assert mine.channels.log_transitions.shape == (3, 3)
    assert (mine.channels.weights == en.channels.weights).all()
    recognizer = Recognizer(mine, phrases=["don't forget a jacket", "the surface is slick"])
    for code, style in (("ANG", "loud"), ("SAD", "Soft")):
        heard = [longest(recognizer, clip)["stress"]["style"] for name in SPEAKERS[4:] for clip in clips(name, code)]
        assert heard.count(style) > len(heard) / 2
    assert longest(recognizer, *clips(SPEAKERS[4], "NEU", ("DFA",)))["text"] == "don't forget a jacket"


def test_one_long_recording_of_each_style_is_enough(en, clips):
    def joined(code):
        return Audio(np.concatenate([clip.samples for clip in clips(SPEAKERS[0], code)[:7]]), 16000)

    mine = Recognizer(adapt(en, [Row(joined("NEU"), "-", "neutral"), Row(joined("ANG"), "-", "loud")]))
    calm, loud = (longest(mine, clips(SPEAKERS[0], code)[-1])["stress"]["level"] for code in ("NEU", "ANG"))
    assert calm < 0.5 < loud


def test_too_little_of_a_style_is_named(en, rows):
    with pytest.raises(ManifestError, match="too little speech in the style 'Soft'"):
        adapt(en, [*rows[:6], next(row for row in rows if row.style == "Soft")], neutral="Soft")


def test_mistakes_are_named(en, word_model):
    silent = [Row(Audio(np.zeros(16000, np.float32), 16000), "-", style) for style in ("neutral", "loud")]
    with pytest.raises(ManifestError, match="no speech"):
        adapt(en, silent)
    with pytest.raises(ManifestError, match="two different"):
        adapt(en, silent[:1])
    with pytest.raises(OptionsError, match="`rate` is for whole-word models"):
        adapt(en, silent, rate=8000)
    with pytest.raises(OptionsError, match="only a phone model"):
        adapt(word_model, silent)
