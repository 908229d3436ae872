"""Readers for the open corpora, each in its official layout. docs/model-card.md gives their sources and licences.

By default the readers leave out every speaker and sound that the project's published figures are measured on.
"""

import csv
import hashlib
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

LIBRISPEECH_TEST_SPEAKERS = {"61", "121", "237", "260", "672", "908", "1089", "1188", "1221", "1284"}
CREMA_TRAINING_SPEAKERS = {
    *(1001, 1003, 1004, 1006, 1007, 1008, 1010, 1011, 1012, 1013, 1014, 1015, 1017, 1018, 1019, 1020, 1021, 1022),
    *(1024, 1029, 1032, 1033, 1035, 1039, 1041, 1042, 1043, 1044, 1045, 1049, 1050, 1051, 1052, 1054, 1056, 1057),
    *(1058, 1059, 1062, 1063, 1064, 1065, 1068, 1069, 1070, 1071, 1075, 1076, 1078, 1080, 1082, 1083, 1087, 1088),
    1089,
}
CREMA_STYLES = {"NEU": "neutral", "ANG": "angry", "FEA": "fearful", "HAP": "happy", "SAD": "sad", "DIS": "disgusted"}
CREMA_SENTENCES = {
    "DFA": "don't forget a jacket",
    "IEO": "it's eleven o'clock",
    "IOM": "i'm on my way to the meeting",
    "ITH": "i think i have a doctor's appointment",
    "ITS": "i think i've seen this before",
    "IWL": "i would like a new alarm clock",
    "IWW": "i wonder what this is about",
    "MTI": "maybe tomorrow it will be cold",
    "TAI": "the airplane is almost full",
    "TIE": "that is exactly what happened",
    "TSI": "the surface is slick",
    "WSI": "we'll stop in a couple of minutes",
}
MODEL_LABELLED = "model_labelled.tsv"


def is_held_out(speaker: str) -> bool:
    """Whether this is a validation speaker, in any corpus."""
    return zlib.crc32(speaker.encode()) % 6 == 0


class Recording(NamedTuple):
    path: Path
    speaker: str  # the file's stem where the corpus names no speaker
    text: str = ""  # empty for noise
    style: str = ""


def librispeech(root: Path, with_test: bool = False) -> Iterator[Recording]:
    """SUBSET/SPEAKER/CHAPTER/*.flac, for whichever subsets are there."""
    for transcript in sorted(root.glob("*/*/*/*.trans.txt")):
        speaker = transcript.parent.parent.name
        if with_test or speaker not in LIBRISPEECH_TEST_SPEAKERS:
            for name, text in _table(transcript).items():
                yield Recording(transcript.with_name(f"{name}.flac"), speaker, text)


def common_voice(root: Path) -> Iterator[Recording]:
    """Version 1: cv-valid-*.csv beside the folders that they name."""
    for table in sorted(root.glob("cv-valid-*.csv")):
        for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
            yield Recording(root / row["filename"], Path(row["filename"]).stem, row["text"])


def common_voice_clips(root: Path, listing: str = "validated.tsv") -> Iterator[Recording]:
    """Later versions: validated.tsv beside clips/, which may hold only some of them."""
    with (root / listing).open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
            path, text = root / "clips" / row["path"], row["sentence"].replace("\u2019", "'")
            if _spelled_out(text) and path.exists():
                yield Recording(path, row["client_id"][:16], text)


def common_voice_labelled(root: Path) -> Iterator[Recording]:
    """The model_labelled.tsv that `recipe pseudo-label` writes beside clips/."""
    return common_voice_clips(root, MODEL_LABELLED)


def cmu_arctic(root: Path) -> Iterator[Recording]:
    """cmu_us_SPEAKER_arctic/wav/*.wav and etc/txt.done.data."""
    for prompts in sorted(root.glob("cmu_us_*_arctic/etc/txt.done.data")):
        folder = prompts.parents[1]
        for name, text in re.findall(r'\( (\S+) "(.*)" \)', prompts.read_text(encoding="utf-8")):
            if _spelled_out(text):
                yield Recording(folder / "wav" / f"{name}.wav", folder.name.split("_")[2], text)


def shtooka(root: Path) -> Iterator[Recording]:
    """COLLECTION/index.tags.txt beside the MP3 files. Abbreviations are left out."""
    for index in sorted(root.glob("*/index.tags.txt")):
        tags = index.read_text(encoding="utf-8")
        speaker = re.findall(r"SWAC_SPEAK_NAME=(.+)", tags)[0]
        for name, text in re.findall(r"^\[(.+)\.\w+\]\n(?:\w.*\n)*?SWAC_TEXT=([A-Za-z' -]+)$", tags, re.MULTILINE):
            if not text.isupper():
                yield Recording(index.parent / (name.replace("\\", "/") + ".mp3"), speaker, text)


