"""A file, opened by FFmpeg by its content alone. Nothing in it can open another file or a URL."""

import io
from typing import BinaryIO, get_args

import av
from av.container import InputContainer

from stentor.engine.audio.signatures import container_of, is_gsm
from stentor.engine.audio.wav import LONGEST_HEADER, follows_samples, is_wav, wav_header
from stentor.engine.errors import AudioError
from stentor.engine.options import Encoding, RawAudio

IF_RAW = (
    "if it is raw samples, state their encoding and rate, such as `--encoding mulaw --rate 8000` or the option "
    '`"raw": {"encoding": "mulaw", "sample_rate": 8000}`'
)

# Playlists and other formats that name further files or URLs are left out.
_CONTAINERS = (
    "wav,w64,flac,mp3,ogg,matroska,webm,mov,mp4,m4a,aac,aiff,au,caf,amr,nistsphere,"
    "ac3,ape,asf,avi,dss,eac3,flv,gsm,mpeg,mpegts,tta,wv"
)
_NEVER_STATED = {"aac", "ac3", "amr", "eac3", "gsm", "mpeg", "mpegts"}
_QUICK_START = {"analyzeduration": "1", "max_probe_packets": "0"}  # else opening costs more than hearing a command
_THOROUGH_START = {"analyzeduration": str(30 * av.time_base), "probesize": str(32 << 20)}
_OWN_START = {
    **dict.fromkeys(("flv", "mpeg", "mpegts"), _THOROUGH_START),  # their streams are found only by reading
    "aac": _QUICK_START | {"fflags": "+noparse"},  # the parser would hide how many bytes were skipped
}
_PACKET_BYTES = 1 << 16  # of plain samples: FFmpeg's own packets cost more to handle than to decode
_LEAST_OVERRUN = 2048  # bytes after a WAV's samples; fewer are padding


class Cursor:
    """A place of its own in a shared file. It has no name, as FFmpeg would believe an extension."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size, self._at = file, size, 0
        self.bytes_read = 0

    def read(self, count: int) -> bytes:
        self._file.seek(min(self._at, self._size))
        data = self._file.read(count)
        self._at += len(data)
        self.bytes_read += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._at, io.SEEK_END: self._size}[whence]
        if at < 0:
            return -1
        self._at = at
        return at

    def tell(self) -> int:
        return self._at


class MediaFile:
    """It can be open several times at once. `raw` describes a file that has no header."""

    def __init__(self, file: BinaryIO, raw: RawAudio | None) -> None:
        self.file = file if file.seekable() else io.BytesIO(file.read())
        self.size = self.file.seek(0, io.SEEK_END)
        if not self.size:
            raise AudioError("the file is empty")
        self.file.seek(0)
        self._head = head = self.file.read(LONGEST_HEADER)
        self._format: str | None = None
        self._options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        self._missed_promise = 0  # the bytes of samples that a WAV header promises, where fewer are there
        if (wav := wav_header(head)) and wav.encoding in get_args(Encoding):
            self._options["max_size"] = str(_PACKET_BYTES)
        if wav and wav.promised:
            overrun = self.size - wav.size - wav.promised
            self._missed_promise = wav.promised if overrun < 0 else 0
            if overrun >= _LEAST_OVERRUN:
                self.file.seek(wav.size + wav.promised)
                if not follows_samples(self.file.read(16), overrun):  # the recorder died before it mended the header
                    self._options["ignore_length"] = "1"
        elif raw and not is_wav(head) and not container_of(head):
            self._format = raw.encoding.removeprefix("pcm_")
            self._options |= {"format_whitelist": self._format, "sample_rate": str(raw.sample_rate)}

    def open(self) -> tuple[InputContainer, Cursor]:
        container, cursor = self._open(_QUICK_START)
        if container.format.name == "gsm" and not is_gsm(self._head):
            container.close()
            raise AudioError(f"the file is not audio in a supported format; {IF_RAW}")
        if start := _OWN_START.get(container.format.name):
            container.close()
            return self._open(start)
        return container, cursor

    def _open(self, start: dict[str, str]) -> tuple[InputContainer, Cursor]:
        cursor = Cursor(self.file, self.size)
        options = self._options | start
        return av.open(cursor, "r", self._format, container_options=options, metadata_errors="ignore"), cursor

    def stated_seconds(self, container: InputContainer) -> float:
        """What the header says, or 0. Ask before decoding, which changes the bit rates.

        Where a header says nothing FFmpeg guesses, from the file's size and a bit rate that may be far off. Such a
        length gives itself away by fitting the size.
        """
        seconds, name = (container.duration or 0) / av.time_base, container.format.name
        rates = [stream.codec_context.bit_rate or 0 for stream in container.streams if stream.codec_context]
        bit_rate = sum(rates)
        if self._missed_promise and bit_rate:
            return self._missed_promise * 8 / bit_rate
        guessed = name in _NEVER_STATED or (name != "avi" and 0 < seconds * bit_rate / 8 <= self.size)
        return 0 if guessed else seconds
