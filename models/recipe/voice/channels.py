"""Train a phone model's channels.

The model is rewritten in place, with its networks and its utterances' style probabilities as they were. The acted
corpora hold few sentences, so every value is held close to what a lattice without channels would do.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from stentor.engine.arrays import Floats, Records
from stentor.engine.decoder.search import TRACE_MEMORY, TRACE_PRIOR
from stentor.engine.errors import ManifestError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.neural.channels import STYLE_WEIGHT, TRACE_SCALE, Channels
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.towers import SOUNDS, STEP
from stentor.engine.neural.units import STYLE_LIMIT
from stentor.engine.text.lexicon import PHONES
from stentor.models import save
from stentor.models.io.loading import read_phone_model
from stentor.models.recipe.data.conditions import CONDITIONS
from stentor.models.recipe.data.pack import RATE, Clip, read_corpora, samples_of
from stentor.models.recipe.voice.corpora import ACTED

# Gaussian priors, against the mean loss of a clip for the offsets, and of a frame for the others.
OFFSET_PENALTY, WEIGHT_PENALTY, SWITCH_PENALTY = 0.3, 0.02, 0.003
USUAL_SWITCH = 4.0  # nats
CHANGING = 1 / 3  # the share of the takes that is paired without regard to style
ITERATIONS = 12


class Take(NamedTuple):
    speaker: str
    style: int
    phones: Tensor  # numbered as the words tower's sounds
    sounds: Tensor  # [frames, SOUNDS] logits
    likeliest: Tensor  # [speech frames]: the sound that a free phone loop takes
    odds: Tensor  # [speech frames, styles], against the likeliest style


def fit_channels(packs: Path, model: Path) -> None:
    """Trains on the aligned, acted clips of training speakers, and rewrites `model` with its new channels."""
    base = read_phone_model(model)
    clips, audio = read_corpora(packs, list(ACTED))
    spelled = [c for c in clips if c.words and all(word.phones for word in c.words)]
    acted = [clip for clip in spelled if clip.style in base.styles and not clip.held_out]
    if not acted:
        raise ManifestError(f"{packs} holds no aligned clips in the styles of {model}")
    choose = random.Random(0)  # the towers know these clips by heart, and err on them only once they are changed
    takes = [_take(base, c, choose.choice(CONDITIONS)(samples_of(c, audio), c.speaker)) for c in acted]
    weights, log_transitions = fit_evidence(takes, len(base.styles))
    save(replace(base, channels=Channels(weights, fit_offsets(takes, len(base.styles)), log_transitions)), model)


def frames_of(model: PhoneModel, samples: Floats) -> Records:
    return model.towers.frames(MelSpectrum(RATE, BANDS[RATE]).push(samples))


def _take(model: PhoneModel, clip: Clip, samples: Floats) -> Take:
    frames, head = frames_of(model, samples), model.style_classifier
    speech = frames[frames["speech"] > 0]
    logits = speech["voice"][:, : head.weight.shape[1]] @ head.weight.T + head.bias
    speech["sounds"][:, 0] -= model.tuning.blank_penalty
    return Take(
        clip.speaker,
        model.styles.index(clip.style),
        torch.tensor([1 + PHONES.index(phone) for word in clip.words for phone in word.phones.split()]),
        torch.from_numpy(frames["sounds"].copy()),
        torch.from_numpy(speech["sounds"].argmax(axis=1)),
        torch.from_numpy(np.maximum(logits - logits.max(axis=1, keepdims=True), -STYLE_LIMIT)),
    )


def fit_offsets(takes: Sequence[Take], styles: int) -> Floats:
    """Makes each take's phones likeliest in its own style, over all of their alignments.

    What the styles share is the sentences' own phones, so it is fitted apart and dropped. The first style, which is
    the calm one that the words tower learned from, keeps the tower's logits.
    """
    sounds, phones = pad_sequence([take.sounds for take in takes]), torch.cat([take.phones for take in takes])
    lengths = torch.tensor([(len(take.sounds), len(take.phones)) for take in takes]).T
    own = torch.tensor([take.style for take in takes])
    shared, offsets = torch.zeros(SOUNDS, requires_grad=True), torch.zeros(styles - 1, SOUNDS, requires_grad=True)

    def loss() -> Tensor:
        logs = (sounds + (shared + functional.pad(offsets, (0, 0, 1, 0))[own])).log_softmax(2)
        misfit = functional.ctc_loss(logs, phones, lengths[0], lengths[1], reduction="sum", zero_infinity=True) / len(
            takes
        )
        return misfit + OFFSET_PENALTY / 2 * offsets.square().sum() / styles

    _minimise(loss, [shared, offsets])
    return np.pad(offsets.detach().numpy(), ((1, 0), (0, 0)))


def fit_evidence(takes: Sequence[Take], styles: int) -> tuple[Floats, Floats]:
    """The sounds' weights and the log transitions under which the trace best names each frame's style.

    No recording changes style, so pairs of one speaker's takes are joined. The style logits lean towards stress on
    purpose, so a bias is fitted too, and dropped.
    """
    shuffled, changing = random.Random(0).sample(takes, len(takes)), round(CHANGING * len(takes))
    mixed = sorted(shuffled[:changing], key=lambda take: take.speaker)
    mixed += sorted(shuffled[changing:], key=lambda take: (take.speaker, take.style))
    pairs = list(zip(mixed[::2], mixed[1::2], strict=False))

    def joined(field: Callable[[Take], Tensor], padding: int = 0) -> Tensor:
        return pad_sequence([torch.cat([field(take) for take in pair]) for pair in pairs], padding_value=padding)

    odds, likeliest = joined(lambda take: take.odds), joined(lambda take: take.likeliest)
    truth = joined(lambda take: torch.full_like(take.likeliest, take.style), -1)
    shares = torch.bincount(likeliest[truth >= 0], minlength=SOUNDS) / (truth >= 0).sum()
    gains, costs, bias = (torch.zeros(n, requires_grad=True) for n in (SOUNDS, (styles, styles), styles))

    def channels() -> tuple[Tensor, Tensor]:
        return STYLE_WEIGHT * gains.exp() / (shares @ gains.exp()), USUAL_SWITCH * costs.exp() * (torch.eye(styles) - 1)

    def loss() -> Tensor:
        weights, log_transitions = channels()
        logits = trace_logits(weights[likeliest][..., None] * odds, log_transitions) + bias
        misfit = functional.cross_entropy(logits.flatten(0, 1), truth.flatten(), ignore_index=-1)
        return misfit + (WEIGHT_PENALTY * gains.square().sum() + SWITCH_PENALTY * costs.square().sum()) / 2

    _minimise(loss, [gains, costs, bias])
    weights, log_transitions = channels()
    return weights.detach().numpy(), log_transitions.detach().numpy()


def trace_logits(scores: Tensor, log_transitions: Tensor) -> Tensor:
    """The decoder's trace, with gradients, from the best path's scores: [frames, takes, styles]."""
    decay, evidence, frames, logits = math.exp(-STEP / TRACE_MEMORY), torch.zeros_like(scores[0]), 0.0, []
    for frame in scores:
        evidence = (decay * evidence[:, :, None] + log_transitions).max(dim=1).values + frame
        frames = frames * decay + 1
        logits.append(TRACE_SCALE * evidence / (frames + TRACE_PRIOR / STEP))
    return torch.stack(logits)


def _minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        torch.autograd.backward(value)
        return value.detach()

    optimiser.step(step)  # type: ignore[no-untyped-call]
