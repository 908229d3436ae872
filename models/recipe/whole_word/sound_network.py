"""Trains the whole-word models' sound network on packs. Each rate and feature set has a first layer of its own."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import torch
from torch import nn

from stentor.engine.arrays import Flags, Floats, Ints
from stentor.engine.features.cepstra import FEATURE_SETS, FeatureSet, FeatureSetName
from stentor.engine.features.spectrum import BANDS, FRAME_STEP
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.kernels.jit import kernel
from stentor.engine.text.lexicon import PHONES
from stentor.engine.whole_word.sound_network import CONTEXT, NOISE, QUIET, SOUNDS
from stentor.models.data import nonspeech
from stentor.models.data.perturbation import ADDED_SILENCE, perturbed
from stentor.models.data.tokens import DECIBEL, analyse
from stentor.models.recipe.data.pack import RATE, Clip, pack_paths, read_packs

SPEECH_HOURS = {"librispeech": 1.2, "common_voice": 1.2, "common_voice_clips": 0.8, "speechocean": 0.4, "crema": 0.5}
NOISE_CORPORA = ("esc10", "ambience", "backgrounds")
NOISE_COPIES, LONGEST_NOISE = 5, 15 * RATE
NOISE_RANGE = 30 * DECIBEL  # further under its clip's peak, a noise counts as quiet
SHARES: dict[FeatureSetName, float] = {"full": 0.7, "table-1": 0.15, "table-2": 0.15}  # of the steps
RATE_SHARES = {8000: 0.6, 16000: 0.4}
EVERY_FEATURE = FeatureSet(*map(max, zip(*(FEATURE_SETS[name] for name in SHARES), strict=True)))
WIDTHS = 192, 128
STEPS, BATCH, LEARNING_RATE = 20_000, 512, 3e-3
ALIGNING_ROUNDS, SKIP_COST = 4, 3.0
MICROPHONE_SPREAD = 0.3  # of each cepstral coefficient's own


class Frames(NamedTuple):
    features: dict[int, Floats]  # EVERY_FEATURE at each rate
    labels: Ints  # NOISE or QUIET
    words: list[tuple[slice, Ints]]  # each word's frames, and its sounds in order


def columns(layout: FeatureSet) -> Ints:
    """Where a feature set lies in EVERY_FEATURE."""
    starts = np.cumsum([0, *EVERY_FEATURE[:-1]])
    return np.concatenate([start + np.arange(count) for start, count in zip(starts, layout, strict=True)], dtype="i4")


def _clips(packs: Path, corpus: str, hours: float, random: np.random.Generator) -> Iterator[tuple[Clip, Floats]]:
    """Drawn evenly from a corpus's packs, without validation speakers."""
    paths = pack_paths(packs, corpus)
    for path in paths:
        clips, audio = read_packs([path])
        wanted = hours * 3600 * RATE / len(paths)
        for clip in (clips[index] for index in random.permutation(len(clips))):
            if wanted > 0 and not clip.held_out and all(word.phones for word in clip.words):
                wanted -= clip.length
                yield clip, np.asarray(audio[clip.start : clip.start + clip.length] / 32768, np.float32)


def read_frames(packs: Path, random: np.random.Generator) -> Frames:
    features: dict[int, list[Floats]] = {rate: [] for rate in BANDS}
    labels: list[Ints] = []
    words, count = [], 0

    def add(samples: Floats, is_noise: bool) -> int:
        found = {rate: analyse(soxr.resample(samples, RATE, rate), rate, EVERY_FEATURE) for rate in BANDS}
        length = min(len(energy) for _, energy in found.values())
        for rate, (rows, _) in found.items():
            features[rate].append(rows[:length])
        labels.append(np.where(is_noise & (found[8000][1][:length] > -NOISE_RANGE), NOISE, QUIET).astype(np.int32))
        return length

    noises = [x[:LONGEST_NOISE] for corpus in NOISE_CORPORA for _, x in _clips(packs, corpus, np.inf, random)]
    for corpus, hours in SPEECH_HOURS.items():
        for clip, samples in _clips(packs, corpus, hours, random):
            delay, stretch, luck = 0.0, 1.0, random.random()
            if luck < 0.55:
                samples, delay = perturbed(samples, RATE, random), ADDED_SILENCE * RATE
                stretch = len(samples) / (clip.length + 2 * delay)
            elif luck < 0.7:
                samples = nonspeech.mixed(samples, noises[random.integers(len(noises))], random.uniform(8, 25))
            length = add(samples, is_noise=False)
            for word in clip.words:
                first, stop = (round((at + delay) * stretch / RATE / FRAME_STEP) for at in (word.start, word.end))
                sounds = [3 * PHONES.index(phone) + third for phone in word.phones.split() for third in range(3)]
                if first < min(stop, length):
                    words.append((slice(count + first, count + min(stop, length)), np.array(sounds, np.int32)))
            count += length
    for noise, copy in product(noises, range(NOISE_COPIES)):
        altered = soxr.resample(noise, RATE * np.exp(random.uniform(-0.4, 0.4)), RATE) if copy else noise
        add(perturbed(altered, RATE, random) if copy % 2 else altered, is_noise=True)
    for sound in nonspeech.sounds(RATE):
        add(sound, is_noise=True)
    return Frames({rate: np.concatenate(rows) for rate, rows in features.items()}, np.concatenate(labels), words)


