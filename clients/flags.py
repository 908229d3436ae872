"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stentor.clients.terminal import CommandError

if TYPE_CHECKING:
    from stentor.engine.options import Options

Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where models and enrolments are kept. Default: your user data folder."),
]
ModelName = Annotated[
    str | None, typer.Option(metavar="NAME_OR_PATH", help="An installed model or a model file. Default: `en`.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
Device = Annotated[
    str | None, typer.Option(metavar="NAME_OR_NUMBER", help="The input device. Default: the system's own.")
]
Ranking = Literal["sustained", "peak", "mean", "alerts", "keywords", "talk-time"]
Force = Annotated[bool, typer.Option("--force", help="Replace what is at `--out` already.")]


def _flag(panel: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


@dataclass(frozen=True)
class Listening:
    """The engine's `Options`, as flags. One that is not given is None, and leaves a stored set's value alone."""

    model: ModelName = None
    data: Data = None
    encoding: Annotated[
        Literal["pcm_s16le", "pcm_f32le", "mulaw", "alaw"] | None, typer.Option(help="Of files that have no header.")
    ] = None
    rate: Annotated[int | None, typer.Option(metavar="HZ", help="Of files that have no header.")] = None
    option_set: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from these stored options; other flags replace them.")
    ] = None
    tracks: Annotated[
        Literal["mix", "split", "auto"] | None,
        typer.Option(help="`split` hears a file's tracks apart, and `auto` a call's."),
    ] = None
    phrases: Annotated[list[str] | None, _flag("Words", "An utterance must be one of these.", "A,B")] = None
    phrases_file: Annotated[Path | None, _flag("Words", "More phrases: one a line, JSON or a table.", "FILE")] = None
    grammar: Annotated[Path | None, _flag("Words", "A JSGF grammar, in place of phrases.", "FILE")] = None
    keywords: Annotated[list[str] | None, _flag("Words", "Phrases to spot inside any speech.", "A,B")] = None
    keyword_confidence: Annotated[
        list[str] | None, _flag("Words", "A keyword with its own least confidence: `help=0.4`.", "PHRASE=0..1")
    ] = None
    wake: Annotated[list[str] | None, _flag("Words", "A command counts only just after one of these.", "A,B")] = None
    wake_seconds: Annotated[float | None, _flag("Words", "How soon after it the command starts.", "SECONDS")] = None
    fillers: Annotated[list[str] | None, _flag("Words", 'Allowed around a command. `""` allows none.', "A,B")] = None
    endpoint: Annotated[
        list[str] | None,
        _flag("Words", "Set `complete`, `extensible`, `incomplete`, `outside` or `longest`.", "NAME=SECONDS"),
    ] = None
    pronounce: Annotated[list[str] | None, _flag("Words", "In ARPAbet: `nav=N AE V`.", "WORD=PHONES")] = None
    min_confidence: Annotated[float | None, _flag("Words", "Reject matches under this.", "0..1")] = None
    alternatives: Annotated[int | None, _flag("Words", "List this many of the best texts.", "N")] = None
    transcribe: Annotated[bool | None, _flag("Words", "Write down whatever is said, in or out of the grammar.")] = None
    stress: Annotated[bool | None, _flag("Stress", "Report style and level. On by default.")] = None
    trace: Annotated[bool | None, _flag("Stress", "Put the per-frame trace in the JSON.")] = None
    prosody: Annotated[bool | None, _flag("Stress", "Report pitch, intensity and speaking rate.")] = None
    alert: Annotated[bool | None, _flag("Stress", "Report sustained stress. On by default.")] = None
    alert_threshold: Annotated[float | None, _flag("Stress", "The level that counts as stress.", "0..1")] = None
    alert_hysteresis: Annotated[float | None, _flag("Stress", "How far under it an alert clears.", "0..1")] = None
    alert_seconds: Annotated[float | None, _flag("Stress", "Speech that raises or clears one.", "SECONDS")] = None
    speakers: Annotated[list[str] | None, _flag("Speakers", "Enrolled names to choose among.", "A,B")] = None
    diarize: Annotated[bool | None, _flag("Speakers", "Tell the voices apart, with nobody enrolled.")] = None
    speaker_method: Annotated[
        Literal["default", "hmm1", "hmm2", "hmm3"] | None,
        _flag("Speakers", "The model's own, or an HMM of order 1 to 3."),
    ] = None

    def options(self) -> "Options":
        """All but the model, which here may be a path."""
        from stentor.clients.phrase_file import is_jsgf, phrases_in
        from stentor.engine.errors import GrammarError, OptionsError
        from stentor.engine.options import Options
        from stentor.models.data.text_file import read_text

        if (self.encoding is None) != (self.rate is None):
            raise CommandError("a file with no header needs both --encoding and --rate")
        phrases = comma_list(self.phrases)
        grammar = self.grammar and read_text(self.grammar, GrammarError)
        for phrase in phrases or []:
            if phrase.lower().endswith((".txt", ".csv", ".tsv", ".json", ".jsgf", ".gram")):
                raise CommandError(f"--phrases takes the phrases themselves; give {phrase} to --phrases-file")
        if self.phrases_file:
            text = read_text(self.phrases_file, OptionsError)
            if is_jsgf(text) and grammar is None:
                grammar = text
            else:
                phrases = [*(phrases or []), *phrases_in(text, self.phrases_file)]
        keywords: object = comma_list(self.keywords)
        if self.keyword_confidence:
            confidences = _pairs(self.keyword_confidence, "--keyword-confidence", "PHRASE=0..1", "help=0.4")
            keywords = dict.fromkeys(comma_list(self.keywords) or ()) | dict(confidences)
        alert = _given(threshold=self.alert_threshold, hysteresis=self.alert_hysteresis, seconds=self.alert_seconds)
        endpoint = _pairs(comma_list(self.endpoint) or [], "--endpoint", "NAME=SECONDS", "complete=0.5")
        fields = _given(
            option_set=self.option_set,
            tracks=self.tracks,
            raw=self.encoding and {"encoding": self.encoding, "sample_rate": self.rate},
            phrases=phrases,
            grammar=grammar,
            keywords=keywords,
            wake=comma_list(self.wake),
            wake_seconds=self.wake_seconds,
            fillers=comma_list(self.fillers),
            endpoint=dict(endpoint) or None,
            pronunciations=_pronunciations(self.pronounce or []) or None,
            min_confidence=self.min_confidence,
            alternatives=self.alternatives,
            transcribe=self.transcribe,
            speakers=comma_list(self.speakers),
            diarize=self.diarize,
            speaker_method=self.speaker_method,
            stress=self.stress,
            trace=self.trace,
            prosody=self.prosody,
            alert=alert if alert or self.alert else None,
        )
        return Options.parse(fields | ({"alert": None} if self.alert is False else {}))

    def served_options(self) -> "Options":
        """With the model, as an installed one's name."""
        return self.options().replaced(_given(model=self.model))


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def with_listening_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of `Listening` in place of the command's `listening` parameter."""
    shared = inspect.signature(Listening).parameters
    parameters = {**inspect.signature(command).parameters, **shared}
    del parameters["listening"]

    @wraps(command)
    def gathered(**values: Any) -> None:
        listening = Listening(**{name: values.pop(name) for name in shared})
        command(listening=listening, **values)

    gathered.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    vars(gathered)["__signature__"] = inspect.Signature(list(parameters.values()))
    return gathered


def comma_list(values: list[str] | None) -> list[str] | None:
    """The items of a flag that takes `A,B` and may be repeated."""
    if values is None:
        return None
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def _pairs(entries: list[str], flag: str, form: str, example: str) -> list[tuple[str, str]]:
    for entry in entries:
        if "=" not in entry:
            raise CommandError(f"{flag} takes {form}, such as {example!r}, not {entry!r}")
    return [(name.strip(), value.strip()) for name, _, value in (entry.rpartition("=") for entry in entries)]


def _pronunciations(entries: list[str]) -> dict[str, list[str]]:
    pronunciations: dict[str, list[str]] = {}
    for word, phones in _pairs(entries, "--pronounce", "WORD=PHONES", "nav=N AE V"):
        pronunciations.setdefault(word, []).append(phones)
    return pronunciations
