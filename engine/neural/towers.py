"""A phone model's networks, run side by side over one spectrum: for the words, the style and the speaker."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from stentor.engine.arrays import Floats, Ints, Records, as_records
from stentor.engine.features.spectrum import BAND_FLOOR, BANDS, FRAME_STEP
from stentor.engine.neural.tower import NO_DEPTHS, Tower
from stentor.engine.text.lexicon import PHONES

RATE: Final = 16000
STACK: Final = 3  # spectrum rows in a step
STEP: Final = STACK * FRAME_STEP
TIMBRE: Final = BANDS[RATE]
ROW_WIDTH: Final = TIMBRE + 1

# The words tower's outputs: CTC's blank and the phones, then the logit of speech.
SOUNDS: Final = 1 + len(PHONES)
SPEECH: Final = SOUNDS
WORDS_OUTPUTS: Final = SPEECH + 1


@dataclass(frozen=True, eq=False)
class Towers:
    """The style tower hears the spectrum and what the words tower makes of it, so it knows which sound is said."""

    words: Tower
    style: Tower
    speaker: Tower

    def __post_init__(self) -> None:
        words, depths, lookaheads = self.words, self.depths, self.words.tensors["lookaheads"]
        if depths.dtype != np.int32 or not (np.diff([0, *depths.tolist(), len(lookaheads) + 1]) > 0).all():
            raise ValueError("the style network asks for states that the words network lacks")
        if (
            not words.inputs == self.speaker.inputs == STACK * ROW_WIDTH
            or words.outputs != WORDS_OUTPUTS
            or self.style.inputs != words.inputs + len(depths) * words.width
        ):
            raise ValueError("the networks do not fit the front end and the phones")
        if not words.delay == self.speaker.delay == self.style.delay + lookaheads[: depths.max(initial=0)].sum():
            raise ValueError("the networks look ahead by different amounts")

    @cached_property
    def depths(self) -> Ints:
        """After how many of its blocks the words tower shows its state to the style tower."""
        return self.style.tensors.get("depths", NO_DEPTHS)

    @cached_property
    def reach(self) -> int:
        """No output depends on more earlier steps than this."""
        return max(self.words.reach + self.style.reach, self.speaker.reach)

    @cached_property
    def frame_type(self) -> np.dtype:
        """`voice` is the style tower's outputs, then the speaker tower's. `rows` is the step's own spectrum."""
        voice, rows = (self.style.outputs + self.speaker.outputs,), (STACK, ROW_WIDTH)
        return np.dtype([("sounds", "f4", (SOUNDS,)), ("speech", "f4"), ("voice", "f4", voice), ("rows", "f4", rows)])

    def frames(self, spectrum: Floats) -> Records:
        """A whole clip's frames, as though digital silence followed it."""
        silence = np.full((STACK * self.words.delay, ROW_WIDTH), np.log(BAND_FLOOR), np.float32)
        silence[:, -1] = 0
        return TowerState(self).push(np.concatenate((spectrum, silence)))


class TowerState:
    """One stream's way through the towers."""

    def __init__(self, towers: Towers, speakers: bool = True) -> None:
        self._towers, self._delay, self._speakers = towers, towers.words.delay, speakers
        self._memories = [tower.memory() for tower in (towers.words, towers.style, towers.speaker)]
        self._held: Floats = np.zeros((STACK * self._delay, ROW_WIDTH), np.float32)  # from the next frame's rows on
        self._steps = 0
        self._repeats, self._repeated, self._last_frame = 0, b"", np.zeros(0, np.float32)

    def push(self, spectrum: Floats) -> Records:
        towers, rows = self._towers, np.concatenate((self._held, spectrum))
        count, first = len(rows) // STACK - self._delay, self._steps
        steps = rows[self._delay * STACK : (self._delay + count) * STACK].reshape(count, STACK * ROW_WIDTH)
        self._held, self._steps = rows[count * STACK :], first + count
        frames = np.empty((count, towers.frame_type.itemsize // 4), np.float32)
        if self._is_steady(steps):
            frames[:] = self._last_frame
        elif count:
            self._run(steps, first, frames)
            frames[:, -STACK * ROW_WIDTH :] = rows[: count * STACK].reshape(count, -1)
            self._last_frame = frames[-1]
        return as_records(frames[max(0, self._delay - first) :], towers.frame_type)

    def start_speaker_tower(self, latest: Records) -> None:
        """It catches up on the latest frames, which hold their own spectrum, and fills in their `voice`."""
        self._speakers, self._repeats = True, 0
        if not self._steps:
            return
        tower, rows = self._towers.speaker, np.concatenate((latest["rows"].reshape(-1, ROW_WIDTH), self._held))
        stop = len(latest) + self._delay
        steps = rows[: stop * STACK].reshape(stop, STACK * ROW_WIDTH)[max(stop - self._steps, 0) :]
        outputs = tower.run(steps, self._memories[2], self._steps - len(steps))
        latest["voice"][:, -tower.outputs :] = outputs[len(outputs) - len(latest) :]

    def _run(self, steps: Floats, first: int, frames: Floats) -> None:
        towers, memories = self._towers, self._memories
        shown = np.empty((len(steps), towers.style.inputs), np.float32)
        towers.words.write(steps, memories[0], first, frames, 0, towers.depths, shown)
        towers.style.write(shown, memories[1], first, frames, WORDS_OUTPUTS)
        column = WORDS_OUTPUTS + towers.style.outputs
        if self._speakers:
            towers.speaker.write(steps, memories[2], first, frames, column)
        else:
            frames[:, column:] = 0

    def _is_steady(self, steps: Floats) -> bool:
        """Digital silence, as on a muted line, repeats one step. Once the towers remember no other, nothing changes."""
        if not len(steps):
            return False
        last, before = steps[-1].tobytes(), self._repeats
        if last == self._repeated and steps.tobytes() == last * len(steps):
            self._repeats += len(steps)
            return before > self._towers.reach
        self._repeats, self._repeated = 1, last
        return False
