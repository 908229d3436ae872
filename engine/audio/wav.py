"""The little of a WAV header that FFmpeg does not tell: where the samples start, and how many were promised."""

import re
import struct
from typing import NamedTuple

LONGEST_HEADER = 1 << 16
TAGS = re.compile(rb"\0?(LIST|id3 |ID3[ \2-\4]|cue |bext|iXML|smpl|JUNK|APET)")
_CHUNK = re.compile(rb"\0?(?!RIFF)[\w ]{4}(....)", re.DOTALL)
_UNKNOWN_LENGTH = 0x7F00_0000  # writers that cannot seek back leave 0, or a number from here up
_EXTENSIBLE = 0xFFFE
_ENCODINGS = {(1, 16): "pcm_s16le", (3, 32): "pcm_f32le", (7, 8): "mulaw", (6, 8): "alaw"}


class WavHeader(NamedTuple):
    encoding: str
    tracks: int
    rate: int
    size: int
    promised: int  # bytes of samples, or 0


def is_wav(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:12] == b"WAVE"


def wav_header(head: bytes) -> WavHeader | None:
    """None unless `head` reaches the samples of a WAV file."""
    at, form = 12, None
    while is_wav(head) and at + 8 <= len(head):
        name, size = struct.unpack_from("<4sI", head, at)
        at += 8
        if name == b"data" and form:
            return WavHeader(*form, at, size if size < _UNKNOWN_LENGTH else 0)
        if name == b"fmt ":
            tag, tracks, rate, bits, subtag = struct.unpack("<HHI6xH8xH", head[at : at + 26].ljust(26, b"\0"))
            tag = subtag if tag == _EXTENSIBLE else tag
            form = _ENCODINGS.get((tag, bits), f"{bits}-bit (format {tag})"), tracks, rate
        at += size + size % 2
    return None


def follows_samples(after: bytes, left: int) -> bool:
    """Whether the `left` bytes past the promised samples, which open with `after`, are tags rather than more audio."""
    chunk = _CHUNK.match(after)
    return bool(TAGS.match(after) or (chunk and int.from_bytes(chunk[1], "little") <= left))
