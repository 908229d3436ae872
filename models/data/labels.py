"""The distinct words and styles of a manifest, whose rows seldom all spell them alike."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from stentor.engine.errors import ManifestError
from stentor.engine.text.normalization import word_key
from stentor.models.data.manifest import Row

RARE = 5  # a style with this many times fewer rows than one that is spelled much like it is a slip
LIKENESS = 0.8


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Each name once, in order of appearance, in its commonest spelling."""
    spellings = defaultdict[str, Counter[str]](Counter)
    for name in names:
        spellings[word_key(name)][" ".join(name.split())] += 1
    return tuple(counts.most_common(1)[0][0] for counts in spellings.values())


def commands_of(rows: Sequence[Row]) -> tuple[str, ...]:
    """Two that sound the same would each take half of the other's recordings."""
    first: dict[str, Row] = {}
    for row in rows:
        other = first.setdefault(_letters(row.text), row)
        if word_key(other.text) != word_key(row.text):
            raise ManifestError(
                f"{row.place}: {row.text!r} and {other.text!r} differ only in punctuation or spacing; "
                "spell them alike, or with other letters if they are two commands"
            )
    return distinct(row.text for row in rows)


def check_no_stray_style(rows: Sequence[Row]) -> None:
    counts = Counter(word_key(row.style or "") for row in rows)
    for style, count in counts.items():
        common = [other for other in counts if counts[other] >= RARE * count]
        if meant := get_close_matches(style, common, 1, LIKENESS):
            row = next(row for row in rows if word_key(row.style or "") == style)
            raise ManifestError(
                f"{row.place}: the style {row.style!r} looks like a slip for {meant[0]!r}, which has "
                f"{counts[meant[0]]} rows to its {count}; mend it, or list it in --styles if it is meant"
            )


def _letters(text: str) -> str:
    """Punctuation matters in a number."""
    key = word_key(text)
    if any(character.isdigit() for character in key):
        return key
    return "".join(character for character in key if _is_said(character)) or key


def _is_said(character: str) -> bool:
    return character not in " '.,;:!?" and unicodedata.category(character) != "Pd"
