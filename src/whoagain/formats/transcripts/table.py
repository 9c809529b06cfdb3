"""CSV, TSV and XLSX tables with one utterance a row."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median
from unicodedata import normalize

from whoagain.cells import is_blank
from whoagain.errors import UsageError
from whoagain.formats.source import Source
from whoagain.formats.tables import Row, Table, column_key, new_workbook, read_table, render_csv
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    MalformedError,
    Output,
    Parts,
    by_conversation,
    new_speaker,
)
from whoagain.formats.transcripts.spacing import split_words
from whoagain.formats.transcripts.syntax import first_lines, spoken_row
from whoagain.formats.transcripts.times import frame_rate, seconds
from whoagain.formats.transcripts.words import stated
from whoagain.records import Transcript

_UNITS = ("", "time", "s", "sec", "seconds", "times", "timestamp", "timecode", "ms", "timems")
# The usual headings of each role, in order of preference, as `column_key` spells them.
_HEADINGS = {
    "text": (
        *("text", "utterance", "transcript", "transcription", "content", "message", "sentence"),
        *("words", "speech", "caption", "subtitle", "dialogue", "dialog", "line"),
    ),
    "speaker": (
        *("speaker", "speakerid", "speakername", "speakerlabel", "spk", "who", "participant"),
        *("character", "role", "name"),
    ),
    "start": (*(word + unit for word in ("start", "begin") for unit in _UNITS), "onset", "from"),
    "end": (*(word + unit for word in ("end", "stop") for unit in _UNITS), "offset", "to"),
    "conversation": (
        *(word + "id" for word in ("conversation", "conv", "dialogue", "dialog", "session")),
        *("callid", "meetingid", "conversation", "session", "file", "filename", "recording"),
    ),
    "act": ("act", "dialogueact", "dialogact", "acttag"),
}
_COLUMNS = ("conversation", "start", "end", "speaker", "confidence", "text")
_MAX_SECONDS_PER_WORD = 20  # slower than this, the numbers are milliseconds
_MAX_START_S = 24 * 3600  # beyond it, a number is in another unit or a date
_UNITS_ROW = r"(?:[\[(]?(?:-|m?s|sec|seconds|h?h:mm:ss)[\])]?(?: |$))+"
_TOTALS_ROW = r"(?:grand )?totals?:?|sum"
_VAGUE = ("from", "to", "offset")  # they may head people, or places in a text

_logger = logging.getLogger(__name__)


def _parse(source: Source) -> Document:
    table = read_table(source, _headings(source)["text"])
    if table is None:
        wanted = source.columns.get("text", "text")
        raise MalformedError(f'no column is named "{wanted}"; name the one with --column text=NAME')
    keys = {role: table.first_of(headings) for role, headings in _headings(source).items()}
    for role, heading in source.columns.items():
        if keys[role] is None and role != "speaker":
            raise MalformedError(f'no column is named "{heading}"')
    if keys["text"]:
        table = replace(table, rows=_without_margins(table.rows, keys["text"]))
    column = {
        role: [row.cells[key] if key else "" for row in table.rows] for role, key in keys.items()
    }
    start = keys["start"] or _rising_times(table, column["conversation"])
    starts, ends = _times(table, start, keys["end"], column["text"])
    # In any table but our own, a confidence is most likely a recogniser's, in its words.
    is_ours = {*_COLUMNS} <= {*table.header}
    rows, name, speakers = [], "", _spelt_alike(column["speaker"])
    for index, text in enumerate(column["text"]):
        name = column["conversation"][index] or name  # often filled in on the first row only
        row = spoken_row(text, speakers[index], starts[index], ends[index])
        if is_ours and row.speaker:
            row = replace(row, confidence=_probability(table.rows[index].cells["confidence"]))
        rows.append((name, replace(row, act=column["act"][index] or None)))
    transcripts, places = by_conversation(rows)

    def with_speakers(labelled: Sequence[Parts]) -> Output:
        new = {
            table.rows[place].number: speaker
            for place, parts in zip(places, labelled, strict=True)
            if (speaker := new_speaker(rows[place][1], parts))
        }
        named = table.with_column(keys["speaker"] or source.columns.get("speaker", "speaker"), new)
        confidences = {
            table.rows[place].number: str(parts[0].confidence)
            for place, parts in zip(places, labelled, strict=True)
            if rows[place][1].confidence is not None
            and parts[0].confidence not in (None, rows[place][1].confidence)
        }
        return _with_confidences(table, named, confidences) if confidences else named

    return Document(transcripts, with_speakers)


def _with_confidences(table: Table, named: str | bytes, confidences: dict[int, str]) -> Output:
    """Or a row that was checked, or labelled again, would keep its former mark of doubt."""
    content = named.encode() if isinstance(named, str) else named
    source = replace(table.source, content=content, encoding="utf-8")
    return replace(table, source=source).with_column("confidence", confidences)


def _without_margins(rows: list[Row], text: str) -> list[Row]:
    """Less a row of units under the header, and one of totals at the end."""

    def is_margin(row: Row, pattern: str) -> bool:
        words = (cell for cell in row.cells.values() if cell and not cell[0].isdigit())
        return not row.cells[text] and bool(re.fullmatch(pattern, " ".join(words), re.I))

    rows = rows[1:] if rows and is_margin(rows[0], _UNITS_ROW) else rows
    return rows[:-1] if rows and is_margin(rows[-1], _TOTALS_ROW) else rows


def _spelt_alike(cells: list[str]) -> list[str | None]:
    """`Dana.` and `Dana` in full-width letters are the `Dana` of the other rows."""
    uses = Counter(cells)
    keys = {cell: " ".join(normalize("NFKC", cell).split()).rstrip(".:") for cell in uses}
    usual = {keys[cell]: cell for cell, _ in reversed(uses.most_common())}
    names = {cell: stated(usual[key]) for cell, key in keys.items()}
    return [names[cell] for cell in cells]


def _headings(source: Source) -> dict[str, tuple[str, ...]]:
    if unknown := set(source.columns) - set(_HEADINGS):
        raise UsageError(f"{unknown.pop()!r} is not one of the columns {', '.join(_HEADINGS)}")
    return _HEADINGS | {role: (column_key(name),) for role, name in source.columns.items()}


def _times(
    table: Table, start: str | None, end: str | None, texts: list[str]
) -> tuple[list[float | None], list[float | None]]:
    def read(key: str | None, unit_s: float) -> list[float | None]:
        return [_time(row.cells[key], unit_s, rate) if key else None for row in table.rows]

    rate = frame_rate(row.cells[key] for key in (start, end) if key for row in table.rows)
    for key in filter(None, (start, end)):
        _warn_of_unread(table, key)
    paces = [
        (end_s - start_s) / max(len(split_words(text)), 1)
        for start_s, end_s, text in zip(read(start, 1), read(end, 1), texts, strict=True)
        if start_s is not None and end_s is not None
    ]
    in_ms = (start or "").endswith("ms") or median(paces or [0]) > _MAX_SECONDS_PER_WORD
    return read(start, 0.001 if in_ms else 1), read(end, 0.001 if in_ms else 1)


def _time(cell: str, unit_s: float = 1, frames_per_s: int = 30) -> float | None:
    try:
        return seconds(cell, unit_s, frames_per_s)
    except ValueError:  # the cell itself is kept
        return None


def _probability(cell: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (value := float(cell.replace(",", "."))) <= 1:
            return value
    return None


def _warn_of_unread(table: Table, key: str) -> None:
    filled = [row for row in table.rows if not is_blank(row.cells[key])]
    unread = [row for row in filled if _time(row.cells[key]) is None]
    if unread and not (key in _VAGUE and len(unread) == len(filled)):
        _logger.warning(
            '%s: %d cell(s) of the column "%s" are not read as times, such as %r in row %d; '
            "write seconds or h:mm:ss",
            *(table.source.path, len(unread), table.headings[key]),
            *(unread[0].cells[key][:30], unread[0].number),
        )


def _rising_times(table: Table, conversations: list[str]) -> str | None:
    """A column that is only called `time` holds the starts if it keeps the order of the rows."""
    key = table.first_of(("time", "timestamp", "timecode"))
    times = [_time(row.cells[key]) for row in table.rows] if key else []
    pairs = pairwise((conversations[n], time) for n, time in enumerate(times) if time is not None)
    rises = all(before <= after or name not in ("", old) for (old, before), (name, after) in pairs)
    return key if rises and any(times) and max(filter(None, times)) < _MAX_START_S else None


def _cells(transcripts: Sequence[Transcript]) -> Iterator[list[str | float | None]]:
    for transcript in transcripts:
        for row in transcript.utterances:
            yield [transcript.id, row.start_s, row.end_s, row.speaker, row.confidence, row.text]


def _write_text(transcripts: Sequence[Transcript], separator: str) -> str:
    rows = (["" if cell is None else str(cell) for cell in row] for row in _cells(transcripts))
    return render_csv(_COLUMNS, rows, separator)


def _has_header(source: Source, separators: str) -> bool:
    """Whatever its name, a file is a table if its first line has two of the usual headings."""
    lines = [line.text for line in first_lines(source.text) if line.text.strip()]
    roles = _headings(source)
    for separator in separators:
        keys = {column_key(cell) for line in lines[:1] for cell in line.split(separator)}
        if keys & set(roles["text"]) and sum(bool(keys & set(each)) for each in roles.values()) > 1:
            return True
    return False


CSV, TSV = (
    Format(
        name,
        (f".{name}",),
        partial(_has_header, separators=separators),
        _parse,
        partial(_write_text, separator=separators[0]),
        holds_many=True,
    )
    for name, separators in (("csv", ",;|"), ("tsv", "\t"))
)
XLSX = Format(
    "xlsx",
    (".xlsx",),
    lambda source: source.is_zip,
    _parse,
    lambda transcripts: new_workbook([_COLUMNS, *_cells(transcripts)]),
    holds_many=True,
)
