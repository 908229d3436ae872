"""Stress alerts: a cumulative sum of evidence (Page's CUSUM) for each voice."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stentor.engine.events import AlertEvent, Utterance, Word, said_words
from stentor.engine.options import Alerting
from stentor.engine.recency import most_recent
from stentor.engine.windows import Window

SURENESS = 0.6  # speech counts by this power of the ratio between its odds and the threshold's
MOST_WEIGHT = 8.0
CONTEXT_SECONDS = 3.0  # an alert quotes the words from so long before its span
MOST_WORDS = 120  # more than the longest utterance holds


def weight(level: float, rule: Alerting, is_raised: bool) -> float:
    """What a second of speech at this level adds to the evidence for a change of state, in seconds."""
    calm = rule.threshold - rule.hysteresis
    if is_raised:
        return 1.0 if level <= calm else -min((level - calm) / max(rule.hysteresis, 1e-6), 1.0)
    if level < rule.threshold:
        return -min((rule.threshold - level) / max(rule.hysteresis, 1e-6), 1.0)
    return min(math.pow(_odds(level) / _odds(rule.threshold), SURENESS), MOST_WEIGHT)


def _odds(probability: float) -> float:
    return (probability + 1e-6) / (1 - probability + 1e-6)


class Change(NamedTuple):
    is_raised: bool
    window: Window  # that decided it
    start: float
    end: float


class Alarm:
    """One voice's. Pauses neither count nor interrupt, so a string of short shouts raises it too."""

    def __init__(self) -> None:
        self._is_raised, self._evidence = False, 0.0
        self._start = self._end = 0.0  # of the stressed speech behind the evidence, or behind the alert
        self.words: deque[Word] = deque(maxlen=MOST_WORDS)
        self.keywords: deque[Word] = deque(maxlen=MOST_WORDS)

    def hear(self, rule: Alerting, window: Window) -> Change | None:
        if not self._is_raised and not self._evidence:
            self._start = window.start
        if window.level >= rule.threshold:
            self._end = window.end
        self._evidence = max(self._evidence + window.seconds * weight(window.level, rule, self._is_raised), 0.0)
        if self._evidence < rule.seconds - 1e-6:
            return None
        self._is_raised, self._evidence = not self._is_raised, 0.0
        return Change(self._is_raised, window, self._start, self._end)


class Alarms:
    """One stream's."""

    def __init__(self) -> None:
        self._alarms: dict[int | None, Alarm] = {}
        self._judged = 0.0  # seconds; what lies before has been counted

    def hear(self, rule: Alerting, utterance: Utterance, windows: Sequence[Window]) -> list[AlertEvent]:
        alarm = most_recent(self._alarms, utterance.get("voice"), Alarm)
        events = [_event(alarm, change, utterance) for change in self._changes(alarm, rule, utterance, windows)]
        alarm.words += said_words(utterance)
        alarm.keywords += utterance.get("keywords", [])
        return events

    def hear_unfinished(
        self, rule: Alerting, draft: Utterance, windows: Sequence[Window], add_words: Callable[[], None]
    ) -> list[AlertEvent]:
        """Of an utterance so far. Its words are costly, so `add_words` is called only if an alert needs them."""
        alarm = most_recent(self._alarms, draft.get("voice"), Alarm)
        if changes := list(self._changes(alarm, rule, draft, windows)):
            add_words()
        return [_event(alarm, change, draft) for change in changes]

    def _changes(self, alarm: Alarm, rule: Alerting, heard: Utterance, windows: Sequence[Window]) -> Iterator[Change]:
        for window in windows:
            if window.end > self._judged:
                start, self._judged = max(window.start, self._judged), window.end
                seconds = window.seconds * (window.end - start) / (window.end - window.start)
                start, end = (min(max(time, heard["start"]), heard["end"]) for time in (start, window.end))
                if change := alarm.hear(rule, Window(start, end, seconds, window.level)):
                    yield change


def _event(alarm: Alarm, change: Change, utterance: Utterance) -> AlertEvent:
    around, speaker = (change.start - CONTEXT_SECONDS, change.window.end + CONTEXT_SECONDS), utterance["speaker"]
    event: AlertEvent = {
        "type": "alert",
        "state": "raised" if change.is_raised else "cleared",
        "time": change.window.end,
        "level": change.window.level,
        "start": change.start,
        "end": change.end,
        "text": " ".join(word["word"] for word in _between([*alarm.words, *said_words(utterance)], *around)),
        "speaker": speaker["name"] if speaker else None,
    }
    if "keywords" in utterance:
        event["keywords"] = _between([*alarm.keywords, *utterance["keywords"]], *around)
    if "voice" in utterance:
        event["voice"] = utterance["voice"]
    return event


def _between(words: Sequence[Word], start: float, end: float) -> list[Word]:
    return [word for word in words if word["end"] > start and word["start"] < end][-MOST_WORDS:]
