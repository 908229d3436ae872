"""From a corpus in its official layout to packs of aligned clips."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.errors import AudioError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.models.data.corpora import READERS, Recording
from stentor.models.io.loading import english
from stentor.models.recipe.data.align import Aligner
from stentor.models.recipe.data.clip_lists import Lists, clip_name, find_recordings
from stentor.models.recipe.data.pack import RATE, Clip, write_packs

MARGIN = RATE * 3 // 10  # how much of the silence around the words is kept
STRAY_FRAMES = 8  # of speech, in a noise


def trimmed(clip: Clip, samples: Floats) -> tuple[Clip, Floats]:
    first = max(clip.words[0].start - MARGIN, 0)
    words = [word._replace(start=word.start - first, end=word.end - first) for word in clip.words]
    return clip._replace(words=words), samples[first : clip.words[-1].end + MARGIN]


def holds_speech(samples: Floats) -> bool:
    model = english()
    frames = model.towers.frames(MelSpectrum(RATE, BANDS[RATE]).push(samples))
    return bool((frames["speech"] > model.tuning.clear_speech).sum() > STRAY_FRAMES)


def aligned_clips(corpus: str, recordings: Iterable[Recording]) -> Iterator[tuple[Clip, Floats]]:
    aligner = Aligner()
    for recording in recordings:
        try:
            samples = read_audio(recording.path, RATE)
        except AudioError as error:
            print(f"skipped {recording.path}: {error}", file=sys.stderr)
            continue
        clip = Clip(corpus, recording.speaker, recording.style, name=clip_name(recording))
        if corpus == "household" and holds_speech(samples):
            print(f"skipped {recording.path}: someone speaks in it", file=sys.stderr)
        elif not recording.text:
            yield clip, samples
        elif words := aligner.align(samples, recording.text):
            yield trimmed(clip._replace(words=words), samples)
        else:
            print(f"skipped {recording.path}: its text does not align", file=sys.stderr)


def prepare(
    corpus: Annotated[str, typer.Argument(help=f"One of {', '.join(READERS)}.")],
    folders: Annotated[list[Path], typer.Argument(help="The corpus, in its official layout.")],
    packs: Path,
    lists: Lists = None,
) -> None:
    """Align the words of one corpus, and pack its clips."""
    if corpus not in READERS:
        raise typer.BadParameter(f"the corpora are {', '.join(READERS)}")
    write_packs(aligned_clips(corpus, find_recordings(corpus, READERS[corpus], folders, lists)), packs / corpus)
