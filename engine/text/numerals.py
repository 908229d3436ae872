"""The ways that people say numerals in English. Each function lists its wordings, the most usual first."""

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_MOST_DIGITS = 15  # that the scales can name
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_FRACTIONS = {2: ["half"], 4: ["quarter", "fourth"]}
CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}


def _cardinal(number: int, joint: str = "") -> str:
    """`joint` is said before a last part that is under a hundred."""
    if number < 20:
        return _SMALL[number]
    if number < 100:
        return _TENS[number // 10 - 2] + (f" {_SMALL[number % 10]}" if number % 10 else "")
    scale = next(scale for scale in _SCALES if scale <= number)
    count, rest = divmod(number, scale)
    head = f"{_cardinal(count, joint)} {_SCALES[scale]}"
    return f"{head} {joint if rest < 100 else ''}{_cardinal(rest, joint)}" if rest else head


def amount(numeral: str) -> list[str]:
    """As a quantity: 105 is "one hundred five"."""
    plain = numeral.replace(",", "")
    if len(plain) > _MOST_DIGITS:
        return digits(plain)
    bare, joined = _cardinal(int(plain)), _cardinal(int(plain), "and ")
    return [bare, joined, *(["a" + joined[3:]] if joined.startswith("one ") else [])]


def digits(numeral: str) -> list[str]:
    """One by one: 105 is "one zero five" or "one oh five"."""
    said = " ".join(_SMALL[int(digit)] for digit in numeral if digit.isdigit())
    return [said, said.replace("zero", "oh")]


def _pair(last_two: str) -> str:
    return "hundred" if last_two == "00" else digits(last_two)[1] if last_two[0] == "0" else _cardinal(int(last_two))


def integer(numeral: str) -> list[str]:
    """As a quantity, a code or a year, since the numeral alone does not tell which it is."""
    if "," in numeral:
        return amount(numeral)
    if numeral[0] == "0":
        return digits(numeral) + (amount(numeral) if len(numeral) in (2, 3) else [])
    in_pairs = len(numeral) in (3, 4) and not numeral.endswith("000")
    pairs = [f"{_cardinal(int(numeral[:-2]))} {_pair(numeral[-2:])}"] if in_pairs else []
    return amount(numeral) + pairs + digits(numeral)


def decimal(whole: str, fraction: str) -> list[list[str]]:
    """The wordings before the point, then those from it on."""
    before = integer(whole) if whole.strip("0") else ["zero", "", "oh"] if whole else ["", "zero"]
    after = digits(fraction) + (amount(fraction) if len(fraction) == 2 and fraction[0] != "0" else [])
    return [before, [f"point {wording}" for wording in after]]


def ordinal(numeral: str) -> list[str]:
    return [
        f"{head} {_ORDINALS.get(last) or (last[:-1] + 'ieth' if last.endswith('y') else last + 'th')}".strip()
        for head, _, last in (wording.rpartition(" ") for wording in amount(numeral))
    ]


def clock(hours: str, minutes: str) -> list[str]:
    hour = _cardinal(int(hours))
    starts = [hour, f"oh {hour}", f"zero {hour}"] if len(hours) == 2 and hours[0] == "0" else [hour]
    return ([f"{hour} o'clock", hour] if minutes == "00" else []) + [f"{start} {_pair(minutes)}" for start in starts]


def ratio(top: str, bottom: str) -> list[str]:
    """3/4 is a fraction, 24/7 two numbers, and 9/11 perhaps either."""
    first, second = amount(top)[0], amount(bottom)[0]
    plain = [f"{first} {joint} {second}" for joint in ("", "over", "slash")]
    if not 0 < int(top) < int(bottom):
        return plain
    parts = _FRACTIONS.get(int(bottom)) or ordinal(bottom)[:1]
    if int(top) == 1:
        return [f"{count} {part}" for part in parts for count in ("one", "a", "")] + plain
    return [f"{first} {part}s" for part in parts] + plain


def money(sign: str, whole: str, cents: str | None) -> list[str]:
    unit, small_unit = CURRENCIES[sign]
    counts = amount(whole)
    sums = [f"one {unit}", f"a {unit}"] if counts[0] == "one" else [f"{count} {unit}s" for count in counts]
    if not cents or cents == "00":
        return sums
    change = "one cent" if (cents, small_unit) == ("01", "cents") else f"{_cardinal(int(cents))} {small_unit}"
    if counts[0] == "zero":
        return [change]
    endings = (f"and {change}", change, _pair(cents))
    return [f"{counts[0]} {_pair(cents)}", *(f"{wording} {ending}" for wording in sums for ending in endings)]
