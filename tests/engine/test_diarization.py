"""Who spoke when, names over a line, and enrolments of two people. All the real voices are validation speakers."""

from functools import cache
from itertools import groupby, pairwise

import numpy as np
import pytest

from stentor.engine import Audio, Recognizer, Roster
from stentor.engine.audio.files import read_audio
from stentor.engine.errors import DifferentSpeakerError, OptionsError
from stentor.engine.neural import diarizer
from stentor.models import load
from stentor.models.recipe.data.conditions import landline
from stentor.models.recipe.scenes.conversations import confusion, conversation, is_merged

RATE = 16000
SENTENCES = ("TIE", "IOM", "IWW", "TAI", "MTI", "IWL", "DFA", "ITH", "TSI", "WSI")
ADA, BEN, CY, DEE = 1010, 1032, 1059, 1058


@pytest.fixture(scope="module")
def en():
    return load("en-light")


@pytest.fixture(scope="module")
def said(speech, en):
    @cache
    def said(speaker, sentence, style="NEU"):
        """Without the silence at either end."""
        samples = read_audio(speech / "crema" / f"{speaker}_{SENTENCES[sentence]}_{style}_XX.opus", RATE)
        heard = Recognizer(en).recognize(Audio(samples, RATE))["utterances"]
        return samples[round(heard[0]["start"] * RATE) : round(heard[-1]["end"] * RATE)]

    return said


@pytest.fixture(scope="module")
def turns(said):
    def turns(speakers, pause, styles=("NEU",) * 3):
        clips = [(who, said(name, n, style)) for n, style in enumerate(styles) for who, name in enumerate(speakers)]
        return conversation(clips, (pause, pause))

    return turns


@pytest.fixture(scope="module")
def roster(en, said):
    recordings = {str(name): [Audio(said(name, n), RATE) for n in range(5, 10)] for name in (ADA, BEN, CY)}
    return Roster.enrol(en.speakers, recordings)


def heard_in(scene, model, **options):
    return Recognizer(model, **options).recognize(Audio(scene.samples, RATE))["utterances"]


def in_turn(labels):
    return [label for label, _ in groupby(labels)]


def finals(events):
    return [event for event in events if event["type"] == "final"]


@pytest.mark.parametrize("pause", [0.2, 1])
def test_utterances_end_where_the_speaker_changes(en, turns, pause):
    scene = turns((ADA, BEN, CY), pause)
    heard = heard_in(scene, en, diarize=True)
    assert list(dict.fromkeys(each["voice"] for each in heard)) == [0, 1, 2]
    assert sum(confusion(scene, heard)) < 0.08
    assert not any(is_merged(scene, each) for each in heard)
    assert all(first["end"] <= second["start"] for first, second in pairwise(heard))
    assert not any("voice" in each for each in heard_in(scene, en))


def test_a_change_needs_no_pause(en, turns):
    scene = turns((ADA, BEN), 0)
    heard = heard_in(scene, en, diarize=True)
    assert in_turn(each["voice"] for each in heard) == [0, 1] * 3
    assert sum(confusion(scene, heard)) < 0.12


def test_voices_keep_their_labels_through_a_quarrel(en, turns):
    scene = turns((BEN, CY), 0.3, ("NEU", "NEU", "ANG", "ANG", "FEA", "FEA"))
    heard = heard_in(scene, en, diarize=True)
    assert {each["voice"] for each in heard} == {0, 1}
    assert sum(confusion(scene, heard)) < 0.08


def test_a_stream_gives_the_files_voices_soon_after_each_change(en, turns):
    scene, stream, events = turns((ADA, BEN), 0.1), Recognizer(en, diarize=True).stream(RATE), []
    cuts = np.random.default_rng(0).integers(len(scene.samples), size=150)
    for chunk in np.split(scene.samples, np.sort(cuts)):
        events += (new := finals(stream.feed(chunk)))
        assert all(stream.duration - final["end"] < 4.5 for final in new)
    live, whole = events + finals(stream.finish()), heard_in(scene, en, diarize=True)
    assert len(events) >= 4
    assert [(u["start"], u["end"], u["voice"]) for u in live] == [(u["start"], u["end"], u["voice"]) for u in whole]


