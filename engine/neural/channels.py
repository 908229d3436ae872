"""What ties a phone model's sounds to its styles: the trained part of its N-channel lattice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Self

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.neural.towers import SOUNDS

# Neighbouring frames repeat each other's style logits, so about twenty of them count as one observation.
STYLE_WEIGHT: Final = 0.05
TRACE_SCALE: Final = 1.2 / STYLE_WEIGHT  # over 1, to give back what the trace's prior and its switches take away


@dataclass(frozen=True, eq=False)
class Channels:
    """A state scores as its sound's logit plus `offsets[style, sound]`, plus `weights[sound]` times its style's."""

    weights: Floats  # [SOUNDS]: how much each sound tells of the style; once trained, STYLE_WEIGHT over all speech
    offsets: Floats  # [styles, SOUNDS]: how much the words tower misses each sound in each style
    log_transitions: Floats  # [style now, style next]

    @classmethod
    def untrained(cls, styles: int, weight: float, switch_penalty: float) -> Self:
        """Every sound is the same to every style."""
        return cls(
            np.full(SOUNDS, weight, np.float32),
            np.zeros((styles, SOUNDS), np.float32),
            (switch_penalty * (np.eye(styles) - 1)).astype(np.float32),
        )

    def for_styles(self, sources: Sequence[int | None]) -> Self:
        """For other styles: each is one of these channels, or else new, with no offsets and the usual transitions."""
        old = len(self.offsets)
        rows = [old if source is None else source for source in sources]
        usual = self.log_transitions.sum() / max(old * (old - 1), 1)
        log_transitions = np.pad(self.log_transitions, (0, 1), constant_values=usual)[np.ix_(rows, rows)]
        np.fill_diagonal(log_transitions, 0)
        return type(self)(self.weights, np.pad(self.offsets, ((0, 1), (0, 0)))[rows], log_transitions)
