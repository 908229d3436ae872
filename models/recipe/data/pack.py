"""Packs: many clips' 16-bit samples in one .npy file, with a gzipped JSON index beside it."""

import gzip
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats
from stentor.engine.errors import ManifestError
from stentor.models.data.corpora import is_held_out

RATE = 16000
PACK_SAMPLES = 20 * 60 * RATE
GAP = 640  # silence between clips, so that no window reads two

Samples = NDArray[np.int16]


class Word(NamedTuple):
    text: str
    phones: str  # separated by spaces; empty where the dictionary lacks the word
    start: int  # samples from the clip's start
    end: int


class Clip(NamedTuple):
    corpus: str
    speaker: str  # the file's stem where the corpus names no speaker
    style: str = ""
    words: Sequence[Word] = ()
    start: int = 0  # samples from the start of the packed audio
    length: int = 0
    name: str = ""  # as in the committed lists of clips

    @property
    def held_out(self) -> bool:
        """Whether this is a validation speaker, whom no tower may train on."""
        return is_held_out(self.speaker)


def write_packs(clips: Iterable[tuple[Clip, NDArray[np.float32]]], prefix: Path) -> None:
    """Write 16 kHz clips, each scaled to the same peak, as PREFIX-000.npy, PREFIX-000.json.gz and so on."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    index: list[Clip] = []
    audio: list[Samples] = []
    used = number = 0
    for clip, samples in clips:
        if used > PACK_SAMPLES:
            _write(index, audio, Path(f"{prefix}-{number:03}.npy"))
            index, audio, used, number = [], [], 0, number + 1
        index.append(clip._replace(start=used, length=len(samples)))
        audio.append(np.pad(samples * (20000 / max(np.abs(samples).max(), 1e-6)), (0, GAP)).astype(np.int16))
        used += len(audio[-1])
    if index:
        _write(index, audio, Path(f"{prefix}-{number:03}.npy"))


def _write(index: list[Clip], audio: list[Samples], path: Path) -> None:
    np.save(path, np.concatenate(audio))
    path.with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(index).encode()))


def pack_paths(folder: Path, corpus: str = "*") -> list[Path]:
    if paths := sorted(folder.glob(f"{corpus}-*.npy")):
        return paths
    raise FileNotFoundError(f"{folder} has no packs" + f" of {corpus}" * (corpus != "*"))


def read_index(path: Path) -> list[Clip]:
    """The clips of one .npy file."""
    index = json.loads(gzip.decompress(path.with_suffix(".json.gz").read_bytes()))
    clips = (Clip(*fields) for fields in index)
    return [clip._replace(words=[Word(*word) for word in clip.words]) for clip in clips]


def read_packs(paths: Sequence[Path]) -> tuple[list[Clip], Samples]:
    """The clips of these .npy files, and all of their audio in one array that `Clip.start` points into."""
    audio = [np.load(path, mmap_mode="r") for path in paths]
    clips, offset = [], 0
    for path, samples in zip(paths, audio, strict=True):
        clips += [clip._replace(start=offset + clip.start) for clip in read_index(path)]
        offset += len(samples)
    return clips, np.concatenate(audio)


def read_folder(folder: Path, needed: Iterable[str] = ()) -> tuple[list[Clip], Samples]:
    """Every pack in a folder, which must hold some of each corpus in `needed`."""
    for corpus in needed:
        pack_paths(folder, corpus)
    return read_packs(pack_paths(folder))


def read_corpora(packs: Path, corpora: Sequence[str], most: int | None = None) -> tuple[list[Clip], Samples]:
    """With `most`, only so many of each corpus's packs, evenly spread."""
    found = (sorted(packs.glob(f"{corpus}-*.npy")) for corpus in corpora)
    paths = [path for own in found if own for path in own[:: math.ceil(len(own) / most) if most else 1]]
    if not paths:
        raise ManifestError(f"{packs} holds no packs of {', '.join(corpora)}")
    return read_packs(paths)


def read_hours(packs: Path, hours: Mapping[str, float]) -> tuple[list[Clip], Samples]:
    """About so many hours of each corpus, from clips spread over all of its packs."""
    clips, parts, used = [], [], 0
    for corpus, wanted in hours.items():
        stored = {path: np.load(path, mmap_mode="r") for path in sorted(packs.glob(f"{corpus}-*.npy"))}
        every = max(1, round(sum(map(len, stored.values())) / RATE / 3600 / wanted))
        for path, audio in stored.items():
            for clip in read_index(path)[::every]:
                clips.append(clip._replace(start=used))
                parts.append(audio[clip.start : clip.start + clip.length])
                used += clip.length
    if not clips:
        raise ManifestError(f"{packs} holds no packs of {', '.join(hours)}")
    return clips, np.concatenate(parts)


def samples_of(clip: Clip, audio: Samples) -> Floats:
    return np.asarray(audio[clip.start : clip.start + clip.length] / 32768, np.float32)
