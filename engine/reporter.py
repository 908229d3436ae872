"""Writes what was accepted or rejected as keyword events and final results."""

import copy
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from stentor.engine.alerts import Alarms
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Span, Voice
from stentor.engine.events import AlertEvent, Alternative, Event, FinalEvent, KeywordEvent, Speaker, Stress, Word
from stentor.engine.grammar.word_graph import ANY_WORDS
from stentor.engine.passes import Reading, candidates, readings, unmatched
from stentor.engine.prosody import ProsodyMeter
from stentor.engine.recency import most_recent
from stentor.engine.spotting import end_of
from stentor.engine.transcripts import Transcripts
from stentor.engine.windows import Window, windows_of

WAKES_KEPT = 4  # a false one inside a command must not hide the true one before it


class Spotted(NamedTuple):
    hypothesis: Hypothesis
    word: Word

    @property
    def middle(self) -> int:
        return (self.hypothesis.segment.first + self.hypothesis.segment.stop) // 2


class Reporter:
    """One stream's, called in the order of the audio. All that depends on an earlier second pass is kept here."""

    def __init__(self) -> None:
        self._spotted: list[Spotted] = []  # reported, but in no final yet
        self._last_keyword: Word | None = None
        self._wake_ends: deque[int] = deque(maxlen=WAKES_KEPT)
        self._last_end = 0.0
        self._voices: dict[int, int] = {}  # by the diarizer's labels, some of which may never be reported
        self._numbers = count()
        self._alarms, self._prosody, self._transcripts = Alarms(), ProsodyMeter(), Transcripts()

    def __call__(self, configuration: Configuration, decoding: Decoding, stop: int, duration: float) -> Sequence[Event]:
        """Of a keyword window, or of an utterance that lasts until frame `stop`."""
        if decoding.keyword_ends is not None:
            return self._keywords(configuration, decoding, duration)
        if decoding.is_unfinished:
            return self._early_alerts(configuration, decoding, stop, duration)
        found = self._readings(configuration, decoding)
        own = [spotted for spotted in self._spotted if spotted.middle < stop]
        self._spotted = [spotted for spotted in self._spotted if spotted.middle >= stop]
        if own and not found:  # a second pass has heard what the first took for no speech
            found = [Reading(decoding, decoding.filler or own[0].hypothesis)]
        if decoding.turn:
            found = _with_edges(found, decoding.turn)
        shares: list[list[Word]] = [[] for _ in found]
        for spotted in own:
            shares[sum(reading.speech.segment.first <= spotted.middle for reading in found[1:])].append(spotted.word)
        finals = [
            self._final(configuration, *pair, decoding.voice, duration) for pair in zip(found, shares, strict=True)
        ]
        if finals and configuration.options.transcribe:
            self._transcripts.add(configuration, decoding.segment, finals)
        events: list[Event] = []
        for reading, final in zip(found, finals, strict=True):
            if configuration.options.prosody:
                final["prosody"] = self._prosody.measure(configuration, decoding.segment, final)
            events += [final, *self._judge_stress(configuration, reading, final)]
        return events

    def _judge_stress(self, configuration: Configuration, reading: Reading, final: FinalEvent) -> list[AlertEvent]:
        """Fills in the final's `stress`."""
        options = configuration.options
        if not options.stress or not (judged := _stress(configuration, reading, final["speaker"])):
            return []
        final["stress"], windows = judged
        return self._alarms.hear(options.alert, final, windows) if options.alert else []

    def _early_alerts(
        self, configuration: Configuration, so_far: Decoding, stop: int, duration: float
    ) -> list[AlertEvent]:
        rule, last_end = configuration.options.alert, self._last_end
        assert rule is not None
        assert so_far.filler is not None
        reading = Reading(so_far, so_far.filler)
        keywords = [spotted.word for spotted in self._spotted if spotted.middle < stop]
        draft = self._final(configuration, reading, keywords, so_far.voice, duration)
        self._last_end = last_end  # the draft is reported to nobody
        if not (judged := _stress(configuration, reading, draft["speaker"])):
            return []

        def add_words() -> None:
            if configuration.options.transcribe:
                copy.copy(self._transcripts).add(configuration, so_far.segment, [draft])

        return self._alarms.hear_unfinished(rule, draft, judged[1], add_words)

    def _keywords(self, configuration: Configuration, window: Decoding, duration: float) -> list[KeywordEvent]:
        found, events = candidates(configuration, window), list[KeywordEvent]()
        for phrase, _ in configuration.confirmed(found, configuration.wake_thresholds):
            self._wake_ends.append(end_of(phrase, configuration.space.topology))
        for keyword, confidence in configuration.confirmed(found, configuration.keyword_thresholds):
            start, end = _times(configuration, keyword, keyword.words, duration)
            last = self._last_keyword
            if last and last["word"] == keyword.text and start < (last["start"] + last["end"]) / 2:
                continue  # the same saying, whose end a later path has moved
            word: Word = {"word": keyword.text, "start": start, "end": end, "confidence": round(confidence, 3)}
            self._spotted.append(Spotted(keyword, word))
            self._last_keyword = word
            events.append({"type": "keyword", **word})
        return events

    def _readings(self, configuration: Configuration, decoding: Decoding) -> list[Reading]:
        """A wake phrase is spent by the first commands after it."""
        if not configuration.options.wake:
            return readings(configuration, decoding)
        first = decoding.extent[0]
        used = [end for end in self._wake_ends if configuration.is_just_after(end, first)]
        if not used:
            return unmatched(configuration, replace(decoding, losses={}))
        found = readings(configuration, decoding)
        if any(reading.match for reading in found):
            for end in used:
                self._wake_ends.remove(end)
        return found

    def _final(
        self, configuration: Configuration, reading: Reading, keywords: list[Word], voice: Voice | None, duration: float
    ) -> FinalEvent:
        options, grammar, (decoding, speech, match, confidence, _) = (
            configuration.options,
            configuration.grammar,
            reading,
        )
        start, end = _extent(configuration, reading, duration)
        if (turn := decoding.turn) and not match:
            start, end = (
                min(start, configuration.seconds(turn.start, duration)),
                configuration.seconds(turn.stop, duration),
            )
        start = max(min([start, *(word["start"] for word in keywords)]), self._last_end)
        end = self._last_end = max(start, end, *(word["end"] for word in keywords))
        speaker = configuration.roster.identify(speech, voice) if configuration.roster else None
        event: FinalEvent = {
            "type": "final",
            "start": start,
            "end": end,
            "text": "",
            "confidence": round(confidence, 3) if match else 0.0,
            "words": _words(configuration, reading, start, end),
            "stress": None,
            "speaker": speaker,
        }
        if options.diarize:
            event["voice"] = most_recent(self._voices, voice.label, self._numbers.__next__) if voice else None
        if options.keywords:
            event["keywords"] = keywords
            if grammar.keywords_only:
                event["words"] = keywords
                event["confidence"] = min((word["confidence"] for word in keywords), default=0.0)
        event["text"] = " ".join(word["word"] for word in event["words"])
        if grammar.meaning:
            meaning = grammar.meaning([span.word for span in match.words]) if match else (None, {}, {})
            event["intent"], event["slots"], event["values"] = meaning
        if options.alternatives:
            event["alternatives"] = _alternatives(decoding.losses, confidence)[: options.alternatives]
        return event


