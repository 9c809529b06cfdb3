"""One HTML page that needs nothing else, and the tables that it holds."""

from dataclasses import dataclass
from html import escape

from whoagain.callers.report import sections
from whoagain.callers.report.calls import Calls
from whoagain.callers.report.sheets import Sheet
from whoagain.callers.report.success_section import by_frequency
from whoagain.formats.page import render_page

_ABOUT_CALLERS = (
    sections.sizes,
    sections.frequent,
    sections.callbacks,
    by_frequency,
    sections.by_month,
)


@dataclass(frozen=True)
class Report:
    """`tables` maps the name of each CSV file to its content."""

    html: str
    tables: dict[str, bytes]


def build_report(calls: Calls, source: str) -> Report:
    """`source` says, in the title, where the calls came from."""
    parts = [f"<h1>Repeat callers <small>{escape(source)}</small></h1>", *sections.headline(calls)]
    if calls.names:
        parts += [part for section in _ABOUT_CALLERS for part in section(calls)]
    else:
        parts.append(sections.note("No call with a caller is left, so there is no more to show."))
    parts += sections.left_out(calls)
    body = "\n".join(part.html if isinstance(part, Sheet) else part for part in parts)
    html = render_page(f"Repeat callers: {source}", body, styled_by=__package__)
    return Report(html, {part.file_name: part.csv for part in parts if isinstance(part, Sheet)})
