"""A table of the report: rounded for the page, and as plain numbers for a spreadsheet."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from whoagain.formats.tables import render_csv
from whoagain.report.statistics import Rate

_SMALLEST_P = 0.001


@dataclass(frozen=True)
class PValue:
    value: float | None


Cell = str | int | float | Rate | PValue | None  # a float is a share


@dataclass(frozen=True)
class Sheet:
    """The first `labels` columns name the rows. The page lists `shown` rows, and the file all."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1
    shown: int | None = None
    as_tiles: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @property
    def csv(self) -> bytes:
        """With a byte-order mark, without which Excel misreads names that are not ASCII."""
        header: list[str] = []
        for heading, cell in zip(self.header, self.rows[0], strict=True):
            key = heading.lower().replace("-", "").replace(" ", "_")
            header += [key, f"{key}_low", f"{key}_high"] if isinstance(cell, Rate) else [key]
        rows = ([text for cell in row for text in _plain(cell)] for row in self.rows)
        return render_csv(header, rows).encode("utf-8-sig", errors="backslashreplace")

    @property
    def html(self) -> str:
        cut = self.shown is not None and self.shown < len(self.rows)
        return (
            f"{self._tiles() if self.as_tiles else self._table()}\n"
            f'<p class="save"><a download="{self.file_name}" href="data:text/csv;base64,'
            f'{b64encode(self.csv).decode()}">{self.file_name}</a>'
            f"{f' ({len(self.rows):,} rows)' if cut else ''}</p>"
        )

    def _tiles(self) -> str:
        pairs = zip(map(escape, self.header), map(_rounded, self.rows[0]), strict=True)
        tiles = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in pairs)
        return f"<dl>{''.join(tiles)}</dl>"

    def _table(self) -> str:
        headings = [
            escape(heading) + (", 95% interval" if isinstance(cell, Rate) else "")
            for heading, cell in zip(self.header, self.rows[0], strict=True)
        ]
        head = self._row("th", headings)
        rows = (self._row("td", list(map(_rounded, row))) for row in self.rows[: self.shown])
        return "\n".join(
            [f'<div class="sheet"><table><thead>{head}</thead>', *rows, "</table></div>"]
        )

    def _row(self, tag: str, cells: Sequence[str]) -> str:
        kinds = [' class="label"'] * self.labels + [""] * (len(cells) - self.labels)
        tagged = (f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(tagged)}</tr>"


def _plain(cell: Cell) -> list[str]:
    if isinstance(cell, Rate):
        return [_plain(each)[0] for each in (cell.share, *(cell.interval or (None, None)))]
    if isinstance(cell, PValue):
        return ["" if cell.value is None else f"{cell.value:.3g}"]
    return ["" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell)]


def _rounded(cell: Cell) -> str:
    if isinstance(cell, Rate):
        if cell.interval is None:
            return _rounded(cell.share) + (" <small>too few callers</small>" if cell.calls else "")
        low, high = cell.interval
        return f"{_rounded(cell.share)} <small>{100 * low:.1f}&ndash;{high:.1%}</small>"
    if isinstance(cell, PValue):
        if cell.value is None:
            return "<small>too few callers</small>"
        return f"&lt;&nbsp;{_SMALLEST_P}" if cell.value < _SMALLEST_P else f"{cell.value:.3f}"
    if isinstance(cell, str):
        return f"<bdi>{escape(cell)}</bdi>"
    return "&ndash;" if cell is None else f"{cell:.1%}" if isinstance(cell, float) else f"{cell:,}"
