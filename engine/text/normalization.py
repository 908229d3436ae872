"""From English as it is typed to the words that are said: capitals, punctuation, symbols and numerals."""

import re
import unicodedata
from collections.abc import Container, Iterator

from stentor.engine.errors import GrammarError, LimitError
from stentor.engine.text import numerals

MAX_TOKEN_LENGTH = 100
S_ENDING = "+s"  # a plural or possessive, whose sound depends on the word before it

Wordings = list[str]  # the ways to say one part of a token, the most usual first: lower-case words, or "" for nothing

_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u201b\u02bc\u02bb\u2032\u00b4`", "'"))
_PLAIN_FORMS = _APOSTROPHES | str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u2014\u2015“”„«»\u2039\u203a¿¡•·™®©", " ")
    | dict(zip("øØłŁđĐ\u0131ħĦ", "oOlLdDihH", strict=True))
    | {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "ð": "th", "Ð": "Th", "þ": "th", "Þ": "Th"}
    | {"²": " squared ", "³": " cubed ", "µ": " micro ", "\u00d7": "*", "º": "°", "½": " 1/2", "¼": " 1/4", "¾": " 3/4"}
)
_PUNCTUATION = " .,;:!?\"()[]{}_-/\\|'"
_SYMBOLS: dict[str, Wordings] = {
    "&": ["and"],
    "%": ["percent"],
    "+": ["plus"],
    "=": ["equals"],
    "@": ["at"],
    "#": ["number", "hash", "pound", "sharp"],
    "*": ["star", "times"],
    "÷": ["divided by"],
    "±": ["plus or minus"],
    "<": ["less than"],
    ">": ["greater than"],
    "~": ["about", "tilde"],
    "°": ["degrees", "degree"],
    "¢": ["cents", "cent"],
    "/": ["", "slash", "per"],
} | {sign: [f"{unit}s", unit] for sign, (unit, _) in numerals.CURRENCIES.items()}
_UNITS = {
    "mm": "millimeter",
    "cm": "centimeter",
    "km": "kilometer",
    "mg": "milligram",
    "kg": "kilogram",
    "ml": "milliliter",
    "lb": "pound",
    "lbs": "pound",
    "oz": "ounce",
    "kt": "knot",
    "kts": "knot",
    "hr": "hour",
    "hrs": "hour",
    "mins": "minute",
    "secs": "second",
    "kb": "kilobyte",
    "mb": "megabyte",
    "gb": "gigabyte",
    "kw": "kilowatt",
}
_ABBREVIATIONS: dict[str, Wordings] = {short: [f"{unit}s", unit] for short, unit in _UNITS.items()} | {
    "ft": ["feet", "foot", "fort"],
    "hz": ["hertz"],
    "khz": ["kilo hertz"],
    "mhz": ["megahertz"],
    "ghz": ["gigahertz"],
    "vs": ["versus"],
    "rd": ["road"],
    "ave": ["avenue"],
    "dept": ["department"],
}
# What these letters may also mean straight after a numeral: units, and the side of a runway.
_AFTER_NUMERAL: dict[str, Wordings] = {
    "L": ["left", "liters"],
    "R": ["right"],
    "C": ["center"],
    "V": ["volts"],
    "W": ["watts"],
    "m": ["meters"],
    "g": ["grams"],
    "h": ["hours"],
    "x": ["times", "by"],
    "ms": ["milliseconds"],
    "min": ["minutes", "minute"],
    "sec": ["seconds", "second"],
}
_AFTER_SLASH = {"h": "hour", "s": "second"}
_MULTIPLES = {"": [""], "k": ["thousand", "k."], "m": ["million"], "b": ["billion"]}
_ROMAN = [
    "X" * tens + ones for tens in range(4) for ones in ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
]

_NUMERAL = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_PART = re.compile(
    rf"""(?P<money>     ([$£€])({_NUMERAL})(?:\.(\d\d))?(?![.,]?\d|[kKmMbB]\b) )
       | (?P<sum>       [$£€]({_NUMERAL}?\.\d+|{_NUMERAL})([kKmMbB]\b|) )
       | (?P<clock>     ([0-2]?\d):([0-5]\d)(?!\d) )
       | (?P<telephone> (?=(?:\d-?){{7}})\d+(?:-\d{{3,}})+ )
       | (?P<ratio>     (\d{{1,4}})/(\d{{1,4}})(?![\d/]) )
       | (?P<ordinal>   ({_NUMERAL})(?i:st|nd|rd|th)(?![a-z]) )
       | (?P<decimal>   ({_NUMERAL}|(?<![a-zA-Z.]))\.(\d+) )
       | (?P<integer>   {_NUMERAL} )
       | (?P<minus>     (?<![\w.%°-])-(?=[$£€.]?\d) )
       | (?P<range>     (?<=\d)-(?=\d) )
       | (?P<ending>    (?:(?<=[a-zA-Z\d.])'[sS]|(?<=\d)s)(?![a-zA-Z]) )
       | (?P<initials>  (?:[a-zA-Z]\.)+[a-zA-Z](?![a-zA-Z]) )
       | (?P<letters>   [a-zA-Z]+(?:'(?![sS]\b)[a-zA-Z]+)* )
       | (?P<dot>       (?<=\w)\.(?=\w) )
       | (?P<scale>     °[CF](?![a-zA-Z]) )
       | (?P<other>     . )""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_NOTATION = re.compile(r"\d\.\.-?\d|<(?:NUMBER|DIGITS|LETTERS|ANY)\b")
_CAMEL_HUMP = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z][a-z']*")


def tokens(phrase: str) -> list[str]:
    """The phrase cut at its spaces. Punctuation that stands alone stays with its neighbour."""
    groups, has_word = list[list[str]](), False
    for piece in phrase.split():
        is_word = piece.isalnum() or bool(plain(piece).strip(_PUNCTUATION))
        if not groups or (is_word and has_word):
            groups.append([])
        groups[-1].append(piece)
        has_word |= is_word
    return [" ".join(group) for group in groups]


def word_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing, Unicode form, kind of apostrophe or outer punctuation."""
    folded = " ".join(unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).casefold().split())
    return folded.strip(_PUNCTUATION + "“”„«»¿¡") or folded


def wordings(token: str, listed: Container[str]) -> list[Wordings]:
    """Each part of `token` in turn. `listed` is the dictionary's words, among which `a.` is a letter's name."""
    if len(token) > MAX_TOKEN_LENGTH:
        raise LimitError(f"the word {token[:60]!r}... is longer than the limit of {MAX_TOKEN_LENGTH} characters")
    text = plain(token)
    if text == "A.":
        return [[_spelled(text)]]
    if _NOTATION.search(text):
        raise GrammarError(
            f"{token!r} cannot be pronounced: ranges and rules belong in a JSGF `grammar`, "
            "such as `public <turn> = heading <NUMBER:0-360> {degrees};`"
        )
    if text.isascii() and text.isalpha():
        return list(_letters(text, listed))
    # Apostrophes, hyphens and full stops are part of some of the dictionary's words.
    bare = text.strip(_PUNCTUATION)
    for word in (text.strip(_PUNCTUATION.replace("'", "")), bare, f"{bare}."):
        if ("'" in word or not bare.isalpha()) and word.lower() in listed:
            return [[word.lower()]]
    return [part for match in _PART.finditer(text) for part in _part(match, token, listed)] or [[""]]


def plain(text: str) -> str:
    """Without accents, invisible characters or typographic forms."""
    if text.isascii():
        return text.replace("`", "'")
    letters = unicodedata.normalize("NFKD", text.translate(_PLAIN_FORMS)).translate(_PLAIN_FORMS)
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


