"""Alerts and summaries."""

from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stentor.engine import Audio, Recognizer
from stentor.engine.alerts import Alarms
from stentor.engine.options import Alerting
from stentor.engine.recency import MOST_VOICES
from stentor.engine.summary import SUSTAINED_SECONDS, Summarizer, summary_of
from stentor.engine.windows import Window
from stentor.models.data.synthetic import say

RULE = Alerting(threshold=0.7, hysteresis=0.3, seconds=1.5)


def utterance(start, seconds, level, text="", **more):
    words = [{"word": word, "start": start, "end": start + seconds, "confidence": 1.0} for word in text.split()]
    stress = {"style": "angry", "level": level, "scores": {}, "occupancy": {}}
    return {
        "start": start,
        "end": start + seconds,
        "text": text,
        "words": words,
        "stress": stress,
        "speaker": None,
    } | more


def alerts_of(*utterances):
    alarms = Alarms()
    windows = [Window(u["start"], u["end"], u["end"] - u["start"], u["stress"]["level"]) for u in utterances]
    return [alert for u, window in zip(utterances, windows, strict=True) for alert in alarms.hear(RULE, u, [window])]


def test_evidence_outlasts_pauses_and_a_dip_and_the_alert_clears_well_below_the_threshold():
    levels = [0.72, 0.72, 0.65, 0.72, 0.72, 0.5, 0.5, 0.5, 0.5, 0.3, 0.3, 0.3, 0.3]
    alerts = alerts_of(*(utterance(60 * n, 0.4, level) for n, level in enumerate(levels)))
    assert [(a["state"], a["time"], a["start"], a["end"]) for a in alerts] == [
        ("raised", 240.4, 0, 240.4),
        ("cleared", 720.4, 0, 240.4),
    ]


def test_one_short_outburst_is_enough_only_if_it_is_strong():
    assert [bool(alerts_of(utterance(0, 0.5, level))) for level in (0.8, 0.99)] == [False, True]
    assert not alerts_of(utterance(0, 0.1, 1.0))


def test_lapses_amid_calm_speech_and_speech_under_the_threshold_never_add_up():
    assert not alerts_of(*(utterance(2 * n, 1, 0.2 if n % 3 else 0.75) for n in range(100)))
    assert not alerts_of(*(utterance(2 * n, 2, 0.69) for n in range(100)))


def test_each_voice_has_its_own_alert_with_its_own_words():
    turns = [utterance(0, 1, 0.1, "long before", voice=0)]
    for n, text in enumerate(["get", "out", "now"]):
        turns += [utterance(20 + 4 * n, 0.5, 0.75, text, voice=0), utterance(21 + 4 * n, 3, 0.05, "calm", voice=1)]
    (alert,) = alerts_of(*turns)
    assert (alert["voice"], alert["text"], alert["start"], alert["end"]) == (0, "get out now", 20, 28.5)


@given(st.lists(st.tuples(st.integers(1, 80), st.sampled_from([0, 0.2, 0.5, 0.9])), min_size=1, max_size=12))
def test_sustained_stress_is_the_highest_moving_mean(turns):
    starts = accumulate((tenths / 10 + 1 for tenths, _ in turns), initial=0)
    summary = summary_of(
        [utterance(at, tenths / 10, level) for at, (tenths, level) in zip(starts, turns, strict=False)], []
    )
    frames, width = (
        np.repeat([level for _, level in turns], [tenths for tenths, _ in turns]),
        round(10 * SUSTAINED_SECONDS),
    )
    expected = {
        "mean": frames.mean(),
        "sustained": np.convolve(frames, np.ones(width)).max() / width,
        "peak": frames.max(),
    }
    assert summary["stress"] == pytest.approx(expected, abs=1e-3)
    assert summary["talk_time"] == pytest.approx(len(frames) / 10)


def test_a_calm_voice_does_not_dilute_an_angry_one():
    ada = {"name": "ada", "confidence": 0.9, "ranking": []}
    help_ = [{"word": "help", "start": 0, "end": 1, "confidence": 0.9}]
    turns = [utterance(10 * n, 1, 0.9 + n / 100, f"{n}", voice=0, keywords=help_) for n in range(7)]
    turns += [utterance(10 * n + 2, 6, 0.1, voice=1, speaker=ada if n else None) for n in range(7)]
    summary = summary_of(turns, alerts_of(*sorted(turns, key=lambda turn: turn["start"])))
    assert (summary["stress"]["sustained"], summary["keywords"], summary["alerts"]) == (0.94, {"help": 7}, 1)
    assert [(moment["text"], moment["voice"]) for moment in summary["moments"]] == [(text, 0) for text in "65432"]
    assert [
        (v["voice"], v["speaker"], v["talk_time"], v["alerts"], v["stress"]["mean"]) for v in summary["voices"]
    ] == [
        (0, None, 7, 1, 0.93),
        (1, "ada", 42, 0, 0.1),
    ]


def test_an_endless_stream_keeps_only_the_latest_voices():
    summarizer = Summarizer()
    for n in range(3 * MOST_VOICES):
        summarizer.add_utterance(utterance(n, 1, 0.5, voice=n if n % 2 else 0))
    summary = summarizer.summary()
    assert (len(summary["voices"]), summary["utterances"]) == (MOST_VOICES, 3 * MOST_VOICES)
    assert summary["voices"][0]["utterances"] == 3 * MOST_VOICES / 2


def test_a_stream_and_a_file_give_the_same_alerts_and_summary(word_model):
    parts = [("left go", "neutral"), ("stop right stop", "angry"), ("go left go right go left", "neutral")]
    call = np.concatenate([say(text, style, pause=0.8).samples for text, style in parts])
    recognizer = Recognizer(word_model, alert={"seconds": 1})
    result, stream = recognizer.recognize(Audio(call, 8000)), recognizer.stream(8000)
    events = [event for piece in np.array_split(call, 37) for event in stream.feed(piece)] + stream.finish()
    assert [alert["state"] for alert in result["alerts"]] == ["raised", "cleared"]
    assert "stop right stop" in result["alerts"][0]["text"]
    assert [e for e in events if e["type"] == "alert"] == [{"type": "alert", **alert} for alert in result["alerts"]]
    assert events[-1]["summary"] == result["summary"]
    assert result["summary"]["moments"][0]["text"] == "stop right stop"
    apart = Recognizer(word_model, tracks="split").recognize(Audio(np.stack([call, 0 * call], 1), 8000))["summary"]
    assert [(track["track"], track["utterances"]) for track in apart["tracks"]] == [(0, 3), (1, 0)]


@pytest.mark.parametrize("pieces", [1, 150])
def test_a_tirade_raises_its_alert_while_it_goes_on_and_only_once(word_model, pieces):
    tirade = say("stop left go right " * 6, "angry").samples
    stream = Recognizer(word_model, keywords=["left"]).stream(8000)
    events = [event for piece in np.array_split(tirade, pieces) for event in stream.feed(piece)] + stream.finish()
    alert, final = (event for event in events if event["type"] in ("alert", "final"))
    traced = max(event["end"] for event in events[: events.index(alert)] if event["type"] == "trace")
    assert alert["time"] <= traced + 0.3 < 5 < final["end"] - 2
    assert alert["text"].split() == [keyword["word"] for keyword in alert["keywords"]] != []
    quiet = Recognizer(word_model, keywords=["left"], alert=None).recognize(Audio(tirade, 8000))
    assert [(u["start"], u["end"], u["text"]) for u in quiet["utterances"]] == [
        (final["start"], final["end"], final["text"])
    ]
