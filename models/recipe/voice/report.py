"""Stress and speaker figures by sex, through the recognizer."""

import contextlib
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio, read_audio
from stentor.engine.errors import AudioError
from stentor.engine.events import Utterance
from stentor.engine.model import Model
from stentor.engine.recognizer import Recognizer
from stentor.engine.speakers.roster import Roster, enrolment_clip, voiceprint
from stentor.models import load
from stentor.models.data.corpora import is_held_out, librispeech
from stentor.models.data.manifest import Row, read_manifest, select
from stentor.models.recipe.data.conditions import telephone
from stentor.models.recipe.data.pack import RATE
from stentor.models.recipe.voice.corpora import STRESSED, STYLES, trimmed
from stentor.models.recipe.voice.speaker_trials import CANDIDATES

CALM = STYLES[0]
Outcome = tuple[str, Row, float]  # a figure's name, the row that it was measured on, and one measurement


def longest(recognizer: Recognizer, audio: Path | Audio) -> Utterance | None:
    return max(recognizer.recognize(audio)["utterances"], key=lambda u: u["end"] - u["start"], default=None)


def style_outcomes(utterance: Utterance | None, row: Row, how: str = "") -> Iterator[Outcome]:
    stress, kind = utterance and utterance["stress"], "stressed" if row.style in STRESSED else row.style
    yield f"{how}style right", row, bool(stress and stress["style"] == row.style)
    yield f"{how}level of 0.5 or more, {kind}", row, bool(stress and stress["level"] >= 0.5)


def styles(model: Model, rows: Sequence[Row]) -> Iterator[Outcome]:
    recognizer = Recognizer(model)
    for row in rows:
        result = longest(recognizer, row.audio)
        yield from style_outcomes(result, row)
        yield from style_outcomes(
            longest(recognizer, Audio(telephone(read_audio(row.audio, RATE), ""), RATE)), row, "8 kHz: "
        )
        level = result["stress"]["level"] if result and result["stress"] else 0
        yield f"stressed, of clips with a level from {min(int(5 * level), 4) / 5:.1f}", row, row.style in STRESSED


def voiceprints(model: Model, rows: Sequence[Row]) -> dict[str, Floats]:
    """Of each speaker who says enough."""
    files, prints = defaultdict(list), {}
    for row in rows:
        files[row.speaker or ""].append(row.audio)
    for name, own in files.items():
        with contextlib.suppress(AudioError):
            prints[name] = voiceprint(model.speakers, map(enrolment_clip, own))
    return prints


def speakers(model: Model, rows: Sequence[Row], distractors: Mapping[str, Floats]) -> Iterator[Outcome]:
    """Everyone enrols on half of the sentences, said calmly, and is tested on the rest; then the halves swap."""
    texts, choose = sorted({row.text for row in rows}), random.Random(0)
    for half in (texts[::2], texts[1::2]):
        prints = voiceprints(model, [row for row in rows if row.text in half and row.style == CALM])
        roster, large = Roster(model.speakers, prints), Roster(model.speakers, {**distractors, **prints})
        for row in (row for row in rows if row.text not in half and row.speaker in prints):
            own, others = row.speaker or "", choose.sample(sorted(set(prints) - {row.speaker}), CANDIDATES)
            for how, enrolled in (("baseline, nobody enrolled: ", None), ("baseline, enrolled: ", roster.only([own]))):
                yield from style_outcomes(longest(Recognizer(model, roster=enrolled), row.audio), row, how)
            if row.style in (CALM, *STRESSED):
                rosters = roster, roster.only([own, *others[1:]]), roster.only(others), large
                results = (longest(Recognizer(model, roster=enrolled), row.audio) for enrolled in rosters)
                everyone, known, stranger, in_large = (utterance and utterance["speaker"] for utterance in results)
                for among, found in ((len(prints), everyone), (len(large.names), in_large)):
                    yield (
                        f"wrong first name of {among}, {row.style}",
                        row,
                        not found or found["ranking"][0]["name"] != own,
                    )
                yield f"known speakers named, of {len(large.names)}", row, bool(in_large and in_large["name"] == own)
                yield f"known speakers named, of {CANDIDATES}", row, bool(known and known["name"] == own)
                yield f"known speakers named, of {CANDIDATES}, {row.style}", row, bool(known and known["name"] == own)
                yield f"strangers named, by {CANDIDATES}", row, bool(stranger and stranger["name"])


def delays(model: Model, rows: Sequence[Row]) -> Iterator[Outcome]:
    """Joins three sentences of one speaker, calm, angry and calm, and times `level` from each join to one half.

    A level that does not cross before the next join counts as infinitely late.
    """
    recognizer, step = Recognizer(model, trace=True), model.acoustics.frame_step
    for n, angry in enumerate(row for row in rows if row.style == "angry"):
        calm = [row for row in rows if (row.speaker, row.style) == (angry.speaker, CALM)]
        parts = [
            trimmed(read_audio(row.audio, RATE)) for row in (calm[n % len(calm)], angry, calm[(n + 4) % len(calm)])
        ]
        trace = recognizer.recognize(Audio(np.concatenate(parts), RATE))["trace"]
        speech, high = np.array(trace["path"]) >= 0, np.array(trace["level"]) >= 0.5
        joins = [round(end / RATE / step) for end in np.cumsum([len(part) for part in parts[:-1]])]
        _, first, last = np.split(np.arange(len(high)), joins)
        for name, frames, wanted in (("to rise", first, True), ("to fall", last, False)):
            if wanted or high[first].any():
                crossed = np.flatnonzero(speech[frames] & (high[frames] == wanted))
                yield f"seconds {name}", angry, crossed[0] * step if len(crossed) else np.inf


def calm_reading(model: Model, folder: Path) -> str:
    """On validation speakers, since this figure sets calibrate-voices' `--stress-shift`."""
    recognizer = Recognizer(model)
    results = [longest(recognizer, r.path) for r in librispeech(folder) if is_held_out(r.speaker)]
    flagged = np.mean([bool(u and u["stress"] and u["stress"]["level"] >= 0.5) for u in results])
    return f"{flagged:.1%} of {len(results)} clips of calm reading have a level of 0.5 or more"


def report_voices(
    manifest: Annotated[Path, typer.Argument(help="Acted sentences with `sex`, as `stentor import crema` writes.")],
    model: str = "en",
    distractors: Annotated[Path | None, typer.Option(help="A manifest of more speakers, for a large roster.")] = None,
    reading: Annotated[Path | None, typer.Option(help="LibriSpeech, to measure calm reading too.")] = None,
) -> None:
    """Print stress and speaker figures by sex, on a manifest's test rows."""
    loaded, rows = load(model), select(manifest, "test", STYLES)
    if reading:
        print(calm_reading(loaded, reading))
    others = voiceprints(loaded, read_manifest(distractors)) if distractors else {}
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, row, value in chain(styles(loaded, rows), speakers(loaded, rows, others), delays(loaded, rows)):
        for group in ("all", row.others["sex"]):
            figures[name][group].append(value)
    print(f"{'':60}{'all':>8}{'female':>8}{'male':>8}{'count':>8}")
    for name, groups in sorted(figures.items()):
        columns = [groups[group] for group in ("all", "female", "male")]
        cells = (f"{np.median(c):8.2f}" if name.startswith("seconds") else f"{np.mean(c):8.1%}" for c in columns)
        print(f"{name:60}{''.join(cells)}{len(columns[0]):8}")