def _with_edges(found: list[Reading], turn: range) -> list[Reading]:
    """The first and the last take the turn's edges."""
    spans = [[reading.speech.segment.first, reading.speech.segment.stop] for reading in found]
    if spans:
        spans[0][0], spans[-1][1] = min(spans[0][0], turn.start), max(spans[-1][1], turn.stop)
    return [r._replace(decoding=replace(r.decoding, turn=range(*span))) for r, span in zip(found, spans, strict=True)]


def _times(
    configuration: Configuration, hypothesis: Hypothesis, words: Sequence[Span], duration: float
) -> tuple[float, float]:
    first, stop = words[0].first + words[0].shifts[0], words[-1].stop + words[-1].shifts[1]
    start, end = (configuration.seconds(hypothesis.segment.first + frame, duration) for frame in (first, stop))
    return start, max(start, end)


def _extent(configuration: Configuration, reading: Reading, duration: float) -> tuple[float, float]:
    speech, space = reading.speech, configuration.space
    if speech.words:
        return _times(configuration, speech, speech.words, duration)
    is_cut_off = speech.segment.stop == reading.decoding.segment.stop
    stop = speech.segment.stop - is_cut_off * space.topology.lateness / space.frame_step
    return configuration.seconds(speech.segment.first, duration), configuration.seconds(stop, duration)


def _words(configuration: Configuration, reading: Reading, start: float, end: float) -> list[Word]:
    """In order, and inside the utterance."""
    if (match := reading.match) is None:
        return []
    words: list[Word] = []
    known = [span for span in match.words if span.word != ANY_WORDS]
    for span, confidence in zip(known, reading.word_confidences, strict=True):
        first, last = (max(time, start) for time in _times(configuration, match, [span], end))
        words.append({"word": span.word, "start": first, "end": last, "confidence": round(float(confidence), 3)})
        start = last
    return words


def _stress(
    configuration: Configuration, reading: Reading, speaker: Speaker | None
) -> tuple[Stress, list[Window]] | None:
    """A known speaker's calm voice helps to tell the style."""
    roster, classifier, styles = configuration.roster, configuration.model.style_classifier, configuration.model.styles
    if classifier is None:
        return None
    baseline = roster.baseline(speaker["name"]) if roster and speaker and speaker["name"] is not None else None
    if (probabilities := reading.decoding.styles) is None:
        probabilities = classifier.probabilities(reading.speech, baseline)
    level = round(float(probabilities @ configuration.space.stressed), 4)
    windows = windows_of(configuration, reading.speech, baseline, level)
    counts = np.bincount(reading.speech.channels + 1, minlength=len(styles) + 1)[1:]
    stress: Stress = {
        "style": styles[int(probabilities.argmax())],
        "level": level,
        "peak": max([level, *(window.level for window in windows)]),
        "scores": dict(zip(styles, probabilities.round(4).tolist(), strict=True)),
        "occupancy": dict(zip(styles, (counts / counts.sum()).round(4).tolist(), strict=True)),
    }
    return stress, windows


def _alternatives(losses: Mapping[str, float], confidence: float) -> list[Alternative]:
    """The others fall short of the best text's confidence by what they lose, and share no more than it leaves."""
    shares = [confidence * math.exp(-loss) for loss in losses.values()]
    scale = min(1.0, (1 - confidence) / max(sum(shares[1:]), 1e-9))
    shares[1:] = [share * scale for share in shares[1:]]
    return [{"text": text, "confidence": round(share, 3)} for text, share in zip(losses, shares, strict=True)]
