"""From samples to events, with a model trained on synthetic words."""

import itertools
import json

import numpy as np
import pytest
import soxr

from stentor.engine import Audio, Options, Recognizer, Roster
from stentor.engine.errors import GrammarError, NotFoundError, OptionsError, StentorError
from stentor.models.data.synthetic import say

PAUSE = np.zeros(16000, np.float32)
CALL = np.concatenate([say("left go").samples, PAUSE, say("stop", "angry").samples])


def events_of(stream, pieces):
    return [event for piece in pieces for event in stream.feed(piece)] + stream.finish()


def of_type(events, kind):
    return [{key: value for key, value in event.items() if key != "type"} for event in events if event["type"] == kind]


def joined(events, field):
    return [value for trace in of_type(events, "trace") for value in trace[field]]


def timed_words(utterances):
    return [(u["start"], u["end"], [(w["word"], w["start"], w["end"]) for w in u["words"]]) for u in utterances]


def texts(model, samples, **options):
    return [
        utterance["text"] for utterance in Recognizer(model, **options).recognize(Audio(samples, 8000))["utterances"]
    ]


def test_a_stream_tells_what_was_said_and_how(word_model):
    events = events_of(Recognizer(word_model).stream(8000), [CALL])
    first, second = of_type(events, "final")
    assert [(final["text"], final["stress"]["style"]) for final in (first, second)] == [
        ("left go", "neutral"),
        ("stop", "angry"),
    ]
    assert first["stress"]["level"] < 0.5 < second["stress"]["level"]
    assert sum(second["stress"]["occupancy"].values()) == pytest.approx(1, abs=1e-3)
    assert first["start"] <= first["words"][0]["end"] <= first["words"][1]["start"] < first["end"] < second["start"]
    assert first["speaker"] is None
    assert "left" in [partial["text"] for partial in of_type(events, "partial")]
    assert (events[-1]["type"], events[-1]["duration"]) == ("done", len(CALL) / 8000)
    assert json.loads(json.dumps(events, allow_nan=False)) == events


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("seed", range(2))
def test_any_cut_and_a_file_give_the_same_results(word_model, rate, seed):
    samples, recognizer = soxr.resample(CALL, 8000, rate), Recognizer(word_model, trace=True)
    data = samples.tobytes()
    cuts = [0, *sorted(np.random.default_rng(seed).integers(0, len(data), 200)), len(data)]
    cut = events_of(recognizer.stream(rate, "pcm_f32le"), (data[a:b] for a, b in itertools.pairwise(cuts)))
    whole = events_of(recognizer.stream(rate), [samples])
    file = recognizer.recognize(Audio(samples, rate))

    assert timed_words(of_type(cut, "final")) == timed_words(file["utterances"])
    assert of_type(cut, "partial") == of_type(whole, "partial")
    assert joined(cut, "path") == file["trace"]["path"]
    assert joined(cut, "level") == pytest.approx(file["trace"]["level"], abs=1e-3)


