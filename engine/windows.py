"""An utterance's stress level in short windows: the level of the whole would hide an outburst in long speech."""

from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Hypothesis

WINDOW_SECONDS = 1.8  # of speech: about one of the sentences on which levels are calibrated
HIGH = 0.3  # a lower level is not worth the test for a siren
CHECK_SECONDS = 2.0  # how often an utterance in progress is checked for an alert
LONG_SECONDS = 3.0  # a shorter one is left to end first


class Window(NamedTuple):
    start: float
    end: float
    seconds: float  # of speech
    level: float


def windows_of(
    configuration: Configuration, speech: Hypothesis, baseline: Floats | None, level: float | None = None
) -> list[Window]:
    """Each holds an equal share of the speech. `level` is that of the whole, if it is known."""
    model, space, frames = configuration.model, configuration.space, speech.speech
    classifier, count = model.style_classifier, round(len(frames) * space.frame_step / WINDOW_SECONDS)
    if classifier is None or not len(frames):
        return []
    windows = []
    for share in np.array_split(frames, count) if count > 1 else [frames]:
        first, stop = speech.segment.first + int(share[0]), speech.segment.first + int(share[-1]) + 1
        if count > 1 or level is None:
            part = speech.cut(first, stop)
            if not model.confidence.is_speech(part):  # such as a siren that goes on after the last word
                continue
            level = round(float(classifier.probabilities(part, baseline) @ space.stressed), 4)
        if level >= HIGH and not model.acoustics.is_articulate(speech.segment.cut(first, stop).frames):
            continue
        start, end = (round(frame * space.frame_step, 3) for frame in (first, stop))
        windows.append(Window(start, end, len(share) * space.frame_step, level))
    return windows
