# ruff: noqa: E402
"""From corpus folders to a trained tower."""

import json
import random

import numpy as np
import pytest
import soundfile

from stentor.engine.text.lexicon import PHONES

torch = pytest.importorskip("torch", reason="needs the recipe extra")

from stentor.models.data import corpora
from stentor.models.recipe.data import prepare
from stentor.models.recipe.data.pack import Clip, Word, read_packs, write_packs
from stentor.models.recipe.networks import tower as network
from stentor.models.recipe.words import batches, train_words

TONES = {"AA": 500, "S": 4000}


def tone_clip(speaker):
    """Two "words", each a pure tone, so that a frame's spectrum says which word it came from."""
    samples, words = np.zeros(24000, np.float32), []
    for (phone, hertz), start in zip(TONES.items(), (3200, 14400), strict=True):
        samples[start : start + 6400] = np.sin(2 * np.pi * hertz / 16000 * np.arange(6400))
        words.append(Word(phone.lower(), phone, start, start + 6400))
    return Clip("an4", speaker, words=words), samples


@pytest.fixture
def packed(tmp_path):
    noise = Clip("esc10", "rain"), np.random.default_rng(0).standard_normal(16000, np.float32)
    write_packs([tone_clip("mblw"), noise], tmp_path / "first")
    write_packs([tone_clip("fjmd")], tmp_path / "second")
    return read_packs(sorted(tmp_path.glob("*.npy")))


def test_packs_keep_words_where_they_were(packed):
    clips, audio = packed
    assert [clip.speaker for clip in clips] == ["mblw", "rain", "fjmd"]
    last = clips[-1]
    assert last.words == tone_clip("fjmd")[0].words
    loud = np.flatnonzero(np.abs(audio[last.start : last.start + last.length]) > 8000)
    assert loud[[0, -1]] == pytest.approx([last.words[0].start, last.words[-1].end], abs=80)


def test_readers_leave_out_test_speakers_and_folds(tmp_path):
    files = ["AudioWAV/1001_DFA_ANG_XX.wav", "AudioWAV/1002_DFA_ANG_XX.wav", "rain/3-1-A.ogg", "rain/4-1-A.ogg"]
    files += [
        "yes/62581901_nohash_0.wav",
        "yes/bb05582b_nohash_0.wav",
        "s/19/1/19-1.trans.txt",
        "s/61/1/61-1.trans.txt",
    ]
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("name SOME TEXT\n")
    readers = (corpora.crema, corpora.esc10, corpora.speech_commands, corpora.librispeech)
    assert [[r.speaker for r in read(tmp_path)] for read in readers] == [["1001"], ["3-1-A"], ["62581901"], ["19"]]


def test_rows_are_labelled_where_their_words_sound(packed):
    clips, samples = packed
    random.seed(0)
    loudness = np.abs(samples[: len(samples) // 160 * 160].reshape(-1, 160).astype(np.float32)).mean(1)
    batch = next(iter(batches.Batches(clips, loudness, {"an4": 1}, rows=8)))
    windows, _ = network.read_windows(torch.from_numpy(samples), batch.sources[:, 0], 1024)
    hertz = torch.fft.rfft(windows.float()).abs().argmax(-1) * 16000 / 1024
    assert batch.lengths.sum() > 20
    for row, length in enumerate(batch.lengths):
        for phone, first, last in batch.phones[row, :, :length].T.tolist():
            assert (hertz[row, first + 4 : last - 4] == TONES[PHONES[phone - 1]]).all()
            assert batch.speech[row, first:last].all()


def test_validation_speakers_are_never_trained_on():
    clips = [tone_clip(str(number))[0]._replace(start=24000 * number, length=24000) for number in range(24)]
    random.seed(0)
    batch = next(iter(batches.Batches(clips, np.ones(3600, np.float32), {"an4": 1}, rows=64)))
    used = set((batch.sources[:, 1][batch.sources[:, 2] > 0] // 24000).tolist())
    assert used == {number for number, clip in enumerate(clips) if not clip.held_out} != set(range(24))


def test_training_exports_a_tower_and_a_finished_run_is_left_alone(packed, tmp_path):
    settings = train_words.Settings(steps=1, rows=4, workers=0)
    train_words.train(*packed, tmp_path, settings)
    exported = (tmp_path / "words.safetensors").read_bytes()
    outputs = network.load_tower(tmp_path / "words.safetensors")(torch.zeros(1, 10, 195))
    assert outputs.shape == (1, 10, 41)
    assert outputs.isfinite().all()
    train_words.train(*packed, tmp_path, settings)
    assert (tmp_path / "words.safetensors").read_bytes() == exported


def test_alignment_finds_real_words_and_marks_unknown_ones(speech, tmp_path, capsys):
    rows = map(json.loads, (speech / "an4.jsonl").read_text().splitlines())
    row = next(row for row in rows if row["split"] == "train" and row["text"] == "x i sixty one")
    soundfile.write(tmp_path / "late.wav", np.tile(soundfile.read(speech / row["audio"])[0], 2), 16000)
    (tmp_path / "broken.wav").write_text("not audio")
    text = "X, I, sixty-one. X I sixxtee one"
    recordings = [corpora.Recording(tmp_path / name, "mblw", text) for name in ("broken.wav", "late.wav")]
    ((clip, _),) = prepare.aligned_clips("an4", recordings)
    assert [word.phones for word in clip.words[2::4]] == ["S IH K S T IY", ""]
    assert clip.words[4].start - clip.words[0].start == pytest.approx(16000 * row["duration"], abs=1600)
    assert "broken.wav" in capsys.readouterr().err
