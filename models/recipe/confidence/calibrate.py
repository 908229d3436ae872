"""Fit a phone model's confidence networks, or try other values of one of its settings."""

from dataclasses import replace
from pathlib import Path

from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.tuning import Tuning
from stentor.models import save
from stentor.models.io import pretrained
from stentor.models.io.loading import read_phone_model
from stentor.models.recipe.confidence.outcomes import outcomes
from stentor.models.recipe.confidence.report import Networks, cross_fitted, fit_networks, report
from stentor.models.recipe.confidence.trials import Trials
from stentor.models.recipe.data.pack import pack_paths, read_packs


def calibrate(packs: Path, model_file: Path, size: float = 1.0) -> None:
    """Fit both passes' confidence on validation speakers, in place, and print what each threshold would give."""
    model = _with_encoder(model_file)
    results = list(outcomes(model, Trials(*read_packs(pack_paths(packs)), size)))
    folds = cross_fitted(results)
    print("first pass alone", *report(results, folds, None), sep="\n")
    if model.second_pass:
        print("both passes", *report(results, folds, model.tuning.beyond_doubt), sep="\n")
    save(with_networks(model, fit_networks(results)), model_file)


def sweep(packs: Path, model_file: Path, setting: str, values: list[float], size: float = 0.3) -> None:
    """Print the validation figures for other VALUES of one SETTING of the model's tuning. Nothing is written."""
    model, trials = _with_encoder(model_file), list(Trials(*read_packs(pack_paths(packs)), size))
    for value in values:
        tuning = Tuning.model_validate(model.tuning.model_dump() | {setting: value})
        results = list(outcomes(replace(model, tuning=tuning), trials))
        print(
            f"{setting} = {value}", *report(results, cross_fitted(results), tuning.beyond_doubt), sep="\n", flush=True
        )


def with_networks(model: PhoneModel, networks: Networks) -> PhoneModel:
    stage = model.second_stage
    if stage and networks.second:
        stage = stage._replace(confidence_network=networks.second)
    return replace(model, confidence_network=networks.first, second_stage=stage)


def _with_encoder(path: Path) -> PhoneModel:
    model = read_phone_model(path)
    return replace(model, encoder=pretrained.encoder()) if model.second_stage else model
