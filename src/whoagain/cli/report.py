"""`whoagain report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from whoagain.cli import options
from whoagain.cli.console import as_json_text, emit, open_store, output_file
from whoagain.errors import InputError, UsageError


def report(
    source: Annotated[
        Path | None, Argument(metavar="[CALLERS.csv]", help="The table that `whoagain link` wrote.")
    ] = None,
    store: Annotated[
        str | None, Option(metavar="FILE|URL", help="A store, in place of the table.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="The HTML page. Default: standard output."),
    ] = None,
    within: Annotated[
        str, Option(metavar="LENGTH", help="How soon a call counts as a call-back: 24h, 7d.")
    ] = "7d",
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Give each rate by this column, such as queue. Repeatable."),
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="DATE", help="The first month or day: 2025-03.")
    ] = None,
    end: Annotated[
        str | None, Option("--to", metavar="DATE", help="The last month or day: 2025-03-31.")
    ] = None,
    every: Annotated[
        Literal["week", "month"] | None,
        Option(help="The step of the trends. Default: month, from three months on."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the figures as JSON, or save them with -o FILE.json.")
    ] = False,
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each table there, as CSV.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="CALLER", help="Leave out this caller, such as a tester. Repeatable."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADING", help="Such as account=Contract, or number=-. Repeatable."),
    ] = None,
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Of the days and months, and of the times that name none."),
    ] = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Chart how many callers ring again, by queue and over time, on one page."""
    from whoagain.formats.source import Source
    from whoagain.reporting.options import ReportOptions
    from whoagain.reporting.result import check_page_name, store_report, table_report
    from whoagain.runtime import files
    from whoagain.runtime.paths import local

    if (source is None) == (store is None):
        raise UsageError("give either the table that `whoagain link` wrote, or --store")
    columns = dict(options.pairs("--column", column, "account=Contract"))
    settings = ReportOptions.of(
        within, by or (), start, end, every, exclude or (), timezone, columns, date_order
    )
    output = output_file(output)
    json_file = output if as_json and output and output.suffix.lower() == ".json" else None
    if output:
        if not json_file:
            check_page_name(output)
        files.check_writable(output)
    if tables and local(tables).is_file():
        raise InputError(tables, "is a file, and --tables needs a folder")
    if source:
        result = table_report(Source.read(source, encoding), settings)
    else:
        with open_store(store or "") as opened:
            result, source = store_report(opened, settings), opened.database.file
    files.refuse_to_overwrite(filter(None, [source]), filter(None, [output]))
    if tables:
        result.save_tables(tables)
    if json_file:
        files.write_text(json_file, files.TextFile(as_json_text(result.figures)))
        return
    if output:
        result.save(output)
    if as_json or not output:
        emit(as_json_text(result.figures) if as_json else result.render())
