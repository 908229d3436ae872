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
class Topology:
    """Scores and penalties are natural logarithms."""

    log_transitions: Floats  # [units, STAY or LEAVE, channel now, channel next]; -inf if forbidden
    beam: float  # paths this far behind the best are dropped
    word_penalty: float  # paid for each word, and for each entry into the filler
    trace_lag: int  # frames for which the trace waits before it commits to a channel
    trace_scale: float  # frame probabilities = softmax(trace_scale * recent mean of the path's unit scores)
    blank: int | None = None  # CTC's blank unit, which may follow any other
    keyword_bonus: float = 0.0  # makes a keyword a candidate even where the filler fits a little better
