"""Damaged, joined and unusual files are heard as a player plays them, with a warning for whatever is lost."""

import io
import re
import struct

import av
import numpy as np
import pytest

from stentor.engine.audio.files import read_blocks
from stentor.engine.errors import AudioError, LimitError
from stentor.engine.options import RawAudio

FORMATS = {
    "WAV": ("wav", "pcm_s16le", 8000),
    "AIFF": ("aiff", "pcm_s16be", 8000),
    "FLAC": ("flac", "flac", 16000),
    "Ogg": ("ogg", "libopus", 8000),
    "WebM": ("webm", "libopus", 8000),
    "MP3": ("mp3", "libmp3lame", 16000),
    "AAC": ("adts", "aac", 16000),
    "M4A": ("ipod", "aac", 8000),
    "TS": ("mpegts", "mp2", 16000),
    "MPG": ("mpeg", "mp2", 16000),
    "WMA": ("asf", "wmav2", 16000),
    "AVI": ("avi", "libmp3lame", 16000),
    "FLV": ("flv", "aac", 16000),
    "AC-3": ("ac3", "ac3", 32000),
    "WavPack": ("wv", "wavpack", 16000),
}


def written(form, codec, rate, streams=((1, 10),), spans=((0, 12),), layout="mono", noise=0.003, video=0, **options):
    """Each stream beeps at its times, and has packets only within `spans`."""
    file, random = io.BytesIO(), np.random.default_rng(0)
    with av.open(file, "w", format=form, options=options) as container:
        tracks = [container.add_stream(codec, rate=rate, layout=layout) for _ in streams]
        for track in tracks if codec in ("wmav2", "mp2") else []:
            track.bit_rate = 32000
        if video:
            picture = container.add_stream("mpeg2video", rate=5, width=16, height=16)
        for second in sorted({*range(video), *(second for span in spans for second in range(*span))}):
            for number in range(5 * second, 5 * second + 5) if second < video else []:
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
                frame.pts = number
                container.mux(picture.encode(frame))
            for track, beeps in zip(tracks, streams, strict=True) if any(a <= second < b for a, b in spans) else []:
                samples = noise * random.standard_normal(rate)
                samples[: rate // 2] += (second in beeps) * 0.5 * np.sin(np.arange(rate // 2) * 2 * np.pi * 440 / rate)
                frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), format="flt", layout="mono")
                frame.sample_rate, frame.pts = rate, second * rate
                container.mux(track.encode(frame))
        for stream in container.streams:
            container.mux(stream.encode(None))
    return file.getvalue()


