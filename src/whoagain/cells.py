"""Single cells of a call table, as people and phone systems write them.

Each reader gives None for a cell with no value, and raises ValueError for one it cannot read.
"""

import re
from collections.abc import Iterable
from unicodedata import normalize

_BLANKS = {"", "-", "--", "\u2013", "\u2014", "?", "\\n", "<na>", "#n/a", "n/a", "n.a."} | {
    *("na", "nan", "nat", "null", "(null)", "none", "nil", "unknown")
}
_YES = {"yes", "y", "true", "t", "1", "x", "\u2713", "\u2714"} | {
    *("ja", "oui", "si", "sí", "sim", "wahr", "vrai", "verdadero")
}
_NO = {"no", "n", "false", "f", "0", "nein", "non", "não", "falsch", "faux", "falso"}
_GRANTED = {"granted", "given", "consented", "agreed", "accepted", "opt in", "opted in"}
_REFUSED = {"denied", "refused", "declined", "withdrawn", "revoked", "opt out", "opted out"}
_SOLVED = {"success", "successful", "succeeded", "resolved", "solved", "ok", "pass", "passed"}
_UNSOLVED = {"failure", "failed", "fail", "unsuccessful", "unresolved", "unsolved", "abandoned"}
_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]?\d(?:\.\d+)?)")
_UNITS = re.compile(
    r"(?:([\d.]+)(?:h|hrs?|hours?))?(?:([\d.]+)(?:m|mins?|minutes?))?"
    r"(?:([\d.]+)(?:s|secs?|seconds?)?)?"
)


def narrow(cell: str) -> str:
    """With ASCII for the full-width letters, digits and signs of East Asian keyboards."""
    return normalize("NFKC", cell).strip()


def is_blank(cell: str) -> bool:
    return narrow(cell).casefold() in _BLANKS


def yes_or_no(cell: str) -> bool | None:
    return _truth(cell, _GRANTED, _REFUSED, "yes or no")


def outcome(cell: str) -> bool | None:
    return _truth(cell, _SOLVED, _UNSOLVED, "yes or no (or success or failed)")


def _truth(cell: str, true: set[str], false: set[str], expected: str) -> bool | None:
    if is_blank(cell):
        return None
    word = re.sub(r"[\s_-]+", " ", whole(cell).casefold())
    if word in _YES or word in true:
        return True
    if word in _NO or word in false or word.removeprefix("not ") in true:
        return False
    raise ValueError(f"must be {expected}, not {cell!r}")


def whole(cell: str) -> str:
    """Less the `.0` that a whole number gains in a column of floats."""
    match = re.fullmatch(r"(\+?\d+)[.,]0{1,2}", narrow(cell))
    return match[1] if match else narrow(cell)


def has_thousands_dots(cells: Iterable[str]) -> bool:
    """Whether 1.250 in this column is 1250. One that is timed to the millisecond has few 65s."""
    numbers = [text for cell in cells if re.fullmatch(r"[1-9][\d.,]*", text := narrow(cell))]
    dotted = [each for each in numbers if "." in each]
    is_grouped = all(re.fullmatch(r"\d{1,3}(\.\d{3})+(,\d+)?", each) for each in dotted)
    return is_grouped and (2 * len(dotted) <= len(numbers) or not all(map(_is_decimal, dotted)))


def _is_decimal(number: str) -> bool:
    return number.count(".") == 1 and "," not in number


def seconds(cell: str) -> float | None:
    if is_blank(cell):
        return None
    text = re.sub(r"[\s']", "", narrow(cell).casefold()).removeprefix("0days")
    if re.fullmatch(r"[1-9]\d?(,\d{3}(\.\d+)?|\.\d{3},\d+)", text):
        # A call is likelier to last 1,250 seconds than to be timed to the millisecond.
        text = re.sub(r"[.,]", "", text, count=1)
    text = text.replace(",", ".")
    if re.fullmatch(r"\d(\.\d+)?e[+-]?0?\d", text):
        return float(text)
    match = _CLOCK.fullmatch(text) or _UNITS.fullmatch(text)
    if match and len(text) < 40 and not re.search(r"\.\d*\.|\.(?!\d)", text):
        hours, minutes, rest = (float(part or 0) for part in match.groups())
        return 3600 * hours + 60 * minutes + rest
    raise ValueError(f"must be seconds or h:mm:ss, not {cell!r}")


def channel(cell: str) -> int | None:
    if is_blank(cell):
        return None
    word = whole(cell).casefold()
    if word in _SIDES:
        return _SIDES[word]
    if re.fullmatch(r"[1-8]", word):
        return int(word)
    raise ValueError(f"must be left, right or a number counted from 1, not {cell!r}")
