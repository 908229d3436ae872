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
    FEATURES = "features"
    START = "start"
    LIVE = "live"
    SOAK = "soak"


TITLES = {
    Part.PAPER: "The paper's size, against hmmlearn",
    Part.SMALL: "Small jobs, against PocketSphinx",
    Part.LARGE: "Large jobs, against PocketSphinx",
    Part.FEATURES: "Each feature, against PocketSphinx",
    Part.START: "`stentor recognize` on one short clip",
    Part.LIVE: "Live streams into one server process",
    Part.SOAK: "Soak of one stream",
}
QUICK = [Part.PAPER, Part.SMALL, Part.LIVE]


class BundledModel(StrEnum):
    EN = "en"
    EN_LIGHT = "en-light"


def bench(
    parts: Annotated[list[Part] | None, typer.Argument(help="Default: paper, small and live.")] = None,
    manifest: Annotated[Path | None, typer.Option(help="Use its recordings. Default: synthetic speech.")] = None,
    model: Annotated[BundledModel, typer.Option(help="The built-in model to time.")] = BundledModel.EN,
    case: Annotated[str, typer.Option(help="Of small, large and features, only cases whose name holds this.")] = "",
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
        # First, so that the limit reaches what it imports.
        measurements = _prepare(part, manifest, model.value, case, streams, hours)
        with threadpool_limits(1), err.status(f"{TITLES[part]} …"):
            rows += measurements
        if json:
            print_json({"part": part, "audio": str(manifest or "synthetic"), "rows": rows})
        else:
            out.print(_table(f"{TITLES[part]} ({manifest.name if manifest else 'synthetic speech'})", rows))
        passed &= all(row.get("passed", True) for row in rows)
    if not passed:
        raise CommandError("the soak failed: memory grew, times drifted or accuracy fell")


def _prepare(part: Part, manifest: Path | None, model: str, case: str, streams: int, hours: float) -> Iterator[Figures]:
    from stentor.clients import SAMPLES
    from stentor.clients.bench import interfaces, live, paper, soak, start
    from stentor.clients.bench.audio import BenchmarkAudio
    from stentor.models import load

    if part is Part.PAPER:
        return paper.measure(manifest)
    if part is Part.START:
        return start.measure(model)
    audio = BenchmarkAudio(manifest or SAMPLES / "commands.jsonl")
    if part is Part.LIVE:
        return live.measure(audio, model, sorted({min(20, streams), streams}))
    if part is Part.SOAK:
        return soak.measure(audio, load(model), hours)
    listed = {Part.SMALL: interfaces.SMALL, Part.LARGE: interfaces.LARGE, Part.FEATURES: interfaces.FEATURES}[part]
    cases = [each for each in listed if model == "en" or "transcribe" not in each.options]
    if not (chosen := [each for each in cases if case in each.name]):
        raise CommandError(f"--case: the cases of {part} are {'; '.join(each.name for each in cases)}")
    return interfaces.measure(chosen, audio, model)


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