@pytest.mark.parametrize("length", [0, 1, 80, 81, 12345, len(CALL)])
def test_the_trace_tiles_the_stream(word_model, length):
    traces = of_type(events_of(Recognizer(word_model).stream(8000), np.array_split(CALL[:length], 30)), "trace")
    frames = [0, *itertools.accumulate(len(trace["path"]) for trace in traces)]
    assert frames[-1] == -(-length // 80)
    assert [round(trace[edge] * 100) for trace in traces for edge in ("start", "end")] == np.repeat(frames, 2)[
        1:-1
    ].tolist()
    assert all(len(trace["path"]) == len(trace["scores"]) == len(trace["level"]) for trace in traces)


def test_phrases_grammars_and_keywords(word_model):
    assert texts(word_model, CALL, phrases=["Left Go", "right go", "stop"]) == ["Left Go", "stop"]
    grammar = "#JSGF V1.0; grammar g; public <order> = (left | right) {way} go | stop;"
    result = Recognizer(word_model, grammar=grammar, alternatives=3).recognize(Audio(CALL, 8000))
    assert [utterance["slots"] for utterance in result["utterances"]] == [{"way": "left"}, {}]
    assert result["utterances"][0]["alternatives"][0]["text"] == "left go"
    assert texts(word_model, CALL, keywords=["go"]) == ["go", ""]


def test_new_phrases_wait_for_the_utterance_in_progress(word_model):
    stream, speech = Recognizer(word_model, phrases=["LEFT"]).stream(8000), say("left").samples
    events = stream.switch(Recognizer(word_model, phrases=["Left"])) + stream.feed(speech[:-2400])
    events += stream.switch(Recognizer(word_model, phrases=["left"]))
    events += events_of(stream, [speech[-2400:], PAUSE, speech])
    assert [final["text"] for final in of_type(events, "final")] == ["Left", "left"]
    assert len(joined(events, "path")) == -(-(2 * len(speech) + len(PAUSE)) // 80)


def test_without_stress_nothing_of_it_is_reported(word_model):
    events = events_of(Recognizer(word_model, stress=False, alert={"seconds": 0.1}).stream(8000), [CALL])
    assert {event["type"] for event in events} == {"partial", "final", "done"}
    assert [final["stress"] for final in of_type(events, "final")] == [None, None]


def test_tracks_are_mixed_or_heard_apart(word_model):
    stereo = Audio(
        np.stack([np.roll(CALL, 800), np.resize(np.append(say("right").samples, [0] * len(CALL)), len(CALL))], 1), 8000
    )
    result = Recognizer(word_model, tracks="split", trace=True).recognize(stereo)
    assert [(u["track"], u["text"]) for u in result["utterances"]] == [(1, "right"), (0, "left go"), (0, "stop")]
    assert len(result["traces"]) == 2
    assert texts(word_model, np.stack([CALL, 0 * CALL], axis=1)) == ["left go", "stop"]


def test_speakers_are_named_live_and_in_finals(word_model):
    words = "left right go stop " * 6
    roster = Roster.enrol(word_model.speakers, {name: [say(words, speaker=name)] for name in ("ada", "bob")})
    speech = say("go left stop right", speaker="bob", take=1).samples
    events = events_of(Recognizer(word_model, roster=roster).stream(8000), [speech])
    assert [entry["name"] for entry in of_type(events, "final")[0]["speaker"]["ranking"]] == ["bob", "ada"]
    assert of_type(events, "partial")[-1]["speaker"]["ranking"][0]["name"] == "bob"
    only = Recognizer(word_model, roster=roster, speakers=["ada"]).recognize(Audio(speech, 8000))
    assert [entry["name"] for entry in only["utterances"][0]["speaker"]["ranking"]] == ["ada"]


def test_a_deleted_speaker_is_not_named_in_the_utterance_in_progress(word_model):
    roster = Roster.enrol(word_model.speakers, {"ada": [say("left right go stop " * 6)]})
    stream, speech = Recognizer(word_model).stream(8000), say("go left stop").samples
    events = stream.set_roster(roster) + stream.feed(speech) + stream.feed(PAUSE) + stream.feed(speech[:-2400])
    events += stream.set_roster(None) + events_of(stream, [speech[-2400:]])
    assert [(final["text"], bool(final["speaker"])) for final in of_type(events, "final")] == [
        ("go left stop", True),
        ("go left stop", False),
    ]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"phrase": ["go"]}, OptionsError, "options.phrase: unknown field"),
        ({"phrases": "go"}, OptionsError, "options.phrases"),
        ({"phrases": [" "]}, OptionsError, r"options.phrases.0"),
        ({"phrases": ["go"], "grammar": "x"}, OptionsError, "not both"),
        ({"phrases": ["\x1c"]}, GrammarError, "no words"),
        ({"phrases": ["go west"]}, GrammarError, "'west'"),
        ({"speakers": ["ada"]}, NotFoundError, "'ada'"),
    ],
)
def test_a_mistaken_option_is_named(word_model, options, error, cause):
    with pytest.raises(error, match=cause):
        Recognizer(word_model, **options)


def test_keywords_add_to_an_options_object(word_model):
    assert Recognizer(word_model, Options(stress=False), trace=True).options == Options(stress=False, trace=True)


def test_a_finished_stream_takes_no_more(word_model):
    stream = Recognizer(word_model).stream()
    stream.finish()
    with pytest.raises(StentorError, match="has finished"):
        stream.feed(b"\0\0")