def heard(data, **how):
    """For each track, the whole seconds at which it beeps; and the warnings."""
    warnings, beeps = [], []
    blocks = list(read_blocks(io.BytesIO(data), warn=warnings.append, **how))
    rate = blocks[0].rate
    for track in np.concatenate([block.samples for block in blocks]).T:
        starts = range(0, len(track) - rate // 2, rate)
        beeps.append([at // rate for at in starts if np.abs(track[at + rate // 4 :][: rate // 8]).mean() > 0.12])
    return beeps, warnings


@pytest.mark.parametrize("kind", FORMATS)
def test_a_whole_file_gives_no_warning(kind):
    assert heard(written(*FORMATS[kind]), max_seconds=12.5) == ([[1, 10]], [])


@pytest.mark.parametrize("codec", ["libopus", "aac", "libmp3lame", "flac", "pcm_s16le"])
def test_a_length_that_is_only_guessed_neither_warns_nor_refuses(codec):
    data = written("matroska", codec, 16000, noise=0, live="1")
    assert heard(data, max_seconds=12.5) == ([[1, 10]], [])


def test_an_mp3_that_starts_at_a_low_bit_rate_is_not_taken_for_a_long_one():
    file = io.BytesIO()
    with av.open(file, "w", format="mp3", options={"write_xing": "0"}) as container:
        track = container.add_stream("libmp3lame", rate=16000, layout="mono", options={"flags": "+qscale"})
        samples = np.random.default_rng(0).normal(0, 0.3, 12 * 16000) * (np.arange(12 * 16000) > 48000)
        frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), format="flt", layout="mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    assert av.open(io.BytesIO(file.getvalue())).duration > 20e6
    assert heard(file.getvalue(), max_seconds=12.5) == ([list(range(3, 12))], [])


@pytest.mark.parametrize("kind", ["FLAC", "Ogg", "WebM", "MP3", "AAC", "M4A", "TS", "MPG", "WMA", "AC-3"])
@pytest.mark.parametrize("junk", [bytes, np.random.default_rng(1).bytes], ids=["zeros", "noise"])
def test_damage_shifts_no_time_and_its_span_is_named(kind, junk):
    data = bytearray(written(*FORMATS[kind], **({"cluster_time_limit": "500"} if kind == "WebM" else {})))
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = junk(fifth)
    (beeps,), (warning,) = heard(data)
    assert [beep for beep in beeps if not 4 <= beep <= 8] == [1, 10]
    start, *_, end = map(float, re.findall(r"[\d.]+(?= s)", warning))
    assert 3.5 < start < 5.5 < 6.5 < end < 8.5


def test_a_damaged_last_frame_costs_only_itself():
    data = bytearray(written(*FORMATS["M4A"]))
    *_, last = (packet for packet in av.open(io.BytesIO(data)).demux() if packet.size)
    data[last.pos : last.pos + last.size] = b"\xff" * last.size
    assert heard(data) == ([[1, 10]], ["The file is damaged: its audio is lost from 11.90 s on."])


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "FLAC", "WebM", "MP3", "FLV", "WavPack"])
def test_a_file_that_is_cut_short_is_heard_as_far_as_it_goes(kind):
    data = written(*FORMATS[kind])
    beeps, (warning,) = heard(data[: len(data) // 2])
    assert beeps == [[1]]
    assert re.fullmatch(r"The file is cut short: it ends after [4-6]\.\d of its 12\.\d seconds\.", warning)


@pytest.mark.parametrize("form", ["matroska", "mpegts"])
def test_times_count_from_the_start_of_the_video(form):
    assert heard(written(form, "mp2", 16000, [(5,)], [(4, 8)], video=10)) == ([[5]], [])


def test_a_pause_in_the_recording_is_silence():
    assert heard(written("matroska", "pcm_s16le", 8000, spans=[(0, 3), (8, 12)])) == ([[1, 10]], [])


def test_a_file_that_starts_late_starts_at_zero():
    assert heard(written("matroska", "pcm_s16le", 8000, [(101,)], [(100, 103)])) == ([[1]], [])


@pytest.mark.parametrize("form", ["matroska", "mp4", "mpegts"])
def test_each_stream_is_a_track(form):
    assert heard(written(form, "aac", 16000, [(1,), (3,), (2, 4)], [(0, 5)])) == ([[1], [3], [2, 4]], [])


def test_streams_past_the_limit_are_named():
    beeps, (warning,) = heard(written("matroska", "flac", 8000, [(1,)] * 9, [(0, 2)]))
    assert (beeps, warning.startswith("Only 8 of the file's 9 audio streams")) == ([[1]] * 8, True)


def test_surround_sound_is_heard():
    beeps, warnings = heard(written("ipod", "aac", 16000, spans=[(0, 2)], layout="7.1"))
    assert (len(beeps), beeps[2], warnings) == (8, [1], [])


@pytest.mark.parametrize("kind", ["MP3", "AAC", "TS"])
def test_joined_recordings_may_differ_in_rate_and_tracks(kind):
    form, codec, _ = FORMATS[kind]
    first = written(form, codec, 22050, spans=[(0, 3)])
    assert heard(first + written(form, codec, 44100, spans=[(0, 3)], layout="stereo"))[0] == [[1, 4]]


def test_a_long_pre_skip_is_no_loss():
    file = io.BytesIO()
    with av.open(io.BytesIO(written(*FORMATS["Ogg"]))) as source, av.open(file, "w", format="ogg") as cropped:
        track, head = cropped.add_stream_from_template(source.streams[0]), source.streams[0].codec_context.extradata
        track.codec_context.extradata = head[:10] + struct.pack("<H", 48312) + head[12:]
        for packet in source.demux():
            if packet.size:
                packet.stream, packet.pts, packet.dts = track, packet.pts - 48000, packet.dts - 48000
                cropped.mux(packet)
    assert heard(file.getvalue()) == ([[0, 9]], [])


def test_audio_past_a_stale_header_is_heard_and_tags_are_not():
    data = written(*FORMATS["WAV"])
    at = data.index(b"data") + 4
    assert heard(data[:at] + struct.pack("<I", 48000) + data[at + 4 :]) == ([[1, 10]], [])
    for name in (b"id3 ", b"ResU"):
        assert heard(data + name + struct.pack("<I", 32000) + b"\x70" * 32000) == ([[1, 10]], [])


@pytest.mark.parametrize("encoding", ["pcm_s16le", "pcm_f32le", "mulaw", "alaw"])
def test_raw_samples_are_heard_as_stated_but_a_header_wins(encoding):
    name, raw = encoding.removeprefix("pcm_"), RawAudio(encoding=encoding, sample_rate=11025)
    assert heard(written(name, f"pcm_{name}", 11025), raw=raw) == ([[1, 10]], [])
    for kind in ("WAV", "FLAC"):
        assert heard(written(*FORMATS[kind]), raw=raw) == ([[1, 10]], [])


def seconds_before_refusal(data, max_seconds):
    seconds = 0
    try:
        for block in read_blocks(io.BytesIO(data), max_seconds):
            seconds += len(block.samples) / block.rate
    except LimitError:
        return seconds
    pytest.fail("the file was not refused")


def test_a_long_file_is_refused_early_whatever_its_header_says():
    data = written("flac", "flac", 4000, [()], [(0, 1500)], noise=0)
    assert seconds_before_refusal(data, 1000) == 0
    for samples in (0, 4000):
        assert seconds_before_refusal(data[:22] + struct.pack(">I", samples) + data[26:], 1000) <= 180


@pytest.mark.parametrize("options", [{}, {"live": "1"}], ids=["stated", "unstated"])
def test_a_huge_hole_is_refused_unheard(options):
    data = written("matroska", "pcm_s16le", 8000, spans=[(0, 2), (360_000, 360_002)], **options)
    assert seconds_before_refusal(data, 7200) == 0
    with pytest.raises(AudioError, match="more than a day"):
        next(read_blocks(io.BytesIO(data)))
