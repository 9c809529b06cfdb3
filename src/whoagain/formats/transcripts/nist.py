"""What NIST's STM, CTM and RTTM share: fields between blanks, and `;;` comments."""

import re
from collections.abc import Iterator
from itertools import islice

from whoagain.formats.transcripts.document import MalformedError
from whoagain.formats.transcripts.lines import Line, first_lines, split_lines
from whoagain.formats.transcripts.times import seconds

NUMBER = r"-?[\d.,]*\d\.?(?:[eE][-+]?\d+)?"
_FIELD = re.compile(r"\S+")
_LINES_TO_SNIFF = 5


def records(text: str, fields: int) -> Iterator[tuple[Line, list[re.Match[str]]]]:
    """Each line that is no comment, with where its fields are."""
    for line in filter(_is_record, split_lines(text)):
        found = list(_FIELD.finditer(line.text))
        if len(found) < fields:
            raise MalformedError(f"line {line.number}: it has {len(found)} of {fields} fields")
        yield line, found


def opens_with(text: str, record: re.Pattern[str]) -> bool:
    lines = list(islice(filter(_is_record, first_lines(text)), _LINES_TO_SNIFF))
    return bool(lines) and all(record.match(line.text.strip()) for line in lines)


def time_field(line: Line, field: re.Match[str]) -> float:
    try:
        return seconds(field[0]) or 0.0
    except ValueError as error:
        raise MalformedError(f"line {line.number}: {error}") from None


def as_field(name: str | None) -> str:
    """No blanks, and nothing that would open a comment."""
    return "_".join((name or "").split()).lstrip(";") or "<NA>"


def _is_record(line: Line) -> bool:
    return bool(line.text.strip()) and not line.text.lstrip().startswith(";")
