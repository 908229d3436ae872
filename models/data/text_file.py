"""Manifests, phrase lists and grammars, as editors, spreadsheets and shells save them."""

import io
import json
from pathlib import Path

from stentor.engine.errors import StentorError
from stentor.engine.grammar.jsgf_syntax import declared_encoding

ADVICE = 'save it as plain text in UTF-8, or from a spreadsheet as "CSV UTF-8"'


def _decoded(content: bytes) -> str:
    """Unicode comes first, since editors save a file as UTF-8 whatever its header says."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content.decode(declared_encoding(content) or json.detect_encoding(content))


def read_text(path: Path, refusal: type[StentorError]) -> str:
    """UTF-8, UTF-16 or what a JSGF header names, each line ended by a line feed. Other content raises `refusal`."""
    content = path.read_bytes()
    try:
        text = _decoded(content)
    except LookupError:
        raise refusal(f"{path}, line 1: the encoding {declared_encoding(content)} is not known; {ADVICE}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refusal(
            f"{path}, line {line}: the text is not {declared_encoding(content) or 'UTF-8'}; {ADVICE}"
        ) from None
    if "\0" in text or text.startswith("{\\rtf"):
        raise refusal(f"{path}: this is not plain text; {ADVICE}")
    # Files that were joined keep a byte-order mark each, and Windows' `copy a+b` adds a Ctrl-Z.
    return io.StringIO(text.replace("\ufeff", "").removesuffix("\x1a"), newline=None).read()
