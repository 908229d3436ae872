"""The results as a folder: report.md, its plots, and results.json."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from stentor.models.papers import plots
from stentor.models.papers.experiments import Results, Size
from stentor.models.papers.tables import FEWEST_SPEAKERS, RESAMPLES, Estimate, Table

PATHS = "1999-figure-2"


def write_report(results: Results, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    numbers = asdict(results) | {"state_paths": results.state_paths._asdict()}
    (folder / "results.json").write_text(json.dumps(numbers, indent=1), encoding="utf-8")
    (folder / "report.md").write_text("\n\n".join(_paragraphs(results)) + "\n", encoding="utf-8")
    plots.draw_paths(results.state_paths).savefig(folder / f"{PATHS}.png")
    for table in results.tables:
        plots.draw_table(table).savefig(folder / f"{table.key}.png")
    return folder / "report.md"


def interval(figure: Estimate | None, digits: int = 1) -> str:
    if figure is None:
        return "-"
    bounds = "" if figure.low is None else f" ({figure.low:.{digits}f} to {figure.high:.{digits}f})"
    return f"{figure.value:.{digits}f}{bounds}"


def claim_rows(tables: Sequence[Table]) -> Iterator[list[str]]:
    for table in tables:
        for claim in table.claims:
            paper = "-" if claim.paper is None else f"{claim.paper:.1f}"
            yield [claim.text, paper, interval(claim.here, _digits(table)), claim.verdict]


def _paragraphs(results: Results) -> Iterator[str]:
    yield "# The papers' experiments"
    yield f"Whole recordings: {_size(results.whole)} The training speakers: {_listed(results.whole.training_speakers)}."
    if results.cut:
        yield (
            f"Isolated words, cut out by forced alignment with `en`, so with model-labelled boundaries: "
            f"{_size(results.words)} The words: {_listed(results.words.texts)}."
        )
    yield (
        f"Brackets hold 95% intervals, from {RESAMPLES:,} resamples of the speakers tested; the training speakers stay "
        f"fixed. The papers' figures are on SUSAS. This run took {results.cpu_seconds:.0f} s of CPU time."
    )
    yield "## Claims"
    yield (
        "A claim is *not shown* if its interval holds 0, and *smaller* if the interval ends under the paper's gain. "
        f"A figure from fewer than {FEWEST_SPEAKERS} speakers, or from the errors of a few, has no interval or verdict."
    )
    yield _grid(["claim", "paper", "here", "verdict"], claim_rows(results.tables))
    for table in results.tables:
        yield from (f"## {table.title}", table.method, _table(table), f"![{table.title}]({table.key}.png)")
    yield "## 1999, Fig. 2: best state sequences"
    paths = results.state_paths
    yield (
        f"The longest word, {_escaped(paths.word)}, by the first test speaker who says it, {_escaped(paths.speaker)}, "
        "through Table I's phase-2 model. In the paper, three paths of four keep mostly to their own style's channel."
    )
    yield f"![Best state sequences]({PATHS}.png)"


def _table(table: Table) -> str:
    published = " / ".join(next((line.paper for line in table.lines if line.paper), {}))
    heading = [table.unit, *map(_escaped, table.lines[0].cells), *([f"paper: {published}"] if published else [])]
    digits = _digits(table)
    rows = (
        [
            line.name,
            *(interval(cell, digits) for cell in line.cells.values()),
            " / ".join(f"{figure:.{digits}f}" for figure in line.paper.values()) or "-",
        ][: len(heading)]
        for line in table.lines
    )
    return _grid(heading, rows)


def _digits(table: Table) -> int:
    return 1 if "%" in table.unit else 2


def _grid(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def _size(size: Size) -> str:
    return (
        f"{len(size.texts)} texts, with {size.training_rows:,} training rows by {len(size.training_speakers)} speakers "
        f"and {size.test_rows:,} test rows by {len(size.test_speakers)} others."
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(_escaped, names))


def _escaped(text: str) -> str:
    """A manifest's text stays text in Markdown."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)
