"""Align one corpus and pack it: python -m stentor.models.recipe.data.prepare CORPUS FOLDER... PACKS."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.errors import AudioError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.models.data.corpora import READERS, Recording
from stentor.models.io.loading import english
from stentor.models.recipe.data.align import Aligner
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
        clip = Clip(
            corpus, recording.speaker, recording.style, name=f"{recording.path.parent.name}/{recording.path.stem}"
        )
        if corpus == "household" and holds_speech(samples):
            print(f"skipped {recording.path}: someone speaks in it", file=sys.stderr)
        elif not recording.text:
            yield clip, samples
        elif words := aligner.align(samples, recording.text):
            yield trimmed(clip._replace(words=words), samples)
        else:
            print(f"skipped {recording.path}: its text does not align", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=READERS)
    parser.add_argument("folders", type=Path, nargs="+", help="the corpus, in its official layout")
    parser.add_argument("packs", type=Path, help="where the packs go")
    args = parser.parse_args()
    reader = READERS[args.corpus]
    recordings: list[Recording] = []
    for folder in args.folders:
        try:
            found = list(reader(folder))
        except OSError as error:
            parser.error(f"{error}; expected {reader.__doc__}")
        if not found:
            parser.error(f"found no recordings in {folder}; expected {reader.__doc__}")
        recordings += found
    args.packs.mkdir(parents=True, exist_ok=True)
    write_packs(aligned_clips(args.corpus, recordings), args.packs / args.corpus)


if __name__ == "__main__":
    main()
