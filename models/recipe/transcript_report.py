"""Transcripts of validation speakers: their word errors, word times and speed, and what is made of noise."""

import re
import time
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from stentor.engine import Audio, Recognizer, warm_up
from stentor.engine.events import Word
from stentor.engine.text.numerals import amount
from stentor.models import load
from stentor.models.recipe.data.pack import RATE, Clip, Samples, read_corpora, samples_of
from stentor.models.recipe.words.lexicon import edit_distance

SPEECH = {"reading": "librispeech", "angry or fearful": "crema", "single words": "speech_commands"}
NOISE = ("esc10", "household", "music")
MOST_PACKS = 16


def report_transcripts(packs: Path, model: str = "en", clips: int = 100) -> None:
    """Print the word errors, word times and speed of transcripts, on so many `clips` of each kind."""
    recognizer = Recognizer(load(model), transcribe=True)
    warm_up(recognizer.model)
    for kind, corpus in SPEECH.items():
        found, audio = read_corpora(packs, [corpus], MOST_PACKS)
        found = [clip for clip in found if clip.held_out and (corpus != "crema" or clip.style in ("angry", "fearful"))]
        chosen, began = _some(found, clips), time.process_time()
        heard = [_transcript(recognizer, clip, audio) for clip in chosen]
        speed = sum(clip.length for clip in chosen) / RATE / (time.process_time() - began)
        print(f"{kind}: {_accuracy(chosen, heard)}; {speed:.0f} audio s per CPU s", flush=True)
    found, audio = read_corpora(packs, NOISE)
    chosen = _some(found, clips)
    words = sum(len(_transcript(recognizer, clip, audio)) for clip in chosen)
    print(f"noise and music: {words} words in {sum(clip.length for clip in chosen) / RATE / 60:.1f} minutes")


def _some(clips: Sequence[Clip], count: int) -> list[Clip]:
    return [clips[number] for number in np.random.default_rng(0).permutation(len(clips))[:count]]


def _transcript(recognizer: Recognizer, clip: Clip, audio: Samples) -> list[Word]:
    """Spelled as the corpora spell: in lower case, with no punctuation or numerals."""
    result = recognizer.recognize(Audio(samples_of(clip, audio), RATE))
    return [
        {**word, "word": plain}
        for utterance in result["utterances"]
        for word in utterance["transcript_words"]
        for piece in re.findall(r"[a-z']+|\d+", re.sub(r"^mr\b", "mister", word["word"].lower()))
        for plain in (amount(piece)[0].split() if piece.isdigit() else [piece])
    ]


def _accuracy(clips: Sequence[Clip], heard: Sequence[Sequence[Word]]) -> str:
    """Times are compared with PocketSphinx's alignment, for the words that are right."""
    errors, offsets = 0, []
    for clip, words in zip(clips, heard, strict=True):
        guess, truth = [word["word"] for word in words], [word.text for word in clip.words]
        errors += edit_distance(guess, truth)
        for first, other, count in SequenceMatcher(None, guess, truth, autojunk=False).get_matching_blocks():
            for own, true in zip(words[first : first + count], clip.words[other:], strict=False):
                offsets += [abs(own["start"] - true.start / RATE), abs(own["end"] - true.end / RATE)]
    total, (median, most) = sum(len(clip.words) for clip in clips), 1000 * np.percentile(offsets, [50, 90])
    return (
        f"{errors / total:.1%} errors in {total} words; {sum(not words for words in heard)} clips empty; "
        f"word edges off by {median:.0f} ms, and 90% within {most:.0f} ms"
    )
