"""`whoagain.link`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from whoagain.callers.archive import Archive, Source, open_archive
from whoagain.callers.linking import link_calls
from whoagain.callers.options import DEFAULT_FALSE_LINK_RATE, LinkOptions, Mono, channel_number
from whoagain.callers.paper.settings import PaperSettings
from whoagain.callers.recordings import Progress
from whoagain.callers.result import LinkResult
from whoagain.callers.rows import Linking
from whoagain.errors import UsageError
from whoagain.formats.calls import TableOptions
from whoagain.records import Call

_Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def link(
    source: Source,
    *,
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
) -> LinkResult:
    """Group calls by the caller's voice. A recording that cannot be read stops nothing.

    Args:
        source: A folder of recordings, a call table, or the recordings themselves.
        voice_model: An ONNX file, or `"builtin"`. Left out, it is `WHOAGAIN_VOICE_MODEL` if
            that is set, or else CAM++ from Hugging Face.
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

    Raises:
        InputError: The folder, the table or the model cannot be used.
        UsageError: An argument makes no sense.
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
    )
    table = TableOptions(encoding, date_order, columns or {}, recordings)
    return link_archive(open_archive(source, table, turn_folders), options, progress)


def _paths(given: _Paths) -> tuple[Path, ...]:
    return tuple(map(Path, [given] if isinstance(given, str | PathLike) else given))


def link_archive(archive: Archive, options: LinkOptions, progress: Progress | None) -> LinkResult:
    linking = run_method(archive.calls, options, progress)
    return LinkResult(linking.rows, linking.voice_model, archive)


def run_method(calls: Sequence[Call], options: LinkOptions, progress: Progress | None) -> Linking:
    if options.paper:
        from whoagain.callers.baseline import link_as_the_paper

        return link_as_the_paper(calls, options, options.paper, progress)
    return link_calls(calls, options, progress)
