"""Results and stream events: plain dictionaries, ready for JSON. Times are seconds from the first sample."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12


class Word(TypedDict):
    word: str
    start: float
    end: float
    confidence: float


class Alternative(TypedDict):
    text: str
    confidence: float


class Stress(TypedDict):
    style: str
    level: float
    peak: NotRequired[float]  # the highest level of any window; version 0.1 gave none
    scores: dict[str, float]
    occupancy: dict[str, float]


class RankedSpeaker(TypedDict):
    name: str
    score: float


class Speaker(TypedDict):
    name: str | None
    confidence: float
    ranking: list[RankedSpeaker]


class ProsodyFrames(TypedDict):
    pitch: list[float | None]
    intensity: list[float | None]


class Prosody(TypedDict):
    pitch: float | None  # Hz
    pitch_range: float | None  # semitones
    intensity: float  # dBFS
    relative_intensity: float | None  # dB
    rate: float  # syllables a second
    frames: NotRequired[ProsodyFrames]


class Utterance(TypedDict):
    start: float
    end: float
    text: str
    confidence: float
    words: list[Word]
    intent: NotRequired[str | None]
    slots: NotRequired[dict[str, str]]
    values: NotRequired[dict[str, str | int | float]]
    keywords: NotRequired[list[Word]]
    alternatives: NotRequired[list[Alternative]]
    transcript: NotRequired[str]
    transcript_words: NotRequired[list[Word]]  # joined by spaces, they give the transcript
    prosody: NotRequired[Prosody]
    stress: Stress | None
    speaker: Speaker | None
    voice: NotRequired[int | None]
    track: NotRequired[int]


def said_by(utterance: Utterance) -> str:
    """For a reader: the speaker's name, or else their voice, or else nothing."""
    speaker, voice = utterance["speaker"], utterance.get("voice")
    return (speaker["name"] if speaker else None) or ("" if voice is None else f"voice {voice}")


def said(utterance: Utterance) -> str:
    """What to show a reader: the transcript, or else the grammar's text."""
    return utterance.get("transcript") or utterance["text"]


def said_words(utterance: Utterance) -> list[Word]:
    return utterance.get("transcript_words") or utterance["words"]


class Trace(TypedDict):
    start: float
    end: float
    path: list[int]
    scores: list[list[float]]
    level: list[float]


class Alert(TypedDict):
    state: Literal["raised", "cleared"]
    time: float
    level: float
    # Version 0.1 gave none of these four.
    start: NotRequired[float]
    end: NotRequired[float]
    text: NotRequired[str]
    speaker: NotRequired[str | None]
    keywords: NotRequired[list[Word]]
    voice: NotRequired[int | None]
    track: NotRequired[int]


class Levels(TypedDict):
    mean: float
    sustained: float
    peak: float


class Moment(TypedDict):
    start: float
    end: float
    level: float
    style: str
    text: str
    voice: NotRequired[int | None]
    track: NotRequired[int]


class Figures(TypedDict):
    talk_time: float
    utterances: int
    stress: Levels | None
    alerts: int
    keywords: dict[str, int]
    moments: list[Moment]


class VoiceSummary(Figures):
    voice: int
    speaker: str | None
    track: NotRequired[int]


class TrackSummary(Figures):
    track: int


class Summary(Figures):
    voices: NotRequired[list[VoiceSummary]]
    tracks: NotRequired[list[TrackSummary]]


class Result(TypedDict):
    duration: float
    styles: list[str]
    frame_step: float
    utterances: list[Utterance]
    alerts: list[Alert]
    summary: Summary
    warnings: list[str]  # sentences on what makes the result less than whole or sure, such as lost audio
    trace: NotRequired[Trace]
    traces: NotRequired[list[Trace]]  # in place of `trace`, one for each track that was heard apart


class TraceEvent(Trace):
    type: Literal["trace"]


class PartialEvent(TypedDict):
    type: Literal["partial"]
    start: float
    end: float
    text: str
    keywords: NotRequired[list[str]]
    speaker: Speaker | None


class FinalEvent(Utterance):
    type: Literal["final"]


class KeywordEvent(Word):
    type: Literal["keyword"]


class FlushedEvent(TypedDict):
    type: Literal["flushed"]


class AlertEvent(Alert):
    type: Literal["alert"]


class DoneEvent(TypedDict):
    type: Literal["done"]
    duration: float
    summary: Summary


Event = TraceEvent | PartialEvent | KeywordEvent | FinalEvent | AlertEvent | FlushedEvent | DoneEvent