def test_voices_outlast_a_flush_and_a_switch(en, said):
    stream, voices = Recognizer(en, diarize=True).stream(RATE), []
    for n, name in enumerate((ADA, BEN, BEN, ADA)):
        voices += [final["voice"] for final in finals(stream.feed(said(name, n)) + stream.flush())]
        stream.switch(Recognizer(en, diarize=True, keywords=["help"]))
    assert voices == [0, 1, 1, 0]


def test_no_number_is_on_two_tracks(en, said):
    first, second = said(ADA, 0), said(BEN, 0)
    tracks = np.stack((np.pad(second, (len(first), 0)), np.pad(first, (0, len(second)))), axis=1)
    result = Recognizer(en, diarize=True, tracks="split").recognize(Audio(tracks, RATE))
    assert [(each["track"], each["voice"]) for each in result["utterances"]] == [(1, 0), (0, 1)]
    assert [each["voice"] for each in result["summary"]["voices"]] == [0, 1]


def test_the_longest_silent_voice_is_forgotten_and_its_number_is_not_used_again(en, turns, monkeypatch):
    monkeypatch.setattr(diarizer, "MOST_VOICES", 2)
    heard = heard_in(turns((ADA, BEN, CY), 1, ("NEU", "NEU")), en, diarize=True)
    voices = in_turn(each["voice"] for each in heard)
    assert voices == list(range(max(len(voices), 6)))


@pytest.mark.parametrize("diarize", [False, True])
def test_quick_turns_of_enrolled_speakers_keep_their_own_names(en, turns, roster, diarize):
    heard = heard_in(turns((ADA, BEN), 0.1), en, roster=roster, diarize=diarize)
    assert in_turn(each["speaker"]["name"] for each in heard) == [str(ADA), str(BEN)] * 3


def test_a_name_grows_surer_through_a_call(en, said, roster):
    scene = conversation([(0, said(ADA, 0)), (0, said(ADA, 1)), (0, said(ADA, 2, "FEA")[: RATE // 2])], (1, 1))
    alone, gathered = (heard_in(scene, en, roster=roster, diarize=diarize)[-1]["speaker"] for diarize in (False, True))
    assert gathered["name"] == str(ADA)
    assert gathered["confidence"] > alone["confidence"] + 0.02


def test_a_phrase_is_never_cut(en, said, roster):
    halves = Audio(np.pad(np.concatenate((said(ADA, 6), said(BEN, 8))), RATE), RATE)
    phrase = "don't forget a jacket the surface is slick"
    (heard,) = Recognizer(en, roster=roster, phrases=[phrase], diarize=True).recognize(halves)["utterances"]
    assert heard["text"] == phrase


def test_speakers_enrolled_on_a_microphone_are_named_over_a_landline(en, said, roster):
    def names(speaker):
        calls = (Audio(landline(np.pad(said(speaker, n), RATE // 2), ""), RATE) for n in range(4))
        return [Recognizer(en, roster=roster).recognize(call)["utterances"][0]["speaker"]["name"] for call in calls]

    assert sum(names(name).count(str(name)) for name in (ADA, BEN, CY)) >= 9
    assert names(DEE) == [None] * 4


def test_a_model_with_no_speaker_network_refuses(word_model):
    with pytest.raises(OptionsError, match="diarize"):
        Recognizer(word_model, diarize=True)


def test_an_enrolment_of_two_people_is_refused_unless_forced(en, said):
    clips = [said(name, n) for n, name in enumerate((BEN, BEN, ADA, BEN, ADA))]
    for recordings, odd in ((clips, 3), ([np.concatenate([*clips[:2], *clips[2::2]])], 1)):
        recordings = {"ben": [Audio(samples, RATE) for samples in recordings]}
        with pytest.raises(DifferentSpeakerError, match=f"recording {odd}"):
            Roster.enrol(en.speakers, recordings)
        assert Roster.enrol(en.speakers, recordings, force=True).names == ("ben",)


def test_one_person_may_enrol_in_anger_and_over_a_line(en, said):
    clips = [said(BEN, 0), said(BEN, 1), said(BEN, 2, "ANG"), said(BEN, 3, "FEA"), landline(said(BEN, 4), "")]
    assert Roster.enrol(en.speakers, {"ben": [Audio(samples, RATE) for samples in clips]}).names == ("ben",)
