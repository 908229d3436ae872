"""Commands and keywords among other speech, flushes and endpoints, with a model trained on synthetic words."""

import itertools
import tracemalloc

import numpy as np
import pytest
import soxr

from stentor.engine import Audio, Recognizer
from stentor.engine.errors import GrammarError, OptionsError, StentorError
from stentor.models.data.synthetic import ROOM_NOISE, say

RATE = 8000
WORDS = ["left", "right", "go", "stop"]


def said(text, **how):
    return say(text, pause=0, **how).samples


def scene(*parts):
    """Texts, samples, and pauses in seconds."""
    noise = np.random.default_rng(0)
    pieces = [said(part) if isinstance(part, str) else part for part in parts]
    pieces = [p if isinstance(p, np.ndarray) else noise.normal(0, ROOM_NOISE, round(p * RATE)) for p in pieces]
    return np.concatenate(pieces, dtype=np.float32)


def utterances(model, samples, **options):
    return Recognizer(model, **options).recognize(Audio(samples, RATE))["utterances"]


def commands(model, samples, **options):
    return [utterance["text"] for utterance in utterances(model, samples, **options) if utterance["text"]]


def live(model, samples, kind, **options):
    """Each event of that kind, with the seconds sent when it came."""
    stream = Recognizer(model, **options).stream(RATE)
    timed = [(stream.duration, e) for at in range(0, len(samples), 800) for e in stream.feed(samples[at : at + 800])]
    return [(now, event) for now, event in timed + [(np.inf, e) for e in stream.finish()] if event["type"] == kind]


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def assert_tiled(events, seconds):
    traces = of_type(events, "trace")
    frames = [0, *itertools.accumulate(len(trace["path"]) for trace in traces)]
    assert [round(100 * trace["start"]) for trace in traces] == frames[:-1]
    assert frames[-1] == np.ceil(100 * seconds - 1e-6)


def television(seconds, decibels):
    talk = said("stop right left go right stop go left", speaker="ben")
    return np.resize(talk, round(seconds * RATE)) * np.float32(10 ** (-decibels / 20))


def test_the_endpoint_option_sets_the_silences(word_model):
    samples = scene(0.5, "left", 0.6, "go", 3)
    for seconds, expected in ((0.27, ["left", "go"]), (1.0, ["left go"])):
        finals = live(word_model, samples, "final", endpoint={"complete": seconds})
        assert [final["text"] for _, final in finals] == expected
        assert finals[-1][0] - finals[-1][1]["end"] == pytest.approx(seconds + 0.1, abs=0.1)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"endpoint": {"complete": 0}}, OptionsError, "options.endpoint.complete"),
        ({"endpoint": {"longest": 21}}, OptionsError, "options.endpoint.longest"),
        ({"endpoint": {"silence": 1}}, OptionsError, "unknown field"),
        ({"keywords": {"go": 2}}, OptionsError, "options.keywords.map.go"),
        ({"keywords": "go"}, OptionsError, "options.keywords"),
        ({"wake": ["computer"]}, GrammarError, "'computer'"),
        ({"fillers": ["please"]}, GrammarError, "'please'"),
    ],
)
def test_a_mistaken_option_is_named(word_model, options, error, cause):
    with pytest.raises(error, match=cause):
        Recognizer(word_model, **options)


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_a_flush_ends_the_utterance_and_the_stream_goes_on(word_model, rate):
    stream, events = Recognizer(word_model).stream(rate), []
    assert stream.flush() == [{"type": "flushed"}]
    for word in WORDS:
        began = stream.duration
        press = stream.feed(soxr.resample(scene(0.2031, word), RATE, rate))
        assert not of_type(press, "final")
        press += stream.flush()
        (final,) = of_type(press, "final")
        assert (final["text"], press[-1]) == (word, {"type": "flushed"})
        assert (final["start"], final["end"]) == pytest.approx((began + 0.2, stream.duration), abs=0.04)
        assert stream.flush() == [{"type": "flushed"}]
        events += press
    rest = stream.finish()
    assert not of_type(rest, "final")
    assert_tiled(events + rest, stream.duration)
    with pytest.raises(StentorError, match="has finished"):
        stream.flush()


def test_a_keyword_is_reported_soon_and_its_final_lists_the_same(word_model):
    samples = scene(0.5, "left right go left right left right go left", 1)
    events = live(word_model, samples, "keyword", keywords=["go"])
    assert len(events) == 2
    assert all(0 < now - event["end"] < 0.5 for now, event in events)
    ((_, final),) = live(word_model, samples, "final", keywords=["go"])
    assert [word | {"type": "keyword"} for word in final["keywords"]] == [event for _, event in events]


def test_each_keyword_may_have_its_own_threshold(word_model):
    samples = scene(0.5, "left go right stop left", 1)
    assert commands(word_model, samples, keywords={"go": 1.0, "stop": None}) == ["stop"]
    assert commands(word_model, samples, keywords={"go": 0.1, "stop": None}, min_confidence=1) == ["go"]


def test_long_speech_is_cut_at_its_best_pause(word_model):
    first, second = said("left right left right"), said("right left right")
    samples = scene(0.5, first, 0.2, second, 1)
    found = utterances(word_model, samples, endpoint={"longest": 3})
    assert [utterance["text"] for utterance in found] == ["left right left right", "right left right"]


