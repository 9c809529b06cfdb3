"""Have we heard this caller before: `link`, `identify`, `report` and `open_store`."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, timedelta, tzinfo
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from whoagain.baselines.settings import PaperSettings
from whoagain.errors import UsageError
from whoagain.formats.calls import TableOptions
from whoagain.formats.directions import with_directions
from whoagain.formats.objects import as_calls, as_location, require_dicts, wrong_type
from whoagain.formats.source import InMemory, Source
from whoagain.formats.zones import zone_named
from whoagain.linking.calls import Archive, CallSource, is_table_name, open_archive, open_sources
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE, LinkOptions, Mono, channel_number
from whoagain.linking.result import LinkResult
from whoagain.records import Call, Progress
from whoagain.runtime.onnx import Device, require_cuda
from whoagain.runtime.paths import located

if TYPE_CHECKING:
    from pandas import DataFrame

    from whoagain.reporting.result import Report
    from whoagain.store.identification import Identification
    from whoagain.store.public import CallerStore

_Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

_logger = logging.getLogger(__name__)


def link(
    source: "CallSource | DataFrame | Iterable[Mapping[str, Any]]",
    *,
    store: str | PathLike[str] | None = None,
    voice_model: str | PathLike[str] | None = None,
    false_link_rate: float = DEFAULT_FALSE_LINK_RATE,
    channel: int | Literal["left", "right", "mix", "auto"] = "auto",
    mono: Mono = "auto",
    agents: _Paths = (),
    ignore: _Paths = (),
    voice_only: bool = False,
    method: Literal["default", "paper"] = "default",
    turn_folders: bool = False,
    columns: Mapping[str, str] | None = None,
    keep: str | Iterable[str] = (),
    recordings: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    timezone: str | tzinfo | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
) -> LinkResult:
    """Group calls by the caller's voice. A recording that cannot be read stops nothing.

    Args:
        source: A folder of recordings, a call table, or the recordings themselves. A DataFrame or
            a list of dicts is a call table whose paths start from the working directory.
        store: A SQLite file or a PostgreSQL URL, made if need be. The calls are remembered there
            and linked with the earlier ones, and their callers' ids last.
        voice_model: An ONNX file, or `"builtin"`. Left out, it is `WHOAGAIN_VOICE_MODEL` if
            that is set, or else the store's, or else CAM++ from Hugging Face.
        false_link_rate: The share of new callers who may be taken for somebody else.
        channel: The caller's, by name or counted from 1.
        mono: Whether mono recordings hold caller and agent `"mixed"`, or the `"caller"` alone.
        agents: Recordings of one agent each, or folders of them. Agents are also found unaided.
        ignore: Recordings of sounds to leave out wherever they are played.
        voice_only: Take no evidence from numbers, times, outcomes and words.
        method: `"paper"` is the repeat-caller paper's, as a baseline.
        turn_folders: In a folder, each folder of recordings is one call.
        columns: The table's heading for a role, as in `{"number": "ANI"}`; `"-"` for none.
        keep: Columns of the table to carry to the result and the store, such as `"queue"`.
        recordings: For a table without paths, a pattern such as `"monitor/*{uniqueid}*"`.
        date_order: For a table whose dates could be read both ways.
        timezone: The zone of the times that name none, such as `"UTC"` or `"Europe/Berlin"`.
        encoding: The table's encoding. Detected if left out.
        jobs: How many calls to work on at once. Left out, one for each core.
        progress: Called with the number of calls done, and their total.
        scheduler: The address of a Dask scheduler, whose workers then embed the calls.
        device: `"cuda"` runs the voice model on an NVIDIA GPU.

    Raises:
        InputError: The folder, the table, the model or the store cannot be used.
        UsageError: An argument makes no sense.
        WhoagainError: The scheduler or the device cannot be used.
    """
    if method not in ("default", "paper"):
        raise UsageError(f"the method is default or paper, not {method!r}")
    paper = PaperSettings() if method == "paper" else None
    options = LinkOptions(
        voice_model,
        false_link_rate,
        channel_number(channel),
        _paths(ignore),
        voice_only,
        paper,
        jobs,
        mono,
        _paths(agents),
        scheduler,
        device,
    )
    require_dicts(columns=columns)
    calls, kept = as_calls(source), (keep,) if isinstance(keep, str) else tuple(keep)
    table = TableOptions(
        encoding, date_order, columns or {}, recordings, zone_named(timezone), kept
    )
    location = None if store is None else as_location(store)
    return link_archive(open_archive(calls, table, turn_folders), options, progress, location)


def identify(
    audio: "CallSource | DataFrame",
    *,
    store: str | PathLike[str],
    voice_model: str | PathLike[str] | None = None,
    false_link_rate: float | None = None,
    channel: int | str = "auto",
    mono: Mono = "auto",
    agents: _Paths = (),
    ignore: _Paths = (),
    columns: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> "Identification | list[Identification]":
    """Say whether a recording's caller is `known` to a store, `new`, or `unsure`.

    A call table, a DataFrame, or a list of recordings, folders and tables gives a list, with an
    answer for each call. A folder that is not in a list is the turns of one call.

    The recording is not stored. The arguments are those of `link`, and the voice model and the
    false-link rate are the store's own if left out.

    Raises:
        InputError: The recording, the model or the store cannot be used.
        UsageError: An argument makes no sense.
    """
    from whoagain.store.store import Store  # SQLAlchemy is slow to import

    options = LinkOptions(
        voice_model,
        DEFAULT_FALSE_LINK_RATE if false_link_rate is None else false_link_rate,
        channel_number(channel),
        _paths(ignore),
        mono=mono,
        agents=_paths(agents),
    )
    require_dicts(columns=columns)
    given = as_calls(audio, "audio")
    table = TableOptions(columns=columns or {})
    with Store(as_location(store)) as opened:
        if not isinstance(given, list) and not is_table_name(path := located(given)):
            if path.is_dir():
                _logger.warning(
                    "%s is read as one call; for an answer each, put it in a list", path
                )
            (call,) = with_directions([Call(path.stem, path)])
            return opened.identify_call(call, options, false_link_rate)
        if isinstance(given, list) and not any(isinstance(each, Call) for each in given):
            archives = open_sources([*map(located, given)], table)
        else:
            archives = [open_archive(given, table)]
        calls = [call for archive in archives for call in archive.calls]
        return opened.identify_calls(calls, options, false_link_rate, progress)


def report(
    source: "str | PathLike[str] | LinkResult | DataFrame | None" = None,
    *,
    store: str | PathLike[str] | None = None,
    within: str | timedelta = "7d",
    by: str | Iterable[str] = (),
    start: str | date | None = None,
    end: str | date | None = None,
    every: Literal["week", "month"] | None = None,
    exclude: str | Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    timezone: str | tzinfo | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
) -> "Report":
    """Count the calls that were followed by another from the same caller.

    Args:
        source: What `link` answered, or its table as a file or a DataFrame.
        store: A SQLite file or a PostgreSQL URL, in place of the `source`.
        within: How soon a call counts as a call-back, such as `"24h"`.
        by: Columns to give each rate by, such as `"queue"`. `link` carries them with `keep`.
        start: The first month, day or time, such as `"2025-03"`.
        end: The last one. A call-back after it still counts.
        every: The step of the trends. Left out, it is the month, from three months on.
        exclude: Callers to leave out, such as a test line.
        columns: The heading for a role, as in `{"account": "Contract"}`; `"-"` for none.
        timezone: That of the days and months, and of the times that name none.
        date_order: For dates that could be read both ways.
        encoding: The table's encoding. Detected if left out.

    Raises:
        InputError: The table or the store cannot be used, or lacks a column.
        UsageError: An argument makes no sense.
    """
    from whoagain.reporting.options import ReportOptions  # slow to import
    from whoagain.reporting.result import store_report, table_report

    if (source is None) == (store is None):
        raise UsageError("give either what `link` answered, or a store")
    require_dicts(columns=columns)
    options = ReportOptions.of(
        within, by, start, end, every, exclude, timezone, columns, date_order
    )
    if store is not None:
        from whoagain.store.store import Store

        with Store(as_location(store)) as opened:
            return store_report(opened, options)
    if isinstance(source, LinkResult):
        source = InMemory.of("callers.csv", "the linked calls", source.render())
    if isinstance(table := as_calls(source), list):
        raise wrong_type("source", "a path, a LinkResult or a DataFrame", source)
    return table_report(Source.read(located(table), encoding), options)


def open_store(store: str | PathLike[str]) -> "CallerStore":
    """Open a store, to list, name, correct, export and forget its callers. Use it in a `with`.

    Args:
        store: A SQLite file or a PostgreSQL URL, as `link` made it.

    Raises:
        InputError: There is no such store, or it cannot be used.
    """
    from whoagain.store.public import CallerStore  # SQLAlchemy is slow to import
    from whoagain.store.store import Store

    return CallerStore(Store(as_location(store)))


def _paths(given: _Paths) -> tuple[Path, ...]:
    return tuple(map(Path, [given] if isinstance(given, str | PathLike) else given))


def link_archive(
    archive: Archive,
    options: LinkOptions,
    progress: Progress | None,
    store: str | PathLike[str] | None = None,
    readmit: bool = False,
) -> LinkResult:
    if options.device == "cuda" and options.scheduler is None:
        require_cuda()  # before a store is made
    if store is None:
        from whoagain.linking.pipeline import link_calls  # slow to import

        linking = link_calls(archive.calls, options, progress)
        return LinkResult(linking.rows, linking.voice_model, archive)
    if options.paper:
        raise UsageError("the paper's method makes no voiceprints, so it cannot use a store")
    from whoagain.store.store import Store  # SQLAlchemy is slow to import

    with Store(store, create=True) as opened:
        linking = opened.link(archive.calls, options, progress, readmit)
    archive = replace(archive, store=opened.database.file)
    return LinkResult(linking.rows, linking.voice_model, archive, linking.number_ids)
