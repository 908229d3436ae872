"""Output for people and for programs. Results go to stdout; progress and errors go to stderr."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

OnProgress = Callable[[str, int, int], None]

# Control characters, line separators, bidirectional overrides, and the surrogates of undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class CommandError(typer.TyperException):
    """A fault that the user can mend, worded for them."""


def plain(text: object, style: str = "") -> Text:
    """Users' text, with whatever a terminal would obey spelled out instead."""
    return Text(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text)), style)


def complain(message: str) -> None:
    err.print(Text.assemble(("error: ", "bold red"), plain(message)), soft_wrap=True)


@cache
def warn(message: str) -> None:
    """Once, though it may come both from the log and with a result."""
    err.print(Text.assemble(("warning: ", "bold yellow"), plain(message)), soft_wrap=True)


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def note(message: str) -> None:
    err.print(plain(message, "dim"), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, separators=(",", ":")), flush=True)


def table(title: str, names: list[str], figures: list[str]) -> Table:
    """An empty table, with columns of names on the left and of figures on the right."""
    grid = Table(title=plain(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    for heading in names:
        grid.add_column(plain(heading), overflow="fold")
    for heading in figures:
        grid.add_column(plain(heading), justify="right", overflow="fold")
    return grid


@contextmanager
def progress_bars(transient: bool = False, hidden: bool = False) -> Iterator[OnProgress]:
    """Yields a function of (stage, done, total). Each stage gets a bar of its own."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    hidden = hidden or (transient and not err.is_terminal)
    stages: dict[str, TaskID] = {}
    bars = Progress(*columns, console=err, transient=transient, disable=hidden, redirect_stdout=False)

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(plain(stage).plain)
            bars.start()  # not sooner, so that an early error stands alone
        bars.update(stages[stage], completed=done, total=total)

    try:
        yield advance
    finally:
        if stages:
            bars.stop()


def check_new(path: Path, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise CommandError(f"{path} is there already; name another --out, or give --force to replace it")


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise CommandError(
                f"this needs {module}, from the `{extra}` extra: in Stentor's folder, run "
                f"`uv sync --extra {extra}` or `pip install '.[{extra}]'`"
            )
