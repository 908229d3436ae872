"""The back end of the style and speaker towers.

Whatever sets a probability is fitted on voices that the towers did not train on.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from safetensors.numpy import load_file, save_file
from scipy.optimize import minimize
from scipy.special import log_softmax

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.neural.tower import Tensors, Tower
from stentor.engine.neural.towers import Towers
from stentor.models import save
from stentor.models.io.loading import read_phone_model
from stentor.models.recipe.data.conditions import clean
from stentor.models.recipe.data.pack import Clip, Samples, read_corpora, read_folder
from stentor.models.recipe.voice.corpora import ACTED, STRESSED, STYLES, training_clips
from stentor.models.recipe.voice.speaker_fit import (
    HARDEST,
    SETTINGS,
    fit_speakers,
    report,
    stored,
    training_versions,
    validation_versions,
)
from stentor.models.recipe.voice.speaker_trials import Pooled, pool

OUTPUTS = 128


def with_head(tower: Tensors, weight: Floats | Doubles, bias: Floats | Doubles) -> dict[str, np.ndarray]:
    return {**tower, "head.weight": weight.astype(np.float32, order="C"), "head.bias": bias.astype(np.float32)}


def widened(tower: Tensors, states: Floats) -> dict[str, np.ndarray]:
    """Adds the main ways in which mean `states` vary that the head does not show, for own styles and compensation."""
    weight, centre = tower["head.weight"], states.mean(axis=0)
    spread = np.cov(states.T)
    hidden = np.eye(len(spread)) - spread @ weight.T @ np.linalg.solve(weight @ spread @ weight.T, weight)
    extra = np.linalg.eigh(hidden @ spread @ hidden.T)[1][:, len(weight) - OUTPUTS :].T @ hidden
    return with_head(tower, np.vstack((weight, extra)), np.append(tower["head.bias"], -extra @ centre))


def fit_styles(unseen: Sequence[Pooled], stress_shift: float) -> dict[str, np.ndarray]:
    """A temperature and biases under which all styles are equally likely beforehand, then the shift towards stress."""
    acted = [p for p in unseen if p.clip.style in STYLES]
    logits = np.array([p.mean[: len(STYLES)] for p in acted])
    truth = np.eye(len(STYLES))[[STYLES.index(p.clip.style) for p in acted]]
    corpora = np.array([p.clip.corpus for p in acted])
    counts = np.array([truth[corpora == corpus].sum(axis=0) for corpus in corpora])
    weights = np.array([ACTED[corpus] for corpus in corpora]) / counts.sum(axis=1)

    def loss(fit: Doubles) -> float:
        logs = log_softmax(fit[0] * logits + fit[1:] + np.log(counts + 1), axis=1)
        return float(0.01 * fit[1:] @ fit[1:] - weights @ (logs * truth).sum(axis=1))

    scale, *bias = minimize(loss, np.append(1.0, np.zeros(len(STYLES)))).x
    shifted = np.array(bias) + stress_shift * np.isin(STYLES, STRESSED)
    return {"styles.weight": scale * np.eye(len(STYLES), OUTPUTS), "styles.bias": shifted}


def pooled_outputs(
    towers: Towers, clips: Sequence[Clip], audio: Samples, without: str
) -> tuple[Towers, list[Pooled], list[Pooled]]:
    """The towers with the style tower widened, and their pooled outputs for training and validation voices."""
    seen, unseen = training_clips(clips, without.split(","))
    trained, width = towers.style.tensors, towers.style.width
    head = trained["head.weight"] * trained["head.scale"][:, None]
    bare = replace(
        towers,
        style=Tower(with_head(trained, np.vstack((head, np.eye(width))), np.pad(trained["head.bias"], (0, width)))),
    )
    states = list(pool(bare, training_versions(seen), audio))
    logits, hidden, rest = np.hsplit(np.array([p.mean for p in states]), np.cumsum((len(head), width)))
    style = widened({**trained, "head.weight": head}, hidden[[bool(p.clip.style) for p in states]])
    spare = (hidden @ style["head.weight"].T + style["head.bias"])[:, len(head) :]
    known = [p._replace(mean=mean) for p, mean in zip(states, np.hstack((logits, spare, rest)), strict=True)]
    towers = replace(towers, style=Tower(style))
    return towers, known, list(pool(towers, validation_versions(unseen), audio))


def calibrate_voices(
    packs: Path,
    parts: Path,
    without: Annotated[str, typer.Option(help="As given to the trainers.")] = "",
    held_out_tower: Annotated[
        Path | None, typer.Option(help="If the style tower trained on every voice: one trained alike that did not.")
    ] = None,
    stress_shift: Annotated[float, typer.Option(help="Added to the stressed styles' logits.")] = 0.6,
    compensate: Annotated[bool, typer.Option("--compensated/--uncompensated", help="Of speakers, for style.")] = True,
) -> None:
    """Fit the back end of the style and speaker towers.

    PARTS holds words, style and speaker, each as NAME.safetensors; voice and voice_backend are written beside them.
    """
    clips, audio = read_folder(packs)
    trained = Towers(*(Tower(load_file(parts / f"{name}.safetensors")) for name in ("words", "style", "speaker")))
    towers, known, new = pooled_outputs(trained, clips, audio, without)
    plain = [p for p in new if p.condition is clean]
    if held_out_tower:
        plain = list(pool(replace(towers, style=Tower(load_file(held_out_tower))), (p[:2] for p in plain), audio))
    calm = [p.mean[: len(STYLES)] for p in plain if (p.clip.corpus, p.clip.style) == (HARDEST.corpus, STYLES[0])]
    speakers = fit_speakers(towers, known, new, np.mean(calm, axis=0), compensate)
    report(speakers, new)
    back_end = fit_styles(plain, stress_shift) | {
        f"speakers.{name}": tensor for name, tensor in speakers.tensors.items()
    }
    save_file(towers.style.tensors, parts / "voice.safetensors")
    save_file(stored(back_end), parts / "voice_backend.safetensors")


def refit_speakers(packs: Path, model: Path, out: Path) -> None:
    """Fit a model's speaker back end again, and leave its other parts as they are.

    It needs packs of only crema, librispeech, speechocean and an4. What the wideband space does with the speaker
    tower's outputs is kept, because `calibrate-voices` fits that on more acted corpora.
    """
    phones, (clips, audio) = read_phone_model(model), read_corpora(packs, sorted({s.corpus for s in SETTINGS}))
    towers, old, (seen, unseen) = phones.towers, phones.speakers, training_clips(clips)
    known, new = (
        list(pool(towers, versions, audio)) for versions in (training_versions(seen), validation_versions(unseen))
    )
    speakers = fit_speakers(towers, known, new, old.usual_calm, compensate=True, embedding=old.wide)
    report(speakers, new)
    save(replace(phones, speakers=speakers), out)