def speechocean(root: Path) -> Iterator[Recording]:
    """Kaldi folders train/ and test/, beside WAVE/."""
    for folder in (root / "train", root / "test"):
        texts, speakers = _table(folder / "text"), _table(folder / "utt2spk")
        for name, path in _table(folder / "wav.scp").items():
            yield Recording(root / path, speakers[name], texts[name])


def speech_commands(root: Path, with_test: bool = False) -> Iterator[Recording]:
    """WORD/SPEAKER_nohash_N.wav, less the test split, which the corpus defines by a hash of the speaker."""
    for path in sorted(root.glob("*/*_nohash_*.wav")):
        speaker = path.name.partition("_")[0]
        percentage = int(hashlib.sha1(speaker.encode()).hexdigest(), 16) % 2**27 * 100 / (2**27 - 1)
        if with_test or not 10 <= percentage < 20:
            yield Recording(path, speaker, path.parent.name)


def crema(root: Path, with_test: bool = False) -> Iterator[Recording]:
    """AudioWAV/SPEAKER_SENTENCE_STYLE_LEVEL.wav."""
    for path in sorted(root.glob("AudioWAV/*.wav")):
        speaker, sentence, style, _ = path.stem.split("_")
        if with_test or int(speaker) in CREMA_TRAINING_SPEAKERS:
            yield Recording(path, speaker, CREMA_SENTENCES[sentence], CREMA_STYLES[style])


def an4(root: Path) -> Iterator[Recording]:
    """The training part of the NIST Sphere release: etc/an4_train.transcription and wav/an4_clstk/SPEAKER/*.sph."""
    for text, name in re.findall(r"<s> (.*) </s> \((.*)\)", (root / "etc/an4_train.transcription").read_text()):
        speaker = name.split("-")[1]
        yield Recording(root / "wav/an4_clstk" / speaker / f"{name}.sph", speaker, text)


def wake_words(root: Path) -> Iterator[Recording]:
    """audio/PHRASE/*, as in Picovoice's benchmark."""
    for path in sorted(root.glob("audio/*/*")):
        yield Recording(path, path.stem, path.parent.name.replace("snowboy", "snow boy"))


def kathleen(root: Path) -> Iterator[Recording]:
    """data/NAME.wav beside data/NAME.txt."""
    for path in sorted(root.glob("data/*.txt")):
        yield Recording(path.with_suffix(".wav"), "kathleen", path.read_text(encoding="utf-8"))


def esc10(root: Path) -> Iterator[Recording]:
    """CLASS/FOLD-CLIP-TAKE.ogg, folds 1 to 3."""
    return (Recording(path, path.stem) for path in sorted(root.glob("*/[123]-*.ogg")))


def backgrounds(root: Path) -> Iterator[Recording]:
    """The long noises in Speech Commands."""
    return (Recording(path, path.stem) for path in sorted(root.glob("_background_noise_/*.wav")))


def ambience(root: Path) -> Iterator[Recording]:
    """NAME.ogg, as in Blanket's data/resources/sounds, less the two share-alike ones."""
    return (Recording(path, path.stem) for path in sorted(root.glob("*.ogg")) if not path.stem.endswith("-noise"))


def household(root: Path) -> Iterator[Recording]:
    """noises-*/*.wav and bg_noise-*/*.wav, as in OpenVoiceOS's not-wake-words/noises."""
    return (
        Recording(path, path.stem) for part in ("noises", "bg_noise") for path in sorted(root.glob(f"{part}-*/*.wav"))
    )


def music(root: Path) -> Iterator[Recording]:
    """NAME.wav, as in Asterisk's music on hold."""
    return (Recording(path, path.stem) for path in sorted(root.glob("*.wav")))


def rooms(root: Path) -> Iterator[Recording]:
    """Impulse responses under Rooms/ and Enclosed Spaces/Automobiles/, as in Conner's IR Library."""
    parts = ("Rooms", "Enclosed Spaces/Automobiles")
    return (Recording(path, path.stem) for part in parts for path in sorted((root / part).rglob("*.wav")))


def _spelled_out(text: str) -> bool:
    return not re.search(r"\d", text)


def _table(path: Path) -> dict[str, str]:
    return dict(line.split(maxsplit=1) for line in path.read_text(encoding="utf-8").splitlines())


_SENTENCES = (
    librispeech,
    common_voice,
    common_voice_clips,
    common_voice_labelled,
    cmu_arctic,
    speechocean,
    kathleen,
    crema,
)
_WORDS = (speech_commands, an4, wake_words, shtooka)
_SOUNDS = (esc10, backgrounds, ambience, household, music, rooms)
READERS: dict[str, Callable[[Path], Iterator[Recording]]] = {
    reader.__name__: reader for reader in (*_SENTENCES, *_WORDS, *_SOUNDS)
}
