"""The bundled model, on real speech from the corpora's training speakers that were kept for validation."""

import json
import zlib

import numpy as np
import pytest
import soxr

from stentor.engine import Audio, Recognizer, Roster
from stentor.engine.audio.files import read_audio
from stentor.engine.errors import GrammarError
from stentor.engine.features.spectrum import MelSpectrum
from stentor.engine.neural.towers import TowerState
from stentor.models import load

COMMANDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
RATE = 16000


@pytest.fixture(scope="module")
def en():
    return load("en")


@pytest.fixture(scope="module")
def clips(speech):
    def some(corpus, count, keep=lambda row: True):
        rows = [json.loads(line) for line in (speech / f"{corpus}.jsonl").read_text().splitlines()]
        unheard = [
            row
            for row in rows
            if row["split"] == "train" and zlib.crc32(row.get("speaker", "").encode()) % 6 == 0 and keep(row)
        ]
        chosen = np.random.default_rng(0).permutation(len(unheard))[:count]
        return [(unheard[n].get("text"), read_audio(speech / unheard[n]["audio"], RATE)) for n in chosen]

    return some


@pytest.fixture(scope="module")
def commands(clips):
    return clips("commands", 60, lambda row: row["text"] in COMMANDS)


def utterances(model, samples, rate=RATE, **options):
    return Recognizer(model, **options).recognize(Audio(samples, rate))["utterances"]


def heard(model, samples, rate=RATE, **options):
    return " ".join(u["text"] for u in utterances(model, samples, rate, **options) if u["text"])


def faint_noise(seconds):
    return np.random.default_rng(0).normal(0, 1e-4, int(seconds * RATE)).astype(np.float32)


def hum(samples):
    phase = 2 * np.pi * 50 * np.arange(len(samples)) / RATE
    return samples + np.abs(samples).max() * (0.3 * np.sin(phase) + 0.1 * np.sin(3 * phase))


def trimmed(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.03 * np.abs(samples).max())
    return samples[loud[0] : loud[-1]]


CHANGES = {
    "as recorded": lambda x: x,
    "very quiet": lambda x: np.round(x / np.abs(x).max() * 100) / 32768,
    "clipped": lambda x: np.clip(4 * x / np.abs(x).max(), -1, 1),
    "an offset": lambda x: x + 0.2,
    "hum": hum,
    "from the first sample to the last": trimmed,
    "after a long pause": lambda x: np.concatenate([faint_noise(30), x]),
    "between digital silences": lambda x: np.pad(x, RATE),
    "by telephone": lambda x: soxr.resample(soxr.resample(x, RATE, 8000), 8000, RATE),
}


@pytest.mark.parametrize("change", CHANGES)
def test_commands_are_heard(en, commands, change):
    right = [heard(en, CHANGES[change](samples), phrases=COMMANDS) == text for text, samples in commands]
    assert np.mean(right) >= 0.88


def test_other_words_are_rejected_but_still_reported(en, clips):
    results = [
        utterances(en, x, phrases=COMMANDS) for _, x in clips("commands", 60, lambda r: r["text"] not in COMMANDS)
    ]
    assert np.mean([any(u["text"] for u in result) for result in results]) <= 0.1
    assert np.mean([bool(result and result[0]["stress"]) for result in results]) >= 0.95


