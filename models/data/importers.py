"""Manifests from corpora in their own layouts. No audio is copied or opened."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stentor.engine.audio.files import AUDIO_SUFFIXES
from stentor.engine.errors import ManifestError
from stentor.models.data import corpora
from stentor.models.data.corpora import Recording
from stentor.models.data.manifest import Row

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
EMODB_STYLES = {"N": "neutral", "W": "angry", "A": "fearful", "F": "happy", "T": "sad", "E": "disgusted", "L": "bored"}
EMODB_MEN = {"03", "10", "11", "12", "15"}
EMODB_SENTENCES = {
    "a01": "der lappen liegt auf dem eisschrank",
    "a02": "das will sie am mittwoch abgeben",
    "a04": "heute abend könnte ich es ihm sagen",
    "a05": "das schwarze stück papier befindet sich da oben neben dem holzstück",
    "a07": "in sieben stunden wird es soweit sein",
    "b01": "was sind denn das für tüten die da unter dem tisch stehen",
    "b02": "sie haben es gerade hochgetragen und jetzt gehen sie wieder runter",
    "b03": "an den wochenenden bin ich jetzt immer nach hause gefahren und habe agnes besucht",
    "b09": "ich will das eben wegbringen und dann mit karl was trinken gehen",
    "b10": "die wird auf dem platz sein wo wir sie immer hinlegen",
}
RAVDESS_STYLES = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgusted", "surprised")
RAVDESS_SENTENCES = ("kids are talking by the door", "dogs are sitting by the door")
TESS_STYLES = {"fear": "fearful", "disgust": "disgusted", "ps": "surprised"}


def folders(root: Path) -> Iterator[Row]:
    """STYLE/WORD/*.wav, or WORD/*.wav, or SPEAKER/STYLE/WORD/*.wav; any audio format will do."""
    paths = [path for path in _files(root) if path.suffix.lower() in AUDIO_SUFFIXES]
    for path in paths:
        names = path.relative_to(root).parts[:-1]
        if not 1 <= len(names) <= 3 or len(path.parts) != len(paths[0].parts):
            raise ManifestError(f"{path}: every recording must lie as deep as the others, in {folders.__doc__}")
        speaker, style = (None, None, *names[:-1])[-2:]
        yield Row(path, names[-1].replace("_", " "), style, speaker)


def susas(root: Path) -> Iterator[Row]:
    """SPEAKER/CONDITION/WORDn.sph at any depth, as under speech/. Untested on the real corpus."""
    for path, (word,) in _named(root, r"([a-z]+)\d*\.sph"):
        *above, speaker, condition = (
            "",
            root.resolve().name,
            *(name.lower() for name in path.relative_to(root).parts[:-1]),
        )
        if "oov" not in condition:  # words outside the common vocabulary
            domain = {"domain": "/".join(above[2:])} if above[2:] else {}
            yield Row(path, word.lower(), "neutral" if condition == "train" else condition, speaker, others=domain)


def crema(root: Path) -> Iterator[Row]:
    """AudioWAV/SPEAKER_SENTENCE_STYLE_LEVEL.wav, and VideoDemographics.csv for each speaker's sex."""
    table = root / "VideoDemographics.csv"
    lines = table.read_text(encoding="utf-8-sig").splitlines() if table.exists() else []
    sexes = {actor["ActorID"]: {"sex": actor["Sex"].lower()} for actor in csv.DictReader(lines)}
    return (replace(row, others=sexes.get(row.speaker, {})) for row in _as_the_recipe_splits(corpora.crema, root))


def speech_commands(root: Path) -> Iterator[Row]:
    """WORD/SPEAKER_nohash_N.wav."""
    return _as_the_recipe_splits(corpora.speech_commands, root)


def librispeech(root: Path) -> Iterator[Row]:
    """SUBSET/SPEAKER/CHAPTER/*.flac, beside their transcripts."""
    return _as_the_recipe_splits(corpora.librispeech, root)


def an4(root: Path) -> Iterator[Row]:
    """etc/an4_train.transcription and wav/an4_clstk/SPEAKER/*.sph."""
    return map(_row, corpora.an4(root))


def emodb(root: Path) -> Iterator[Row]:
    """Names such as 03a01Fa.wav, at any depth."""
    pattern = rf"(\d\d)({'|'.join(EMODB_SENTENCES)})([{''.join(EMODB_STYLES)}])[a-z]\.\w+"
    for path, (speaker, sentence, style) in _named(root, pattern):
        sex = {"sex": "male" if speaker in EMODB_MEN else "female"}
        yield Row(path, EMODB_SENTENCES[sentence.lower()], EMODB_STYLES[style.upper()], speaker, others=sex)


def ravdess(root: Path) -> Iterator[Row]:
    """03-01-EMOTION-INTENSITY-SENTENCE-TAKE-ACTOR.wav, at any depth."""
    for path, (style, sentence, actor) in _named(root, r"03-01-0([1-8])-\d\d-0([12])-\d\d-(\d\d)\.\w+"):
        sex = {"sex": "male" if int(actor) % 2 else "female"}
        yield Row(path, RAVDESS_SENTENCES[int(sentence) - 1], RAVDESS_STYLES[int(style) - 1], actor, others=sex)


def tess(root: Path) -> Iterator[Row]:
    """SPEAKER_WORD_STYLE.wav, at any depth."""
    for path, (age, word, style) in _named(root, r"([OY])AF?_([a-z]+)_([a-z]+)\.\w+"):
        yield Row(path, f"say the word {word}", TESS_STYLES.get(style, style), f"{age}AF")


def digits(root: Path) -> Iterator[Row]:
    """DIGIT_SPEAKER_TAKE.wav, at any depth, as in the Free Spoken Digit Dataset."""
    for path, (digit, speaker) in _named(root, r"(\d)_([a-z]+)_\d+\.\w+"):
        yield Row(path, DIGITS[int(digit)], speaker=speaker)


IMPORTERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    reader.__name__.replace("_", "-"): reader
    for reader in (folders, susas, crema, emodb, ravdess, tess, speech_commands, digits, an4, librispeech)
}


def import_corpus(layout: str, root: Path, test_speakers: Sequence[str] | None = None) -> list[Row]:
    """Where a layout has no split of its own, every third speaker is kept for testing, as in the 1999 paper."""
    if layout not in IMPORTERS:
        raise ManifestError(f"the layout {layout!r} is none of {', '.join(IMPORTERS)}")
    if not root.is_dir():
        raise ManifestError(f"{root} is not a folder")
    try:
        rows = list(IMPORTERS[layout](root))
    except (KeyError, ValueError) as error:
        if isinstance(error, ManifestError):
            raise
        raise ManifestError(
            f"{root}: a name or table does not fit ({error}); expected {IMPORTERS[layout].__doc__}"
        ) from None
    if not rows:
        raise ManifestError(f"{root}: found no recordings; expected {IMPORTERS[layout].__doc__}")
    speakers = sorted({row.speaker for row in rows if row.speaker})
    if test_speakers is None:
        if rows[0].split or len(speakers) < 2:
            return rows
        test_speakers = speakers[2::3] or speakers[1:]
    if unknown := set(test_speakers) - set(speakers):
        raise ManifestError(f"{root}: no recording is by the speaker {min(unknown)!r}")
    # A speaker whom the layout holds out is never moved into training.
    splits = {"train": "train", "test": "dev", None: "train"}
    return [replace(row, split="test" if row.speaker in test_speakers else splits[row.split]) for row in rows]


def _files(root: Path) -> list[Path]:
    """Without hidden files and folders, such as the `._` copies that macOS leaves."""
    paths = (path for path in root.rglob("*") if path.is_file())
    return sorted(path for path in paths if not any(name[0] == "." for name in path.relative_to(root).parts))


def _named(root: Path, pattern: str) -> Iterator[tuple[Path, tuple[str, ...]]]:
    for path in _files(root):
        if path.suffix.lower() in AUDIO_SUFFIXES and (
            found := re.fullmatch(pattern, path.name, re.IGNORECASE | re.ASCII)
        ):
            yield path, found.groups()


def _row(recording: Recording, split: str | None = None) -> Row:
    return Row(recording.path, recording.text.lower(), recording.style or None, recording.speaker, split)


def _as_the_recipe_splits(reader: Callable[[Path, bool], Iterator[Recording]], root: Path) -> Iterator[Row]:
    """`test` is what the built-in model was never trained on."""
    trained = set(reader(root, False))
    return (_row(recording, "train" if recording in trained else "test") for recording in reader(root, True))
