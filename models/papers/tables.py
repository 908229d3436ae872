"""Measured tables, with confidence intervals from resampling the speakers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stentor.engine.arrays import Doubles
from stentor.engine.text.normalization import word_key
from stentor.models.data.manifest import Row

RESAMPLES = 2000
FEWEST_SPEAKERS = 10  # resampling fewer gives an interval that is far too narrow, and of one, a point
ALL = "all"


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None  # of the 95% interval, if it rests on enough speakers
    high: float | None


def estimate(draws: Doubles) -> Estimate | None:
    """From a statistic of the real sample, followed by its resamples. None where it is undefined."""
    if not np.isfinite(draws[0]):
        return None
    if np.isfinite(draws).mean() < 0.975:
        return Estimate(float(draws[0]), None, None)
    return Estimate(float(draws[0]), *np.percentile(draws[np.isfinite(draws)], [2.5, 97.5]).tolist())


@dataclass(frozen=True)
class Line:
    name: str
    cells: Mapping[str, Estimate | None]
    paper: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Claim:
    """A gain that a paper reports, and the same gain here."""

    text: str
    paper: float | None  # None where the paper only suggests that there is a gain
    here: Estimate | None

    @property
    def verdict(self) -> str:
        if self.here is None:
            return "not shown"
        if self.here.low is None or self.here.high is None:
            return "too few speakers"
        if self.here.low <= 0 <= self.here.high:
            return "not shown"
        if self.here.high < 0:
            return "reversed"
        return "holds, but smaller" if self.paper is not None and self.here.high < self.paper else "holds"


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    method: str
    unit: str
    lines: Sequence[Line]
    claims: Sequence[Claim] = ()


class StatePaths(NamedTuple):
    """One word's Viterbi path in each style, with the states numbered channel by channel."""

    word: str
    speaker: str
    states: int  # in a channel
    styles: Sequence[str]
    paths: Mapping[str, list[int]]


class Trials:
    """Statistics of one outcome for each row. A speaker's rows are alike, so whole speakers are resampled.

    Every statistic uses the same resamples, so differences and ratios of them are paired.
    """

    def __init__(self, rows: Sequence[Row], styles: Sequence[str] = ()) -> None:
        names, self._speakers = np.unique([word_key(row.speaker or "") for row in rows], return_inverse=True)
        draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
        self._weights = np.vstack((np.ones(len(names)), draws))
        said = np.array([word_key(row.style or "") for row in rows])
        self._columns = {style: said == word_key(style) for style in styles} | {ALL: np.ones(len(rows), bool)}

    def mean(self, outcomes: ArrayLike, column: str = ALL) -> Doubles:
        """[1 + RESAMPLES], without the outcomes that are NaN or None."""
        totals, counts = self._by_speaker(outcomes, column)
        weights = self._resamples(counts)
        return _ratio(weights @ totals, weights @ counts)

    def over_speakers(self, outcomes: ArrayLike, column: str) -> tuple[Doubles, Doubles]:
        """The mean of the speakers' own means, and its standard error."""
        totals, counts = self._by_speaker(outcomes, column)
        own, weights = totals[counts > 0] / counts[counts > 0], self._resamples(counts)[:, counts > 0]
        mean = _ratio(weights @ own, size := weights.sum(axis=1))
        return mean, np.sqrt(_ratio(np.sum(weights * (own - mean[:, None]) ** 2, axis=1), size * (size - 1)))

    def _resamples(self, counts: np.ndarray) -> np.ndarray:
        """With too few speakers, all but the real sample are empty."""
        enough = np.count_nonzero(counts) >= FEWEST_SPEAKERS
        return self._weights if enough else np.pad(self._weights[:1], ((0, RESAMPLES), (0, 0)))

    def _by_speaker(self, outcomes: ArrayLike, column: str) -> tuple[np.ndarray, np.ndarray]:
        values, size = np.array(outcomes, float), self._weights.shape[1]
        kept = self._columns[column] & ~np.isnan(values)
        return np.bincount(self._speakers[kept], values[kept], size), np.bincount(self._speakers[kept], minlength=size)

    def line(
        self, name: str, outcomes: ArrayLike, paper: Mapping[str, float] | None = None, scale: float = 100
    ) -> Line:
        return Line(
            name, {column: estimate(scale * self.mean(outcomes, column)) for column in self._columns}, paper or {}
        )

    def gain(self, right: ArrayLike, baseline: ArrayLike, column: str = ALL, scale: float = 100) -> Estimate | None:
        return estimate(scale * (self.mean(right, column) - self.mean(baseline, column)))

    def errors_removed(self, right: ArrayLike, baseline: ArrayLike) -> Estimate | None:
        """A percentage of the baseline's."""
        return estimate(100 * (1 - _ratio(1 - self.mean(right), 1 - self.mean(baseline))))


def _ratio(above: Doubles, below: Doubles) -> Doubles:
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0))
