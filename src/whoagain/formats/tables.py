"""Tables as people save them: CSV with any usual separator, or XLSX, under any title."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from whoagain.errors import InputError
from whoagain.formats.files import MAX_TEXT_BYTES, naming_failures, read_text

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    """`cells` is keyed by `column_key`, and `number` is the row's number in a spreadsheet."""

    number: int
    cells: dict[str, str]


def column_key(heading: str) -> str:
    """`Call ID`, `call_id` and `CallId` are one column."""
    return re.sub(r"[\W_]+", "", heading).casefold()


def read_table(
    path: Path, wanted: Collection[str], encoding: str | None = None
) -> list[Row] | None:
    """The rows under the first header that has one of the `wanted` keys; None if there is none."""
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    readings = _sheets(path) if is_workbook else _separations(path, encoding)
    found = []
    try:
        for reading in readings:
            rows = enumerate(reading, 1)
            for _, cells in islice(rows, _ROWS_ABOVE_HEADER):
                header = [column_key(cell) for cell in cells]
                if any(key in wanted for key in header):
                    found.append((header, rows))
                    break
        if not found:
            return None
        header, rows = found[0] if is_workbook else max(found, key=lambda each: len(each[0]))
        return [_row(number, header, cells) for number, cells in rows if "".join(cells).strip()]
    except csv.Error as error:
        raise InputError(path, f"not a readable table: {error}") from error


def _row(number: int, header: list[str], cells: Sequence[str]) -> Row:
    padded = [*cells, *[""] * (len(header) - len(cells))]
    return Row(number, {key: cell.strip() for key, cell in zip(header, padded, strict=False)})


def _separations(path: Path, encoding: str | None) -> Iterator[Iterable[Sequence[str]]]:
    text = read_text(path, encoding).text.lstrip("\ufeff")
    for separator in _SEPARATORS:
        yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _sheets(path: Path) -> list[list[list[str]]]:
    import openpyxl  # slow to import

    with naming_failures(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_TEXT_BYTES:
                raise InputError(path, f"it unpacks to over {MAX_TEXT_BYTES >> 20} MiB")
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [
                [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
                for sheet in workbook.worksheets
            ]
        except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
            raise InputError(path, "not an Excel workbook, or damaged") from error


def render_csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in row)
    return text.getvalue()
