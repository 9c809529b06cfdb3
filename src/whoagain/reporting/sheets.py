"""A table of the report. The page, its CSV file and the JSON all come from one `Sheet`."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from whoagain.formats.tables import render_csv
from whoagain.reporting.rates import Rate


@dataclass(frozen=True)
class PValue:
    value: float | None


@dataclass(frozen=True)
class Hours:
    value: float | None


Cell = str | bool | int | float | Rate | PValue | Hours | None  # a float is a share
Plain = str | bool | int | float | None


@dataclass(frozen=True)
class Sheet:
    """`columns` maps each column's name, which programs rely on, to its heading on the page.

    A column without a heading is not on the page. The first `labels` of those that are name the
    rows. The page lists `shown` rows, and the file all. A `Rate` adds a low and a high column.
    """

    name: str
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    shown: int | None = None

    @classmethod
    def of_figures(cls, name: str, figures: Mapping[str, Cell]) -> "Sheet":
        return cls(name, dict.fromkeys(figures, ""), [[*figures.values()]])

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @cached_property
    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    @property
    def plain(self) -> list[dict[str, Plain]]:
        """The rows as JSON has them, unrounded."""
        return [
            {key: cell.value if isinstance(cell, PValue | Hours) else cell for key, cell in row}
            for row in map(_flat, self.records)
        ]

    @cached_property
    def csv(self) -> bytes:
        """With a byte-order mark, without which Excel misreads names that are not ASCII."""
        header = [key for key, _ in _flat(self.records[0])]
        rows = ([_text(cell) for _, cell in _flat(record)] for record in self.records)
        return render_csv(header, rows).encode("utf-8-sig", errors="backslashreplace")

    @property
    def url(self) -> str:
        return f"data:text/csv;base64,{b64encode(self.csv).decode()}"


def _flat(record: Mapping[str, Cell]) -> Iterator[tuple[str, Plain | PValue | Hours]]:
    for key, cell in record.items():
        if isinstance(cell, Rate):
            low, high = cell.interval or (None, None)
            yield from ((key, cell.share), (f"{key}_low", low), (f"{key}_high", high))
        else:
            yield key, cell


def _text(cell: Plain | PValue | Hours) -> str:
    match cell:
        case None | PValue(None) | Hours(None):
            return ""
        case PValue(value):
            return f"{value:.3g}"
        case Hours(value):
            return f"{value:.2f}"
        case bool():
            return "yes" if cell else "no"
        case float():
            return f"{cell:.4f}"
    return str(cell)


def share(part: float | None, whole: int) -> float | None:
    return part / whole if whole and part is not None else None