def test_silence_breath_and_taps_give_no_command(en):
    rng = np.random.default_rng(0)
    breath = np.convolve(rng.normal(size=RATE), np.hanning(9), "same") * np.hanning(RATE) ** 2
    tap = rng.normal(size=RATE // 2) * np.exp(-np.arange(RATE // 2) / 150)
    assert utterances(en, np.zeros(5 * RATE)) == []
    for sound in (np.tile(breath, 4), np.tile(tap, 8), hum(faint_noise(4))):
        assert heard(en, sound + faint_noise(4)) == ""


def test_a_phrase_comes_back_as_it_was_typed(en, clips):
    phrases = ["It's 11 o'clock!", "It's 7 o'clock!", "Don't forget a jacket."]
    spoken = clips("crema", 10, lambda row: row["text"] == "it's eleven o'clock")
    results = [utterances(en, samples, phrases=phrases, alternatives=2)[0] for _, samples in spoken]
    assert sum(result["text"] == phrases[0] for result in results) >= 9
    for result in results:
        confidences = [alternative["confidence"] for alternative in result["alternatives"]]
        assert confidences == sorted(confidences, reverse=True)
        assert sum(confidences) <= 1.002


def test_a_keyword_is_spotted_inside_other_speech(en, clips):
    def spotted(samples):
        found = utterances(en, samples, phrases=COMMANDS, keywords=["help", "alarm clock"])
        return [word["word"] for utterance in found for word in utterance["keywords"]]

    present = clips("crema", 20, lambda row: "alarm clock" in row["text"])
    absent = clips("crema", 20, lambda row: "alarm clock" not in row["text"])
    assert sum(spotted(samples) == ["alarm clock"] for _, samples in present) >= 17
    assert sum(spotted(samples) == [] for _, samples in absent) >= 19


@pytest.mark.parametrize(
    ("options", "pause", "expected"),
    [
        ({"phrases": ["go", "go left", "down"]}, 0.7, "go|down"),
        ({"phrases": ["go left", "down"]}, 1.0, "down"),
        ({"phrases": ["go down", "down"]}, 0.7, "go down"),
        ({"grammar": "public <a> = (go | left)* down;"}, 0.7, "go down"),
    ],
)
def test_waiting_for_more_words_loses_no_command(en, clips, options, pause, expected):
    go, down = (clips("commands", 8, lambda row, word=word: row["text"] == word) for word in ("go", "down"))
    calls = [
        np.concatenate([a / a.max(), faint_noise(pause), b / b.max()])
        for a, b in zip(*([trimmed(x) for _, x in said] for said in (go, down)), strict=True)
    ]
    texts = ["|".join(u["text"] for u in utterances(en, call, **options) if u["text"]) for call in calls]
    assert texts.count(expected) >= 7


def test_an_unfinished_phrase_is_not_merged_with_the_speech_after_it(en, clips):
    ((_, first),), ((_, second),) = (
        clips("crema", 1, lambda row, word=word: word in row["text"] and row["style"] == "angry")
        for word in ("jacket", "slick")
    )
    start, end = (utterances(en, first)[0][edge] for edge in ("start", "end"))
    call = np.concatenate([first[int(start * RATE) : int(end * RATE)], faint_noise(0.7), second])
    found = utterances(en, call, phrases=["don't forget a jacket when you leave the office"])
    assert [utterance["text"] for utterance in found] == ["", ""]


def test_a_phrase_that_sounds_the_same_casts_no_doubt(en, clips):
    ((_, samples),) = clips("commands", 1, lambda row: row["text"] == "right")
    alone, twinned = (utterances(en, samples, phrases=phrases)[0] for phrases in (["right"], ["right", "write"]))
    assert twinned["confidence"] == alone["confidence"]


def test_own_pronunciations_replace_the_dictionarys(en, clips):
    ((_, samples),) = clips("commands", 1, lambda row: row["text"] == "left")
    assert (
        heard(en, samples, phrases=["Port!", "left"], pronunciations={"port": "L EH F T", "LEFT": "P AO R T"})
        == "Port!"
    )
    with pytest.raises(GrammarError, match="'XX'"):
        Recognizer(en, pronunciations={"nav": "N XX V"})


def test_any_cut_and_any_gain_give_the_files_result(en, commands):
    samples = np.concatenate([np.pad(x, (0, RATE // 2)) for _, x in commands[:8]])
    recognizer = Recognizer(en, trace=True)
    stream, cuts = recognizer.stream(), np.sort(np.random.default_rng(0).integers(0, len(samples), 300))
    events = [event for piece in np.split(samples, cuts) for event in stream.feed(piece)] + stream.finish()
    result = recognizer.recognize(Audio(samples, RATE))
    assert [event for event in events if event["type"] == "final"] == [
        u | {"type": "final"} for u in result["utterances"]
    ]
    assert [frame for e in events if e["type"] == "trace" for frame in e["path"]] == result["trace"]["path"]
    assert heard(en, samples / 64) == " ".join(u["text"] for u in result["utterances"] if u["text"])


def waits(model, commands, after):
    """Seconds from the end of each command to its final."""
    found = []
    for _, samples in commands[:15]:
        word = trimmed(samples) / np.abs(samples).max()
        stream, scene = (
            Recognizer(model, phrases=COMMANDS).stream(RATE),
            np.concatenate([faint_noise(0.6), word, after]),
        )
        stream.least_seconds = 0
        for first in range(0, len(scene), 480):
            if any(event["type"] == "final" for event in stream.feed(scene[first : first + 480])):
                found.append(stream.duration - 0.6 - len(word) / RATE)
                break
    return found


def test_a_whole_command_ends_once_its_silence_has_been_heard_and_no_sooner(en, commands):
    assert 0.2 < np.median(waits(en, commands, faint_noise(1))) < 0.37


def test_a_sound_that_the_search_has_yet_to_reach_keeps_the_utterance_open(en, commands):
    after = faint_noise(1)
    after[round(0.15 * RATE) : round(0.45 * RATE)] *= 2000
    assert np.median(waits(en, commands, after)) > 0.42


def test_a_stream_is_urgent_before_each_final_and_seldom_otherwise(en, commands):
    scene = np.concatenate([part for _, samples in commands[:15] for part in (trimmed(samples), faint_noise(1.5))])
    stream, urgent, ended = Recognizer(en, phrases=COMMANDS).stream(RATE), [], []
    for first in range(0, len(scene), 1600):
        urgent.append(stream.is_urgent)
        ended.append(any(event["type"] == "final" for event in stream.feed(scene[first : first + 1600])))
    assert sum(ended) >= 14
    assert np.array(urgent)[ended].all()
    assert np.mean(urgent) < 0.3


@pytest.mark.parametrize("sent", [0, 0.1, 0.9, 5.2, 33.5])
def test_speakers_who_join_late_are_scored_as_though_they_had_always_been_there(en, clips, sent):
    first, second, third = (samples for _, samples in clips("crema", 3))
    roster = Roster.enrol(
        en.speakers, {name: [Audio(np.tile(x, 2), RATE)] for name, x in {"a": first, "b": third}.items()}
    )
    scene = np.zeros(37 * RATE, np.float32)
    for start, samples in {0: first, 4: second, 32: third}.items():
        scene[start * RATE :][: len(samples)] = samples
    finals = []
    for initial in (roster, None):
        stream, at = Recognizer(en, roster=initial).stream(RATE), round(sent * RATE)
        stream.feed(scene[:at])
        events = stream.set_roster(roster) + stream.feed(scene[at:]) + stream.finish()
        finals.append([event for event in events if event["type"] == "final"])
    assert finals[0][0]["speaker"]["ranking"]
    assert finals[0][0] == finals[1][0]


def test_digital_silence_that_is_skipped_gives_the_very_same_frames(en, commands, monkeypatch):
    rows = MelSpectrum(RATE, 64).push(np.concatenate([commands[0][1], np.zeros(40 * RATE, np.float32), commands[1][1]]))
    whole, run, steps = TowerState(en.towers).push(rows), TowerState._run, []
    monkeypatch.setattr(TowerState, "_run", lambda self, some, *rest: (steps.append(len(some)), run(self, some, *rest)))
    state = TowerState(en.towers)
    assert np.array_equal(np.concatenate([state.push(rows[at : at + 10]) for at in range(0, len(rows), 10)]), whole)
    assert sum(steps) < len(whole) / 3


def test_five_thousand_phrases_with_unlisted_words_compile_once(en):
    phrases = [f"set nav {n % 100} to strafe-{n // 100}" for n in range(5000)]
    assert (
        Recognizer(en, phrases=phrases).configuration.grammar
        is Recognizer(en, phrases=phrases, trace=True).configuration.grammar
    )
