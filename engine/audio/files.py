"""Audio files to float samples, and samples to a model's rate."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate, groupby, zip_longest
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr
from av.container import InputContainer

from stentor.engine.arrays import Floats
from stentor.engine.audio.container import IF_RAW, MediaFile
from stentor.engine.audio.timeline import Timeline, check_length
from stentor.engine.errors import AudioError
from stentor.engine.options import HIGHEST_RATE as HIGHEST_RATE
from stentor.engine.options import LOWEST_RATE as LOWEST_RATE
from stentor.engine.options import RawAudio

Source = str | Path | BinaryIO
Warn = Callable[[str], None]

MOST_TRACKS = 8
LOUDEST_SAMPLE = 1e10  # room for floats saved at an integer's scale, short of overflowing a power spectrum
AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka", ".mkv", ".mov", ".mp3", ".mp4"}
    | {".nist", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".wave", ".weba", ".webm", ".3gp", ".ac3", ".ape"}
    | {".asf", ".avi", ".dss", ".eac3", ".flv", ".gsm", ".m2ts", ".m4b", ".m4v", ".mp2", ".mpeg", ".mpg", ".mts"}
    | {".ts", ".tta", ".wma", ".wmv", ".wv"}
)
RAW_SUFFIXES = frozenset({".al", ".alaw", ".mulaw", ".pcm", ".raw", ".sln", ".sln16", ".ul", ".ulaw"})

_BLOCK_SECONDS = 3
_BLOCKS_A_CHECK = 20
_FRAMES_A_PAUSE = 200
_CANCELLED = 0.1
_SHORTFALL, _VIDEO_SHORTFALL = 0.25, 1.5  # seconds by which a whole file may miss its stated duration
_SPANS_NAMED = 5

log = logging.getLogger(__name__)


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


def read_audio(source: Source | Audio, rate: int, max_seconds: float = math.inf, warn: Warn = log.warning) -> Floats:
    """A whole file, mixed, at `rate`: the very samples that a stream of it would give the front end."""
    return np.concatenate(list(read_pieces(source, rate, max_seconds, warn)))


def read_pieces(
    source: Source | Audio, rate: int, max_seconds: float, warn: Warn, raw: RawAudio | None = None
) -> Iterator[Floats]:
    """As `read_audio`, a little at a time."""
    resampler = None
    for block in read_blocks(source, max_seconds, warn, raw):
        resampler = resampler or Resampler(block.rate, rate)
        yield resampler.push(block.mixed())
    assert resampler is not None
    yield resampler.finish()


def read_blocks(
    source: Source | Audio, max_seconds: float = math.inf, warn: Warn = log.warning, raw: RawAudio | None = None
) -> Iterator[Audio]:
    """Decode any common audio file, whatever its name says, a little at a time. There is at least one block.

    The tracks of all its audio streams lie side by side, with silence where a player would give it. `warn` is told, in
    a sentence, of audio that is lost. Blocks may be empty.
    """
    try:
        if isinstance(source, Audio):
            check_length(len(source.samples) / max(source.rate, 1), max_seconds)
            yield source
        elif isinstance(source, str | Path):
            with Path(source).open("rb") as file:  # FFmpeg would read some names as URLs
                yield from _decode(MediaFile(file, raw), max_seconds, warn)
        else:
            yield from _decode(MediaFile(source, raw), max_seconds, warn)
    except av.FFmpegError as error:
        raise AudioError(
            f"the file is not audio in a supported format, or is damaged or truncated; {IF_RAW}"
        ) from error
    except OSError as error:
        raise AudioError(f"the file cannot be read: {error.strerror or error}") from error


def _decode(media: MediaFile, max_seconds: float, warn: Warn) -> Iterator[Audio]:
    with ExitStack() as stack:
        container, cursor = media.open()
        stack.enter_context(container)
        stated = media.stated_seconds(container)
        check_length(stated, max_seconds)
        timelines = _timelines(media, container, stack, max_seconds, warn)
        forms = [timeline.first_frame for timeline in timelines.values() if timeline.first_frame]
        rate, widths = max(form.sample_rate for form in forms), [form.layout.nb_channels for form in forms]
        _check_rate(rate)
        streams = [_blocks(_pieces(timeline, rate), rate) for timeline in timelines.values()]
        doubtful, measured, bytes_read = (container.duration or 0) > max_seconds * av.time_base, False, 0
        for number, blocks in enumerate(zip_longest(*streams), 1):
            if number % _BLOCKS_A_CHECK == 0:  # would the whole file be too long, if all of it were like these blocks?
                recent, bytes_read = cursor.bytes_read - bytes_read, cursor.bytes_read
                doubtful |= media.size * _BLOCKS_A_CHECK * _BLOCK_SECONDS > max_seconds * max(recent, 1)
            if doubtful and not measured:
                measured = True
                for _ in _measure(media, timelines.keys(), max_seconds):
                    yield Audio(np.zeros((0, sum(widths)), np.float32), rate)  # the caller can give way, or give up
            yield Audio(_side_by_side(blocks, widths), rate)
        slack = _SHORTFALL if len(container.streams) == 1 else _VIDEO_SHORTFALL
        _report_losses(list(timelines.values()), stated, slack, warn)


def _timelines(
    media: MediaFile, container: InputContainer, stack: ExitStack, max_seconds: float, warn: Warn
) -> dict[int, Timeline]:
    """By stream index. Each reads the file for itself, so none is held in memory while another catches up."""
    indexes, timelines, tracks = [stream.index for stream in container.streams.audio], dict[int, Timeline](), 0
    if not indexes:
        raise AudioError("the file has no audio track, or is truncated before one")
    for index in indexes[:MOST_TRACKS]:
        own = container if index == indexes[0] else stack.enter_context(media.open()[0])
        timeline = Timeline(own, index, max_seconds)
        if timeline.first_frame:
            width = timeline.first_frame.layout.nb_channels
            _check_tracks(width)
            if tracks + width <= MOST_TRACKS:
                timelines[index], tracks = timeline, tracks + width
    if not timelines:
        raise AudioError(f"the file holds no samples that can be decoded; {IF_RAW}")
    if len(timelines) < len(indexes):
        warn(
            f"Only {len(timelines)} of the file's {len(indexes)} audio streams could be heard: the rest are empty, "
            f"cannot be decoded, or pass the limit of {MOST_TRACKS} tracks."
        )
    return timelines


def _measure(media: MediaFile, indexes: Iterable[int], max_seconds: float) -> Iterator[None]:
    """Refuses a long file by decoding alone, which is far quicker than hearing it. It pauses now and then."""
    place = media.file.tell()  # by which a caller may be judging its progress
    for index in indexes:
        with media.open()[0] as container:
            for count, _ in enumerate(Timeline(container, index, max_seconds), 1):
                if count % _FRAMES_A_PAUSE == 0:
                    media.file.seek(place)
                    yield


def _pieces(timeline: Timeline, rate: int) -> Iterator[np.ndarray]:
    """[samples, tracks], at `rate` and with the tracks of the first frame, however the stream changes later."""
    first = timeline.first_frame
    assert first
    layout, kind = first.layout, first.format.name
    wanted = rate, layout.nb_channels, kind
    for form, frames in groupby(timeline, lambda pair: _form(pair[1])):
        _check_tracks(form[1])
        _check_rate(form[0])
        converter = None if form == wanted else av.AudioResampler(kind, layout.name, rate, threads=1)
        for hole, frame in frames:
            for left in range(round(hole * rate), 0, -rate):
                dtype = _tracks_last(first).dtype
                yield np.full((min(left, rate), layout.nb_channels), 128 * (dtype.kind == "u"), dtype)
            yield from map(_tracks_last, converter.resample(frame) if converter else [frame])
        yield from map(_tracks_last, converter.resample(None) if converter else [])


def _form(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _blocks(pieces: Iterator[np.ndarray], rate: int) -> Iterator[Floats]:
    """All but the last are of one length. A codec's frames are too short to be worth hearing one at a time."""
    held, count, size = list[np.ndarray](), 0, _BLOCK_SECONDS * rate
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        while count >= size:
            joined = np.concatenate(held)
            yield _as_fractions(joined[:size])
            held, count = [joined[size:]], count - size
    if count:
        yield _as_fractions(np.concatenate(held))


