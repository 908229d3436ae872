"""A result in the shapes that OpenAI's transcription call answers in."""

import math
from itertools import count, product
from statistics import fmean
from string import ascii_uppercase
from typing import Any, Literal

import orjson
from fastapi import Response

from stentor.engine.events import Result, Utterance, said, said_words
from stentor.service.formats import FORMATS, render
from stentor.service.rest.common import Json

ResponseFormat = Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"]

UNKNOWN_SPEAKER = "unknown"
NATIVE_FIELDS = ("utterances", "alerts", "summary", "warnings")
_LEAST_CONFIDENCE = 1e-4  # JSON has no minus infinity


def in_format(result: Result, format: ResponseFormat, language: str, with_words: bool) -> Response:
    utterances, text = result["utterances"], _text(result)
    body: dict[str, Any] = {"text": text, "usage": {"type": "duration", "seconds": result["duration"]}}
    whole = {"task": "transcribe", "duration": result["duration"]}
    match format:
        case "text":
            return Response(f"{text}\n", media_type="text/plain")
        case "srt" | "vtt":
            words_only = result.copy()
            words_only["utterances"] = [{**utterance, "stress": None, "speaker": None} for utterance in utterances]
            return Response(render(words_only, format), media_type=f"{FORMATS[format].media_type}; charset=utf-8")
        case "verbose_json":
            body |= whole | {"language": language, "segments": [_segment(*pair) for pair in enumerate(utterances)]}
            if with_words:
                body["words"] = [word for utterance in utterances for word in said_words(utterance)]
        case "diarized_json":
            body |= whole | {"segments": _speaker_segments(utterances)}
    return Json(body | {name: value for name, value in result.items() if name in NATIVE_FIELDS})


def as_events(result: Result, diarized: bool) -> Response:
    """The server-sent events of `stream=true`. They go out together, so that an error can still have its status."""
    events: list[dict[str, Any]] = []
    space, segments = "", _speaker_segments(result["utterances"])
    for number, utterance in enumerate(result["utterances"]):
        if text := said(utterance):
            delta = {"type": "transcript.text.delta", "delta": space + text}
            events.append(delta | ({"segment_id": f"seg_{number}"} if diarized else {}))
            space = " "
        if diarized:
            events.append(segments[number])
    events.append({"type": "transcript.text.done", "text": _text(result)})
    body = b"".join(b"data: %b\n\n" % line for line in [*map(orjson.dumps, events), b"[DONE]"])
    return Response(body, media_type="text/event-stream")


def _text(result: Result) -> str:
    return " ".join(filter(None, map(said, result["utterances"])))


def _segment(number: int, utterance: Utterance) -> dict[str, Any]:
    """Whisper's own figures are given values that its usual filters pass."""
    sure = [word["confidence"] for word in utterance.get("transcript_words", [])]
    return {
        "id": number,
        "start": utterance["start"],
        "end": utterance["end"],
        "text": said(utterance),
        "avg_logprob": round(
            fmean(math.log(max(each, _LEAST_CONFIDENCE)) for each in sure or [utterance["confidence"]]), 4
        ),
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "compression_ratio": 1.0,
        "no_speech_prob": 0.0,
        "stress": utterance["stress"],
        "speaker": utterance["speaker"],
    }


def _speaker_segments(utterances: list[Utterance]) -> list[dict[str, Any]]:
    return [
        {
            "type": "transcript.text.segment",
            "id": f"seg_{number}",
            "start": utterance["start"],
            "end": utterance["end"],
            "text": said(utterance),
            "speaker": label,
            "stress": utterance["stress"],
        }
        for number, (utterance, label) in enumerate(zip(utterances, _labels(utterances), strict=True))
    ]


def _labels(utterances: list[Utterance]) -> list[str]:
    """A voice has its last name, which is the surest. Strangers are A, B and so on, in order of appearance."""
    own = [utterance["speaker"] and utterance["speaker"]["name"] for utterance in utterances]
    voices = [utterance.get("voice") for utterance in utterances]
    letters = ("".join(each) for size in count(1) for each in product(ascii_uppercase, repeat=size))
    taken = set(own)
    free = (label for label in letters if label not in taken)
    last = {voice: name for voice, name in zip(voices, own, strict=True) if voice is not None}
    labels = {voice: name or next(free) for voice, name in last.items()}
    return [
        (name or UNKNOWN_SPEAKER) if voice is None else labels[voice] for voice, name in zip(voices, own, strict=True)
    ]
