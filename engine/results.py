"""A stream's events, gathered into a file's result."""

from collections.abc import Iterable, Sequence
from typing import cast

from stentor.engine.events import Alert, Event, Result, Trace, Utterance
from stentor.engine.summary import summary_of


class TrackResult:
    def __init__(self) -> None:
        self.duration = 0.0
        self.utterances: list[Utterance] = []
        self.alerts: list[Alert] = []
        self.trace: Trace = {"start": 0.0, "end": 0.0, "path": [], "scores": [], "level": []}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event["type"] == "trace":
                self.trace["end"] = event["end"]
                self.trace["path"] += event["path"]
                self.trace["scores"] += event["scores"]
                self.trace["level"] += event["level"]
            elif event["type"] == "final":
                self.utterances.append(cast(Utterance, _untyped(event)))
            elif event["type"] == "alert":
                self.alerts.append(cast(Alert, _untyped(event)))
            elif event["type"] == "done":
                self.duration = event["duration"]


def _untyped(event: Event) -> dict[str, object]:
    return {key: value for key, value in event.items() if key != "type"}


def _number_voices_apart(events: Sequence[Utterance | Alert]) -> None:
    """Each track counts its own voices from 0, but a number must mean one person in the whole file."""
    numbers: dict[tuple[int, int], int] = {}
    for each in events:
        if (voice := each.get("voice")) is not None:
            each["voice"] = numbers.setdefault((each["track"], voice), len(numbers))


def result_of(
    tracks: Sequence[TrackResult], styles: list[str], frame_step: float, trace: bool, split: bool, warnings: list[str]
) -> Result:
    if split:
        for number, track in enumerate(tracks):
            for utterance in track.utterances:
                utterance["track"] = number
            for alert in track.alerts:
                alert["track"] = number
    utterances = sorted((heard for track in tracks for heard in track.utterances), key=lambda heard: heard["start"])
    alerts = sorted((alert for track in tracks for alert in track.alerts), key=lambda alert: alert["time"])
    if split:
        _number_voices_apart([*utterances, *alerts])
    result: Result = {
        "duration": tracks[0].duration,
        "styles": styles,
        "frame_step": frame_step,
        "utterances": utterances,
        "alerts": alerts,
        "summary": summary_of(utterances, alerts, len(tracks) * split),
        "warnings": warnings,
    }
    if trace and split:
        result["traces"] = [track.trace for track in tracks]
    elif trace:
        result["trace"] = tracks[0].trace
    return result
