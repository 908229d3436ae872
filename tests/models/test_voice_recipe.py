# ruff: noqa: E402
"""From corpus folders to the style and speaker towers and their back end."""

import shutil
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the recipe extra")

from safetensors.numpy import load_file

from stentor.engine.audio.files import read_audio
from stentor.engine.neural import tower as network
from stentor.engine.neural.speaker_space import LINE, unit
from stentor.engine.neural.towers import TIMBRE, WORDS_OUTPUTS, Towers
from stentor.models.io.loading import ENGLISH, english, read_phone_model
from stentor.models.recipe.data.conditions import CONDITIONS, clean, moved
from stentor.models.recipe.data.pack import RATE, Clip, Word, write_packs
from stentor.models.recipe.networks.tower import BlockShape, Tower, export_tower, load_tower
from stentor.models.recipe.unpack import unpack
from stentor.models.recipe.voice import calibrate as voice_calibrate
from stentor.models.recipe.voice import corpora as voice_corpora
from stentor.models.recipe.voice import speaker_fit, style_probe, train_speakers, train_styles, tune_styles
from stentor.models.recipe.voice.rows import DELAY, Rows
from stentor.models.recipe.voice.speaker_trials import Pooled
from stentor.models.recipe.words import train_words

KINDS = [("crema", "1001", "neutral"), ("crema", "1001", "angry"), ("mesd", "F", "sad"), ("an4", "mblw", "")]
CLIPS = [Clip(*kind, start=n * RATE, length=RATE) for n, kind in enumerate([*KINDS, ("esc10", "rain", "")])]
FEW_ROWS = {"acted": 4, "calm": 2, "strained_acted": 1, "strained_calm": 1}
AUDIO = np.random.default_rng(0).integers(-9000, 9000, len(CLIPS) * RATE, np.int16)


@pytest.mark.parametrize(
    ("corpus", "file", "speaker", "style"),
    [
        ("bangla_ser", "Actor 07/03-01-03-02-01-02-07.wav", "07", "angry"),
        ("jl", "female2_anxious_10a_1.wav", "female2", "fearful"),
        ("mesd", "Disgust_M_A_abajo.wav", "M", "disgusted"),
        ("indo_wave", "Actor_03/03-01-02-03.wav", "03", "neutral"),
    ],
)
def test_readers_take_labels_from_official_names(tmp_path, corpus, file, speaker, style):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    assert [(r.speaker, r.style) for r in voice_corpora.SHARES[corpus].reader(tmp_path)] == [(speaker, style)]


def test_trimming_keeps_the_sound_and_a_margin():
    samples = np.random.default_rng(0).normal(0, 0.001, 3 * RATE).astype(np.float32)
    samples[RATE : 2 * RATE] *= 100
    assert len(voice_corpora.trimmed(samples)) / RATE == pytest.approx(1.28, abs=0.05)


def test_validation_speakers_and_named_parts_are_left_out():
    seen, unseen = voice_corpora.training_clips([*CLIPS, Clip("crema", "1006", "sad")], ["mesd", "angry", ""])
    assert [(clip.corpus, clip.style) for clip in seen] == [("crema", "neutral"), ("an4", ""), ("esc10", "")]
    assert len(unseen) == 3
    assert voice_corpora.training_clips([Clip("crema", "1006")], whole=["crema"])[0]


