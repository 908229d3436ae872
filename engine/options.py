"""The one options object of Python, REST and WebSocket."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    ValidationError,
    model_validator,
)

from stentor.engine.errors import OptionsError

MAX_PHRASES = 20_000
MAX_PHRASE_LENGTH = 500
MAX_GRAMMAR_LENGTH = 1_000_000
LOWEST_RATE, HIGHEST_RATE = 4_000, 192_000
MAX_SHORT_LIST = 100
LONGEST_UTTERANCE = 20.0
DEFAULT_FILLERS = ("uh", "um", "er", "ah", "okay", "please", "now")
SET_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_PHRASE_LENGTH)]
Probability = Annotated[float, Field(ge=0, le=1)]
Encoding = Literal["pcm_s16le", "pcm_f32le", "mulaw", "alaw"]
SpeakerMethod = Literal["default", "hmm1", "hmm2", "hmm3"]
Silence = Annotated[float, Field(ge=0.03, le=10)]
Keywords = Annotated[
    Annotated[tuple[Phrase, ...], Field(max_length=MAX_PHRASES, fail_fast=True), Tag("list")]
    | Annotated[dict[Phrase, Probability | None], Field(max_length=MAX_PHRASES, fail_fast=True), Tag("map")],
    Discriminator(lambda given: "map" if isinstance(given, Mapping) else "list"),
]


class Endpointing(BaseModel):
    """When an utterance ends, in seconds. All but `longest` are trailing silences, chosen by the words so far."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    complete: Silence = Field(default=0.27, description="They finish the grammar, and nothing can follow.")
    extensible: Silence = Field(default=0.9, description="They finish it, but more could follow.")
    incomplete: Silence = Field(default=1.8, description="They only start a phrase.")
    # Any less, and other speech falls into scraps that sound like commands.
    outside: Silence = Field(default=0.54, description="They lie outside the grammar.")
    longest: float = Field(
        default=LONGEST_UTTERANCE, ge=2, le=LONGEST_UTTERANCE, description="Longer speech is cut at its best pause."
    )


class Alerting(BaseModel):
    """When sustained stress raises an alert, and when the alert clears."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    threshold: Probability = Field(default=0.6, description="Speech at or above this level counts towards an alert.")
    hysteresis: Probability = Field(
        default=0.3, description="Speech this far under the threshold counts towards clearing it."
    )
    seconds: float = Field(
        default=3.0,
        gt=0,
        le=600,
        description="How much such speech raises or clears it. Speech far over the threshold counts up to eight times.",
    )


class RawAudio(BaseModel):
    """One track of samples, with no header."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: Encoding
    sample_rate: int = Field(ge=LOWEST_RATE, le=HIGHEST_RATE)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    option_set: str | None = Field(
        None, pattern=SET_NAME, description="A set stored on the server. The other fields given here replace its own."
    )
    model: str | None = Field(None, description="An installed model's name. Default: `en`.")
    phrases: tuple[Phrase, ...] | None = Field(
        None,
        min_length=1,
        max_length=MAX_PHRASES,
        fail_fast=True,
        description="An utterance must be one of these. Default: any sequence of the model's own commands.",
    )
    grammar: str | None = Field(None, max_length=MAX_GRAMMAR_LENGTH, description="JSGF text, in place of `phrases`.")
    keywords: Keywords = Field(
        (), description="Phrases to spot inside any speech: a list, or a map from each to its least confidence."
    )
    wake: tuple[Phrase, ...] = Field(
        (), max_length=MAX_SHORT_LIST, fail_fast=True, description="A command counts only just after one of these."
    )
    wake_seconds: float = Field(4.0, gt=0, le=60, description="How long after a wake phrase a command may start.")
    fillers: tuple[Phrase, ...] | None = Field(
        None,
        max_length=MAX_SHORT_LIST,
        fail_fast=True,
        description=f"Phrases allowed before and after any command. Default: {', '.join(DEFAULT_FILLERS)}.",
    )
    endpoint: Endpointing = Field(Endpointing(), description="The silences that end an utterance.")
    pronunciations: dict[
        Phrase, Phrase | Annotated[tuple[Phrase, ...], Field(min_length=1, max_length=8, fail_fast=True)]
    ] = Field(
        default_factory=dict,
        max_length=MAX_PHRASES,
        fail_fast=True,
        description='Your own, in ARPAbet, one or several for a word: `{"nav": "N AE V"}`.',
    )
    min_confidence: Probability | None = Field(None, description="Reject matches under this. Default: the model's.")
    alternatives: int = Field(0, ge=0, le=10, description="How many of the best texts to list, best first.")
    transcribe: bool = Field(False, description="True: each utterance has a free `transcript`, with word times.")
    speakers: tuple[str, ...] | None = Field(
        None, fail_fast=True, description="Enrolled names to choose among. Default: all."
    )
    speaker_method: SpeakerMethod = Field("default", description="The model's own, or an HMM of order 1 to 3.")
    diarize: bool = Field(False, description="True: each utterance has one speaker, and a `voice`.")
    stress: bool = Field(True, description="False: no style, level, trace or alert is reported.")
    trace: bool | None = Field(None, description="The per-frame trace. Default: true on a stream, false on a file.")
    prosody: bool = Field(False, description="Each utterance's pitch, intensity and speaking rate.")
    tracks: Literal["mix", "split", "auto"] = Field(
        "mix", description="Split: hear each track of a file apart. Auto: only if they are the two sides of a call."
    )
    raw: RawAudio | None = Field(None, description="What a file with no header holds, such as Asterisk's `.ulaw`.")
    alert: Alerting | None = Field(Alerting(), description="Null: no alerts.")

    @model_validator(mode="after")
    def _one_grammar(self) -> Self:
        if self.phrases is not None and self.grammar is not None:
            raise ValueError("give `phrases` or `grammar`, not both")
        return self

    def replaced(self, changes: Mapping[str, Any]) -> Self:
        """With the fields that `changes` names replaced. `phrases` and `grammar` each replace the other too."""
        kept = self.model_dump(exclude_unset=True)
        if "phrases" in changes or "grammar" in changes:
            kept |= {"phrases": None, "grammar": None}
        return self.parse(kept | dict(changes))

    @classmethod
    def parse(cls, fields: object) -> Self:
        """From JSON text or a mapping, with a one-line error."""
        try:
            return cls.model_validate_json(fields) if isinstance(fields, str | bytes) else cls.model_validate(fields)
        except ValidationError as error:
            raise OptionsError(describe(error, "options")) from None


def describe(error: ValidationError, subject: str) -> str:
    """The first few faults, each with the path of its field."""
    if error.error_count() > 1000:  # listing them takes seconds
        return f"{subject}: {error.error_count()} fields are unknown or wrong"
    return describe_faults(error.errors(), subject)


def describe_faults(faults: Sequence[Mapping[str, Any]], subject: str) -> str:
    return "; ".join(
        ".".join([subject, *(str(step)[:60] for step in fault["loc"])])
        + ": "
        + ("unknown field" if fault["type"] == "extra_forbidden" else fault["msg"])
        for fault in faults[:3]
    )
