"""What a search found in a stretch of a stream. Nothing here changes once made, so any thread may go on from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints, Records
from stentor.engine.grammar.word_graph import ANY_WORDS


class Segment(NamedTuple):
    """A stretch of a stream, with a row for each frame. Spectra and samples are kept only if something needs them."""

    first: int  # in frames of the stream
    frames: Records  # the acoustic model names their fields
    spectra: Floats | None = None  # [frames, `MelSpectrum` rows in a frame, bands + 1]
    samples: Floats | None = None  # [frames, samples in a frame]
    foreground: range | None = None  # if given, speech outside these frames is someone else's, and counts as silence
    following: Floats | None = None  # samples after the last frame, where an early endpoint leaves little silence

    @property
    def stop(self) -> int:
        return self.first + len(self.frames)

    @property
    def audio(self) -> Floats:
        """All the samples, in one row."""
        assert self.samples is not None
        return self.samples.ravel() if self.following is None else np.append(self.samples, self.following)

    def cut(self, first: int, stop: int) -> Self:
        first = max(first, self.first)
        rows = slice(first - self.first, stop - self.first)
        spectra, samples = (None if kept is None else kept[rows] for kept in (self.spectra, self.samples))
        following = self.following if stop >= self.stop else None
        return type(self)(first, self.frames[rows], spectra, samples, self.foreground, following)


class Span(NamedTuple):
    word: str
    first: int  # frames from the start of the hypothesis
    stop: int
    shifts: tuple[float, float] = (0.0, 0.0)  # frames from `first` and from `stop` to when it was really said


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One path, from the first frame of speech to the last."""

    segment: Segment
    units: Ints  # [frames], SILENCE in pauses
    channels: Ints  # [frames], -1 in pauses
    words: Sequence[Span] = ()  # none on the filler's path
    lead: float = math.inf  # its score less that of the best other text; inf if none is within the beam
    spotted: bool = False  # a keyword, cut out of other speech
    other_speech: int = 0  # the frames of speech in its utterance that are not its own
    lead_in: float = math.inf  # frames that the search heard before it
    context: Segment | None = None  # the longer segment that it was cut from

    @property
    def frames(self) -> Records:
        return self.segment.frames

    @property
    def speech(self) -> Ints:
        """The places of the frames that are not pauses."""
        return np.flatnonzero(self.channels >= 0).astype(np.int32)

    @property
    def text(self) -> str:
        return " ".join(span.word for span in self.words if span.word != ANY_WORDS)

    @property
    def known(self) -> Self:
        """With the frames of unknown words taken out. It serves only to score the rest."""
        unknown = [span for span in self.words if span.word == ANY_WORDS]
        if not unknown:
            return self
        kept = np.ones(len(self.units), bool)
        for span in unknown:
            kept[span.first : span.stop] = False
        places = [0, *kept.cumsum().tolist()]
        words = [Span(s.word, places[s.first], places[s.stop]) for s in self.words if s.word != ANY_WORDS]
        segment, units, channels = Segment(self.segment.first, self.frames[kept]), self.units[kept], self.channels[kept]
        return replace(self, segment=segment, units=units, channels=channels, words=words, context=None)

    def cut(self, first: int, stop: int) -> Self:
        """The part between these frames of the stream, with the words that lie in it."""
        segment = self.segment.cut(first, stop)
        first, stop = segment.first - self.segment.first, segment.stop - self.segment.first
        inside = [span for span in self.words if first <= span.first and span.stop <= stop]
        words = [span._replace(first=span.first - first, stop=span.stop - first) for span in inside]
        units, channels = self.units[first:stop], self.channels[first:stop]
        return replace(self, segment=segment, units=units, channels=channels, words=words)


class Voice(NamedTuple):
    """One of a stream's speakers, as far as the stream has gone."""

    label: int
    mean: Floats  # the speaker model's statistics of their speech
    seconds: float


@dataclass(frozen=True, eq=False)
class Decoding:
    """The ways to read one utterance, before any is accepted or rejected."""

    segment: Segment  # with some of the silence around the speech
    match: Hypothesis | None  # the best complete path through the grammar
    losses: Mapping[str, float]  # the best texts, with what each scores less than the match
    filler: Hypothesis | None  # the best path outside the grammar, unless it is all silence
    keywords: Sequence[Hypothesis]  # along that path
    near_grammar: bool  # some path through the grammar was never given up, or the speech is no longer than a phrase
    margin: float  # the match's score less the filler's; -inf without a match
    styles: Doubles | None = None  # the probabilities that chose a second pass's channel
    commands: Sequence[range] = ()  # the places of each one's words in the match, unless it is one bare command
    keyword_ends: range | None = None  # if given, this is no utterance: it is heard for the keywords that end here
    voice: Voice | None = None
    turn: range | None = None  # with `diarize`: the frames of the speech and of the sound at its edges
    is_unfinished: bool = False  # the utterance goes on: this is heard for an alert that should not wait for its end

    @property
    def extent(self) -> tuple[int, int]:
        """The first frame that either path takes for speech, and the one after the last."""
        found = [path.segment for path in (self.match, self.filler) if path]
        return min((s.first for s in found), default=self.segment.stop), max((s.stop for s in found), default=0)

    @property
    def best(self) -> Hypothesis | None:
        return self.match if self.margin >= 0 else self.filler
