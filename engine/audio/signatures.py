"""The first bytes by which a file shows that it is not raw samples."""

import re

SIGNATURE_BYTES = 12
_SIGNATURES = re.compile(
    rb"(?P<WebM>\x1aE\xdf\xa3)|(?P<Ogg>OggS)|(?P<FLAC>fLaC)|(?P<MP3>ID3[\2-\4]\0)|(?P<MP4>....ftyp)"
    rb"|(?P<AIFF>FORM....AIF)|(?P<SPHERE>NIST_1A)|(?P<WMA>0&\xb2u\x8ef\xcf\x11)|(?P<AU>\.snd\0)|(?P<CAF>caff\0\1)"
    rb"|(?P<AMR>#!AMR)|(?P<RF64>RF64....WAVE)|(?P<W64>riff\.\x91\xcf\x11)|(?P<AVI>RIFF....AVI )",
    re.DOTALL,
)


def container_of(head: bytes) -> str | None:
    found = _SIGNATURES.match(head)
    return found.lastgroup if found else None


def is_gsm(head: bytes) -> bool:
    """Each frame of 33 bytes opens with 0xD. FFmpeg asks no more, but so does every byte of A-law's silence."""
    first, third = (sum(byte >> 4 == 0xD for byte in head[place::33]) for place in (0, 2))
    return first - third > len(head) / 33 / 2
