"""Shahin's Tables III and IV: speaker identification by HMMs of first, second and third order."""

from collections.abc import Sequence

import numpy as np

from stentor.engine.errors import AudioError, ManifestError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.speakers.speaker_hmm import HmmSpeakers, speech_features
from stentor.engine.text.normalization import word_key
from stentor.models.data.manifest import Row
from stentor.models.data.tokens import read_samples
from stentor.models.papers.corpus import speakers_of
from stentor.models.papers.tables import ALL, Claim, Estimate, Line, Table, Trials, estimate

RATE, SPEAKERS = 16000, 40
ACCURACY = {3: (95.0, 65.5), 2: (93.5, 58.5), 1: (92.0, 27.0)}  # the paper's, neutral and angry
T_VALUES = {2: (1.042, 1.756), 1: (1.236, 1.896)}  # of the third order against this one


def speaker_tables(manifest: Sequence[Row], calm: str, angry: str) -> list[Table]:
    rows = _chosen_rows(manifest, calm, angry)
    right, trials = _identify(rows, calm), Trials(rows, (calm, angry))
    accuracy = []
    for order, paper in ACCURACY.items():
        cells = trials.line("", right[order]).cells
        accuracy.append(Line(f"order {order}", {name: cells[name] for name in cells if name != ALL}, _published(paper)))
    t_values = [
        Line(
            f"order 3 against {order}",
            {style: _t(trials, right[3], right[order], style) for style in (calm, angry)},
            _published(paper),
        )
        for order, paper in T_VALUES.items()
    ]
    claims = [
        Claim(
            f"Order 3 names angry speakers better than order {order} (points)",
            ACCURACY[3][1] - ACCURACY[order][1],
            trials.gain(right[3], right[order], angry),
        )
        for order in (1, 2)
    ]
    method = (
        f"{len(speakers_of(rows))} speakers, the test speakers first, at 16 kHz. Each enrols on half of the texts, "
        "said calmly, and is tested on the others; then the halves change places. The paper has nine speakers."
    )
    formula = "Equations 14 and 15, with each speaker's accuracy as one sample. Over 1.645 is significant at 0.05."
    return [
        Table("shahin-table-3", "Shahin, Table III: speaker identification", method, "% right", accuracy, claims),
        Table("shahin-table-4", "Shahin, Table IV: t values", formula, "t", t_values),
    ]


def _published(figures: tuple[float, float]) -> dict[str, float]:
    return dict(zip(("neutral", "angry"), figures, strict=True))


def _chosen_rows(manifest: Sequence[Row], calm: str, angry: str) -> list[Row]:
    """One recording of each text and style, by speakers who say two texts or more calmly."""
    unique: dict[tuple[str | None, str, str], Row] = {}
    for row in sorted(manifest, key=lambda row: row.split != "test"):
        if row.split in ("train", "test") and (_is(row, calm) or _is(row, angry)):
            unique.setdefault((row.speaker, word_key(row.style or ""), word_key(row.text)), row)
    rows = list(unique.values())
    halves = _halves(rows)
    said = {(row.speaker, half) for row, half in zip(rows, halves, strict=True) if _is(row, calm)}
    speakers = [name for name in speakers_of(rows) if {(name, 0), (name, 1)} <= said][:SPEAKERS]
    if not speakers:
        raise ManifestError(f"no speaker says enough texts in the style {calm!r} to enrol")
    return [row for row in rows if row.speaker in speakers]


def _is(row: Row, style: str) -> bool:
    return word_key(row.style or "") == word_key(style)


def _halves(rows: Sequence[Row]) -> np.ndarray:
    return np.unique([word_key(row.text) for row in rows], return_inverse=True)[1] % 2


def _identify(rows: Sequence[Row], calm: str) -> dict[int, np.ndarray]:
    """For each order, whether each row's best voice is its speaker."""
    spectra = [MelSpectrum(RATE, BANDS[RATE]).push(read_samples(row, RATE)) for row in rows]
    features = [speech_features(spectrum, has_pauses=True) for spectrum in spectra]
    speakers, halves = speakers_of(rows), _halves(rows)
    right = {order: np.zeros(len(rows), bool) for order in ACCURACY}
    for order, outcomes in right.items():
        model = HmmSpeakers(RATE, order)
        for half in (0, 1):
            enrolled, voiceprints = [i for i in np.flatnonzero(halves == half).tolist() if _is(rows[i], calm)], []
            for name in speakers:
                try:
                    voiceprints.append(model.voiceprint([spectra[i] for i in enrolled if rows[i].speaker == name]))
                except AudioError as error:
                    raise ManifestError(f"the speaker {name!r} cannot be enrolled: {error}") from None
            scorer = model.scorer(voiceprints)
            for index in np.flatnonzero(halves != half).tolist():
                best = speakers[scorer.scores(features[index]).argmax()]
                outcomes[index] = len(features[index]) > 0 and best == rows[index].speaker
    return right


def _t(trials: Trials, first: np.ndarray, second: np.ndarray, style: str) -> Estimate | None:
    """(mean 1 - mean 2) / sqrt((variance 1 + variance 2) / n)."""
    (mean, spread), (other_mean, other_spread) = trials.over_speakers(first, style), trials.over_speakers(second, style)
    with np.errstate(invalid="ignore", divide="ignore"):
        return estimate((mean - other_mean) / np.hypot(spread, other_spread))
