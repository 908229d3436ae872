"""Lists of recordings, as JSON Lines or as CSV from a spreadsheet."""

import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from stentor.engine.audio.files import Audio
from stentor.engine.errors import ManifestError
from stentor.engine.text.normalization import word_key
from stentor.models.data.text_file import read_text

REQUIRED = ("audio", "text")
FIELDS = (*REQUIRED, "style", "speaker", "split")
SPLITS = ("train", "test", "dev", "val", "valid", "validation")
DELIMITERS = ",;\t|"
LAST_HEADER_LINE = 20
NOT_TEXT = re.compile("[\0\ud800-\udfff]")

Record = tuple[int, Mapping[str, object]]  # a line number and what the line holds


@dataclass(frozen=True)
class Row:
    audio: Path | Audio
    text: str
    style: str | None = None
    speaker: str | None = None
    split: str | None = None
    place: str = field(default="a row", compare=False)  # how messages name it
    others: Mapping[str, str] = field(default_factory=dict, compare=False)  # further fields, by their `word_key`


Manifest = str | Path | Sequence[Row]


def read_manifest(path: str | Path) -> list[Row]:
    """Every row. Relative audio paths start at the manifest's folder."""
    path = Path(path)
    try:
        text = read_text(path, ManifestError)
    except OSError as error:
        raise ManifestError(f"{path}: the manifest cannot be read: {error.strerror}") from error
    records = _json_records(text, path) if text.lstrip().startswith(("{", "[")) else _csv_records(text, path)
    rows = [_row(record, path, line) for line, record in records]
    if not rows:
        raise ManifestError(f"{path}: the manifest has no rows")
    return rows


def write_manifest(rows: Sequence[Row], path: Path) -> None:
    """As JSON Lines, with audio paths relative to the new file. It never replaces a file that is there."""
    lines, folder = [], path.parent.resolve()
    for row in rows:
        assert isinstance(row.audio, Path)
        audio = Path(os.path.relpath(row.audio.parent.resolve() / row.audio.name, folder)).as_posix()
        record = {name: value for name in FIELDS if (value := getattr(row, name))} | {"audio": audio, **row.others}
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
        if NOT_TEXT.search(lines[-1]):
            raise ManifestError(f"{row.audio}: the name is not UTF-8 text; rename it")
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.writelines(lines)


def select(
    manifest: Manifest, split: str, styles: Sequence[str] | None = None, speakers: Sequence[str] | None = None
) -> list[Row]:
    """The rows of `split` or of none, in the given styles and by the given speakers, each of which must have one."""
    rows = read_manifest(manifest) if isinstance(manifest, str | Path) else manifest
    rows = [row for row in rows if row.split in (split, None)]
    if not rows:
        raise ManifestError(f"the manifest has no rows whose split is {split!r} or absent")
    for name, wanted in (("speaker", speakers), ("style", styles)):
        if wanted is not None:
            present = {word_key(value): value for row in rows if (value := getattr(row, name))}
            for value in wanted:
                if word_key(value) not in present:
                    known = ", ".join(list(present.values())[:12]) + (", ..." if len(present) > 12 else "")
                    raise ManifestError(f"no {split} row has the {name} {value!r}; they have: {known or 'none'}")
            keys = set(map(word_key, wanted))
            rows = [row for row in rows if word_key(getattr(row, name) or "") in keys]
    return rows


def by_channel(rows: Sequence[Row], name: str) -> list[Row]:
    """The rows with the field `name` in place of their style, so that its values become a model's channels."""
    key = word_key(name)
    if key == "style":
        return list(rows)
    if key in FIELDS and key != "speaker":
        raise ManifestError(f"`{name}` cannot be the channel")
    values = [row.speaker if key == "speaker" else row.others.get(key) for row in rows]
    if None in values:
        raise ManifestError(f"{rows[values.index(None)].place}: `{name}` is the channel, and is missing or not text")
    return [replace(row, style=value) for row, value in zip(rows, values, strict=True)]


def _json_records(text: str, path: Path) -> Iterator[Record]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=_absent)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
            raise ManifestError(f"{path}, line {number}: not one JSON object on one line: {cause}") from None
        if not isinstance(record, tuple):
            raise ManifestError(f"{path}, line {number}: each line must hold one JSON object")
        names = _field_names([name for name, _ in record], path, number)
        yield number, dict(zip(names, (value for _, value in record), strict=True))


def _csv_records(text: str, path: Path) -> Iterator[Record]:
    """The header is the first line that names the required columns, and it shows the delimiter."""
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines[:LAST_HEADER_LINE]):
        for delimiter in DELIMITERS:
            if set(REQUIRED) <= {word_key(cell).strip('"') for cell in line.split(delimiter)}:
                return _csv_table(lines[skipped:], delimiter, path, skipped)
    if not text.strip():
        return iter(())
    raise ManifestError(f"{path}, line 1: expected JSON Lines, or a CSV header with the columns `audio` and `text`")


def _csv_table(lines: list[str], delimiter: str, path: Path, skipped: int) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skipped + 1
    try:
        header = _field_names(next(reader), path, number)
        number += 1
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ManifestError(f"{path}, line {number}: more cells than columns; quote text with {delimiter!r}")
            if any(cell.strip() for cell in cells) and list(map(word_key, cells)) != header:
                yield number, dict(zip(header, cells, strict=False))
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ManifestError(f"{path}, line {number}: badly quoted CSV: {error}") from None


def _field_names(names: list[str], path: Path, line: int) -> list[str]:
    names = [word_key(name) for name in names]
    for name in FIELDS:
        if names.count(name) > 1:
            raise ManifestError(f"{path}, line {line}: `{name}` appears twice")
    return names


def _row(record: Mapping[str, object], path: Path, line: int) -> Row:
    place, values = f"{path}, line {line}", dict[str, str]()
    for name in FIELDS:
        value = record.get(name)
        if not isinstance(value, str | None) or NOT_TEXT.search(value or ""):
            raise ManifestError(f"{place}: `{name}` must be text")
        if value and value.strip():
            values[name] = value.strip() if name == "audio" else _tidy(value)
        elif name in REQUIRED:
            raise ManifestError(f"{place}: `{name}` is missing or empty")
    split = word_key(values["split"]) if "split" in values else None
    if split not in (*SPLITS, None):
        raise ManifestError(f"{place}: the split {values['split']!r} is none of {', '.join(SPLITS)}")
    audio = values["audio"] if "\\" not in values["audio"] else PureWindowsPath(values["audio"]).as_posix()
    texts = {name: str(value) for name, value in record.items() if name not in FIELDS and isinstance(value, str | bool)}
    others = {name: _tidy(text) for name, text in texts.items() if text.strip() and not NOT_TEXT.search(text)}
    return Row(path.parent / audio, values["text"], values.get("style"), values.get("speaker"), split, place, others)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _absent(constant: str) -> None:
    """Python writes a table's empty cell as NaN."""
