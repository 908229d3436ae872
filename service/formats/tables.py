"""One utterance a line: JSON Lines and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import orjson

from stentor.engine.events import Result, Utterance

Cells = list[str | float | None]

COLUMNS = (
    *("file", "track", "start", "end", "text", "confidence", "keywords", "slots"),
    *("speaker", "speaker_confidence", "style", "level"),
)
LAST_COLUMNS = ("intent", "values", "transcript", "voice")  # after the styles, which readers may find by position
_BYTE_ORDER_MARK = "\ufeff"  # without it, Excel reads UTF-8 as the local code page

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@'\uff1d\uff0b\uff0d\uff20]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+"
_VALUE = re.compile(rf"\s*(?:true|false)\s*|(?=\D*+\d)(?:[\d\s.,:/%$€£()e+-]|[ap]m|{_MONTH})++", re.IGNORECASE)


def json_lines(result: Result, file: str | None) -> bytes:
    label = {} if file is None else {"file": file}
    return b"".join(orjson.dumps({**label, **utterance}) + b"\n" for utterance in result["utterances"])


def csv_table(result: Result, file: str | None, header: bool) -> str:
    columns = [*COLUMNS, *(f"p_{style}" for style in result["styles"]), *LAST_COLUMNS]
    rows = ([file, *_cells(utterance, result["styles"])] for utterance in result["utterances"])
    return csv_of(columns if header else None, rows)


def csv_of(columns: Sequence[str] | None, rows: Iterable[Cells]) -> str:
    """Without `columns`, it continues another table."""
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)  # quotes keep a cell whole where `;` separates, too
    if columns:
        table.write(_BYTE_ORDER_MARK)
        writer.writerow(columns)
    for cells in rows:
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return table.getvalue()


def _cells(utterance: Utterance, styles: list[str]) -> list[str | float | None]:
    speaker, stress, slots = utterance["speaker"], utterance["stress"], utterance.get("slots")
    return [
        utterance.get("track"),
        utterance["start"],
        utterance["end"],
        utterance["text"],
        utterance["confidence"],
        "; ".join(keyword["word"] for keyword in utterance.get("keywords", [])),
        orjson.dumps(slots).decode() if slots else None,
        *((speaker["name"], speaker["confidence"]) if speaker else (None, None)),
        *((stress["style"], stress["level"]) if stress else (None, None)),
        *(stress["scores"].get(style) if stress else None for style in styles),
        utterance.get("intent"),
        orjson.dumps(values).decode() if (values := utterance.get("values")) else None,
        utterance.get("transcript"),
        utterance.get("voice"),
    ]


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell, or reading it as a number, date or truth value."""
    return f"'{cell}" if _FORMULA.match(cell) or _VALUE.fullmatch(cell) else cell
