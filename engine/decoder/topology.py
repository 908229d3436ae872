"""A model's HMM units, and how the search chains them."""

from dataclasses import dataclass
from typing import Final

from stentor.engine.arrays import Floats

# A unit is what one HMM state emits. Every model numbers these two first.
SILENCE: Final = 0  # anything that is not speech
FILLER: Final = 1  # any speech at all: it runs beside the grammar and takes what the grammar does not hold

STAY: Final = 0
LEAVE: Final = 1


@dataclass(frozen=True, eq=False)
class Tracing:
    """How the lattice's scores become the trace's logits, so that they mean what an utterance's do."""

    lag: int  # frames for which the trace waits before it commits
    scale: float  # of the best path's scores
    filler_scale: float = 0.0  # of the filler's, which no mistaken word can mislead
    limit: float = 16.0  # the most that a channel's score counts as lying below the frame's best
    bias: Floats | float = 0.0  # [channels]
    log_transitions: Floats | None = None  # [channel now, channel next]; without them, old evidence only fades


@dataclass(frozen=True, eq=False)
class Topology:
    """Scores and penalties are natural logarithms."""

    log_transitions: Floats  # [units, STAY or LEAVE, channel now, channel next]; -inf if forbidden
    beam: float  # paths this far behind the best are dropped
    word_penalty: float  # paid for each word, and for each entry into the filler
    tracing: Tracing
    blank: int | None = None  # CTC's blank unit, which may follow any other
    keyword_bonus: float = 0.0  # makes a keyword a candidate even where the filler fits a little better
    lateness: float = 0.0  # seconds by which a path marks sounds, but not pauses, after they are said
    delay: int = 0  # frames that have always been heard beyond the last one scored