def _part(match: re.Match[str], token: str, listed: Container[str]) -> list[Wordings]:
    text, fields, before = match[0], match.groups()[match.lastindex :], match.string[: match.start()]
    follows_numeral = before.rstrip()[-1:].isdigit()
    match match.lastgroup:
        case "money":
            return [numerals.money(*fields[:3])]
        case "clock":
            return [numerals.clock(*fields[:2])]
        case "telephone":
            ends = [numerals.amount(end)[0] for end in text.split("-")]
            return [numerals.digits(text) + ([" to ".join(ends)] if len(ends) == 2 else [])]
        case "ratio":
            return [["and", ""] if follows_numeral else [""], numerals.ratio(*fields[:2])]  # 1½
        case "ordinal":
            return [numerals.ordinal(fields[0])]
        case "decimal":
            return numerals.decimal(*fields[:2])[follows_numeral:]  # 1.2.3 has no zero before its second point
        case "sum":
            return [*wordings(fields[0], listed), _MULTIPLES[fields[1].lower()], _SYMBOLS[text[0]]]
        case "integer":
            return [numerals.integer(text)]
        case "minus":
            return [["minus", "negative"]]
        case "range":
            return [["", "to"]]
        case "ending":
            return [[S_ENDING]]
        case "initials":
            return [[_spelled(text)]]
        case "dot":
            return [["dot", ""]]
        case "scale":
            return [["degrees"], ["celsius" if "C" in text else "fahrenheit", _spelled(text), ""]]
        case "letters":
            if before.endswith("/") and text in _AFTER_SLASH:
                return [[_AFTER_SLASH[text], _spelled(text)]]
            if follows_numeral and text in _AFTER_NUMERAL:
                return [[_spelled(text) if len(text) < 3 else text, *_AFTER_NUMERAL[text]]]
            if follows_numeral and text.lower() in ("a", "am"):
                return [[_spelled(text)]]
            return list(_letters(text, listed, alone=text == match.string.strip(_PUNCTUATION)))
    if text in _SYMBOLS:
        return [_SYMBOLS[text]]
    if text in _PUNCTUATION:
        return []
    raise GrammarError(
        f"{token!r} cannot be pronounced in English, because of {text!r}: "
        "respell it, or give it an entry in `pronunciations`"
    )


def _letters(text: str, listed: Container[str], alone: bool = True) -> Iterator[Wordings]:
    word, capitals = text.lower(), text.isupper()
    if len(text) == 1:
        yield [word if word == "a" and (alone or not capitals) else _spelled(word)]
    elif text in _ROMAN:
        number = str(_ROMAN.index(text))
        yield [numerals.amount(number)[0], f"the {numerals.ordinal(number)[0]}", _spelled(word)]
    elif word in _ABBREVIATIONS:
        yield [*_ABBREVIATIONS[word], _spelled(word), *([word] if word in listed else [])]
    elif word in listed:
        yield [word, _spelled(word)] if capitals and len(word) <= 3 else [word]
    elif len(text) > 2 and text[:-1].isupper() and text[-1] == "s":
        yield from _letters(text[:-1], listed)
        yield [S_ENDING]
    elif not capitals and len(humps := _CAMEL_HUMP.findall(text)) > 1:
        for hump in humps:
            yield from _letters(hump, listed, alone=False)
    elif capitals and (len(word) == 2 or not re.search("[aeiouy]", word)):
        yield [_spelled(word)]
    elif len(word) <= (6 if capitals else 4) or not re.search("[aeiouy]", word):
        yield [_spelled(word), word] if capitals else [word, _spelled(word)]
    else:
        yield [word]


def _spelled(word: str) -> str:
    return " ".join(f"{letter}." for letter in word.lower() if letter.isalpha())
