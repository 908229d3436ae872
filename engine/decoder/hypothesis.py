"""What a search found in a stretch of a stream. Nothing here changes once made, so any thread may go on from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints, Records


class Segment(NamedTuple):
    """A stretch of a stream, with a row for each frame. Spectra and samples are kept only if something needs them."""

    first: int  # in frames of the stream
    frames: Records  # the acoustic model names their fields
    spectra: Floats | None = None  # [frames, `MelSpectrum` rows in a frame, bands + 1]
    samples: Floats | None = None  # [frames, samples in a frame]

    @property
    def stop(self) -> int:
        return self.first + len(self.frames)

    def cut(self, first: int, stop: int) -> Self:
        first = max(first, self.first)
        rows = slice(first - self.first, stop - self.first)
        spectra, samples = (None if kept is None else kept[rows] for kept in (self.spectra, self.samples))
        return self._replace(first=first, frames=self.frames[rows], spectra=spectra, samples=samples)


class Span(NamedTuple):
    word: str
    first: int  # frames from the start of the hypothesis
    stop: int


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One path, from its first frame of speech to its last."""

    segment: Segment
    units: Ints  # [frames], SILENCE in pauses
    channels: Ints  # [frames], -1 in pauses
    words: Sequence[Span] = ()  # none on the filler's path
    lead: float = math.inf  # its score less that of the best other text; inf if none is within the beam
    spotted: bool = False  # a keyword, cut out of other speech
    other_speech: int = 0  # the frames of speech in its utterance that are not its own

    @property
    def frames(self) -> Records:
        return self.segment.frames

    @property
    def speech(self) -> Ints:
        """The places of the frames that are not pauses."""
        return np.flatnonzero(self.channels >= 0).astype(np.int32)

    @property
    def text(self) -> str:
        return " ".join(span.word for span in self.words)


@dataclass(frozen=True, eq=False)
class Decoding:
    """The ways to read one utterance, before any is accepted or rejected."""

    segment: Segment  # with some of the silence around the speech
    match: Hypothesis | None  # the best complete path through the grammar
    losses: Mapping[str, float]  # the best texts, with what each scores less than the match
    filler: Hypothesis | None  # the best path outside the grammar, unless it is all silence
    keywords: Sequence[Hypothesis]  # along that path
    near_grammar: bool  # some path through the grammar, complete or not, was never given up
    margin: float  # the match's score less the filler's; -inf without a match
    styles: Doubles | None = None  # the probabilities that chose a second pass's channel

    @property
    def extent(self) -> tuple[int, int]:
        """The first frame that either path takes for speech, and the one after the last."""
        found = [path.segment for path in (self.match, self.filler) if path]
        return min((s.first for s in found), default=self.segment.stop), max((s.stop for s in found), default=0)

    @property
    def best(self) -> Hypothesis | None:
        return self.match if self.margin >= 0 else self.filler
