"""`python -m stentor.models.recipe STEP ...`: every step of the recipe, behind one command.

A step is a typed function with a docstring, from which typer makes its arguments and its help. A parameter whose type
is a dataclass stands for one option for each field. Only the step that runs is imported, so most need no torch.
"""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import typer

from stentor.engine.errors import StentorError

PROGRAM = "python -m stentor.models.recipe"
STEPS = {
    "pseudo-label": "data.pseudo_label:pseudo_label",
    "prepare": "data.prepare:prepare",
    "synthesise": "data.synthesise:synthesise",
    "list-clips": "data.clip_lists:list_clips",
    "unpack": "unpack:unpack",
    "lexicon": "words.lexicon:build_lexicon",
    "train-words": "words.train_words:train_words",
    "validate": "words.validate:validate",
    "speech-head": "words.speech_head:refit_speech_head",
    "extract": "second_pass.extract:extract",
    "train-head": "second_pass.train_head:train_head",
    "tune-words": "second_pass.tune_words:tune_words",
    "prepare-voices": "voice.corpora:prepare_voices",
    "style-targets": "voice.teacher:style_targets",
    "train-styles": "voice.train_styles:train_styles",
    "style-probe": "voice.style_probe:style_probe",
    "train-speakers": "voice.train_speakers:train_speakers",
    "calibrate-voices": "voice.calibrate:calibrate_voices",
    "refit-speakers": "voice.calibrate:refit_speakers",
    "assemble": "assemble:assemble_model",
    "tune-styles": "voice.tune_styles:tune_styles",
    "fit-channels": "voice.channels:fit_channels",
    "calibrate": "confidence.calibrate:calibrate",
    "sweep": "confidence.calibrate:sweep",
    "report-channels": "voice.channel_report:measure_channels",
    "report-scenes": "scenes.report:report_scenes",
    "report-transcripts": "transcript_report:report_transcripts",
    "report-diarization": "scenes.conversations:report_diarization",
    "report-voices": "voice.report:report_voices",
    "rejection": "whole_word.rejection:rejection",
    "speaker-hmm": "whole_word.speaker_hmm:speaker_hmm",
}


def step_app(name: str) -> typer.Typer:
    """Imports one step, and gives its command line."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.command(name)(_with_settings_as_options(pkgutil.resolve_name(f"{__package__}.{STEPS[name]}")))
    return app


def _with_settings_as_options(step: Callable[..., None]) -> Callable[..., None]:
    parameters = inspect.signature(step).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}

    def call(**given: Any) -> None:
        settings = {name: kind(**{f.name: given.pop(f.name) for f in fields(kind)}) for name, kind in groups.items()}
        step(**given, **settings)

    plain = [parameter for name, parameter in parameters.items() if name not in groups]
    options = [option for kind in groups.values() for option in inspect.signature(kind).parameters.values()]
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*plain, *options)]
    call.__doc__, call.__dict__["__signature__"] = step.__doc__, inspect.Signature(flat)
    return call


def summary(name: str) -> str:
    """The first line of a step's docstring, read without importing it."""
    module, function = STEPS[name].split(":")
    source = ast.parse((Path(__file__).parent / f"{module.replace('.', '/')}.py").read_bytes())
    (found,) = (node for node in source.body if isinstance(node, ast.FunctionDef) and node.name == function)
    return (ast.get_docstring(found) or "").partition("\n")[0]


def main(arguments: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name == "--help":
        print(f"Usage: {PROGRAM} STEP [--help | ARGUMENTS]\n", *(f"  {s:20}{summary(s)}" for s in STEPS), sep="\n")
        return
    if name not in STEPS:
        sys.exit(f"There is no step {name!r}. The steps are {', '.join(STEPS)}.")
    try:
        step_app(name)(rest, prog_name=f"{PROGRAM} {name}")
    except ModuleNotFoundError as error:
        sys.exit(f"{name} needs {error.name}: pip install 'stentor[recipe]'")
    except (OSError, StentorError) as error:
        sys.exit(f"{name}: {error}")
