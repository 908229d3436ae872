"""A stream's raw bytes, cut anywhere, to samples."""

import av
import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import as_samples
from stentor.engine.audio.signatures import SIGNATURE_BYTES, container_of
from stentor.engine.audio.wav import LONGEST_HEADER, TAGS, is_wav, wav_header
from stentor.engine.errors import AudioError
from stentor.engine.options import Encoding as Encoding

SAMPLE_BYTES = {"pcm_s16le": 2, "pcm_f32le": 4, "mulaw": 1, "alaw": 1}
_INT16_SCALE = np.float32(1 / 32768)
_TAG_BYTES = 5


def _g711_table(encoding: str) -> Floats:
    codec = av.CodecContext.create(f"pcm_{encoding}", "r")
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.layout = 8000, "mono"
    (frame,) = codec.decode(av.Packet(bytes(range(256))))
    return np.asarray(frame.to_ndarray()[0] * _INT16_SCALE, np.float32)


_G711 = {encoding: _g711_table(encoding) for encoding in ("mulaw", "alaw")}


class RawDecoder:
    def __init__(self, encoding: Encoding, rate: int) -> None:
        if encoding not in SAMPLE_BYTES:
            raise AudioError(f"unknown encoding {encoding!r}: use one of {', '.join(SAMPLE_BYTES)}")
        self._encoding, self._rate, self._width = encoding, rate, SAMPLE_BYTES[encoding]
        self._held, self._opening = b"", True
        self._promised: int | None = None  # bytes of samples that a WAV header says are still to come

    def push(self, data: bytes) -> Floats:
        data = self._held + data
        if self._opening:
            data = self._past_header(data)
        if self._promised is not None:
            data, usable = self._before_tags(data, self._promised)
        else:
            usable = 0 if self._opening else len(data)
        count = usable // self._width
        if self._promised is not None:
            self._promised -= count * self._width
        self._held = data[count * self._width :]
        if self._encoding == "pcm_s16le":
            return np.frombuffer(data, "<i2", count).astype(np.float32) * _INT16_SCALE
        if self._encoding == "pcm_f32le":
            return as_samples(np.frombuffer(data, "<f4", count))
        return _G711[self._encoding][np.frombuffer(data, np.uint8, count)]

    def _past_header(self, data: bytes) -> bytes:
        """People stream whole files. A WAV header is skipped if it agrees with the stream; all others are refused."""
        if len(data) < SIGNATURE_BYTES:
            return data
        if container := container_of(data):
            raise AudioError(f"the stream opens as a file does ({container}): send raw {self._encoding} samples")
        if not is_wav(data):
            self._opening = False
            return data
        if (header := wav_header(data)) is None:
            if len(data) > LONGEST_HEADER:
                raise AudioError(f"the stream's WAV header reaches no samples in {LONGEST_HEADER} bytes")
            return data
        if (header.encoding, header.tracks, header.rate) != (self._encoding, 1, self._rate):
            raise AudioError(
                f"the stream's WAV header says {header.tracks} track(s) of {header.encoding} at {header.rate} Hz, "
                f"but the stream was started as one of {self._encoding} at {self._rate} Hz"
            )
        self._opening, self._promised = False, header.promised or None
        return data[header.size :]

    def _before_tags(self, data: bytes, promised: int) -> tuple[bytes, int]:
        """What to keep, and how much of it is samples: audio may run past the promise, but tags are no audio."""
        after = data[promised : promised + _TAG_BYTES]
        if len(after) < _TAG_BYTES or TAGS.match(after):
            return data[: promised + _TAG_BYTES], min(len(data), promised)
        self._promised = None
        return data, len(data)
