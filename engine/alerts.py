"""Stress alerts: a cumulative sum of evidence (Page's CUSUM) for each voice."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

from stentor.engine.events import AlertEvent, Utterance, Word, said_words
from stentor.engine.options import Alerting
from stentor.engine.recency import most_recent
from stentor.engine.windows import Window

MOST_WEIGHT = 4.0  # how many times over the surest speech counts
CONTEXT_SECONDS = 3.0  # an alert quotes the words from so long before its span
MOST_WORDS = 120  # more than the longest utterance holds


def weight(level: float, rule: Alerting, is_raised: bool) -> float:
    """What a second of speech at this level adds to the evidence for a change of state, in seconds."""
    calm = rule.threshold - rule.hysteresis
    if is_raised:
        return 1.0 if level <= calm else -min((level - calm) / max(rule.hysteresis, 1e-6), 1.0)
    if level < rule.threshold:
        return -min((rule.threshold - level) / max(rule.hysteresis, 1e-6), 1.0)
    return min(1 + _log_odds(level) - _log_odds(rule.threshold), MOST_WEIGHT)


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-6) / (1 - probability + 1e-6))


class Alarm:
    """One voice's. Pauses neither count nor interrupt, so a string of short shouts raises it too."""

    def __init__(self) -> None:
        self.is_raised, self._evidence = False, 0.0
        self.start = self.end = 0.0  # of the stressed speech behind the evidence, or behind the alert
        self.words: deque[Word] = deque(maxlen=MOST_WORDS)
        self.keywords: deque[Word] = deque(maxlen=MOST_WORDS)

    def changes(self, rule: Alerting, window: Window) -> bool:
        if not self.is_raised and not self._evidence:
            self.start = window.start
        if window.level >= rule.threshold:
            self.end = window.end
        self._evidence = max(self._evidence + window.seconds * weight(window.level, rule, self.is_raised), 0.0)
        if self._evidence < rule.seconds - 1e-6:
            return False
        self.is_raised, self._evidence = not self.is_raised, 0.0
        return True


class Alarms:
    """One stream's."""

    def __init__(self) -> None:
        self._alarms: dict[int | None, Alarm] = {}

    def hear(self, rule: Alerting, utterance: Utterance, windows: Sequence[Window]) -> Iterator[AlertEvent]:
        alarm = most_recent(self._alarms, utterance.get("voice"), Alarm)
        alarm.words += said_words(utterance)
        alarm.keywords += utterance.get("keywords", [])
        for window in windows:
            start, end = (min(max(time, utterance["start"]), utterance["end"]) for time in window[:2])
            if alarm.changes(rule, window._replace(start=start, end=end)):
                yield _event(alarm, utterance, end, window.level)


def _event(alarm: Alarm, utterance: Utterance, time: float, level: float) -> AlertEvent:
    since, speaker = alarm.start - CONTEXT_SECONDS, utterance["speaker"]
    event: AlertEvent = {
        "type": "alert",
        "state": "raised" if alarm.is_raised else "cleared",
        "time": time,
        "level": level,
        "start": alarm.start,
        "end": alarm.end,
        "text": " ".join(word["word"] for word in _between(alarm.words, since, time + CONTEXT_SECONDS)),
        "speaker": speaker["name"] if speaker else None,
    }
    if "keywords" in utterance:
        event["keywords"] = _between(alarm.keywords, since, time + CONTEXT_SECONDS)
    if "voice" in utterance:
        event["voice"] = utterance["voice"]
    return event


def _between(words: Sequence[Word], start: float, end: float) -> list[Word]:
    return [word for word in words if word["end"] > start and word["start"] < end]
