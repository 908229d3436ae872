"""Model-label the Common Voice clips that have no transcript, with Moonshine's own decoder."""

from pathlib import Path

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.models.data.corpora import MODEL_LABELLED
from stentor.models.io import pretrained
from stentor.models.recipe.data.pack import RATE

LEAST_LOG_PROBABILITY = -0.25  # for each token, on average


def _trimmed(samples: Floats) -> Floats:
    loud = np.flatnonzero(np.abs(samples) >= np.abs(samples).max() / 20)
    return samples[max(loud[0] - RATE // 4, 0) : loud[-1] + RATE // 4]


def pseudo_label(folder: Path) -> None:
    """Write model_labelled.tsv in a Common Voice FOLDER, for the clips that validated.tsv does not list."""
    listed = {line.split("\t")[1] for line in (folder / "validated.tsv").read_text(encoding="utf-8").splitlines()}
    speech_to_text = pretrained.speech_to_text()
    with (folder / MODEL_LABELLED).open("x", encoding="utf-8", buffering=1) as table:
        print("client_id\tpath\tsentence", file=table)
        for path in sorted(path for path in folder.glob("clips/*.mp3") if path.name not in listed):
            text = speech_to_text(_trimmed(read_audio(path, RATE)))
            if len(text.words) > 2 and text.score / (len(text.tokens) + 1) >= LEAST_LOG_PROBABILITY:
                print(path.stem.rpartition("_")[2], path.name, " ".join(text.words), sep="\t", file=table)