@kernel
def aligned(scores: Floats) -> Ints:
    """The best left-to-right path through [frames, states]. It may skip a state, at a cost."""
    frames, states = scores.shape
    best, steps = np.full((frames, states), -np.inf), np.zeros((frames, states), np.int32)
    best[0, 0] = 0
    for t in range(1, frames):
        for state in range(states):
            for step in range(min(state, 2) + 1):
                score = best[t - 1, state - step] - (SKIP_COST if step == 2 else 0.0) + scores[t, state]
                if score > best[t, state]:
                    best[t, state], steps[t, state] = score, step
    path = np.full(frames, min(states - 1, 2 * (frames - 1)), np.int32)
    for t in range(frames - 1, 0, -1):
        path[t - 1] = path[t] - steps[t, path[t]]
    return path


def sound_labels(frames: Frames) -> Ints:
    """Packs time only the words, so segmental k-means from an even cut finds the sounds in each."""
    labels, features = frames.labels.copy(), frames.features[RATE][:, columns(FEATURE_SETS["full"])]
    for span, sounds in frames.words:
        labels[span] = sounds[np.arange(length := span.stop - span.start) * len(sounds) // length]
    for _ in range(ALIGNING_ROUNDS):
        groups = [features[labels == sound] for sound in range(QUIET)]
        gaussians = Mixtures.from_kmeans(groups, 1, 0.05 * features.var(axis=0))
        for span, sounds in frames.words:
            labels[span] = sounds[aligned(gaussians.score(features[span])[:, sounds])]
    return labels


def train_network(packs: Path) -> dict[str, Floats]:
    """The layers, named as `training.verification` reads them."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    frames = read_frames(packs, random)
    labels = sound_labels(frames)
    kept: Flags = (labels != QUIET) | (random.random(len(labels)) < 0.1)
    pool = np.flatnonzero(kept)

    scales = {rate: (rows.mean(axis=0), rows.std(axis=0)) for rate, rows in frames.features.items()}
    inputs = {
        (rate, name): ((frames.features[rate] - centre) / spread).take(columns(FEATURE_SETS[name]), axis=1)
        for (rate, (centre, spread)), name in product(scales.items(), SHARES)
    }
    firsts = {key: nn.Linear(len(CONTEXT) * rows.shape[1], WIDTHS[0]) for key, rows in inputs.items()}
    second, last = nn.Linear(*WIDTHS), nn.Linear(WIDTHS[1], SOUNDS)
    optimiser = torch.optim.AdamW(
        nn.ModuleList([*firsts.values(), second, last]).parameters(), weight_decay=0.03, fused=True
    )
    keys = list(inputs)
    for step, choice in enumerate(random.choice(len(keys), STEPS, p=[RATE_SHARES[r] * SHARES[n] for r, n in keys])):
        key, centres = keys[choice], random.choice(pool, BATCH)
        before, after = random.integers(0, 50, (2, BATCH, 1))  # in use, an utterance's ends cut the context short
        batch = inputs[key].take(centres[:, None] + np.clip(CONTEXT, -before, after), axis=0, mode="clip")
        cepstra = FEATURE_SETS[key[1]].cepstra
        batch[:, :, :cepstra] += MICROPHONE_SPREAD * random.standard_normal((BATCH, 1, cepstra), np.float32)
        logits = last(second(firsts[key](torch.from_numpy(batch).flatten(1)).relu()).relu())
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(logits, torch.from_numpy(labels[centres]).long()))
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        optimiser.step()

    layers = {"second": _matrix(second), "last": _matrix(last)}
    for (rate, name), layer in firsts.items():
        centre, spread = (np.tile(part[columns(FEATURE_SETS[name])], len(CONTEXT)) for part in scales[rate])
        matrix = layers[f"first.{rate}.{name}"] = _matrix(layer)
        matrix[:-1] /= spread[:, None]
        matrix[-1] -= centre @ matrix[:-1]
    return layers


def _matrix(layer: nn.Linear) -> Floats:
    return np.vstack((layer.weight.detach().numpy().T, layer.bias.detach().numpy()))
