"""Lines that know where they are, so that a label can go in without touching anything else."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r*\n|\r|$)")
_NEWLINE = re.compile(r"\r\n|\n|\r")
_HEAD_CHARACTERS = 16_384


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class Edit:
    """Put `text` in place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def split_lines(text: str) -> list[Line]:
    # str.splitlines also breaks at characters that may stand inside a line, such as U+2028.
    matches = (match for match in _LINE.finditer(text) if match[0])
    return [Line(number, match.start(1), match[1]) for number, match in enumerate(matches, 1)]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The edits must be in order and must not overlap."""
    pieces, position = [], 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def one_line(text: str) -> str:
    return " ".join(text.split())


def first_lines(text: str) -> list[Line]:
    """Enough whole lines to tell a format by."""
    head = text.lstrip()[:_HEAD_CHARACTERS]
    lines = split_lines(head)
    return lines[:-1] if len(head) == _HEAD_CHARACTERS else lines


def newline_of(text: str) -> str:
    found = _NEWLINE.search(text)
    return found[0] if found else "\n"
