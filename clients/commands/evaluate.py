from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from stentor.clients.flags import Data, Force, Json, ModelName, comma_list
from stentor.clients.terminal import CommandError, check_new, note, out, plain, print_json, progress_bars, table

if TYPE_CHECKING:
    from stentor.models import Evaluation

Confusion = Mapping[str, Mapping[str, int]]

COMMONEST_ERRORS = 15
NOTHING = "(none)"


def evaluate(
    manifest: Annotated[Path, typer.Argument(help="Its rows whose `split` is `test`, or absent, are read.")],
    model: ModelName = None,
    data: Data = None,
    styles: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these styles.")] = None,
    speakers: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these speakers.")] = None,
    json: Json = False,
    rows: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Write each recording's outcome here, as CSV.")
    ] = None,
    force: Force = False,
) -> None:
    """Measure a model on labelled recordings: accuracy by style, confusions and score separation."""
    from stentor.clients.installed import open_model
    from stentor.models import evaluate

    if rows:
        check_new(rows, force)
        if rows.is_dir() or not rows.parent.is_dir():
            raise CommandError(f"--out takes a file in a folder that exists, not {rows}")
    loaded = open_model(model, data)
    with progress_bars() as advance:
        report = evaluate(manifest, loaded, advance, styles=comma_list(styles), speakers=comma_list(speakers))
    if report["skipped"]:
        counts = ", ".join(f"{style} ({rows})" for style, rows in report["skipped"].items())
        note(f"Left out the rows in styles that the model lacks: {counts}. Name them in --styles to count them.")
    if rows:
        rows.write_bytes(_file_table(report, loaded.styles).encode(errors="replace"))
    if json:
        print_json(report)
    else:
        out.print(*_tables(report))


def _file_table(report: "Evaluation", styles: Sequence[str]) -> str:
    from stentor.service.formats.tables import csv_of

    files: list[dict[str, Any]] = [{**each, "correct": int(each["correct"])} for each in report["files"]]
    names = [name for name in files[0] if name != "scores"]
    cells = ([*(each[name] for name in names), *map(each["scores"].get, styles)] for each in files)
    return csv_of([*names, *(f"p_{style}" for style in styles)], cells)


def _tables(report: "Evaluation") -> Iterator[Table]:
    accuracy = table("Accuracy", ["style"], ["rows", "words", "stress", "score separation"])
    for style, figures in [*report["by_style"].items(), ("all", report)]:
        accuracy.add_row(
            plain(style),
            str(figures["rows"]),
            _figure(figures["word_accuracy"], ".1%"),
            _figure(figures["stress_accuracy"], ".1%"),
            _figure(figures["separation"], ".2f"),
            style="bold" if figures is report else None,
        )
    yield accuracy
    if report["stress_confusion"]:
        yield _matrix("Styles: spoken (rows) and heard (columns)", report["stress_confusion"], numbered=False)
    words = _matrix("Words: said (rows) and heard (columns)", report["word_confusion"], numbered=True)
    yield words if 5 * len(words.columns) <= out.width else _commonest_errors(report["word_confusion"])


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _matrix(title: str, confusion: Confusion, numbered: bool) -> Table:
    """Texts that were never said, such as two commands in a row, share the column `other`."""
    labels = list(confusion)
    others = {heard for counts in confusion.values() for heard in counts} - {*labels, ""}
    columns = [(str(number) if numbered else label, {label}) for number, label in enumerate(labels, 1)]
    columns += [("other", others)] * bool(others) + [("none", {""})] * ("" not in labels)
    matrix = table(title, [""], [heading for heading, _ in columns])
    matrix.padding = (0, 0, 0, 1)
    for number, said in enumerate(labels, 1):
        counts = [sum(confusion[said].get(heard, 0) for heard in members) for _, members in columns]
        cells = [
            Text(str(count), "bold" if said in members else "") if count else Text("·", "dim")
            for count, (_, members) in zip(counts, columns, strict=True)
        ]
        matrix.add_row(plain(f"{number} {said or NOTHING}" if numbered else said), *cells)
    return matrix


def _commonest_errors(confusion: Confusion) -> Table:
    errors = [(n, said, heard) for said, counts in confusion.items() for heard, n in counts.items() if heard != said]
    listing = table("Commonest word errors (--json has the whole matrix)", ["said", "heard"], ["rows"])
    for count, said, heard in sorted(errors, key=lambda error: -error[0])[:COMMONEST_ERRORS]:
        listing.add_row(plain(said or NOTHING), plain(heard or NOTHING), str(count))
    return listing
