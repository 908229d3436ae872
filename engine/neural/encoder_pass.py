"""A phone model's second pass: where the first is in doubt, the pretrained encoder scores the same frames again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from stentor.engine.decoder.hypothesis import Decoding, Segment
from stentor.engine.decoder.second_pass import Rescoring
from stentor.engine.neural.acoustics import PhoneAcoustics
from stentor.engine.neural.confidence import PhoneConfidence
from stentor.engine.neural.encoder import Encoder
from stentor.engine.neural.phone_head import HEAD_FRAME, head_frames
from stentor.engine.neural.tower import Tower
from stentor.engine.neural.towers import SOUNDS

# In frames.
SHORT_UTTERANCE: Final = 80  # up to here, the first pass's word that nothing matched, or nobody spoke, is not taken
BEFORE, AFTER = 15, 12  # around an utterance; the first pass marks a word's start late
FEWEST_FRAMES: Final = 2

LONE_WORD_DOUBT: Final = 0.15  # of the doubt that a phrase may leave


@dataclass(frozen=True, eq=False)
class EncoderPass:
    encoder: Encoder
    head: Tower
    acoustics: PhoneAcoustics
    confidence: PhoneConfidence

    needs_samples = True

    def is_wanted(self, decoding: Decoding) -> bool:
        match = decoding.match and decoding.match.known
        return window(decoding) is not None and not (
            match
            and match.words
            and self.confidence.is_speech(match)
            and self.confidence(match)[0] >= sure_enough(self.acoustics.tuning.beyond_doubt, len(match.words))
        )

    def rescore(self, decoding: Decoding) -> Rescoring:
        """`sounds` and `speech` become a weighted mean of both passes' logits. Each pass's own are kept beside them."""
        segment, share = decoding.segment, self.acoustics.tuning.first_pass_share
        frames = np.zeros(len(segment.frames), self._frame_type)
        frames[list(segment.frames.dtype.names or ())] = segment.frames
        frames["first_pass"] = frames["second_pass"] = frames["sounds"]
        if heard := window(decoding):
            own = head_frames(self.encoder, self.head, heard.audio)[: len(heard.frames)]
            place = frames[heard.first - segment.first : heard.stop - segment.first]
            place["second_pass"], place["edges"] = own["sounds"], own["edges"]
            for field in ("sounds", "speech"):
                place[field] = share * place[field] + (1 - share) * own[field]
        return Rescoring(
            segment._replace(frames=frames), self.acoustics.unit_scores, beam=self.acoustics.tuning.second_beam
        )

    @cached_property
    def _frame_type(self) -> np.dtype:
        passes = [(name, "f4", (SOUNDS,)) for name in ("first_pass", "second_pass")]
        return np.dtype([*self.acoustics.towers.frame_type.descr, *passes, ("edges", HEAD_FRAME["edges"])])


def sure_enough(beyond_doubt: float, words: int) -> float:
    """The first pass takes "yet" for "yes" at 0.95: it is too sure of the words that it trained on, said alone."""
    return beyond_doubt if words > 1 else 1 - LONE_WORD_DOUBT * (1 - beyond_doubt)


def window(decoding: Decoding) -> Segment | None:
    """What the encoder is to hear. Long talk that has left the grammar behind cannot turn out to be anything else."""
    first, stop = decoding.extent
    if stop <= first or (stop - first > SHORT_UTTERANCE and not decoding.near_grammar):
        return None
    heard = decoding.segment.cut(first - BEFORE, stop + AFTER)
    return heard if len(heard.frames) >= FEWEST_FRAMES else None
