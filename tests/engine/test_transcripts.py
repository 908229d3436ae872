"""Transcripts of the bundled synthetic samples, and of real speech from validation speakers."""

import itertools
import json
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from stentor.engine import Audio, Recognizer
from stentor.engine.audio.files import read_audio
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.errors import ModelError, OptionsError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.neural.speech_to_text import START, Text
from stentor.engine.neural.text_decoder import DecoderState
from stentor.engine.neural.word_alignment import WordAlignment
from stentor.models import load
from stentor.models.data.corpora import is_held_out
from stentor.models.io import pretrained

RATE = 16000
SAMPLES = Path(__file__).parents[2] / "clients" / "samples"


@pytest.fixture(scope="module")
def en():
    return load("en")


def sample(name, pause=0.0):
    return np.pad(read_audio(SAMPLES / "commands" / f"{name}.opus", RATE), round(pause * RATE))


def plain(text):
    return " ".join(re.findall(r"[a-z0-9']+", text.lower()))


def utterances(model, samples, **options):
    return Recognizer(model, **{"transcribe": True} | options).recognize(Audio(samples, RATE))["utterances"]


def transcript(model, samples):
    return plain(" ".join(utterance["transcript"] for utterance in utterances(model, samples)))


def validation(speech, corpus, count, keep=lambda row: True):
    rows = map(json.loads, (speech / f"{corpus}.jsonl").read_text().splitlines())
    rows = [row for row in rows if row["split"] == "train" and is_held_out(row.get("speaker", "")) and keep(row)]
    return [(row.get("text"), read_audio(speech / row["audio"], RATE)) for row in rows[:: len(rows) // count][:count]]


def test_speech_outside_the_grammar_is_transcribed_and_nothing_else_changes(en):
    samples = np.concatenate([sample("john-go-forward", 0.6), sample("john-slow-down", 0.6)])
    found = utterances(en, samples, phrases=["slow down"])
    assert [(each["text"], plain(each["transcript"])) for each in found] == [("", "go forward"), ("slow down",) * 2]
    for own, matched in zip(found[1]["transcript_words"], found[1]["words"], strict=True):
        assert (own["start"], own["end"]) == pytest.approx((matched["start"], matched["end"]), abs=0.1)
    for each in found:
        words = each.pop("transcript_words")
        times = [each["start"], *(word[edge] for word in words for edge in ("start", "end")), each["end"]]
        assert times == sorted(times)
        assert all(0 < word["confidence"] <= 1 for word in words)
        assert each.pop("transcript") == " ".join(word["word"] for word in words)
    assert found == utterances(en, samples, phrases=["slow down"], transcribe=False)


def test_commands_in_one_breath_each_have_their_own_words_and_are_favoured(en):
    samples = np.concatenate([sample("ljspeech-slow-down"), sample("ljspeech-lights-on")])
    found = utterances(en, np.pad(samples, RATE // 2), phrases=["slow down", "lights on"])
    assert [plain(each["transcript"]) for each in found] == ["slow down", "lights on"]


def test_a_stream_gives_the_same_however_it_is_cut_and_can_defer_the_work(en):
    samples, turns = sample("john-hold-position", 0.7), []
    stream = Recognizer(en, transcribe=True, turn=lambda: nullcontext(turns.append(1))).stream()
    stream.defers = True
    early = [event for piece in np.array_split(samples, 37) for event in stream.feed(piece)] + stream.finish()
    assert not turns
    assert "final" not in {event["type"] for event in early}
    (final,), (whole,) = [event for event in stream.resume() if event["type"] == "final"], utterances(en, samples)
    assert len(turns) > pretrained.LAYERS
    for live, own in zip(final["transcript_words"], whole["transcript_words"], strict=True):
        assert live == own | {"confidence": pytest.approx(own["confidence"], abs=0.02)}


def test_a_stream_can_start_to_transcribe_and_be_flushed(en):
    stream = Recognizer(en).stream()
    stream.feed(np.zeros(RATE, np.float32))
    events = stream.switch(Recognizer(en, transcribe=True)) + stream.feed(sample("john-lights-off")) + stream.flush()
    assert [plain(event["transcript"]) for event in events if event["type"] == "final"] == ["lights off"]


def test_an_utterance_that_is_heard_after_the_last_has_only_its_own_words(en):
    parts = [sample("john-hold-position", 0.4), sample("john-speed-up", 0.4) / 20, sample("john-speed-up", 0.4)]
    found = utterances(en, np.concatenate(parts), phrases=["zebra"])
    assert [plain(each["transcript"]) for each in found] == ["hold position", "speed up", "speed up"]


@pytest.mark.parametrize("times", [1, 3, 7])
def test_a_repeated_word_is_written_as_often_as_it_was_said(en, times):
    assert transcript(en, np.tile(sample("john-stop", 0.05), times)).split() == ["stop"] * times


def test_single_words_are_not_dropped(en, speech):
    pairs = [(text, transcript(en, samples)) for text, samples in validation(speech, "commands", 30)]
    assert sum(not heard for _, heard in pairs) <= 1
    assert sum(text == heard for text, heard in pairs) >= 22


def test_stressed_sentences_are_transcribed(en, speech):
    clips = validation(speech, "crema", 12, lambda row: row["style"] in ("angry", "fearful"))
    assert sum(transcript(en, samples).replace("11", "eleven") == text for text, samples in clips) >= 9


def test_noise_that_is_taken_for_speech_yields_few_words(en, speech):
    """The transcriber is given each clip whole, although the first pass would keep most from it."""
    words = []
    for _, samples in validation(speech, "noise", 12):
        frames = en.towers.frames(MelSpectrum(RATE, BANDS[RATE]).push(samples))[:-1]
        audio = samples[: 480 * len(frames)].reshape(len(frames), -1)
        words += en.transcriber(Segment(0, frames, samples=audio), (), nullcontext)
    assert len(words) <= 1


def test_models_that_cannot_transcribe_say_so(word_model):
    for model in (load("en-light"), word_model):
        with pytest.raises(OptionsError, match="`en-light` and whole-word models cannot transcribe"):
            Recognizer(model, transcribe=True)


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot be read"), (b"{}", "checksum")])
def test_a_named_folder_is_read_only_when_a_transcript_is_wanted(en, tmp_path, monkeypatch, content, cause):
    monkeypatch.setenv("STENTOR_PRETRAINED", str(tmp_path))
    if content:
        (tmp_path / pretrained.VOCABULARY.name).write_bytes(content)
    assert [each["text"] for each in utterances(en, sample("john-stop", 0.5), transcribe=False)] == ["stop"]
    with pytest.raises(ModelError, match=f"{cause}.*stentor fetch"):
        Recognizer(en, transcribe=True)


def test_a_text_scores_the_same_in_any_row_of_the_beam():
    model = pretrained.speech_to_text()
    rows = model.encoder.output(sample("john-go-forward"))
    alone, beam = DecoderState(model.decoder, rows), DecoderState(model.decoder, rows)
    expected = [alone.step([0], [token]) for token in (START, 2921, 6375, 29889)][-1][0]
    beam.step([0], [START])
    beam.step([0, 0, 0], [500, 600, 2921])
    beam.step([2, 0, 1, 2], [6375, 6375, 700, 800])
    assert beam.step([3, 0], [29889, 29889])[1] == pytest.approx(expected, abs=1e-4)


def test_a_word_s_confidence_leaves_out_its_punctuation():
    text = Text()
    for piece, probability in [(b" Caf", 0.5), (b"\xc3", 1), (b"\xa9", 1), (b"s", 0.5), (b",", 0.1), (b" now", 0.9)]:
        text = text.then(piece, np.log(probability))
    assert (text.words, text.confidences) == (("Cafés,", "now"), pytest.approx([0.25, 0.9]))


def test_the_alignment_is_the_best_of_all_paths():
    scores = -np.random.default_rng(0).random((7, 4), np.float32)
    ways = {"a": [(1, 1), (2,)], "b": [(3, 2)], "-": []}
    alignment = WordAlignment(scores, lambda word: [np.array(way, np.int32) for way in ways[word]])
    total, path = max(
        (scores[range(7), path].sum(), path)
        for path in itertools.product(range(4), repeat=7)
        if [sound for sound, _ in itertools.groupby(path) if sound] in ([1, 1, 3, 2], [2, 3, 2])
    )
    marked, second = np.flatnonzero(path), path.index(3)
    assert alignment.score(("a", "-", "b"), True) == pytest.approx(total)
    assert alignment.marks(("a", "b")) == [(marked[0], marked[marked < second][-1] + 1), (second, marked[-1] + 1)]
    assert alignment.score(("b",) * 4, False) == -np.inf