def test_pooled_rows_keep_their_own_labels_and_only_their_own_clip():
    torch.manual_seed(0)
    rows = Rows(CLIPS, AUDIO, train_styles.Settings(**FEW_ROWS))
    for batch in (rows() for _ in range(5)):
        assert batch.sound.isfinite().all()
        assert batch.shares.sum(1).tolist() == pytest.approx([1] * 24)
        assert batch.calm.tolist() == [False, False, False, False, True, True, False, True] * 3
        for places, shares, style, voice in zip(batch.places, batch.shares, batch.style, batch.voice, strict=True):
            (number,) = set((places[shares > 0] // RATE).tolist())
            assert CLIPS[number].style == (*voice_corpora.STYLES, "")[style]
            assert (voice < 0) == (CLIPS[number].corpus == "mesd")


def test_the_speaker_loss_falls_as_centres_find_their_voices():
    torch.manual_seed(0)
    student, voices = train_speakers.Student(Tower(64, [], 1), 10), torch.arange(-1, 10)
    truth = torch.randn(11, train_speakers.VOICEPRINT)
    losses = [student.loss(truth + torch.randn_like(truth), voices, 0.2, 0.06) for _ in range(20)]
    assert losses[0] == 0  # no centre is known yet
    assert 0 < losses[-1] < 0.1
    assert student.loss(truth.roll(1, 0), voices, 0.2, 0.06) > 10


def test_trained_towers_run_in_the_engine_as_in_torch_and_training_resumes(tmp_path):
    words = Tower(64, [BlockShape(3, 64, int(n % 2 == 1)) for n in range(10)], WORDS_OUTPUTS)
    export_tower(words, tmp_path / "words.safetensors")
    torch.save(torch.ones(len(AUDIO) // train_styles.TEACHER_HOP, train_styles.FEATURES), tmp_path / "targets")
    settings = train_styles.Settings(steps=2, teacher=tmp_path / "targets", **FEW_ROWS)
    train_styles.train(CLIPS, AUDIO, tmp_path, settings)
    style_probe.add_probe(CLIPS, AUDIO, tmp_path, style_probe.Settings(batches=2, **FEW_ROWS))
    train_speakers.train(CLIPS, AUDIO, tmp_path, train_speakers.Settings(steps=2, **FEW_ROWS))

    paths = [tmp_path / f"{name}.safetensors" for name in ("words", "style", "speaker")]
    spectrum = torch.rand(120, 65) * -16
    frames = Towers(*(network.Tower(load_file(path)) for path in paths)).frames(spectrum.numpy())[:-DELAY]
    steps = spectrum.view(1, 40, 195)
    with torch.no_grad():
        shown, probe = words.shown(steps, train_styles.DEPTHS), torch.tensor(load_file(paths[1])["probe"])
        styles = load_tower(paths[1])(shown) + shown[..., 195:] @ probe[:, :-1].T + probe[:, -1]
        outputs = words(steps), styles, load_tower(paths[2])(steps)
    assert probe.any()
    np.testing.assert_allclose(frames[:, None].view(np.float32)[:, :-195], torch.cat(outputs, -1)[0, DELAY:], atol=0.1)
    np.testing.assert_array_equal(frames["rows"][:, 1], spectrum[1 : -3 * DELAY : 3])

    saved = (tmp_path / "style.checkpoint").read_bytes()
    train_styles.train(CLIPS, AUDIO, tmp_path, settings)
    assert (tmp_path / "style.checkpoint").read_bytes() == saved


def test_a_run_from_another_tower_keeps_a_share_of_it(tmp_path):
    start = Tower(train_speakers.WIDTH, train_speakers.SHAPES, train_speakers.VOICEPRINT)
    torch.nn.init.constant_(start.head.bias, 7)
    export_tower(start, tmp_path / "start")
    moves = []
    for kept in (0, 0.75):  # the second run resumes from the first one's end
        settings = train_speakers.Settings(steps=2, start=tmp_path / "start", kept=kept, **FEW_ROWS)
        train_speakers.train(CLIPS, AUDIO, tmp_path, settings)
        tower = load_tower(tmp_path / "speaker.safetensors")
        moves.append((tower.input.weight - start.input.weight).norm().item())
    assert tower.head.bias.min() > 6.9
    assert moves[0] == pytest.approx(4 * moves[1], rel=0.1)
    assert moves[0] > 0


def test_the_teachers_features_lie_where_their_clip_does():
    teacher = pytest.importorskip("stentor.models.recipe.voice.teacher", reason="needs the recipe extra")
    table = teacher.targets(lambda clip: torch.randn(50, 140), [CLIPS[n] for n in (3, 0, 1, 4)], len(AUDIO))
    assert table[:-1].view(5, 50, -1).any(2).float().mean(1).tolist() == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("condition", CONDITIONS[1:])
def test_a_condition_changes_the_sound_and_keeps_its_timing(condition):
    time = np.arange(RATE) / RATE
    burst = (np.sin(2 * np.pi * 700 * time) * np.exp(-(((time - 0.5) / 0.02) ** 2))).astype(np.float32)
    heard = condition(burst, "ada")
    assert len(heard) == RATE
    assert time[np.abs(heard).argmax()] == pytest.approx(0.5, abs=0.03)
    assert not np.allclose(heard, burst, atol=1e-3)
    assert np.array_equal(heard, condition(burst, "bob")) == (condition is not moved)


def test_spare_outputs_show_what_the_head_does_not():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(2000, 192)) * np.linspace(0.2, 2, 192) + 1
    tower = {"head.weight": rng.normal(size=(6, 192)), "head.bias": np.zeros(6)}
    spread = np.cov((states @ voice_calibrate.widened(tower, states)["head.weight"].T).T)
    assert spread[6:, :6] == pytest.approx(0, abs=1e-3)
    assert np.diag(spread)[6:].min() > 0.5


def test_offsets_find_where_a_style_moves_every_voice_and_its_timbre():
    rng = np.random.default_rng(0)
    anger, tilt, pooled = unit(rng.normal(size=32)), np.linspace(-1, 1, TIMBRE), []
    for speaker, voice in enumerate(unit(rng.normal(size=(40, 32)))):
        own = np.append(voice, rng.normal(size=TIMBRE))
        for style in list(range(6)) * 3:
            sound = own + np.append(0.3 * anger, tilt) * (style == 1) + rng.normal(0, 0.02, len(own))
            mean = np.concatenate((20 * np.eye(6)[style], sound[:32], np.zeros(LINE.stop - LINE.start), sound[32:]))
            pooled.append(Pooled(Clip("crema", str(speaker), "any"), clean, mean, 1, mean, 1))
    offsets = speaker_fit.fit_directions(pooled, 6, speaker_fit.WIDEBAND, compensate=True)["offsets"]
    shift = offsets[1] - offsets[0] + 20 * (offsets[7] - offsets[6])
    assert unit(shift[:32]) @ anger > 0.95
    assert unit(shift[32:]) @ unit(tilt) > 0.99


def test_the_trainers_can_start_from_the_bundled_towers(tmp_path):
    unpack(ENGLISH, tmp_path)
    students = {
        "words": train_words.Student(0).tower,
        "style": train_styles.Student(195 + len(train_styles.DEPTHS) * train_words.WIDTH).tower,
        "speaker": Tower(train_speakers.WIDTH, train_speakers.SHAPES, train_speakers.VOICEPRINT),
    }
    for name, tower in students.items():
        tower.load_state_dict(load_tower(tmp_path / f"{name}.safetensors").state_dict())
    torch.manual_seed(0)
    steps, engines = torch.rand(40, 195) * -8, english().towers.speaker
    expected = engines.run(steps.numpy(), engines.memory(), 0)
    assert np.abs(students["speaker"](steps[None])[0].detach().numpy() - expected).mean() < 0.05 * expected.std()


def test_a_target_s_level_is_moved_into_its_range_and_no_further():
    logits = torch.tensor([[0.0, 3, 1, 2, 0, 0], [3, 0, 0, 0, 0, 0], [3, 0, 0, 0, 0, 0]])
    wanted = tune_styles.within(logits, torch.tensor([(0, 0.2), (0.75, 1), (0, 0.2)]))
    assert wanted[1, 1:3].sum() == pytest.approx(0.75)
    assert wanted[0, 1:3].sum() < 0.5 < logits.softmax(1)[0, 1:3].sum()
    torch.testing.assert_close(wanted[2], logits[2].softmax(0))


def test_tuning_changes_the_style_tower_alone_and_keeps_its_calibration(tmp_path):
    sample = Path(__file__).parents[2] / "clients" / "samples" / "commands" / "john-go-forward.opus"
    sound, word = read_audio(sample, RATE), [Word("go", "G OW", 2000, 12000)]
    speech = [("crema", "1001", "angry"), ("crema", "1006", "neutral"), ("librispeech", "1001", "")]
    for n, clip in enumerate([*(Clip(*kind, word) for kind in speech), Clip("esc10", "1001"), Clip("rooms", "1001")]):
        write_packs([(clip, sound)], tmp_path / f"{clip.corpus}-{n}")
    model = Path(shutil.copy(ENGLISH, tmp_path))
    tune_styles.tune(tmp_path, model, tmp_path / "parts", tune_styles.Settings(steps=2, rows=4, stress_shift=0))
    before, after = load_file(ENGLISH), load_file(model)
    assert {name.split(".")[0] for name in before if not np.array_equal(before[name], after[name])} == {
        "voice",
        "styles",
    }
    logits = [tune_styles.clean_logits(read_phone_model(path), sound) for path in (ENGLISH, model)]
    np.testing.assert_allclose(*logits, atol=0.1)
