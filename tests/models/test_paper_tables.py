import numpy as np
import pytest
from scipy import stats

from stentor.models import Row
from stentor.models.papers.tables import Claim, Estimate, Trials, estimate

ROWS = [Row(None, "go", style, f"s{speaker}") for speaker in range(20) for style in ("neutral", "angry") * 25]
SPEAKERS = np.arange(len(ROWS)) // 50
TRIALS = Trials(ROWS, ["neutral", "angry"])


def test_an_interval_counts_speakers_and_not_rows():
    figure = estimate(TRIALS.mean(SPEAKERS % 2))
    assert figure.value == 0.5
    assert (figure.low, figure.high) == pytest.approx(np.array(stats.binom.interval(0.95, 20, 0.5)) / 20, abs=0.051)


def test_a_line_has_each_style_and_leaves_out_what_is_missing():
    cells = TRIALS.line("", [1 if row.style == "neutral" else None for row in ROWS]).cells
    assert cells == {"neutral": Estimate(100, 100, 100), "angry": None, "all": Estimate(100, 100, 100)}


def test_comparisons_are_paired():
    place = np.arange(len(ROWS)) % 50
    baseline, better = place >= 2 * SPEAKERS + 2, place >= SPEAKERS + 1
    removed = TRIALS.errors_removed(better, baseline)
    assert (removed.low, removed.value, removed.high) == pytest.approx((50, 50, 50))
    assert TRIALS.errors_removed(better, np.ones(len(ROWS))) is None


def test_the_standard_error_is_over_speakers():
    mean, error = TRIALS.over_speakers(SPEAKERS**2, "angry")
    assert (mean[0], error[0]) == pytest.approx((np.mean(np.arange(20) ** 2), stats.sem(np.arange(20) ** 2)))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(5, 12, "holds"), (1, 9, "holds, but smaller"), (-1, 12, "not shown"), (-5, -1, "reversed")],
)
def test_verdicts(low, high, verdict):
    assert Claim("", 10, Estimate((low + high) / 2, low, high)).verdict == verdict


@pytest.mark.parametrize("speakers", [1, 4, 9])
def test_a_few_speakers_give_a_figure_but_no_interval_or_verdict(speakers):
    right = np.where(speakers > SPEAKERS, 1, np.nan)
    for gain in (
        TRIALS.gain(right, 0 * right),
        Trials(ROWS[: 50 * speakers]).gain(*np.repeat([[1], [0]], 50 * speakers, 1)),
    ):
        assert (gain, Claim("", 10, gain).verdict) == (Estimate(100, None, None), "too few speakers")


def test_errors_that_are_all_one_speakers_prove_nothing():
    assert TRIALS.errors_removed(np.ones(len(ROWS)), SPEAKERS > 0) == Estimate(100, None, None)
