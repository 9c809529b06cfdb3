"""Telephone numbers, spelt so that two ways of writing one number compare equal.

Stores keep the spelling, so it must outlast updates of the numbering plans. libphonenumber
therefore finds country codes and extensions, but never rewrites a number's digits.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import phonenumbers

from whoagain.cells import whole

# ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN and UNAVAILABLE on a keypad, as Twilio sends them.
_WITHHELD_DIGITS = {"266696687", "7378742833", "2562533", "8656696", "86282452253"}
_WITHHELD = re.compile(r"anonymous|unknown|restricted|withheld|private|unavailable|[x*#]{3}")
_DIALLED = re.compile(r"(\(?\+)?([\d\s()./\u2010-\u2015-]+)(?:(?:x|ext\.?|#) ?\d+|(\D+\d+#?))?")
_PLAIN = re.compile(r"\+?[1-9][0-9]*")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?e\+(\d\d?)")
_NORTH_AMERICAN = re.compile(r"1[2-9]\d{9}")
_MIN_NATIONAL_DIGITS = 8
_MIN_LOCAL_DIGITS = 7

_logger = logging.getLogger(__name__)


def parse_numbers(cells: Mapping[int, str], source: Path) -> dict[int, str]:
    """Numbers by row, as digits without +, +1 or a trunk 0. Withheld ones are left out.

    A national number takes the country code that it has elsewhere in the column, if only one.
    A SIP address or a customer's id stays as it is, in lower case.
    """
    numbers, ruined = {}, []
    for row, cell in cells.items():
        try:
            if number := _number(cell):
                numbers[row] = number
        except ValueError:
            ruined.append(row)
    if ruined:
        _logger.warning(
            "%s: row %d: a spreadsheet rounded the number to %r, so it is not used (%d in all); "
            "import the column as text",
            *(source, ruined[0], cells[ruined[0]], len(ruined)),
        )
    abroad = defaultdict(set)
    for number in set(numbers.values()):
        digits = number.removeprefix("+")
        if digits.isdecimal() and (digits != number or len(digits) > 10):
            national = _without_country_code(digits)
            # Stores also hold seven-digit numbers that took a code ending in 0, such as +960.
            if len(national) >= _MIN_NATIONAL_DIGITS or (len(national), digits[2:3]) == (7, "0"):
                abroad[national.lstrip("0")].add(digits)
    return {row: _shortest(number, abroad.get(number, set())) for row, number in numbers.items()}


def spellings(typed: str) -> set[str]:
    """What a stored number may hold, if `typed` is that number or a part of it.

    It was stored with its country code or without, as its table had it.
    """
    try:
        number = _number(typed) or ""
    except ValueError:
        return set()
    digits = number.removeprefix("+")
    if not digits.isdecimal():
        return {number} - {""}
    has_code = digits != number or len(digits) > 10
    national = _without_country_code(digits).lstrip("0") if has_code else ""
    is_enough = len(national) >= _MIN_LOCAL_DIGITS or digits.startswith("1")
    return {digits.lstrip("0"), national * is_enough} - {""}


def _without_country_code(digits: str) -> str:
    """Empty if they begin with none. No code is the start of another."""
    codes = phonenumbers.COUNTRY_CODE_TO_REGION_CODE
    return next((digits[n:] for n in (1, 2, 3) if int(digits[:n]) in codes), "")


def _shortest(number: str, with_codes: set[str]) -> str:
    digits = next(iter(with_codes)) if len(with_codes) == 1 else number.removeprefix("+")
    return digits[1:] if _NORTH_AMERICAN.fullmatch(digits) else digits


def _number(cell: str) -> str | None:
    """Begins with + if the cell is known to have a country code."""
    if _PLAIN.fullmatch(cell) and cell.lstrip("+") not in _WITHHELD_DIGITS:
        return cell  # as most are, and many times quicker
    text = re.sub(r"[\u200e\u200f\u202a-\u202e]", "", cell).strip().casefold()
    if named := re.search(r"<([^<>]*)>", text):
        text = named[1]
    text = whole(re.sub(r"^(tel|sips?|whatsapp):", "", text.strip("='\" ")).partition(";")[0])
    if scientific := _SCIENTIFIC.fullmatch(text):
        text = scientific[1] + (scientific[2] or "")
        if len(text) != int(scientific[3]) + 1:
            raise ValueError("digits are lost")
    if _WITHHELD.search(text):
        return None
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        text = text.replace(",", "")
    dialled = _DIALLED.fullmatch(re.sub(r"(?<=\d{7})@.*", "", text))
    if dialled is None or (dialled[3] and not _has_extension(dialled[0])):
        return text if re.search(r"[\d@:]", text) else None
    digits = phonenumbers.normalize_digits_only(dialled[2].replace("(0)", ""))
    if not digits.strip("0") or digits in _WITHHELD_DIGITS:
        return None
    if exit_code := re.match(r"00(?=\d{9})|011(?=\d{10})", digits):
        return "+" + digits[exit_code.end() :]
    if dialled[1]:
        return "+" + digits
    return digits.lstrip("0") if len(digits) >= _MIN_NATIONAL_DIGITS else digits


def _has_extension(text: str) -> bool:
    """In a rarer spelling. Only after a whole number, or the id 123,45 would lose its end."""
    try:
        number = phonenumbers.parse(text, "US")  # any region would do
    except phonenumbers.NumberParseException:
        return False
    return bool(number.extension) and len(str(number.national_number)) >= _MIN_LOCAL_DIGITS
