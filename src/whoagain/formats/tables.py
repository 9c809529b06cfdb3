"""Tables as people save them: CSV with any usual separator, or XLSX, under any title."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING, Any
from xml.parsers import expat

from whoagain.errors import InputError
from whoagain.formats.source import Source

if TYPE_CHECKING:
    from _csv import Reader


_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_NO_ROW = ("", "```")  # the second closes a table that was copied from Markdown
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


_LINE_END = re.compile(r"\r\n?|\n")
_PIECE_CHARACTERS = 2**16
_SHEET_COLUMNS, _SHEET_ROWS = 2**14, 2**20
_MAX_RANGE_CELLS = 500_000
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Row:
    """`cells` is keyed by `column_key`, and `number` is the row's number in a spreadsheet."""

    number: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """`place` is the name of a workbook's sheet, or the separator of a text file.

    `header` has the keys of the columns, and `headings` the user's spelling of each.
    """

    source: Source
    place: str
    header_number: int
    header: list[str]
    rows: list[Row]
    width: int
    headings: Mapping[str, str] = field(default_factory=dict)

    def first_of(self, keys: Iterable[str]) -> str | None:
        return next((key for key in keys if key in self.header), None)

    def with_column(self, heading: str, values: dict[int, str]) -> str | bytes:
        """The file with `values`, by row number, in that column, which is added if need be."""
        if column_key(heading) in self.header:
            column = self.header.index(column_key(heading))
        else:
            column, values = self.width, {self.header_number: heading, **values}
        if self.source.is_zip:
            return with_cells(self.source, self.place, column, values)
        return "".join(_with_cells(self.source.text, self.place, column, values))


def column_key(heading: str) -> str:
    """`Call ID`, `call_id` and `CallId` are one column."""
    return re.sub(r"[\W_]+", "", heading).casefold()


def chosen_heading(typed: str) -> str:
    """Empty for `-`, by which the user says that no column has a role."""
    return "" if typed.strip() == "-" else typed.strip()


def read_table(source: Source, wanted: Collection[str]) -> Table | None:
    """The rows under the header that has one of the `wanted` keys; None if there is none."""
    with streamed_table(source, wanted) as found:
        return found and table_of(source, *found)


@contextmanager
def streamed_table(
    source: Source, wanted: Collection[str]
) -> Iterator[tuple[str, int, list[str], Iterator[tuple[int, list[str]]]] | None]:
    """As `read_table`, for very many rows: the arguments of `table_of`, whose rows are unread."""
    try:
        found = [
            (place, *each)
            for place, rows in _readings(source).items()
            if (each := _head(rows, wanted))
        ]
        # The true separator is the one that splits the header most.
        yield max(found, key=lambda each: 0 if source.is_zip else len(each[2]), default=None)
    except csv.Error as error:
        raise InputError(source.path, f"not a readable table: {error}") from error


def read_records(
    source: Source, is_record: Callable[[list[str]], bool]
) -> tuple[str, list[tuple[int, list[str]]]] | None:
    """For a table that may have no header: its place, and its rows if one near the top fits."""
    try:
        for place, rows in _readings(source).items():
            numbered = enumerate(rows, 1)
            top = list(islice(numbered, _ROWS_ABOVE_HEADER))
            if any(is_record(cells) for _, cells in top):
                return place, [*top, *numbered]
    except csv.Error as error:
        raise InputError(source.path, f"not a readable table: {error}") from error
    return None


def _readings(source: Source) -> Mapping[str, Iterable[list[str]]]:
    if source.is_zip:
        return read_sheets(source)
    text = source.text.lstrip("\ufeff")
    return {each: _reader(text, each) for each in _SEPARATORS}


def table_of(
    source: Source,
    place: str,
    header_number: int,
    headings: list[str],
    rows: Iterable[tuple[int, list[str]]],
) -> Table:
    source.check(len(headings), _SHEET_COLUMNS, "columns")
    header = [*map(column_key, headings)]
    spelt = dict(zip(reversed(header), reversed(headings), strict=True))
    filled = [(number, cells) for number, cells in rows if "".join(cells).strip() not in _NO_ROW]
    width = max([len(header), *(len(cells) for _, cells in filled)])
    source.check(len(filled) * len(header), source.limits.values, "cells")  # short rows are padded
    keyed = [_row(header, *at) for at in filled]
    return Table(source, place, header_number, header, keyed, width, spelt)


def _head(
    rows: Iterable[list[str]], wanted: Collection[str]
) -> tuple[int, list[str], Iterator[tuple[int, list[str]]]] | None:
    """A wanted word alone on a row may be a title, so a fuller row below it is preferred."""
    numbered = enumerate(rows, 1)
    top = list(islice(numbered, _ROWS_ABOVE_HEADER))
    keyed = [
        (number, [column_key(cell) for cell in cells[:_SHEET_COLUMNS]]) for number, cells in top
    ]
    headers = [(number, keys) for number, keys in keyed if any(key in wanted for key in keys)]
    if not headers:
        return None
    number, _ = max(headers, key=lambda each: sum(map(bool, each[1])) > 1)
    return number, top[number - 1][1], chain(top[number:], numbered)


