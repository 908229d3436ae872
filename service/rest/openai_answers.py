"""A result in the shapes that OpenAI's transcription call answers in."""

import math
from typing import Any, Literal

import orjson
from fastapi import Response

from stentor.engine.events import Result, Utterance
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
                body["words"] = [word for utterance in utterances for word in utterance["words"]]
        case "diarized_json":
            body |= whole | {"segments": [_speaker_segment(*pair) for pair in enumerate(utterances)]}
    return Json(body | {name: value for name, value in result.items() if name in NATIVE_FIELDS})


def as_events(result: Result, diarized: bool) -> Response:
    """The server-sent events of `stream=true`. They go out together, so that an error can still have its status."""
    events: list[dict[str, Any]] = []
    space = ""
    for number, utterance in enumerate(result["utterances"]):
        if utterance["text"]:
            delta = {"type": "transcript.text.delta", "delta": space + utterance["text"]}
            events.append(delta | ({"segment_id": f"seg_{number}"} if diarized else {}))
            space = " "
        if diarized:
            events.append(_speaker_segment(number, utterance))
    events.append({"type": "transcript.text.done", "text": _text(result)})
    body = b"".join(b"data: %b\n\n" % line for line in [*map(orjson.dumps, events), b"[DONE]"])
    return Response(body, media_type="text/event-stream")


def _text(result: Result) -> str:
    return " ".join(utterance["text"] for utterance in result["utterances"] if utterance["text"])


def _segment(number: int, utterance: Utterance) -> dict[str, Any]:
    """Whisper's own figures are given values that its usual filters pass."""
    return {
        "id": number,
        "start": utterance["start"],
        "end": utterance["end"],
        "text": utterance["text"],
        "avg_logprob": round(math.log(max(utterance["confidence"], _LEAST_CONFIDENCE)), 4),
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "compression_ratio": 1.0,
        "no_speech_prob": 0.0,
        "stress": utterance["stress"],
        "speaker": utterance["speaker"],
    }


def _speaker_segment(number: int, utterance: Utterance) -> dict[str, Any]:
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{number}",
        "start": utterance["start"],
        "end": utterance["end"],
        "text": utterance["text"],
        "speaker": (utterance["speaker"] and utterance["speaker"]["name"]) or UNKNOWN_SPEAKER,
        "stress": utterance["stress"],
    }
