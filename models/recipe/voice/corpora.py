"""The corpora of the style and speaker towers, in their official layouts. docs/model-card.md gives the sources."""

import csv
import random
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.errors import AudioError
from stentor.models.data import corpora
from stentor.models.data.corpora import Recording
from stentor.models.recipe.data.clip_lists import Lists, clip_name, find_recordings
from stentor.models.recipe.data.pack import RATE, Clip, write_packs

STYLES = ("neutral", "angry", "fearful", "happy", "sad", "disgusted")
STRESSED = ("angry", "fearful")
# Each corpus's share of the acted rows, and of the calm ones.
ACTED = {"crema": 0.56, "bangla_ser": 0.2, "jl": 0.13, "mesd": 0.07, "indo_wave": 0.04}
CALM = {"librispeech": 0.4, "common_voice_clips": 0.28, "speechocean": 0.14, "speech_commands": 0.12, "an4": 0.06}
NOISES = ("esc10", "backgrounds")
UNNAMED = "mesd"  # its speakers are not told apart
FRAME = RATE // 50


def bangla_ser(root: Path) -> Iterator[Recording]:
    """Actor NN/03-01-EMOTION-INTENSITY-SENTENCE-TAKE-ACTOR.wav."""
    styles = {"01": "happy", "02": "sad", "03": "angry", "04": "surprised", "05": "neutral"}
    for path in sorted(root.glob("*/03-*.wav")):
        fields = path.stem.split("-")
        yield Recording(path, fields[-1], style=styles[fields[2]])


def jl(root: Path) -> Iterator[Recording]:
    """SPEAKER_EMOTION_SENTENCE_TAKE.wav."""
    styles = {"anxious": "fearful", "excited": "happy"}
    for path in sorted(root.glob("*male[12]_*.wav")):
        speaker, emotion = path.stem.split("_")[:2]
        yield Recording(path, speaker, style=styles.get(emotion, emotion))


def mesd(root: Path) -> Iterator[Recording]:
    """EMOTION_VOICE_LIST_WORD.wav. VOICE is only C, F or M, so the corpus cannot teach who is speaking."""
    styles = dict(zip(("Neutral", "Anger", "Fear", "Happiness", "Sadness", "Disgust"), STYLES, strict=True))
    for path in sorted(root.glob("*_[CFM]_*.wav")):
        emotion, voice = path.stem.split("_")[:2]
        yield Recording(path, voice, style=styles[emotion])


def indo_wave(root: Path) -> Iterator[Recording]:
    """ACTOR-EMOTION-INTENSITY-TAKE.wav, at any depth."""
    styles = {"01": "neutral", "02": "happy", "03": "surprised", "04": "disgusted", "05": "disappointed"}
    for path in sorted(root.rglob("??-??-??-??.wav")):
        actor, emotion = path.stem.split("-")[:2]
        yield Recording(path, actor, style=styles[emotion])


def common_voice_clips(root: Path) -> Iterator[Recording]:
    """LANGUAGE/validated.tsv beside LANGUAGE/clips/."""
    for table in sorted(root.glob("*/validated.tsv")):
        with table.open(encoding="utf-8") as lines:
            for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
                yield Recording(table.parent / "clips" / row["path"], row["client_id"][:12])


class Share(NamedTuple):
    """How much of a corpus to keep. Many voices teach more than many hours do."""

    reader: Callable[[Path], Iterator[Recording]]
    clip_seconds: float = 5
    speaker_seconds: float = np.inf
    margin: float = 0.12  # seconds of the recording's own background that stay at each end


SHARES = {
    "crema": Share(corpora.crema, margin=0.28),
    "bangla_ser": Share(bangla_ser),
    "jl": Share(jl),
    "mesd": Share(mesd),
    "indo_wave": Share(indo_wave),
    "librispeech": Share(corpora.librispeech, 14, 200),
    "common_voice_clips": Share(common_voice_clips, 3, 20),
    "speechocean": Share(corpora.speechocean, 4, 50),
    "speech_commands": Share(corpora.speech_commands, 1, 6),
    "an4": Share(corpora.an4, 3, 24),
}


def trimmed(samples: Floats, margin: float = 0.12) -> Floats:
    """Without the silence at either end: whatever stays in the lower 45% of the clip's range in decibels."""
    frames = np.diff(samples, prepend=0)[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    levels = np.log(np.convolve(frames.var(axis=1), np.ones(3), "same") + 1e-12)
    floor = max(np.quantile(levels, 0.1), levels.max() - 13)
    loud = np.flatnonzero(levels >= floor + 0.45 * (levels.max() - floor))
    kept = round(margin * RATE)
    return samples[max(loud[0] * FRAME - kept, 0) : (loud[-1] + 1) * FRAME + kept]


def chosen_clips(corpus: str, recordings: Iterable[Recording], capped: bool = True) -> Iterator[tuple[Clip, Floats]]:
    share, shuffled = SHARES[corpus], list(recordings)
    random.Random(0).shuffle(shuffled)  # so that a speaker's share spans their sessions
    kept: Counter[str] = Counter()
    for recording in shuffled:
        if capped and kept[recording.speaker] >= share.speaker_seconds * RATE:
            continue
        try:
            samples = read_audio(recording.path, RATE)
        except AudioError as error:
            print(f"skipped {recording.path}: {error}", file=sys.stderr)
            continue
        if len(samples) >= RATE // 5:
            samples = trimmed(samples, share.margin)[: round(share.clip_seconds * RATE)]
            kept[recording.speaker] += len(samples)
            yield Clip(corpus, recording.speaker, recording.style, name=clip_name(recording)), samples


def training_clips(
    clips: Iterable[Clip], without: Collection[str] = (), whole: Collection[str] = ()
) -> tuple[list[Clip], list[Clip]]:
    """The clips to train on, and the rest: validation speakers, and the corpora and styles in `without`.

    The corpora in `whole` keep no validation speakers.
    """
    seen: list[Clip] = []
    unseen: list[Clip] = []
    for clip in clips:
        left_out = (
            (clip.held_out and clip.corpus not in whole)
            or clip.corpus in without
            or (clip.style and clip.style in without)
        )
        (unseen if left_out else seen).append(clip)
    return seen, unseen


def prepare_voices(
    corpus: Annotated[str, typer.Argument(help=f"One of {', '.join(SHARES)}.")],
    folder: Annotated[Path, typer.Argument(help="The corpus, in its official layout.")],
    packs: Annotated[Path, typer.Argument(help="Not the folder of the words tower's packs.")],
    lists: Lists = None,
) -> None:
    """Pack one corpus for the style and speaker towers."""
    if corpus not in SHARES:
        raise typer.BadParameter(f"the corpora are {', '.join(SHARES)}")
    recordings = find_recordings(corpus, SHARES[corpus].reader, [folder], lists)
    write_packs(chosen_clips(corpus, recordings, capped=lists is None), packs / corpus)
