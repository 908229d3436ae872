"""NIST's Rich Transcription Time Marked format, which diarization scorers read."""

from pathlib import PurePath

from stentor.engine.events import Result


def rttm(result: Result, file: str | None) -> str:
    """A voice takes its last name, which is its surest. Utterances with neither a voice nor a name are left out."""
    utterances, recording = result["utterances"], _field(PurePath(file or "").stem) or "recording"
    names = {each.get("voice"): each["speaker"]["name"] for each in utterances if each["speaker"]}
    lines = []
    for each in utterances:
        voice, own = each.get("voice"), each["speaker"]["name"] if each["speaker"] else None
        if speaker := _field(own or "" if voice is None else names.get(voice) or f"voice {voice}"):
            span = f"{each.get('track', 0) + 1} {each['start']:.3f} {each['end'] - each['start']:.3f}"
            lines.append(f"SPEAKER {recording} {span} <NA> <NA> {speaker} <NA> <NA>\n")
    return "".join(lines)


def _field(text: str) -> str:
    return "_".join(text.split())
