"""A call in a few figures, for whoever chooses which to review: from its utterances and alerts, in flat memory."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import cast

from stentor.engine.events import Alert, Event, Figures, Moment, Summary, Utterance, VoiceSummary, said
from stentor.engine.recency import most_recent

SUSTAINED_SECONDS = 5.0
MOST_MOMENTS = 5
SHORTEST_SECONDS = 0.01  # an utterance counts as at least this long


class Sustained:
    """The highest mean level over SUSTAINED_SECONDS of one person's speech. What is missing counts as calm."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()
        self.highest = 0.0

    def add(self, seconds: float, level: float) -> None:
        # The best stretch starts or ends where an utterance does, so the sum is read at each such point.
        recent, left = self._recent or deque([(SUSTAINED_SECONDS, 0.0)]), min(seconds, SUSTAINED_SECONDS)
        while left > 1e-9:
            oldest, oldest_level = recent.popleft()
            step = min(oldest, left)
            if oldest > step:
                recent.appendleft((oldest - step, oldest_level))
            joined = recent.pop()[0] if recent and recent[-1][1] == level else 0.0
            recent.append((joined + step, level))
            left -= step
            self.highest = max(self.highest, sum(length * each for length, each in recent) / SUSTAINED_SECONDS)
        self._recent = recent


class Tally:
    """Of a voice, a track or the whole."""

    def __init__(self) -> None:
        self.speaker: str | None = None
        self.sustained = Sustained()  # of a voice; the others take their voices' highest
        self.alerts = self._utterances = 0
        self._talk = self._judged = self._stress = self._peak = self._sustained = 0.0
        self._keywords: Counter[str] = Counter()
        self._moments: list[Moment] = []

    def add(self, utterance: Utterance, sustained: float) -> None:
        self._utterances += 1
        self._talk += utterance["end"] - utterance["start"]
        self._keywords.update(keyword["word"] for keyword in utterance.get("keywords", []))
        self.speaker = utterance["speaker"]["name"] if utterance["speaker"] else None
        if not (stress := utterance["stress"]):
            return
        peak = stress.get("peak", stress["level"])
        self._judged += _seconds(utterance)
        self._stress += _seconds(utterance) * stress["level"]
        self._peak, self._sustained = max(self._peak, peak), max(self._sustained, sustained)
        if len(self._moments) < MOST_MOMENTS or peak > self._moments[-1]["level"]:
            moments = [*self._moments, _moment(utterance, peak, stress["style"])]
            self._moments = sorted(moments, key=lambda moment: -moment["level"])[:MOST_MOMENTS]

    def figures(self) -> Figures:
        mean, sustained = round(self._stress / (self._judged or 1), 4), round(self._sustained, 4)
        return {
            "talk_time": round(self._talk, 3),
            "utterances": self._utterances,
            "stress": {"mean": mean, "sustained": sustained, "peak": self._peak} if self._judged else None,
            "alerts": self.alerts,
            "keywords": dict(self._keywords.most_common()),
            "moments": [moment.copy() for moment in self._moments],
        }


class Summarizer:
    """Give it a stream's events as they come, and ask for the summary so far at any time."""

    def __init__(self, tracks: int = 0) -> None:
        """`tracks` is how many were heard apart, if any were."""
        self._whole, self._tracks = Tally(), [Tally() for _ in range(tracks)]
        self._voices: dict[tuple[int | None, int | None], Tally] = {}  # by track and voice
        self._has_voices = False

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event["type"] == "final":
                self.add_utterance(event)
            elif event["type"] == "alert":
                self.add_alert(event)

    def add_utterance(self, utterance: Utterance) -> None:
        self._has_voices |= "voice" in utterance
        own, *others = self._tallies(utterance)
        if stress := utterance["stress"]:
            own.sustained.add(_seconds(utterance), stress["level"])
        for tally in (own, *others):
            tally.add(utterance, own.sustained.highest)

    def add_alert(self, alert: Alert) -> None:
        for tally in self._tallies(alert):
            tally.alerts += alert["state"] == "raised"

    def summary(self) -> Summary:
        summary = cast(Summary, self._whole.figures())
        if self._tracks:
            summary["tracks"] = [{"track": number, **tally.figures()} for number, tally in enumerate(self._tracks)]
        if self._has_voices:
            voices = [
                _voice(track, voice, tally) for (track, voice), tally in self._voices.items() if voice is not None
            ]
            summary["voices"] = sorted(voices, key=lambda each: each["voice"])
        return summary

    def _tallies(self, item: Utterance | Alert) -> list[Tally]:
        track = item.get("track")
        own = most_recent(self._voices, (track, item.get("voice")), Tally)
        return [own, self._whole, *([] if track is None else self._tracks[track : track + 1])]


def summary_of(utterances: Iterable[Utterance], alerts: Iterable[Alert], tracks: int = 0) -> Summary:
    """`tracks` counts those heard apart, since one may hold no speech."""
    items: list[tuple[float, bool, Utterance | Alert]] = [(each["start"], False, each) for each in utterances]
    items += [(each["time"], True, each) for each in alerts]
    summarizer = Summarizer(max([tracks, *(item.get("track", -1) + 1 for _, _, item in items)]))
    for _, is_alert, item in sorted(items, key=lambda entry: entry[:2]):
        if is_alert:
            summarizer.add_alert(cast(Alert, item))
        else:
            summarizer.add_utterance(cast(Utterance, item))
    return summarizer.summary()


def _seconds(utterance: Utterance) -> float:
    return max(utterance["end"] - utterance["start"], SHORTEST_SECONDS)


def _moment(utterance: Utterance, level: float, style: str) -> Moment:
    text = said(utterance) or " ".join(keyword["word"] for keyword in utterance.get("keywords", []))
    moment: Moment = {
        "start": utterance["start"],
        "end": utterance["end"],
        "level": level,
        "style": style,
        "text": text,
    }
    if "voice" in utterance:
        moment["voice"] = utterance["voice"]
    if "track" in utterance:
        moment["track"] = utterance["track"]
    return moment


def _voice(track: int | None, voice: int, tally: Tally) -> VoiceSummary:
    summary = cast(VoiceSummary, {"voice": voice, "speaker": tally.speaker, **tally.figures()})
    if track is not None:
        summary["track"] = track
    return summary
