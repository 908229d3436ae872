"""A result, track by track, for the formats that lay it along a time axis."""

from typing import NamedTuple

from stentor.engine.events import Alert, Result, Trace, Utterance


class Track(NamedTuple):
    number: int | None  # None unless the tracks were heard apart
    utterances: list[Utterance]
    alerts: list[Alert]
    trace: Trace | None

    @property
    def label(self) -> str:
        return "" if self.number is None else f"track {self.number}"


def tracks_of(result: Result) -> list[Track]:
    utterances, alerts, traces = result["utterances"], result["alerts"], dict(enumerate(result.get("traces", [])))
    numbers = {*traces, *(utterance["track"] for utterance in utterances if "track" in utterance)}
    if not numbers:
        return [Track(None, utterances, alerts, result.get("trace"))]
    return [
        Track(
            number,
            [utterance for utterance in utterances if utterance.get("track") == number],
            [alert for alert in alerts if alert.get("track") == number],
            traces.get(number),
        )
        for number in sorted(numbers)
    ]


def episodes(alerts: list[Alert]) -> list[tuple[Alert, Alert | None]]:
    """Each alert that was raised, with the one that cleared it."""
    found: list[tuple[Alert, Alert | None]] = []
    clearing: dict[tuple[int | None, int | None], Alert] = {}
    for alert in reversed(alerts):
        owner = alert.get("track"), alert.get("voice")
        if alert["state"] == "cleared":
            clearing[owner] = alert
        else:
            found.append((alert, clearing.pop(owner, None)))
    return found[::-1]
