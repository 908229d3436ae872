"""How well any model does on a manifest, through the same recognizer that serves it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple, TypedDict

from stentor.engine.audio.files import Audio
from stentor.engine.errors import ManifestError
from stentor.engine.events import Utterance
from stentor.engine.model import Model
from stentor.engine.recognizer import Recognizer
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.data.manifest import Manifest, Row, by_channel, select
from stentor.models.data.tokens import read_samples
from stentor.models.progress import Progress, tracked
from stentor.models.training.closed_set import ClosedSet

Confusion = dict[str, dict[str, int]]  # said -> heard -> rows; "" is nothing


class Figures(TypedDict):
    rows: int
    word_accuracy: float
    stress_accuracy: float | None  # of the rows in one of the model's styles
    separation: float | None  # nats a frame


class FileOutcome(TypedDict):
    audio: str | None  # None for samples in memory
    speaker: str | None
    text: str
    recognized: str
    correct: bool
    confidence: float | None  # the least of its utterances'; None if there was no speech
    style: str | None
    recognized_style: str | None
    level: float | None
    scores: dict[str, float]
    separation: float | None


class Evaluation(Figures):
    by_style: dict[str, Figures]
    word_confusion: Confusion
    stress_confusion: Confusion
    skipped: dict[str, int]  # rows of each style that the model's training left out
    files: list[FileOutcome]  # one for each row measured, in the manifest's order


class _Outcome(NamedTuple):
    said: str
    heard: str
    style: str
    judged: str | None  # None if the model cannot name this row's style
    separation: float | None


def evaluate(
    manifest: Manifest,
    model: Model,
    progress: Progress | None = None,
    styles: Sequence[str] | None = None,
    speakers: Sequence[str] | None = None,
    min_confidence: float | None = None,
) -> Evaluation:
    """Recognize the rows whose split is `test` or absent. The model is told neither a row's text nor its style.

    A model that was trained on chosen styles is measured on those, unless `styles` names others.
    """
    rows, skipped = select(manifest, "test", styles, speakers), list[Row]()
    if styles is None and isinstance(model, WordModel) and model.chosen_styles:
        chosen = {"", *map(word_key, model.chosen_styles)}
        skipped = [row for row in rows if word_key(row.style or "") not in chosen]
        rows = [row for row in rows if word_key(row.style or "") in chosen]
        if not rows:
            raise ManifestError(f"no row is in the model's styles ({', '.join(model.chosen_styles)}): name the styles")
    if isinstance(model, WordModel):
        rows = by_channel(rows, model.channel)
        recognizer, closed = Recognizer(model, min_confidence=min_confidence), ClosedSet(model)
    else:  # an open vocabulary listens for the manifest's texts
        phrases = sorted({row.text for row in rows})
        recognizer, closed = Recognizer(model, phrases=phrases, min_confidence=min_confidence), None

    # Texts and styles that differ only in case are one, under the model's spelling if it has one.
    texts = {word_key(text): text for text in [*(row.text for row in rows), *model.commands]}
    names = {word_key(style): style for style in [*(row.style or "" for row in rows), *model.styles]}
    outcomes, files = [], []
    for row in tracked(rows, "Recognizing", progress):
        samples, style = read_samples(row, model.rate), names[word_key(row.style or "")]
        utterances = recognizer.recognize(Audio(samples, model.rate))["utterances"]
        heard = " ".join(utterance["text"] for utterance in utterances if utterance["text"])
        judged = likeliest_style(utterances) if style in model.styles and len(model.styles) > 1 else None
        apart = closed.separation(closed.scores(samples), row.text) if closed else None
        outcomes.append(_Outcome(texts[word_key(row.text)], texts.get(word_key(heard), heard), style, judged, apart))
        files.append(_file_outcome(row, outcomes[-1], utterances, model))

    order = dict.fromkeys([*model.styles, *names.values()])
    groups = {style: [outcome for outcome in outcomes if outcome.style == style] for style in order}
    return {
        **_figures(outcomes),
        "by_style": {style: _figures(group) for style, group in groups.items() if style and group},
        "word_confusion": _confusion((outcome.said, outcome.heard) for outcome in outcomes),
        "stress_confusion": _confusion(
            (style, outcome.judged) for style in order for outcome in groups[style] if outcome.judged is not None
        ),
        "skipped": dict(Counter(row.style or "" for row in skipped)),
        "files": files,
    }


def _file_outcome(row: Row, outcome: _Outcome, utterances: Sequence[Utterance], model: Model) -> FileOutcome:
    scores = {style: round(score, 4) for style, score in _mean_scores(utterances).items()}
    return {
        "audio": None if isinstance(row.audio, Audio) else str(row.audio),
        "speaker": row.speaker,
        "text": outcome.said,
        "recognized": outcome.heard,
        "correct": outcome.heard == outcome.said,
        "confidence": min((utterance["confidence"] for utterance in utterances), default=None),
        "style": outcome.style or None,
        "recognized_style": likeliest_style(utterances) or None,
        "level": min(round(sum(scores[style] for style in model.stressed), 4), 1.0) if scores else None,
        "scores": scores,
        "separation": outcome.separation,
    }


def likeliest_style(utterances: Sequence[Utterance]) -> str:
    scores = _mean_scores(utterances)
    return max(scores, key=scores.__getitem__, default="")


def _mean_scores(utterances: Sequence[Utterance]) -> dict[str, float]:
    """Each style's probability, with each utterance weighted by its length."""
    totals = defaultdict[str, float](float)
    for utterance in utterances:
        for style, probability in (utterance["stress"]["scores"] if utterance["stress"] else {}).items():
            totals[style] += probability * (utterance["end"] - utterance["start"])
    seconds = sum(totals.values())
    return {style: total / (seconds or 1) for style, total in totals.items()}


def _figures(outcomes: Sequence[_Outcome]) -> Figures:
    judged = [outcome.judged == outcome.style for outcome in outcomes if outcome.judged is not None]
    separations = [outcome.separation for outcome in outcomes if outcome.separation is not None]
    return {
        "rows": len(outcomes),
        "word_accuracy": fmean(outcome.heard == outcome.said for outcome in outcomes),
        "stress_accuracy": fmean(judged) if judged else None,
        "separation": fmean(separations) if separations else None,
    }


def _confusion(pairs: Iterable[tuple[str, str]]) -> Confusion:
    table: Confusion = {}
    for (said, heard), count in Counter(pairs).items():
        table.setdefault(said, {})[heard] = count
    return table
