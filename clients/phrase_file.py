"""A list of phrases, as an editor, a spreadsheet or a program saves it."""

import csv
import json
import re
from pathlib import Path

from stentor.clients.terminal import CommandError, warn
from stentor.engine.errors import OptionsError
from stentor.engine.text.normalization import word_key
from stentor.models.data.text_file import read_text

DELIMITERS = "\t,;"
HEADINGS = ("phrase", "phrases", "command", "commands", "text", "word", "words")
LAST_HEADER_LINE = 20

_JSON = re.compile(r"""^[ \t]*(\{\s*["']|\[\s*["'\]\[{])""", re.MULTILINE)
_GRAMMAR = re.compile(r"^\s*(#ABNF|<\?xml|<grammar|(public\s+)?<[^>\n]+>\s*=)|\|", re.MULTILINE)
_QUOTED = re.compile(r'"(?:[^"]|"")++"')
_CELL_BREAK = re.compile(r"\t|[,;](?! )(?!(?<=\d,)\d)")  # prose has a space after a comma, unless it is in a number
_NUMBER = re.compile(r"(\d+)[.)]\s+(.+)")

Line = tuple[int, str]


def is_jsgf(text: str) -> bool:
    return text.lstrip().startswith("#JSGF")


def read_phrases(path: Path) -> list[str]:
    return phrases_in(read_text(path, OptionsError), path)


def phrases_in(text: str, path: Path) -> list[str]:
    """One a line, a JSON list, or a table's column. What could be read in two ways is refused."""
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(f" {DELIMITERS}")]
    if _JSON.search(text):
        phrases = _json_list(text, path)
    elif (column := _named_column(lines, path)) is not None:
        phrases = column
    elif is_jsgf(text) or _GRAMMAR.search(text):
        raise CommandError(f"{path} looks like a grammar: write one phrase a line, or give JSGF to --grammar")
    else:
        phrases = _unnumbered(_single_column(lines, path))
    if not (phrases := [phrase.strip() for phrase in phrases if phrase.strip()]):
        raise CommandError(f"{path} is empty; write one phrase a line")
    return phrases


def _json_list(text: str, path: Path) -> list[str]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{path} looks like JSON, but is not valid JSON: {error}") from None
    if isinstance(found, dict) and list(found) == ["phrases"]:
        found = found["phrases"]
    if not isinstance(found, list) or not all(isinstance(phrase, str) for phrase in found):
        raise CommandError(f'{path}: JSON must be a list of texts, such as ["turn left", "stop"]')
    return [phrase for phrase in found if phrase != "[unk]"]  # Vosk's name for all other speech


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # an endless cell
        return [line]


def _named_column(lines: list[Line], path: Path) -> list[str] | None:
    """Titles may stand above a table's header."""
    for place, (_, header) in enumerate(lines[:LAST_HEADER_LINE]):
        for delimiter in DELIMITERS:
            names = [word_key(cell) for cell in _cells(header, delimiter)]
            headings = [name for name in HEADINGS if name in names]
            if len(names) == 1:  # alone, the other headings could be phrases
                headings = [name for name in headings if name.startswith("phrase")]
            elif not _CELL_BREAK.search(header) and place:
                continue
            if headings and (rows := lines[place + 1 :]):
                column = names.index(headings[0])
                if len(names) == 1:
                    return [_unquoted(line) for _, line in rows if line != header]
                return _column([row for row in rows if row[1] != header], delimiter, column, path)
    return None


def _column(rows: list[Line], delimiter: str, column: int, path: Path) -> list[str]:
    """A quoted cell may run over several lines."""
    reader = csv.reader(
        (f"{line} " if line.count('"') % 2 else line for _, line in rows), delimiter=delimiter, skipinitialspace=True
    )
    if sum(line.count('"') for _, line in rows) % 2:
        number = next(number for number, line in reversed(rows) if line.count('"') % 2)
        raise CommandError(f"{path}, line {number}: a quote is never closed")
    try:
        return ["".join(cells[column : column + 1]) for cells in reader]
    except csv.Error as error:
        raise CommandError(f"{path}: badly quoted CSV: {error}") from None


def _single_column(lines: list[Line], path: Path) -> list[str]:
    texts = [line.strip(f" {DELIMITERS}") for _, line in lines]
    bare = [_QUOTED.sub("", text) for text in texts]
    if len(texts) == 1 and (breaks := re.findall(r"[\t;]|,(?!(?<=\d,)\d)", bare[0])):
        if not bare[0].strip(f" {DELIMITERS}"):  # each cell is quoted
            return _cells(texts[0], breaks[0])
        raise CommandError(
            f"{path} is one line, which could be one phrase or {len(breaks) + 1}: write one phrase a line, "
            "or put the line in double quotes"
        )
    for (number, _), text in zip(lines, bare, strict=True):
        if _CELL_BREAK.search(text):
            raise CommandError(
                f"{path}, line {number}: this looks like a table: head the phrases' column `phrase`, "
                "or write one phrase a line, with a space after each comma"
            )
    if bare and all(", " in text or "; " in text for text in bare):
        warn(f"{path}: each line is read as one phrase, commas and all; if it is a table, head a column `phrase`")
    return [_unquoted(text) for text in texts]


def _unquoted(text: str) -> str:
    """A spreadsheet puts quotes around a cell with a comma or a quote."""
    return text[1:-1].replace('""', '"') if _QUOTED.fullmatch(text) else text


def _unnumbered(texts: list[str]) -> list[str]:
    items = [
        found for place, text in enumerate(texts, 1) if (found := _NUMBER.fullmatch(text)) and found[1] == str(place)
    ]
    return [item[2] for item in items] if len(items) == len(texts) > 1 else texts
