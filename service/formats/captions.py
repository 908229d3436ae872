"""One cue for each utterance: WebVTT and SRT. An utterance with no text, style or name has none."""

from html import escape

from stentor.engine.events import Result, Utterance, said, said_by

# SRT has no escapes, and players obey <tags> and {codes}.
_LOOKALIKES = str.maketrans("<>{}", "\u2039\u203a()")


def webvtt(result: Result) -> str:
    cues = ["WEBVTT\n"]
    for utterance in result["utterances"]:
        name, style = _name(utterance), _style(utterance)
        voice = f"<v {escape(name, quote=False)}>" if name else ""
        if text := _caption([style], said(utterance)) or _caption([name], ""):
            cues.append(f"{_times(utterance, '.')}\n{voice}{escape(text, quote=False)}\n")
    return "\n".join(cues)


def subrip(result: Result) -> str:
    cues: list[str] = []
    for utterance in result["utterances"]:
        if text := _caption([_name(utterance), _style(utterance)], said(utterance)):
            cues.append(f"{len(cues) + 1}\n{_times(utterance, ',')}\n{text.translate(_LOOKALIKES)}\n\n")
    return "".join(cues)


def _caption(notes: list[str], text: str) -> str:
    """As subtitles for the deaf have it: `[ada, angry] turn left`."""
    note = ", ".join(filter(None, notes))
    return _one_line(f"[{note}] {text}" if note else text)


def _name(utterance: Utterance) -> str:
    return _one_line(said_by(utterance))


def _style(utterance: Utterance) -> str:
    return utterance["stress"]["style"] if utterance["stress"] else ""


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _times(utterance: Utterance, point: str) -> str:
    start = round(utterance["start"] * 1000)
    end = max(round(utterance["end"] * 1000), start + 1)  # a cue must last
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}" for ms in (start, end)
    )