def _row(header: list[str], number: int, cells: Sequence[str]) -> Row:
    padded = [*cells, *[""] * (len(header) - len(cells))]
    pairs = reversed(list(zip(header, padded, strict=False)))  # the first of two alike wins
    return Row(number, {key: cell.strip() for key, cell in pairs})


def _reader(text: str, separator: str) -> "Reader":
    # In pieces, since a StringIO takes four bytes a character.
    lines = chain.from_iterable(io.StringIO(piece, newline="") for piece in _pieces(text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _pieces(text: str) -> Iterator[str]:
    """Each ends with a line."""
    start = 0
    while end := _LINE_END.search(text, start + _PIECE_CHARACTERS):
        yield text[start : end.end()]
        start = end.end()
    yield text[start:]


def _with_cells(text: str, separator: str, column: int, values: dict[int, str]) -> Iterator[str]:
    body = text.lstrip("\ufeff")
    yield text[: len(text) - len(body)]
    lines, reader, done = io.StringIO(body, newline="").readlines(), _reader(body, separator), 0
    for number, cells in enumerate(reader, 1):
        raw, done = "".join(lines[done : reader.line_num]), reader.line_num
        record = raw.rstrip("\r\n")
        if number in values:
            value = _as_text(values[number])
            if len(cells) <= column:  # appending leaves the user's own quoting as it is
                record += separator * (column + 1 - len(cells)) + _record([value], separator)
            else:
                record = _record([*cells[:column], value, *cells[column + 1 :]], separator)
        yield record + raw[len(raw.rstrip("\r\n")) :]


def render_csv(header: Sequence[str], rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    return "".join(f"{_record(map(_as_text, row), separator)}\n" for row in chain([header], rows))


def _record(cells: Iterable[str], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _as_text(cell: str) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def unguarded(cell: str) -> str:
    """A cell of ours as it was before that apostrophe."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def read_sheets(source: Source) -> dict[str, list[list[str]]]:
    """Each sheet's rows, from row 1 and column A."""
    sheets: dict[str, list[list[str]]] = {}
    with _opened(source, read_only=True, data_only=True) as workbook:
        limits, lines, cells, characters = source.limits, 0, 0, 0
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # many writers state them wrongly
            rows = sheets[sheet.title] = []
            for row in sheet.values:
                rows.append(["" if cell is None else str(cell) for cell in row])
                lines, cells = lines + 1, cells + len(row)
                characters += sum(map(len, rows[-1]))  # many cells can share one long text
                source.check(lines, limits.lines, "rows")
                source.check(cells, limits.values, "cells")
                source.check(characters, limits.unpacked_bytes, "characters")
    return sheets


def with_cells(source: Source, sheet: str, column: int, values: dict[int, str]) -> bytes:
    """The workbook with `values`, by row number, in a column counted from 0."""
    if not values:
        return source.content
    with _opened(source, rich_text=True) as workbook:
        for number, value in values.items():
            _set(workbook[sheet].cell(number, column + 1), value)
        return _saved(workbook)


def new_workbook(rows: Iterable[Sequence[str | float | None]]) -> bytes:
    import openpyxl

    workbook = openpyxl.Workbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            _set(workbook.active.cell(number, column), value)
    return _saved(workbook)


@contextmanager
def _opened(source: Source, **options: bool) -> Iterator[Any]:
    import openpyxl

    try:
        _check_size(source, is_read_only=options.get("read_only", False))
        with warnings.catch_warnings(action="ignore"):
            yield openpyxl.load_workbook(io.BytesIO(source.content), **options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zip, zlib, XML and openpyxl each have their own
        raise InputError(source.path, "not an Excel workbook, or damaged") from error


def _check_size(source: Source, is_read_only: bool) -> None:
    """To change a workbook, openpyxl makes an object of every cell of a merged or linked range."""
    from openpyxl.utils import range_boundaries

    archive, tags, cells = source.archive(), 0, 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal tags, cells
        source.check(tags := tags + 1, source.limits.values, "values")
        if is_read_only or "ref" not in attributes:
            return
        if tag.rpartition(":")[2] in ("mergeCell", "hyperlink", "comment"):
            left, top, right, bottom = range_boundaries(attributes["ref"])
            columns = abs((right or _SHEET_COLUMNS) - (left or 1)) + 1
            rows = abs((bottom or _SHEET_ROWS) - (top or 1)) + 1
            if (cells := cells + columns * rows - 1) > _MAX_RANGE_CELLS:
                raise InputError(
                    source.path,
                    f"its merged or linked ranges, such as {attributes['ref']}, cover over "
                    f"{_MAX_RANGE_CELLS:,} cells; unmerge them, or write the result as CSV",
                )

    for part in archive.infolist():
        parser = expat.ParserCreate()
        parser.StartElementHandler = count
        with archive.open(part) as file, suppress(expat.ExpatError):  # such as a picture
            parser.ParseFile(file)


def _set(cell: Any, value: str | float | None) -> None:
    if isinstance(value, str):
        cell.value = NOT_XML.sub("\ufffd", value)
        cell.data_type = "s"  # never a formula
    else:
        cell.value = value


def _saved(workbook: Any) -> bytes:
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()
