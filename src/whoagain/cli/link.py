"""`whoagain link`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Exit, Option

from whoagain.baselines.settings import PaperSettings
from whoagain.cli import options
from whoagain.cli.console import FAILURE, counted, emit, output_file, progress, report, watch_line
from whoagain.errors import InputError, UsageError
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE, LinkOptions, channel_number

if TYPE_CHECKING:
    from whoagain.linking.result import LinkResult


_KEPT_BY_STORES = ("channel", "mono", "false_link_rate")


def link(
    context: Context,
    source: Annotated[
        Path,
        Argument(metavar="FOLDER|TABLE", help="Recordings, or a CSV or XLSX with a path column."),
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="The CSV. Default: standard output."),
    ] = None,
    store: Annotated[
        str | None,
        Option(metavar="FILE|URL", help="Remember the calls there, and link them with the rest."),
    ] = None,
    readmit: Annotated[
        bool, Option("--readmit", help="Store these calls though they were once erased or refused.")
    ] = False,
    false_link_rate: Annotated[
        float,
        Option(metavar="SHARE", help="Of new callers, how many may be taken for somebody else."),
    ] = DEFAULT_FALSE_LINK_RATE,
    channel: options.Channel = "auto",
    mono: options.Mono = "auto",
    agent: options.Agents = None,
    roles: Annotated[
        Path | None, Option(metavar="FILE", help="Write when caller and agent speak, as RTTM.")
    ] = None,
    ignore: options.Ignore = None,
    voice_only: options.VoiceOnly = False,
    voice_model: options.VoiceModel = None,
    turn_folders: options.TurnFolders = False,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADING", help="Such as number=ANI, or time=- for none. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Carry this column to the output and the store. Repeatable."),
    ] = None,
    recordings: Annotated[
        str | None,
        Option(metavar="PATTERN", help="For a table without paths: 'monitor/**/*{uniqueid}*'."),
    ] = None,
    date_order: options.DateOrder = None,
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Of the times that name none: UTC, Europe/Berlin, +02:00."),
    ] = None,
    encoding: options.Encoding = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    method: Annotated[
        Literal["default", "paper"], Option(help="`paper` is the repeat-caller paper's baseline.")
    ] = "default",
    paper_linkage: Annotated[
        Literal["single", "half"], Option(help="`half` needs links to half of a cluster.")
    ] = "single",
    paper_canonical: Annotated[
        float | None, Option(metavar="SHARE", help="Join months by this share of each cluster.")
    ] = None,
    paper_background: Annotated[
        list[str] | None, Option(metavar="CALL_ID", help="A background call. Repeatable.")
    ] = None,
) -> None:
    """Group call recordings by the caller's voice."""
    from whoagain.api.callers import link_archive
    from whoagain.formats.calls import TableOptions
    from whoagain.formats.zones import zone_named
    from whoagain.linking.calls import open_archive
    from whoagain.linking.result import check_csv_name
    from whoagain.runtime.files import check_writable, refuse_to_overwrite
    from whoagain.runtime.paths import local

    paper = PaperSettings(paper_linkage, paper_canonical, tuple(paper_background or ()))
    if method != "paper" and paper != PaperSettings():
        raise UsageError("the --paper options need --method paper")
    if roles and store is not None:
        raise UsageError("a store does not keep who spoke when, so --roles needs a run without it")
    if readmit and store is None:
        raise UsageError("--readmit needs --store")
    settings = LinkOptions(
        voice_model,
        false_link_rate,
        channel_number(channel),
        tuple(ignore or ()),
        voice_only,
        paper if method == "paper" else None,
        jobs,
        mono,
        tuple(agent or ()),
        scheduler,
        device,
        frozenset(name for name in _KEPT_BY_STORES if _is_typed(context, name)),
    )
    columns = dict(options.pairs("--column", column, "number=ANI"))
    zone, kept = zone_named(timezone), tuple(keep or ())
    table = TableOptions(encoding, date_order, columns, recordings, zone, kept)
    archive = open_archive(source, table, turn_folders)
    output = output_file(output)
    if output:
        check_csv_name(output)
    if roles and output and roles.resolve() == output.resolve():
        raise UsageError("--roles and -o need a file each")
    for target in filter(None, (output, roles)):
        refuse_to_overwrite([*archive.files, *settings.ignore, *settings.agents], [target])
        check_writable(local(target))
        if store is not None and target.resolve() == Path(store).expanduser().resolve():
            raise UsageError("--store and -o need a file each")
    with progress("calls") as advance:
        result = link_archive(archive, settings, advance, store, readmit)
    if output:
        result.save(output)
    else:
        emit(result.render())
    if roles:
        result.save_roles(roles)

    failed = [row for row in result.calls if row.failed]
    for row in failed:
        report(f"error: {row.call.path}: {row.note}")
    if not result.callers and len(failed) < len(result.calls):
        raise InputError(source, f"no call has a usable voice ({_reasons(result)})")
    for row in result.calls:
        if row.watch and not row.leg_of:
            report(f"{row.call.id} may be by a caller {watch_line(row.watch)}")
    report(_summary(result))
    if failed:
        raise Exit(FAILURE)


def _is_typed(context: Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def _summary(result: "LinkResult") -> str:
    repeats = [len(calls) for calls in result.callers.values() if len(calls) > 1]
    skipped = sum(row.caller is None for row in result.calls)
    marked = {
        "redialled": sum(row.callback_of is not None for row in result.calls),
        "unsure": sum(row.maybe_caller is not None for row in result.calls),
        "on the watch list": sum(bool(row.watch and not row.leg_of) for row in result.calls),
    }
    legs = sum(row.leg_of is not None for row in result.calls)
    parts = [
        counted(len(result.calls) - legs, "call")
        + (f" in {len(result.calls):,} rows" if legs else ""),
        counted(len(result.callers), "caller"),
        counted(len(repeats), "repeat caller")
        + (f" with {sum(repeats):,} calls" if repeats else ""),
        *(f"{number:,} {what}" for what, number in marked.items() if number),
        f"{skipped:,} skipped" + (f" ({_reasons(result)})" if skipped else ""),
    ]
    return ", ".join(parts)


def _reasons(result: "LinkResult") -> str:
    notes = ("unreadable" if row.failed else row.note for row in result.calls if not row.caller)
    return "; ".join(f"{note}: {number:,}" for note, number in Counter(notes).most_common())
