"""Transcribes an utterance as a whole, and shares its words among the finals that it became."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.events import Utterance, Word
from stentor.engine.model import TimedWord
from stentor.engine.text.normalization import word_key

MARGIN = 0.45  # seconds around the speech, whose faint edges the first pass may have missed
BURST_MARGIN = 0.06  # what lies further from a burst belongs to other utterances
# A pause often falls inside a sentence, so the end of the last utterance is heard again before the next. In seconds.
CONTEXT = 3.0
LONGEST_GAP = 1.5
WORD_LEAD = 0.05


class Transcripts:
    """One stream's, called in the order of the audio."""

    def __init__(self) -> None:
        self._context: Segment | None = None
        self._voice: int | None = None
        self._end = 0.0

    def add(self, configuration: Configuration, segment: Segment, finals: Sequence[Utterance]) -> None:
        assert configuration.model.transcriber is not None
        space, margin = configuration.space, MARGIN if segment.foreground is None else BURST_MARGIN
        start, end, voice = finals[0]["start"], finals[-1]["end"], finals[0].get("voice")
        segment = segment.cut(space.frames(start - margin), space.frames(end + margin))
        expected = [word for final in finals for word in (*final["words"], *final.get("keywords", ()))]
        goes_on = start - self._end < LONGEST_GAP and voice == self._voice and not finals[0]["words"]
        heard = _joined(self._context, segment) if self._context and goes_on else segment
        words = configuration.model.transcriber(heard, expected, configuration.turn)
        words = [word for word in words if word.middle >= segment.first or heard is segment]
        _share(configuration, words, finals)
        late = [word.first for word in words if word.first >= segment.stop - space.frames(CONTEXT)]
        self._context = segment.cut(round(late[0]) - space.frames(WORD_LEAD), segment.stop) if late else None
        self._end, self._voice = end, voice


def _joined(context: Segment, segment: Segment) -> Segment:
    """As though the context had come just before, and as loudly."""
    assert context.samples is not None
    assert segment.samples is not None
    gain = np.abs(segment.samples).max(initial=0) / (np.abs(context.samples).max(initial=0) + 1e-9)
    samples = np.concatenate((context.samples * gain, segment.samples))
    return Segment(segment.first - len(context.frames), np.concatenate((context.frames, segment.frames)), None, samples)


def _share(configuration: Configuration, words: Sequence[TimedWord], finals: Sequence[Utterance]) -> None:
    edges = [(before["end"] + after["start"]) / 2 for before, after in pairwise(finals)]
    shares: list[list[TimedWord]] = [[] for _ in finals]
    for word in words:
        shares[bisect_right(edges, word.middle * configuration.space.frame_step)].append(word)
    for final, share in zip(finals, shares, strict=True):
        own = _reconciled(_inside(configuration, final, share), final["words"])
        final["transcript"], final["transcript_words"] = " ".join(word["word"] for word in own), own


def _reconciled(free: list[Word], matched: Sequence[Word]) -> list[Word]:
    """The grammar's words stand in for none at all. Where the two pair off in time and differ, the surer is kept."""
    if not free:
        return [word.copy() for word in matched]
    if len(free) == len(matched):
        for own, other in zip(free, matched, strict=True):
            is_rival = own["start"] <= (other["start"] + other["end"]) / 2 <= own["end"]
            if (
                is_rival
                and other["confidence"] > own["confidence"]
                and word_key(other["word"]) != word_key(own["word"])
            ):
                own["word"], own["confidence"] = other["word"], other["confidence"]
    return free


def _inside(configuration: Configuration, final: Utterance, words: Sequence[TimedWord]) -> list[Word]:
    """In order, and inside the utterance."""
    timed, end = list[Word](), final["start"]
    for word, first, stop, confidence in words:
        start = max(configuration.seconds(first, final["end"]), end)
        end = max(configuration.seconds(stop, final["end"]), start)
        timed.append({"word": word, "start": start, "end": end, "confidence": round(confidence, 3)})
    return timed
