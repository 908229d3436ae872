"""Files as they really arrive give the clean file's samples, or an error that names the cause."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from stentor.engine.audio.files import Audio, read_audio
from stentor.engine.audio.raw import RawDecoder
from stentor.engine.errors import AudioError, LimitError

TIME = np.arange(32000) / 16000
CLEAN = (0.5 * np.sin(2 * np.pi * (200 * TIME + 150 * TIME**2)) * np.hanning(len(TIME))).astype(np.float32)


def saved(form="WAV", subtype="PCM_16", rate=16000, samples=CLEAN):
    file = io.BytesIO()
    soundfile.write(file, soxr.resample(samples, 16000, rate), rate, format=form, subtype=subtype)
    return file.getvalue()


def encoded(form, codec, rate):
    file = io.BytesIO()
    with av.open(file, "w", format=form) as container:
        track = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(CLEAN[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


WAV = saved()


def with_length(length):
    return b"RIFF" + struct.pack("<I", length) + WAV[8:40] + struct.pack("<I", length) + WAV[44:]


FILES = {
    **{subtype: saved("WAV", subtype) for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")},
    **{f"{rate} Hz": saved(rate=rate) for rate in (8000, 11025, 22050, 44100, 48000, 96000)},
    **{form: saved(form) for form in ("WAVEX", "RF64", "FLAC", "AIFF", "NIST")},
    "extra chunks": WAV[:36] + b"JUNK\3\0\0\0abc\0" + WAV[36:] + b"id3 \4\0\0\0junk",
    "streamed with length 0": with_length(0),
    "streamed with the largest length": with_length(0xFFFF_FFFF),
    "stereo": saved(samples=np.stack([1.5 * CLEAN, 0.5 * CLEAN], axis=1)),
    "stereo with one track inverted": saved(samples=np.stack([CLEAN, -CLEAN], axis=1)),
    "eight tracks of Vorbis": saved("OGG", "VORBIS", samples=np.tile(CLEAN[:, None], 8)),
    "Vorbis": saved("OGG", "VORBIS"),
    "Opus": encoded("ogg", "libopus", 48000),
    "MP3": encoded("mp3", "libmp3lame", 44100),
    "MP3 with padding": encoded("mp3", "libmp3lame", 44100) + bytes(900),
    "WebM": encoded("webm", "libopus", 48000),
    "M4A": encoded("ipod", "aac", 44100),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("name", ["clip.ul", "http:clip.m3u8"])
def test_every_format_gives_the_same_samples_whatever_its_name(kind, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(FILES[kind])
    samples = read_audio(name, 16000)
    assert len(samples) == pytest.approx(len(CLEAN), abs=400)
    assert np.std(samples[:31000] - CLEAN[:31000]) < 0.02


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"Dear Ada,\n" * 99, "not audio"),
        (saved(samples=CLEAN[:0]), "no samples"),
        (WAV[:30], "truncated"),
        (FILES["M4A"][:-999], "truncated"),
        (b"\xd5" * 4000 + saved("RAW", "ALAW"), "state their encoding"),  # silence that passes for GSM
        (saved("RAW", "ULAW"), "--encoding mulaw --rate 8000"),
        (saved(subtype="FLOAT")[:-4] + struct.pack("<f", np.nan), "NaN"),
        (saved(rate=1000), "sample rate 1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_as_such(data, cause):
    with pytest.raises(AudioError, match=cause):
        read_audio(io.BytesIO(data), 16000)


@pytest.mark.parametrize("playlist", ["ffconcat version 1.0\nfile clip.wav\n", "#EXTM3U\n#EXTINF:2,\nclip.wav\n"])
def test_a_playlist_cannot_open_another_file(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.wav").write_bytes(WAV)
    with pytest.raises(AudioError, match="not audio"):
        read_audio(io.BytesIO(playlist.encode()), 16000)


def test_gsm_is_known_with_no_header():
    samples = read_audio(io.BytesIO(saved("RAW", "GSM610", rate=8000)), 16000)
    assert np.corrcoef(samples[:31000], CLEAN[:31000])[0, 1] > 0.9


def test_a_missing_file_and_a_long_one_are_refused(tmp_path):
    with pytest.raises(AudioError, match="No such file"):
        read_audio(tmp_path / "absent.wav", 16000)
    for source in (io.BytesIO(WAV), Audio(CLEAN, 16000)):
        with pytest.raises(LimitError, match="limit of 1 seconds"):
            read_audio(source, 16000, max_seconds=1)


@pytest.mark.parametrize(
    ("encoding", "subtype"), [("pcm_s16le", "PCM_16"), ("pcm_f32le", "FLOAT"), ("mulaw", "ULAW"), ("alaw", "ALAW")]
)
@pytest.mark.parametrize("form", ["RAW", "WAV", "WAVEX"])
@pytest.mark.parametrize("size", [7, 1 << 20])
def test_a_stream_in_any_chunks_gives_the_files_samples(encoding, subtype, form, size):
    data, decoder = saved(form, subtype), RawDecoder(encoding, 16000)
    samples = np.concatenate([decoder.push(data[at : at + size]) for at in range(0, len(data), size)])
    assert np.array_equal(samples, read_audio(io.BytesIO(saved("WAV", subtype)), 16000))


@pytest.mark.parametrize("data", [FILES["extra chunks"], with_length(3200)], ids=["tags", "more than promised"])
@pytest.mark.parametrize("size", [3, 1 << 20])
def test_a_streamed_file_ends_at_its_tags_but_not_at_a_wrong_length(data, size):
    decoder = RawDecoder("pcm_s16le", 16000)
    samples = np.concatenate([decoder.push(data[at : at + size]) for at in range(0, len(data), size)])
    assert np.array_equal(samples, read_audio(io.BytesIO(WAV), 16000))


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("WebM", "WebM"), ("Opus", "Ogg"), ("M4A", "MP4"), ("MP3", "MP3"), ("8000 Hz", "8000 Hz"), ("stereo", "2 track")],
)
def test_a_stream_that_opens_as_some_other_file_is_told_so(kind, cause):
    decoder = RawDecoder("pcm_s16le", 16000)
    assert not len(decoder.push(FILES[kind][:3]))
    with pytest.raises(AudioError, match=cause):
        decoder.push(FILES[kind][3:])
