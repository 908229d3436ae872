# ruff: noqa: E402
"""The recipe's network, augmentation and losses, against the engine and against first principles."""

import itertools

import numpy as np
import pytest
from safetensors.numpy import load_file

from stentor.engine.features.spectrum import MelSpectrum
from stentor.engine.neural import tower as engine_network

torch = pytest.importorskip("torch", reason="needs the recipe extra")

from stentor.models.recipe.networks import augment, speaker_changes
from stentor.models.recipe.networks import tower as network
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.words import train_words, validate

SHAPES = [network.BlockShape(5, 64, 2), network.BlockShape(3, 128), network.BlockShape(7, 64, 3)]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def vowel(pitch, formant, seconds=1.0):
    time = torch.arange(int(16000 * seconds)) / 16000
    harmonics = pitch * torch.arange(1, int(7000 / pitch))[:, None]
    return ((2 * torch.pi * harmonics * time).sin() / (1 + ((harmonics - formant) / 200) ** 2)).sum(0)[None]


def test_front_end_is_the_engines():
    loud_then_quiet = torch.randn(9600) * torch.linspace(1, 0, 9600) ** 6
    samples = torch.cat((torch.zeros(960), loud_then_quiet + 0.01, 0.01 * vowel(120, 700, 0.3)[0], torch.zeros(960)))
    expected = MelSpectrum(16000, 64).push(samples.numpy())
    np.testing.assert_allclose(network.FrontEnd()(samples[None])[0].view(-1, 65), expected, atol=0.01)


def test_exported_tower_loads_back_and_never_sees_the_future(tmp_path):
    tower, steps = network.Tower(64, SHAPES, 41).eval(), torch.randn(1, 40, 195)
    network.export_tower(tower, tmp_path / "tower.safetensors")
    loaded = network.load_tower(tmp_path / "tower.safetensors")
    assert loaded.delay == 5
    torch.testing.assert_close(loaded(steps[:, :25]), tower(steps)[:, :25])


def test_the_engine_runs_an_exported_tower_to_within_its_rounding(tmp_path):
    tower, steps = network.Tower(64, SHAPES, 41).eval(), torch.rand(40, 195) * -16
    network.export_tower(tower, tmp_path / "tower.safetensors")
    engines = engine_network.Tower(engine_network.quantised(load_file(tmp_path / "tower.safetensors")))
    outputs = engines.run(steps.numpy(), engines.memory(), 0)
    np.testing.assert_allclose(outputs, tower(steps[None])[0].detach(), atol=0.05)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_block_in_bfloat16_has_the_outputs_and_gradients_of_one_in_floats(shape):
    block, x, slopes = network.Block(64, shape, 0), torch.randn(3, 20, 64).bfloat16(), torch.randn(3, 20, 64)
    results = []
    for fused, inputs in ((True, x.clone().requires_grad_()), (False, x.float().requires_grad_())):
        with torch.autocast("cpu", torch.bfloat16, enabled=fused):
            outputs = block(inputs).float()
        results.append((outputs, *torch.autograd.grad((outputs * slopes).sum(), (inputs, block.taps))))
    for ours, exact in zip(*results, strict=True):
        assert (ours - exact).norm() < 0.08 * exact.norm()


def test_repitching_moves_the_harmonics_and_keeps_the_formant():
    changes = speaker_changes.SpeakerChanges()
    windows = vowel(125, 1500).unfold(-1, speaker_changes.LONG_WINDOW, 160)
    moved = changes.repitch(windows, changes.power(windows), torch.full((1, 1, 1), 2.0))[0]
    assert (moved.mean(0) @ changes.hertz / moved.mean(0).sum()).item() == pytest.approx(1500, abs=80)
    ripple = torch.fft.irfft(moved.sqrt())[:, 40:160]
    assert (16000 / (40 + ripple.argmax(1))).median().item() == pytest.approx(250, rel=0.1)


def test_the_environment_stays_finite_even_in_digital_silence():
    mel = network.FrontEnd().mel(torch.cat((1000 * vowel(200, 900).repeat(24, 1), torch.zeros(8, 16000))))
    heard = augment.Environment([torch.randn(16000)])(speaker_changes.effort(mel))
    assert augment.mask(network.to_steps(heard)).isfinite().all()
    assert not torch.allclose(heard[0], heard[1])


def test_telephone_line_leaves_nothing_above_4_khz():
    mel = network.FrontEnd().mel(torch.randn(8, 8000))
    passed = (augment.Environment([torch.randn(8000)]).line(mel, telephone=1) / mel).mean(1)
    assert passed[:, 53:].max() < 1e-4
    assert passed[:, 20:42].min() > 0.9


def test_ctc_posteriors_and_best_path_match_enumeration():
    scores, phones = torch.randn(1, 6, 3) * 2, [1, 1, 2]
    paths = [p for p in itertools.product(range(3), repeat=6) if [k for k, _ in itertools.groupby(p) if k] == phones]
    totals = torch.stack([scores[0, range(6), path].sum() for path in paths])
    expected = torch.einsum("p,pts->ts", totals.softmax(0), torch.eye(3)[torch.tensor(paths)])
    torch.testing.assert_close(
        train_words.ctc_posteriors(scores, torch.tensor([phones]), torch.tensor([3]))[0], expected
    )
    assert validate.best_path(scores[0].numpy(), np.array(phones, np.int32)) == pytest.approx(
        totals.max().item(), abs=1e-5
    )


def test_phones_may_spike_only_near_their_word():
    allowed = train_words.allowed_symbols(torch.tensor([[[7], [30], [60]]]), 40, late_steps=3)[0]
    assert allowed[:, 7].nonzero().flatten().tolist() == list(range(9, 24))
    assert allowed[:, 0].all()
    assert not allowed[:, 8].any()


def test_optimiser_learns_and_resumes_exactly(tmp_path):
    steps, targets = torch.randn(4, 20, 195), torch.randn(4, 20, 3)

    def advance(optimiser, numbers):
        for number in numbers:
            loss = (optimiser.model(steps) - targets).square().mean()
            optimiser.step(loss, number / 30)
        return loss.item()

    first, second = (Optimiser(network.Tower(64, SHAPES, 3), rate=0.02) for _ in range(2))
    advance(first, range(1, 15))
    first.save(tmp_path / "checkpoint")
    second.resume(tmp_path / "checkpoint")
    assert advance(first, range(15, 31)) == advance(second, range(15, 31)) < 0.2
    torch.testing.assert_close(first.average.state_dict(), second.average.state_dict())
