"""Who spoke when, and enrolments of two people. All the real voices are validation speakers."""

from functools import cache

import numpy as np
import pytest

from stentor.engine import Audio, Recognizer, Roster
from stentor.engine.audio.files import read_audio
from stentor.engine.errors import DifferentSpeakerError, OptionsError
from stentor.models import load

RATE = 16000
SENTENCES = ("TIE", "IOM", "IWW", "TAI", "MTI", "IWL", "DFA", "ITH", "TSI", "WSI")


@pytest.fixture(scope="module")
def en():
    return load("en-light")


@pytest.fixture(scope="module")
def said(speech):
    @cache
    def said(speaker, sentence, style="NEU"):
        return read_audio(speech / "crema" / f"{speaker}_{SENTENCES[sentence]}_{style}_XX.opus", RATE)

    return said


def test_voices_are_numbered_in_order_of_appearance(en, said):
    turns = [said(speaker, sentence) for sentence in range(2) for speaker in (1010, 1032)]
    audio = Audio(np.concatenate([np.pad(turn, (0, RATE)) for turn in turns]), RATE)
    assert [each["voice"] for each in Recognizer(en, diarize=True).recognize(audio)["utterances"]] == [0, 1, 0, 1]
    assert not any("voice" in each for each in Recognizer(en).recognize(audio)["utterances"])


def test_a_model_with_no_speaker_network_refuses(word_model):
    with pytest.raises(OptionsError, match="diarize"):
        Recognizer(word_model, diarize=True)


def test_an_enrolment_of_two_people_is_refused_unless_forced(en, said):
    clips = [Audio(said(speaker, n), RATE) for n, speaker in enumerate((1010, 1010, 1032, 1010))]
    with pytest.raises(DifferentSpeakerError, match="recording 3"):
        Roster.enrol(en.speakers, {"ada": clips})
    assert Roster.enrol(en.speakers, {"ada": clips}, force=True).names == ("ada",)
