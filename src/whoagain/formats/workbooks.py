"""Excel workbooks. openpyxl is slow to import, so each function imports it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from whoagain.errors import InputError
from whoagain.formats.files import MAX_TEXT_BYTES
from whoagain.formats.source import Source

_MAX_CELLS = 20_000_000
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_sheets(source: Source) -> dict[str, list[list[str]]]:
    """Each sheet's rows, from row 1 and column A."""
    sheets: dict[str, list[list[str]]] = {}
    with _opened(source, read_only=True, data_only=True) as workbook:
        cells = 0
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # many writers state them wrongly
            rows = sheets[sheet.title] = []
            for row in sheet.values:
                rows.append(["" if cell is None else str(cell) for cell in row])
                if (cells := cells + len(row) + 1) > _MAX_CELLS:
                    raise InputError(source.path, f"it has over {_MAX_CELLS:,} cells")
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

    file = io.BytesIO(source.content)
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_TEXT_BYTES:
            raise InputError(source.path, f"it unpacks to over {MAX_TEXT_BYTES >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):
            yield openpyxl.load_workbook(file, **options)
    except InputError:
        raise
    except Exception as error:  # zip, zlib, XML and openpyxl each have their own
        raise InputError(source.path, "not an Excel workbook, or damaged") from error


def _set(cell: Any, value: str | float | None) -> None:
    if isinstance(value, str):
        cell.value = _NOT_XML.sub("\ufffd", value)
        cell.data_type = "s"  # never a formula
    else:
        cell.value = value


def _saved(workbook: Any) -> bytes:
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()
