"""The trace as a picture, laid out as the console draws it. Only this module imports Matplotlib."""

import io
import math
import threading
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stentor.engine.arrays import Doubles
from stentor.engine.events import Result, Trace, Utterance, Word, said_words
from stentor.service.formats.plot_labels import Label, labels_of
from stentor.service.formats.tracks import Track, episodes, tracks_of

# After Okabe and Ito. Lanes are named and probability is thickness, so no fact rests on colour.
COLOURS = ("#56b4e9", "#d55e00", "#cc79a7", "#e6b400", "#0072b2", "#009e73", "#8c7ae6")
INK, FAINT, STRESS = "#1d2329", "#d9dcdf", "#d55e00"
WIDTH, ROW, DPI = 12.0, 0.42, 130  # inches
MOST_POINTS = 1500  # about one for each pixel
LINE = 0.4  # of a row, for each line of the labels
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}  # else `$` in a name would start a formula

_drawing = threading.Lock()  # Matplotlib is not thread-safe


def png(result: Result, title: str | None) -> bytes:
    tracks, styles, end = tracks_of(result), result["styles"], max(result["duration"], 0.001)
    labels = [labels_of(track.utterances, end) for track in tracks]
    lines = max((label.line + len(label.lines) for own in labels for label in own), default=1)
    rows = [LINE * (lines + 1.5), *([min(len(styles), 16), 2] if styles else [])]
    with _drawing:
        figure = Figure((WIDTH, 1 + ROW * (sum(rows) + 1) * len(tracks)), DPI, layout="constrained")
        grid = figure.subplots(len(rows) * len(tracks), sharex=True, squeeze=False, height_ratios=rows * len(tracks))
        for track, own, (words, *others) in zip(tracks, labels, grid.reshape(len(tracks), -1), strict=True):
            _draw_words(words, track, own, lines)
            if others:
                _draw_lanes(others[0], track, styles, result["frame_step"])
                _draw_level(others[1], track, result["frame_step"], end)
        for axes in grid.flat:
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0, labelsize=9, labelcolor=INK)
            axes.grid(axis="x", color=FAINT, linewidth=0.5)
            axes.set_axisbelow(True)
        grid[-1, 0].set(xlim=(0, end), xlabel="seconds")
        if title:
            figure.suptitle(_short(title, 100), x=0.01, ha="left", color=INK, **AS_TYPED)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=DPI)
    return picture.getvalue()


def _draw_words(axes: Axes, track: Track, labels: list[Label], lines: int) -> None:
    """A stroke for each word, and under them the labels, each hanging from its utterance's start."""
    heard = track.utterances
    spans: list[Word | Utterance] = [word for each in heard for word in said_words(each)]
    spans += [each for each in heard if not said_words(each)]
    starts, ends = [span["start"] for span in spans], [span["end"] for span in spans]
    axes.plot(*_segments(starts, ends, np.full(len(spans), -0.8)), "|-", color=INK, linewidth=1, markersize=5)
    axes.vlines([label.time for label in labels], -0.8, [label.line for label in labels], color=COLOURS[0], lw=0.8)
    paper = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for _, left, line, text in labels:
        axes.text(left, line, "\n".join(text), size=9, color=INK, va="top", bbox=paper, clip_on=True, **AS_TYPED)
    if len(labels) < len(heard):
        axes.set_title(f"{len(labels)} of {len(heard)} utterances are labelled", loc="right", size=9, color=INK)
    axes.set(ylim=(lines + 0.2, -1.3))
    axes.set_yticks([-0.8], [f"{track.label} words".strip()])


def _draw_lanes(axes: Axes, track: Track, styles: list[str], step: float) -> None:
    axes.set_yticks(range(len(styles)), [_short(style, 24) for style in styles], **AS_TYPED)
    axes.set(ylim=(len(styles) - 0.5, -0.5))
    axes.grid(axis="y", color=FAINT, linewidth=0.8)
    if track.trace and track.trace["path"]:
        times, scores = _pooled(track.trace, np.array(track.trace["scores"]), step)
        for lane, half in enumerate(0.45 * scores.T):
            axes.fill_between(times, lane - half, lane + half, color=COLOURS[lane % len(COLOURS)], alpha=0.7, lw=0)
        visits = np.array(track.trace["path"])[:, None] == np.arange(len(styles))
        _, shares = _pooled(track.trace, visits.astype(float), step)
        path = np.where(np.isnan(shares[:, 0]), np.nan, shares.argmax(1))
        axes.plot(times, path, color=INK, linewidth=0.6, alpha=0.5, drawstyle="steps-mid")
        axes.plot(times, path, "s", color=INK, markersize=1.6, markeredgewidth=0)
        axes.plot(*_segments(times[:-1], times[1:], np.where(np.diff(path), np.nan, path[1:])), color=INK, lw=1.6)
    else:
        for lane, style in enumerate(styles):
            own = [each for each in track.utterances if each["stress"] and each["stress"]["style"] == style]
            lines = _segments([each["start"] for each in own], [each["end"] for each in own], np.full(len(own), lane))
            axes.plot(*lines, color=COLOURS[lane % len(COLOURS)], linewidth=10, solid_capstyle="butt")


def _draw_level(axes: Axes, track: Track, step: float, end: float) -> None:
    axes.set(ylim=(0, 1.2))
    axes.set_yticks([0, 0.5, 1], ["0", "stress 0.5", "1"])
    axes.grid(axis="y", color=FAINT, linewidth=0.5)
    if track.trace and track.trace["path"]:
        times, levels = _pooled(track.trace, np.array(track.trace["level"])[:, None], step)
        axes.fill_between(times, levels[:, 0], color=STRESS, alpha=0.2, linewidth=0)
        axes.plot(times, levels[:, 0], color=STRESS, linewidth=1)
    else:
        judged = [(each["start"], each["end"], each["stress"]["level"]) for each in track.utterances if each["stress"]]
        axes.plot(*_segments(*np.array(judged).reshape(-1, 3).T), color=STRESS, linewidth=2)
    if raised := episodes(track.alerts):
        starts = [first.get("start", first["time"]) for first, _ in raised]
        ends = [last["time"] if last else end for _, last in raised]
        axes.plot(*_segments(starts, ends, np.full(len(raised), 1.13)), color=INK, linewidth=3)
        axes.set_yticks([0, 0.5, 1.13], ["0", "stress 0.5", "alert"])


def _pooled(trace: Trace, values: Doubles, step: float) -> tuple[Doubles, Doubles]:
    """Means of values[frames, columns] over the speech in each of MOST_POINTS spans at most; NaN where none is."""
    speech = np.array(trace["path"]) >= 0
    size = math.ceil(len(speech) / MOST_POINTS)
    firsts = np.arange(0, len(speech), size)
    counts = np.add.reduceat(speech.astype(float), firsts)
    sums = np.add.reduceat(values * speech[:, None], firsts)
    return trace["start"] + (firsts + size / 2) * step, sums / np.where(counts, counts, np.nan)[:, None]


def _segments(starts: list[float] | Doubles, ends: list[float] | Doubles, heights: Doubles) -> tuple[Doubles, Doubles]:
    """Level strokes as one line with breaks, which draws far faster than a line for each."""
    breaks = np.full(len(heights), np.nan)
    return np.column_stack([starts, ends, breaks]).ravel(), np.column_stack([heights, heights, breaks]).ravel()


def _short(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"
