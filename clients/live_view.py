"""A stream's events on a terminal: finals scroll past, above a panel that follows the trace."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from stentor.clients.terminal import out, plain
from stentor.clients.transcript import (
    alert_line,
    keyword_line,
    level_colour,
    speaker_label,
    style_colour,
    summary_lines,
    utterance_lines,
)
from stentor.engine.arrays import Floats
from stentor.engine.events import Event, Speaker, TraceEvent, said

COLUMN_SECONDS = 0.09
WIDEST = 120
METER_FLOOR_DB = -60
_LABEL_WIDTH, _FIGURE_WIDTH = 9, 7
_BARS = "▁▂▃▄▅▆▇"  # short of a full block, so that lanes never touch


class Column(NamedTuple):
    channel: int  # -1 outside speech
    scores: Sequence[float]
    level: float


class LiveView:
    """Knows nothing but events and samples, so they may come from any source."""

    def __init__(self, title: str, styles: Sequence[str], frame_step: float, lanes: bool = True) -> None:
        self.title, self._styles, self._lanes = title, styles, lanes
        self._stride, self._frames = max(1, round(COLUMN_SECONDS / frame_step)), 0
        self._columns = deque([Column(-1, (), 0.0)] * WIDEST, WIDEST)
        self._peak = 0.0
        self._words = Text()
        self._speaker: Speaker | None = None

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Off a terminal there is no panel, and only the finals are printed."""
        if out.is_terminal:
            with Live(self, console=out, refresh_per_second=12, transient=True):
                yield
        else:
            yield

    def meter(self, samples: Floats) -> None:
        self._peak = max(float(np.abs(samples).max(initial=0)), 0.7 * self._peak)

    def show(self, events: Iterable[Event]) -> None:
        for event in events:
            if event["type"] == "trace":
                self._extend_lanes(event)
            elif event["type"] == "partial":
                self._words, self._speaker = plain(f"{event['text']} …".lstrip(), "bold"), event["speaker"]
            elif event["type"] == "final":
                self._words, self._speaker = plain(said(event) or "(no match)", "dim"), event["speaker"]
                out.print(utterance_lines(event, self._styles), soft_wrap=True)
            elif event["type"] == "keyword":
                out.print(keyword_line(event), soft_wrap=True)
            elif event["type"] == "done":
                for line in summary_lines(event["summary"]):
                    out.print(line, soft_wrap=True)
            elif event["type"] == "alert":
                out.print(alert_line(event), soft_wrap=True)

    def _extend_lanes(self, trace: TraceEvent) -> None:
        for frame in range(-self._frames % self._stride, len(trace["path"]), self._stride):
            self._columns.append(Column(trace["path"][frame], trace["scores"][frame], trace["level"][frame]))
        self._frames += len(trace["path"])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = min(options.max_width - 3, WIDEST)  # an echoed ^C must not wrap, or the panel is not erased
        room = max(1, width - _LABEL_WIDTH - _FIGURE_WIDTH - 6)  # less borders and padding
        grid = Table.grid(padding=(0, 1))
        grid.add_column(width=_LABEL_WIDTH, no_wrap=True, justify="right")
        grid.add_column(width=room, no_wrap=True)
        grid.add_column(width=_FIGURE_WIDTH, no_wrap=True, justify="right")
        if self._lanes:
            for row in self._lane_rows(list(self._columns)[-room:]):
                grid.add_row(*row)
            grid.add_row()
        grid.add_row(Text("words", "dim"), self._words)
        if speaker := self._speaker:
            grid.add_row(Text("speaker", "dim"), speaker_label(speaker))
        grid.add_row(Text("input", "dim"), *self._meter_row(room))
        yield Panel(grid, title=plain(self.title, "not dim"), title_align="left", border_style="dim", width=width)

    def _lane_rows(self, columns: list[Column]) -> Iterator[tuple[Text, Text, str]]:
        """A lane for each style, as high as its probability and coloured where the Viterbi path runs."""
        now = columns[-1]
        for channel, style in enumerate(self._styles):
            colour = style_colour(channel)
            cells = (
                _bar(column.scores[channel], colour if column.channel == channel else "grey35")
                if column.channel >= 0
                else " "
                for column in columns
            )
            label = plain(style, f"bold reverse {colour}" if now.channel == channel else colour)
            yield label, Text.assemble(*cells), f"{now.scores[channel]:.0%}" if now.channel >= 0 else ""
        levels = (_bar(column.level, level_colour(column.level)) if column.channel >= 0 else " " for column in columns)
        yield Text("stress", "bold"), Text.assemble(*levels), f"{now.level:.0%}" if now.channel >= 0 else ""

    def _meter_row(self, room: int) -> tuple[Text, Text]:
        if self._peak == 0:
            return Text("no signal: is the input muted, or its use not allowed?", "dim"), Text()
        decibels = max(METER_FLOOR_DB, 20 * np.log10(self._peak))
        filled = min(room, round(room * (1 - decibels / METER_FLOOR_DB)))
        figure = Text("clipped", "red") if self._peak >= 0.999 else Text(f"{decibels:.0f} dB", "dim")
        return Text.assemble(("━" * filled, "green"), ("─" * (room - filled), "grey35")), figure


def _bar(height: float, colour: str) -> tuple[str, str]:
    return _BARS[min(int(height * len(_BARS)), len(_BARS) - 1)], colour