def test_nothing_is_lost_where_speech_with_no_pause_is_cut(word_model):
    text, options = "left right go stop " * 6, {"endpoint": {"longest": 2.5}}
    samples = scene(0.5, text, 1)
    assert " ".join(commands(word_model, samples, **options)) == text.strip()
    assert " ".join(commands(word_model, samples, keywords=["go"], **options)).split() == ["go"] * 6


@pytest.mark.parametrize(
    ("text", "phrases", "expected"),
    [
        ("stop stop stop", WORDS, ["stop"] * 3),
        ("go left stop", ["go left", "go right", "stop"], ["go left", "stop"]),
        ("go left", ["go left", "go", "left"], ["go left"]),
        ("right stop stop", ["stop"], []),
    ],
)
def test_commands_in_one_breath_are_one_utterance_each(word_model, text, phrases, expected):
    found = [u for u in utterances(word_model, scene(0.5, text, 2), phrases=phrases) if u["text"]]
    assert [utterance["text"] for utterance in found] == expected
    assert all(a["end"] <= b["start"] and b["stress"] for a, b in itertools.pairwise(found))


@pytest.mark.parametrize("text", ["go left", "right go left", "go left right", "right right go left right"])
def test_filler_words_are_left_out_and_add_no_delay(word_model, text):
    options = {"phrases": ["go left", "stop"], "fillers": ["right"]}
    ((now, final),) = live(word_model, scene(0.5, text, 2), "final", **options)
    ((then, bare),) = live(word_model, scene(0.5, "go left", 2), "final", phrases=options["phrases"])
    assert [word["word"] for word in final["words"]] == ["go", "left"]
    assert (final["start"], final["end"]) == pytest.approx((0.5, 0.5 + len(said(text)) / RATE), abs=0.05)
    assert now - final["end"] == pytest.approx(then - bare["end"], abs=0.1)


@pytest.mark.parametrize("text", ["right go left", "go right left", "go left right", "go", "right"])
def test_a_word_too_many_or_too_few_is_no_match(word_model, text):
    assert commands(word_model, scene(0.5, text, 2), phrases=["go left"]) == []


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["left"], []),
        (["go left"], ["left"]),
        (["right right right go left stop"], ["left", "stop"]),
        (["go", 2, "left", 1, "stop"], ["left"]),
        (["go", 5, "left"], []),
        (["left go"], []),
    ],
)
def test_a_command_counts_only_just_after_a_wake_phrase(word_model, parts, expected):
    samples, options = scene(0.5, *parts, 1), {"phrases": ["left", "stop"], "wake": ["go"]}
    assert commands(word_model, samples, **options) == expected
    assert not live(word_model, samples, "keyword", **options)
    if not expected:
        assert not any(partial["text"] for _, partial in live(word_model, samples, "partial", **options))


def test_any_words_are_in_no_text_or_slot(word_model):
    grammar = "public <order> = go <ANY> (left | stop) {last};"
    for parts in (["go right left"], ["go right", 0.3, "right right left"]):
        (found,) = utterances(word_model, scene(0.5, *parts, 1), grammar=grammar)
        assert (found["text"], found["intent"], found["slots"]) == ("go left", "order", {"last": "left"})
        assert found["words"][1]["start"] - found["words"][0]["end"] > 0.4
    assert commands(word_model, scene(0.5, "go left", 2), grammar=grammar) == []


@pytest.mark.parametrize("decibels", [25, 35])
def test_a_command_is_found_promptly_over_fainter_talk_which_is_still_reported(word_model, decibels):
    samples = scene(3, "go left", 3, "go right", 3)
    finals = live(
        word_model,
        samples + television(len(samples) / RATE, decibels),
        "final",
        phrases=["go left", "go right"],
        min_confidence=0.5,
    )
    found = [(now, final) for now, final in finals if final["text"] and final["start"] > 2.9]
    assert [final["text"] for _, final in found][:2] == ["go left", "go right"]
    assert all(now - final["end"] < 0.7 for now, final in found[:2])
    assert finals[0][1]["start"] < 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"phrases": ["go left", "stop"], "keywords": ["right"]},
        {"phrases": ["left", "stop"], "wake": ["go"], "endpoint": {"longest": 2}},
    ],
)
def test_cuts_in_the_past_do_not_depend_on_chunks_or_break_the_trace(word_model, options):
    samples = scene(3, "go left", 2.5, "stop stop", 1)
    samples += television(len(samples) / RATE, 28)
    results = []
    for count in (0, 150):
        stream = Recognizer(word_model, **options).stream(RATE)
        pieces = np.split(samples, np.sort(np.random.default_rng(0).integers(len(samples), size=count)))
        events = [event for piece in pieces for event in stream.feed(piece)] + stream.finish()
        assert_tiled(events, stream.duration)
        timed = [e for e in events if e["type"] in ("final", "keyword", "partial")]
        results.append([(e["type"], e.get("text", e.get("word")), e["start"], e["end"]) for e in timed])
    assert results[0] == results[1]
    assert any(kind == "final" and "left" in text for kind, text, *_ in results[0])


def test_memory_stays_flat_in_endless_talk(word_model):
    stream, talk = (
        Recognizer(word_model, phrases=["go go"], keywords=["go"], wake=["stop left"]).stream(RATE),
        television(25, 0),
    )
    tracemalloc.start()
    sizes = []
    for _ in range(4):
        stream.feed(talk)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < 1.3 * sizes[1]
