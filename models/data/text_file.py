"""Manifests, phrase lists and grammars, as editors, spreadsheets and shells save them."""

import io
import json
from pathlib import Path

from stentor.engine.errors import StentorError

ADVICE = 'save it as plain text in UTF-8, or from a spreadsheet as "CSV UTF-8"'


def read_text(path: Path, refusal: type[StentorError]) -> str:
    """UTF-8 or UTF-16, with each line ended by a line feed. Any other content raises `refusal`."""
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refusal(f"{path}, line {line}: the text is not UTF-8; {ADVICE}") from None
    if "\0" in text or text.startswith("{\\rtf"):
        raise refusal(f"{path}: this is not plain text; {ADVICE}")
    # Files that were joined keep a byte-order mark each, and Windows' `copy a+b` adds a Ctrl-Z.
    return io.StringIO(text.replace("\ufeff", "").removesuffix("\x1a"), newline=None).read()
