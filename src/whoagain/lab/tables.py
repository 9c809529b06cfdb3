"""Results as a table that reads well in a terminal and pastes into Markdown."""

from collections.abc import Mapping, Sequence


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [
        headings,
        *([row.get(heading, "").replace("|", "\\|") for heading in headings] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in cells)
