"""Whether a file's two tracks are the two sides of a call, or one scene in stereo."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from stentor.engine.audio.files import Audio

OPENING_SECONDS = 60
FRAME_SECONDS = 0.1
LOUD = 10 ** (-20 / 10)  # of the loudest frame's power
ONE_SIDED = 10 ** (15 / 10)  # two microphones in one room differ by less
LEAST_SHARE = 0.25  # of the loud frames; hold music and double talk fill both tracks


def are_parties(blocks: Iterator[Audio]) -> tuple[bool, Iterator[Audio]]:
    """Judged by the file's opening. The blocks are given back, with none missing."""
    opening, powers = [], [np.zeros((0, 2))]
    for block in blocks:
        opening.append(block)
        if len(tracks := block.tracks()) != 2:
            break
        size = max(1, round(FRAME_SECONDS * block.rate))
        frames = min(len(tracks[0]) // size, round(OPENING_SECONDS / FRAME_SECONDS))
        powers.append(np.column_stack([track[: frames * size].reshape(frames, size).var(1) for track in tracks]))
        if not frames or sum(map(len, powers)) * FRAME_SECONDS >= OPENING_SECONDS:
            break
    quieter, louder = np.sort(np.concatenate(powers), axis=1).T
    loud = louder > LOUD * louder.max(initial=0)
    one_sided = loud & (louder > ONE_SIDED * quieter)
    return bool(one_sided.sum() > LEAST_SHARE * loud.sum()), chain(opening, blocks)
