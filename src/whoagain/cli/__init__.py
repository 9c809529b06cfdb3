"""The `whoagain` command. Each subcommand imports its machinery only when it runs."""

import os
import sys
from typing import Annotated

import typer

from whoagain.cli import (
    callers,
    console,
    diarize,
    identify,
    lab,
    label,
    link,
    models,
    report,
    serve,
    store,
)
from whoagain.cli.console import FAILURE, WRONG_USAGE, report_logs
from whoagain.errors import UsageError, WhoagainError

app = typer.Typer(
    help="Who said each line, and have we heard this caller before?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, such as voiceprints
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(label.label)
app.command()(diarize.diarize)
app.command()(link.link)
app.command()(identify.identify)
app.command()(report.report)
app.command()(callers.forget)
app.add_typer(callers.app, name="callers")
app.add_typer(store.app, name="store")
app.add_typer(models.app, name="models")
app.command()(models.clear_cache)
app.command()(serve.serve)
app.command()(lab.train)
app.command()(lab.evaluate)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"whoagain {version('whoagain')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # a failed download gets one warning of ours
    report_logs()
    try:
        app(prog_name="whoagain")
    except WhoagainError as error:
        console.report(f"error: {error}")
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILURE)
