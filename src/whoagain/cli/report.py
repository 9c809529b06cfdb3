"""`whoagain report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whoagain.cli import options
from whoagain.cli.console import emit, open_store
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
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each table there, as CSV.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="CALLER", help="Leave out this caller, such as a tester. Repeatable."),
    ] = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
) -> None:
    """Chart repeat callers, call-backs and success on one page."""
    from whoagain.formats.tables import unguarded
    from whoagain.report.calls import gather, read_legs, stored_legs
    from whoagain.report.page import build_report
    from whoagain.runtime import files
    from whoagain.runtime.paths import local

    if (source is None) == (store is None):
        raise UsageError("give either the table that `whoagain link` wrote, or --store")
    output = local(output) if output and output != Path("-") else None
    tables = tables and local(tables)
    if output:
        if output.suffix.lower() in (".csv", ".tsv", ".xlsx", ".json", ".pdf"):
            raise UsageError(f"the report is HTML, so it cannot be saved as {output}")
        files.check_writable(output)
    if tables and tables.is_file():
        raise InputError(tables, "is a file, and --tables needs a folder")
    excluded = {unguarded(name.strip()) for name in exclude or ()}
    if source:
        legs, title = read_legs(source, encoding, date_order), source.name
    else:
        with open_store(store or "") as opened:
            legs, source = stored_legs(opened.calls()), opened.database.file
            excluded = {opened.caller(name).id for name in excluded}
        title = opened.database.name.rpartition("/")[2]
    inputs = [source] if source else []
    files.refuse_to_overwrite(inputs, [output] if output else [])
    result = build_report(gather(legs, excluded), title)
    if tables:
        files.refuse_to_overwrite(inputs, [tables / name for name in result.tables])
        for name, content in result.tables.items():
            files.write_bytes(tables / name, content)
    if output:
        files.write_text(output, files.TextFile(result.html))
    else:
        emit(result.html)
