"""The report's pictures. Of this package, only this module imports Matplotlib."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from stentor.models.papers.tables import StatePaths, Table

COLOURS = ("#56b4e9", "#d55e00", "#cc79a7", "#e6b400", "#1d2329", "#009e73", "#0072b2")
MARKERS = "os^vDP"
DPI = 110


def draw_table(table: Table) -> Figure:
    """A dot with its interval for each cell, and a cross where the paper has the same cell."""
    columns = list(table.lines[0].cells)
    figure = Figure((9, 1.5 + len(table.lines) * (0.25 + 0.11 * len(columns))), DPI, layout="constrained")
    axes, crosses = figure.subplots(), []
    for place, (column, colour, marker) in enumerate(zip(columns, cycle(COLOURS), cycle(MARKERS))):
        offset = 0.7 * ((place + 0.5) / len(columns) - 0.5)
        cells = [(cell, row + offset) for row, line in enumerate(table.lines) if (cell := line.cells[column])]
        heights = [height for _, height in cells]
        bounds = np.array([(cell.low, cell.high) for cell, _ in cells], float).reshape(-1, 2)  # NaN draws nothing
        axes.hlines(heights, bounds[:, 0], bounds[:, 1], color=colour)
        axes.plot([cell.value for cell, _ in cells], heights, marker, color=colour, label=_as_typed(column))
        crosses += [(line.paper[column], row + offset) for row, line in enumerate(table.lines) if column in line.paper]
    if crosses:
        axes.plot(*np.transpose(crosses), "x", color="grey", markersize=8, label="paper, on SUSAS")
    axes.set_yticks(range(len(table.lines)), [line.name.replace("`", "") for line in table.lines])
    axes.set(ylim=(len(table.lines) - 0.5, -0.5), xlabel=f"{table.unit}, with 95% intervals", title=table.title)
    axes.grid(axis="x", linewidth=0.4)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def draw_paths(found: StatePaths) -> Figure:
    """A panel for each style spoken, with a band for each channel."""
    figure = Figure((1 + 2.4 * len(found.paths), 3.6), DPI, layout="constrained")
    panels = figure.subplots(1, len(found.paths), sharey=True, squeeze=False)[0]
    for axes, (style, path) in zip(panels, found.paths.items(), strict=True):
        for channel, colour in zip(range(len(found.styles)), cycle(COLOURS)):
            axes.axhspan(
                channel * found.states - 0.5, (channel + 1) * found.states - 0.5, color=colour, alpha=0.25, lw=0
            )
        axes.plot(path, ".-", color="black", linewidth=0.5, markersize=3)
        axes.set(title=f"said {_as_typed(style)}", xlabel="frame", ylim=(-0.5, len(found.styles) * found.states - 0.5))
    panels[0].set_yticks((np.arange(len(found.styles)) + 0.5) * found.states, map(_as_typed, found.styles))
    panels[0].set_ylabel("state, by channel")
    figure.suptitle(f"1999, Fig. 2: best state sequences of \u201c{_as_typed(found.word)}\u201d")
    return figure


def _as_typed(text: str) -> str:
    return text.replace("$", r"\$")  # or it would start a formula
