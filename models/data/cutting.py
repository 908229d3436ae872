"""Isolated words, cut out of sentences by forced alignment. Their boundaries are model-labelled."""

import shutil
import wave
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio
from stentor.engine.errors import GrammarError, ManifestError
from stentor.engine.neural.phone_model import PhoneModel
from stentor.models.data.alignment import aligned_words, sound_scores
from stentor.models.data.manifest import Row, write_manifest
from stentor.models.data.tokens import read_samples, row_error
from stentor.models.progress import Progress, tracked

MANIFEST = "words.jsonl"
FEWEST_PHONES = 3  # shorter words hardly exist apart from their neighbours
SHORTEST_WORD = 0.06  # seconds


def cut_words(row: Row, aligner: PhoneModel) -> Iterator[Row]:
    """A row for each word of three or more phones. `start` and `end`, among its other fields, say where it lay."""
    samples = read_samples(row, aligner.rate)
    try:
        words = aligned_words(aligner, sound_scores(aligner, samples), row.text)
    except GrammarError as error:
        raise row_error(row, str(error)) from None
    if not words or not samples.any():
        raise row_error(row, "the recording is silent, or too short for its text")
    for label, start, end, _ in words:
        piece = samples[round(start * aligner.rate) : round(end * aligner.rate)]
        if (
            len(aligner.lexicon.pronunciations(label)[0]) >= FEWEST_PHONES
            and len(piece) >= SHORTEST_WORD * aligner.rate
        ):
            place = {"start": f"{start:.3f}", "end": f"{end:.3f}", "boundaries": "model-labelled"}
            others = {name: value for name, value in row.others.items() if name != "duration"} | place
            yield replace(
                row, audio=Audio(piece.copy(), aligner.rate), text=label.strip('.,;:!?"').lower(), others=others
            )


def write_words(rows: Sequence[Row], aligner: PhoneModel, folder: Path, progress: Progress | None = None) -> list[Row]:
    """Into a new folder: a WAV file for each word, and MANIFEST. A fault leaves no folder behind."""
    folder.mkdir(parents=True)
    try:
        words: list[Row] = []
        for row in tracked(rows, "Cutting words", progress):
            for word in cut_words(row, aligner):
                words.append(replace(word, audio=(path := folder / f"{len(words):06}.wav")))
                _write_wav(path, read_samples(word, aligner.rate), aligner.rate)
        if not words:
            raise ManifestError(f"no text has a word of {FEWEST_PHONES} or more phones")
        write_manifest(words, folder / MANIFEST)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return words


def _write_wav(path: Path, samples: Floats, rate: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(samples * 32767 / max(1, np.abs(samples).max())).astype(np.int16).tobytes())
