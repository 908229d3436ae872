"""That each part runs and does the work that it times. The figures themselves are no business of a test."""

import pytest

from stentor.clients import SAMPLES
from stentor.engine import Stream

pytest.importorskip("hmmlearn")
pytest.importorskip("pocketsphinx")

from stentor.clients.bench import interfaces, live, paper
from stentor.clients.bench.audio import BenchmarkAudio, matched


@pytest.fixture(scope="module")
def bench_audio():
    return BenchmarkAudio(SAMPLES / "commands.jsonl")


def test_both_decoders_hear_the_synthetic_words(stentor, monkeypatch):
    monkeypatch.setattr(paper, "WORDS", 4)
    (report,) = stentor("bench", "paper", "--json").json
    assert report["rows"][0]["decoder"] == "hmmlearn, 4 models of 60 states"
    assert all(row["percent_right"] >= 90 and row["times_peer"] > 0 for row in report["rows"])


def test_the_tape_knows_what_is_said_when(bench_audio):
    first, second = bench_audio.commands(0, bench_audio.period)[:2]
    assert len(bench_audio.commands(bench_audio.start_of(3), 2 * bench_audio.period)) == 2 * len(bench_audio.clips)
    assert bench_audio.commands(10 * bench_audio.period + second.start, 2)[0].text == second.text
    assert len(set(bench_audio.many_phrases(5000))) == 5000
    heard = [{"text": first.text, "start": command.start, "end": command.end} for command in (first, second)]
    assert matched([first, second], heard) == {first: heard[0]}


def test_every_interface_hears_the_commands(bench_audio, monkeypatch):
    monkeypatch.setattr(interfaces.sphinx, "SECONDS", 4)
    case = interfaces.Case("tiny", seconds=1.5, copies=1, options={"keywords": ["help", "fire"], "diarize": True})
    rows = list(interfaces.measure([case], bench_audio, "en-light"))
    assert {row["interface"]: row["percent_right"] for row in rows} == dict.fromkeys(
        ["PocketSphinx", "library, file", "library, stream", "CLI", "REST", "WebSocket"], 100
    )


def test_the_start_is_timed_and_a_mistaken_case_is_named(stentor, monkeypatch):
    monkeypatch.setattr("stentor.clients.bench.start.RUNS", 1)
    (row,) = stentor("bench", "start", "--model", "en-light", "--json").json[0]["rows"]
    assert (row["model"], row["median_s"]) == ("en-light", row["slowest_s"])
    assert "1 h; 1,000 speakers" in stentor("bench", "large", "--case", "a day").err


def test_live_streams_get_their_finals(bench_audio):
    (row,) = live.measure(bench_audio, "en", loads=[2], seconds=3.2)
    assert row["percent_right"] == 100
    assert 0 < row["final_p50_ms"] <= row["final_p95_ms"]


def test_the_soak_passes_and_would_notice_drift(stentor, monkeypatch):
    monkeypatch.setattr("stentor.clients.bench.soak.STRETCHES", 3)
    ran = stentor("bench", "soak", "--hours", "0.01")
    assert ran.status == 0
    assert ["passed", "yes"] in map(str.split, ran.out.splitlines())

    feed = Stream.feed
    monkeypatch.setattr(Stream, "feed", lambda stream, audio: feed(stream, audio + bytes(4)))
    ran = stentor("bench", "soak", "--hours", "0.01", "--json")
    assert (ran.status, ran.json[0]["rows"][0]["drift_ms"] > 10) == (1, True)