def _side_by_side(blocks: Sequence[Floats | None], widths: Sequence[int]) -> Floats:
    """A stream that has ended is silent."""
    if len(blocks) == 1 and blocks[0] is not None:
        return blocks[0]
    joined = np.zeros((max(len(block) for block in blocks if block is not None), sum(widths)), np.float32)
    for block, stop in zip(blocks, accumulate(widths), strict=True):
        if block is not None:
            joined[: len(block), stop - block.shape[1] : stop] = block
    return joined


def _report_losses(timelines: Sequence[Timeline], stated: float, slack: float, warn: Warn) -> None:
    reached = max(timeline.reached for timeline in timelines)
    cut = reached < stated - slack
    spans = {span for timeline in timelines for span in timeline.lost if not cut or span[1] < math.inf}
    if spans:
        named = [f"from {a:.2f} s " + (f"to {b:.2f} s" if b < math.inf else "on") for a, b in sorted(spans)]
        more = f", and in {len(named) - _SPANS_NAMED} more places" if len(named) > _SPANS_NAMED else ""
        warn(f"The file is damaged: its audio is lost {', '.join(named[:_SPANS_NAMED])}{more}.")
    if cut:
        heard = max(timeline.seconds for timeline in timelines)
        warn(f"The file is cut short: it ends after {heard:.1f} of its {stated:.1f} seconds.")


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


def _check_rate(rate: int) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise AudioError(f"the sample rate {rate} is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz")


class Resampler:
    def __init__(self, source_rate: int, target_rate: int) -> None:
        _check_rate(source_rate)
        self._filter = None if source_rate == target_rate else soxr.ResampleStream(source_rate, target_rate, 1)

    def push(self, samples: Floats) -> Floats:
        return self._filter.resample_chunk(samples) if self._filter else samples

    def finish(self) -> Floats:
        nothing = np.zeros(0, np.float32)
        return self._filter.resample_chunk(nothing, last=True) if self._filter else nothing
