"""One audio stream of a file, with each frame at the time at which a player would play it."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import av
from av.container import InputContainer

from stentor.engine.errors import AudioError, LimitError

Span = tuple[float, float]

_UNTIMED = {"aac", "ac3", "amr", "eac3", "gsm", "mp3"}  # frames one after another, with tags and padding among them
_PAUSING = {"asf", "flv", "matroska,webm", "mov,mp4,m4a,3gp,3g2,mj2"}  # a muted recorder leaves holes in these
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN")
_JITTER = 0.1  # seconds by which timestamps may stray, as FFmpeg's own resampler allows
_RESTART = 1.0  # seconds; timestamps that go further back have started again
_LEAST_JUNK = 0.25  # seconds' worth of bytes
_LARGEST_FRAME = {"mp3": 2881}  # its parser hands junk over with the next frame
_FRAMING_BYTES = 256  # more than this between two packets was skipped
_MOST_RESTARTS = 100
_MOST_SILENCE = 24 * 3600


def check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise LimitError(f"the audio is longer than the limit of {max_seconds:g} seconds")


class Timeline:
    def __init__(self, container: InputContainer, index: int, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._container, self._index, self._format = container, index, container.format.name
        self.seconds = 0.0  # given out so far
        self.lost: list[Span] = []  # the last may have no end
        self._first, self._last = math.inf, -math.inf  # timestamps, in any stream
        self._failed = self._skipped = False  # since the last frame
        self._junk = self._good_bytes = 0
        self._decoded = 0.0
        frames = self._frames()
        self.first_frame = next(frames, None)
        self._all = chain([self.first_frame], frames) if self.first_frame else frames

    @property
    def reached(self) -> float:
        """How far any stream has come. Formats differ on whether a length counts from 0 or from the first packet."""
        return max(self.seconds, self._last, self._last - self._first)

    def __iter__(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame, after the seconds of silence that come before it."""
        start = self._container.start_time
        origin = max(0, min(self._first, math.inf if start is None else start / av.time_base))
        restart = 0.0  # how far the timestamps have gone back
        timed, may_pause = self._format not in _UNTIMED, self._format in _PAUSING
        for frame in self._all:
            hole = 0.0
            if not timed:
                hole = self._junk_seconds()
            elif (time := frame.time) is not None:
                ahead = time - origin - self.seconds
                if ahead + restart < -_RESTART:
                    restart = -ahead
                elif restart and ahead > -_RESTART:  # it was damage, and the first clock still runs
                    restart, self._failed = 0, True
                hole = ahead + restart
            if hole < (0.002 if self._failed else _JITTER):
                hole = 0
            elif self._failed or (self.seconds and (self._skipped or not may_pause)):
                self.lost.append((self.seconds, self.seconds + hole))
            length = frame.samples / frame.sample_rate
            self._failed = self._skipped = False
            self._junk, self._decoded, self.seconds = 0, self._decoded + length, self.seconds + hole + length
            check_length(self.seconds, self._max_seconds)
            if self.seconds - self._decoded > _MOST_SILENCE:
                raise AudioError("the file is damaged: its timestamps leave more than a day with no audio")
            yield hole, frame
        if self._failed if timed else self._junk_seconds():
            self.lost.append((self.seconds, math.inf))

    def _junk_seconds(self) -> float:
        """With no timestamps, bytes that are no audio stand for as long as the bit rate so far makes them."""
        seconds = self._junk * self._decoded / self._good_bytes if self._good_bytes else 0
        self._failed |= seconds >= _LEAST_JUNK
        return seconds if seconds >= _LEAST_JUNK else 0

    def _frames(self) -> Iterator[av.AudioFrame]:
        untimed, largest = self._format in _UNTIMED, _LARGEST_FRAME.get(self._format, math.inf)
        for packet in self._packets():
            try:
                frames = packet.decode()
            except av.FFmpegError:
                frames, self._failed = [], True
            if untimed and (not frames or packet.size > largest):
                self._junk += 0 if _TAG.search(bytes(packet)) else packet.size
            elif untimed:
                self._good_bytes += packet.size
            yield from (frame for frame in frames if isinstance(frame, av.AudioFrame) and frame.sample_rate)

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        expected = math.inf
        for _ in range(_MOST_RESTARTS):
            try:
                for packet in self._container.demux():
                    if (pts := packet.pts) is not None:
                        base = packet.time_base
                        tick = base.numerator / base.denominator
                        self._first = min(self._first, pts * tick)
                        self._last = max(self._last, (pts + (packet.duration or 0)) * tick)
                    if (position := packet.pos) is not None:
                        self._skipped |= position > expected
                        if position > expected and self._format == "aac":  # its demuxer skips junk
                            self._junk += position - int(expected) + _FRAMING_BYTES
                        expected = position + packet.size + _FRAMING_BYTES
                    if packet.stream.index == self._index:
                        yield packet
                return
            except av.FFmpegError:
                self._failed = True
