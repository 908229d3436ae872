from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from stentor.clients.bench import Figures
from stentor.clients.flags import Json
from stentor.clients.terminal import CommandError, err, out, plain, print_json, require_extra, table


class Part(StrEnum):
    PAPER = "paper"
    SMALL = "small"
    LARGE = "large"
    LIVE = "live"
    SOAK = "soak"


TITLES = {
    Part.PAPER: "The paper's size, against hmmlearn",
    Part.SMALL: "`en` on small jobs, against PocketSphinx",
    Part.LARGE: "`en` on large jobs, against PocketSphinx",
    Part.LIVE: "Live streams into one server process",
    Part.SOAK: "Soak of one stream",
}
QUICK = [Part.PAPER, Part.SMALL, Part.LIVE]


def bench(
    parts: Annotated[list[Part] | None, typer.Argument(help="Default: paper, small and live.")] = None,
    manifest: Annotated[Path | None, typer.Option(help="Use its recordings. Default: synthetic speech.")] = None,
    streams: Annotated[int, typer.Option(min=1, max=10_000, help="The most live streams at once.")] = 200,
    hours: Annotated[float, typer.Option(min=0.01, max=10_000, help="The soak's length, in hours of audio.")] = 24,
    json: Json = False,
) -> None:
    """Measure speed, latency and memory, beside hmmlearn and PocketSphinx in the same run."""
    require_extra("bench", "hmmlearn", "httpx", "pocketsphinx", "psutil")
    from threadpoolctl import threadpool_limits

    passed = True
    for part in parts or QUICK:
        rows: list[Figures] = []
        measurements = _prepare(part, manifest, streams, hours)  # first, so that the limit reaches what it imports
        with threadpool_limits(1), err.status(f"{TITLES[part]} …"):
            rows += measurements
        if json:
            print_json({"part": part, "audio": str(manifest or "synthetic"), "rows": rows})
        else:
            out.print(_table(f"{TITLES[part]} ({manifest.name if manifest else 'synthetic speech'})", rows))
        passed &= all(row.get("passed", True) for row in rows)
    if not passed:
        raise CommandError("the soak failed: memory grew, times drifted or accuracy fell")


def _prepare(part: Part, manifest: Path | None, streams: int, hours: float) -> Iterator[Figures]:
    from stentor.clients import SAMPLES
    from stentor.clients.bench import interfaces, live, paper, soak
    from stentor.clients.bench.audio import BenchmarkAudio
    from stentor.models import load

    if part is Part.PAPER:
        return paper.measure(manifest)
    audio, model = BenchmarkAudio(manifest or SAMPLES / "commands.jsonl"), load("en")
    if part is Part.LIVE:
        return live.measure(audio, model, sorted({min(20, streams), streams}))
    if part is Part.SOAK:
        return soak.measure(audio, model, hours)
    return interfaces.measure(interfaces.SMALL if part is Part.SMALL else interfaces.LARGE, audio, model)


def _table(title: str, rows: list[Figures]) -> Table:
    headings = {key: key.replace("percent", "%").replace("_", " ") for key in rows[0]}
    names = [heading for key, heading in headings.items() if isinstance(rows[0][key], str)]
    lines = [list(headings.values()), *([_cell(value) for value in row.values()] for row in rows)]
    if not names:  # a few runs with many figures each read better down the page
        lines, names = [list(line) for line in zip(*lines, strict=True)], lines[0][:1]
    grid = table(title, names, lines[0][len(names) :])
    for line in lines[1:]:
        grid.add_row(*map(plain, line))
    return grid


def _cell(value: str | float | bool | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 3 else 2}f}"
    return "-" if value is None else str(value)
