"""`whoagain.link` and `whoagain.identify`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from whoagain.callers.archive import Archive, Source, open_archive
from whoagain.callers.linking import link_calls
from whoagain.callers.options import DEFAULT_FALSE_LINK_RATE, LinkOptions, Mono, channel_number
from whoagain.callers.paper.settings import PaperSettings
from whoagain.callers.recordings import Progress
from whoagain.callers.result import LinkResult
from whoagain.callers.rows import Linking
from whoagain.errors import UsageError
from whoagain.formats.calls import TableOptions
from whoagain.formats.urls import located
from whoagain.records import Call
from whoagain.signals.runtime import Device, require_cuda

if TYPE_CHECKING:
    from whoagain.callers.memory.index import Identification

_Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def link(
    source: Source,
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
    recordings: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
) -> LinkResult:
    """Group calls by the caller's voice. A recording that cannot be read stops nothing.

    Args:
        source: A folder of recordings, a call table, or the recordings themselves.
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
        columns: The table's heading for a role, as in `{"number": "ANI"}`.
        recordings: For a table without paths, a pattern such as `"monitor/*{uniqueid}*"`.
        date_order: For a table whose dates could be read both ways.
        encoding: The table's encoding. Detected if left out.
        jobs: How many calls to work on at once. Left out, one for each core.
        progress: Called with the number of calls done, and their total.
        scheduler: The address of a Dask scheduler, whose workers then listen to the calls.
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
    table = TableOptions(encoding, date_order, columns or {}, recordings)
    return link_archive(open_archive(source, table, turn_folders), options, progress, store)


def identify(
    audio: str | PathLike[str],
    *,
    store: str | PathLike[str],
    voice_model: str | PathLike[str] | None = None,
    false_link_rate: float | None = None,
    channel: int | str = "auto",
    mono: Mono = "auto",
    agents: _Paths = (),
    ignore: _Paths = (),
) -> "Identification":
    """Say whether a recording's caller is `known` to a store, `new`, or `unsure`.

    The recording is not stored. The arguments are those of `link`, and the voice model and the
    false-link rate are the store's own if left out.

    Raises:
        InputError: The recording, the model or the store cannot be used.
        UsageError: An argument makes no sense.
    """
    from whoagain.callers.memory.memory import Memory  # SQLAlchemy is slow to import

    options = LinkOptions(
        voice_model,
        DEFAULT_FALSE_LINK_RATE if false_link_rate is None else false_link_rate,
        channel_number(channel),
        _paths(ignore),
        mono=mono,
        agents=_paths(agents),
    )
    path = located(audio)
    with Memory(store) as memory:
        return memory.identify_call(Call(path.stem, path), options, false_link_rate)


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
        linking = run_method(archive.calls, options, progress)
        return LinkResult(linking.rows, linking.voice_model, archive)
    if options.paper:
        raise UsageError("the paper's method makes no voiceprints, so it cannot use a store")
    from whoagain.callers.memory.memory import Memory  # SQLAlchemy is slow to import

    with Memory(store, create=True) as memory:
        linking = memory.link(archive.calls, options, progress, readmit)
    return LinkResult(linking.rows, linking.voice_model, replace(archive, store=memory.store.file))


def run_method(calls: Sequence[Call], options: LinkOptions, progress: Progress | None) -> Linking:
    if options.paper:
        from whoagain.callers.baseline import link_as_the_paper

        return link_as_the_paper(calls, options, options.paper, progress)
    return link_calls(calls, options, progress)
