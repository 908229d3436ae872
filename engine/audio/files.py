"""Audio files to float samples, and samples to a model's rate."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

import av
import numpy as np
import soxr

from stentor.engine.arrays import Floats
from stentor.engine.audio.wav import LONGEST_HEADER, wav_header
from stentor.engine.errors import AudioError, LimitError

Source = str | Path | BinaryIO

LOWEST_RATE, HIGHEST_RATE = 4_000, 192_000
MOST_TRACKS = 8
LOUDEST_SAMPLE = 1e10  # room for floats saved at an integer's scale, short of overflowing a power spectrum
AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka", ".mkv", ".mov", ".mp3", ".mp4"}
    | {".nist", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".wave", ".weba", ".webm"}
)

# Playlists and other formats that name further files or URLs are left out.
_CONTAINERS = "wav,w64,flac,mp3,ogg,matroska,webm,mov,mp4,m4a,aac,aiff,au,caf,amr,nistsphere"
_BARE_STREAMS = {"mp3", "aac", "amr"}  # they state no length, and tags and padding lie among their frames
_QUICK_START = {"analyzeduration": "1", "max_probe_packets": "0"}  # else opening costs more than hearing a command
_BLOCK_SECONDS = 3
_CANCELLED = 0.1
_SHORTFALL = 0.25  # seconds by which a whole file may miss its stated duration


@dataclass(frozen=True)
class Audio:
    samples: Floats  # [samples], or [samples, tracks]
    rate: int

    def tracks(self) -> list[Floats]:
        samples = np.asarray(self.samples)
        if samples.ndim == 2:
            _check_tracks(samples.shape[1])
        return [as_samples(track) for track in (samples.T if samples.ndim == 2 else [samples])]

    def mixed(self) -> Floats:
        first, *others = self.tracks()
        if len(others) == 1 and np.sum((first + others[0]) ** 2) < _CANCELLED * np.sum((first - others[0]) ** 2):
            others = [-others[0]]  # one track is wired the wrong way round
        return sum(others, first) / np.float32(1 + len(others)) if others else first


def as_samples(array: np.ndarray) -> Floats:
    """Floats from an array of any signed type. The scale does not matter, as gain does not."""
    if array.ndim != 1 or array.dtype.kind not in "fi":
        raise AudioError(f"samples must be one track of floats or signed integers, not {array.dtype}{array.shape}")
    samples = np.ascontiguousarray(array, np.float32)
    if len(samples) and not np.abs(samples).max() < LOUDEST_SAMPLE:
        raise AudioError("the audio holds NaN, infinite or absurdly large samples; is its encoding right?")
    return samples


def read_audio(source: Source | Audio, rate: int, max_seconds: float = math.inf) -> Floats:
    """A whole file, mixed, at `rate`: the very samples that a stream of it would give the front end."""
    resampler, pieces = None, []
    for block in read_blocks(source, max_seconds):
        resampler = resampler or Resampler(block.rate, rate)
        pieces.append(resampler.push(block.mixed()))
    assert resampler is not None
    return np.concatenate([*pieces, resampler.finish()])


def read_blocks(source: Source | Audio, max_seconds: float = math.inf) -> Iterator[Audio]:
    """Decode any common audio file, whatever its name says, a little at a time. There is at least one block."""
    try:
        if isinstance(source, Audio):
            _check_length(len(source.samples) / max(source.rate, 1), max_seconds)
            yield source
        elif isinstance(source, str | Path):
            with Path(source).open("rb") as file:  # FFmpeg would read some names as URLs
                yield from _decode(file, max_seconds)
        else:
            yield from _decode(source, max_seconds)
    except av.FFmpegError as error:
        raise AudioError(
            f"the file is not audio in a supported format, or is damaged or truncated ({error.strerror})"
        ) from error
    except OSError as error:
        raise AudioError(f"the file cannot be read: {error.strerror or error}") from error


def _decode(file: BinaryIO, max_seconds: float) -> Iterator[Audio]:
    if not file.seekable():  # a pipe
        file = io.BytesIO(file.read())
    _check_size(file)
    unnamed = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)  # FFmpeg would believe an extension
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none", **_QUICK_START}
    with av.open(unnamed, "r", container_options=options, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise AudioError("the file has no audio track")
        seconds = reached = 0.0
        for frames in _runs(_frames(container)):
            rate, last = frames[0].sample_rate, frames[-1]
            samples = np.concatenate([_tracks_last(frame) for frame in frames])
            seconds, reached = seconds + len(samples) / rate, (last.time or 0) + last.samples / rate
            _check_length(seconds, max_seconds)
            yield Audio(_as_fractions(samples), rate)
        if not seconds:
            raise AudioError("the file holds no samples")
        stated = (container.duration or 0) / av.time_base
        exact = len(container.streams) == 1 and container.format.name not in _BARE_STREAMS
        if exact and max(seconds, reached) < stated - _SHORTFALL:
            raise AudioError(f"the file is truncated: it ends after {seconds:.1f} of its {stated:.1f} seconds")


def _frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(audio=0):
        try:
            yield from (frame for frame in packet.decode() if isinstance(frame, av.AudioFrame))
        except av.InvalidDataError:
            if container.format.name not in _BARE_STREAMS:
                raise


def _runs(frames: Iterator[av.AudioFrame]) -> Iterator[list[av.AudioFrame]]:
    """A codec's frames are too short to be worth hearing one at a time."""
    run, samples, first = list[av.AudioFrame](), 0, None
    for frame in frames:
        form = frame.sample_rate, frame.layout.nb_channels
        if form != (first := first or form):
            raise AudioError("the file changes its sample rate or tracks part of the way through")
        _check_tracks(form[1])
        run.append(frame)
        samples += frame.samples
        if samples >= _BLOCK_SECONDS * frame.sample_rate:
            yield run
            run, samples = [], 0
    if run:
        yield run


def _tracks_last(frame: av.AudioFrame) -> np.ndarray:
    try:
        return frame.to_ndarray().T.reshape(frame.samples, -1)
    except ValueError:
        raise AudioError(f"samples of the kind {frame.format.name} are not supported") from None


def _as_fractions(samples: np.ndarray) -> Floats:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    half = np.float32(2 ** (8 * samples.itemsize - 1))
    return np.asarray(samples.astype(np.float32) / half - (samples.dtype.kind == "u"))


def _check_tracks(count: int) -> None:
    if not 0 < count <= MOST_TRACKS:
        raise AudioError(f"the audio has {count} tracks, and the limit is {MOST_TRACKS}")


def _check_size(file: BinaryIO) -> None:
    size = file.seek(0, io.SEEK_END)
    if not size:
        raise AudioError("the file is empty")
    file.seek(0)
    if (wav := wav_header(file.read(LONGEST_HEADER))) and size < wav.promised:
        raise AudioError(
            f"the file is truncated: it holds {size - wav.size:,} of its {wav.promised:,} bytes of samples"
        )
    file.seek(0)


def _check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise LimitError(f"the audio is longer than the limit of {max_seconds:g} seconds")


class Resampler:
    def __init__(self, source_rate: int, target_rate: int) -> None:
        if not LOWEST_RATE <= source_rate <= HIGHEST_RATE:
            raise AudioError(f"the sample rate {source_rate} is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz")
        self._filter = None if source_rate == target_rate else soxr.ResampleStream(source_rate, target_rate, 1)

    def push(self, samples: Floats) -> Floats:
        return self._filter.resample_chunk(samples) if self._filter else samples

    def finish(self) -> Floats:
        nothing = np.zeros(0, np.float32)
        return self._filter.resample_chunk(nothing, last=True) if self._filter else nothing
