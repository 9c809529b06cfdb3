"""List the calls in a folder or a call table, and find the recording of each."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path

from whoagain import cells
from whoagain.audio.decoding import AUDIO_SUFFIXES, recordings_under
from whoagain.errors import InputError
from whoagain.formats import call_columns
from whoagain.formats.asterisk import is_asterisk, read_master
from whoagain.formats.call_columns import Columns, checked_roles
from whoagain.formats.dates import DateOrder
from whoagain.formats.directions import call_name, paired
from whoagain.formats.headings import HEADINGS, headings_of
from whoagain.formats.recordings import find_by_name, find_recordings, is_folder
from whoagain.formats.source import Source
from whoagain.formats.tables import Row, Table, column_key, read_table
from whoagain.records import Call
from whoagain.runtime.paths import Url, located

_NO_PATH = (
    'not a call table: no column is named "path"; name it with --column path=HEADING, '
    "or find the recordings with --recordings PATTERN"
)
# Different ids that a spreadsheet has rounded to 1.23E+11 would pass for legs of one call.
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")


@dataclass(frozen=True)
class TableOptions:
    """How to read a call table.

    `columns` maps a role, such as `time`, to its heading, or to "-" to leave it unread.
    `recordings` is a filename pattern from the table's folder: `monitor/**/*{uniqueid}*`.
    `zone` is that of the times that name none. `keep` has the headings of columns to carry along.
    """

    encoding: str | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    recordings: str | None = None
    zone: tzinfo | None = None
    keep: tuple[str, ...] = ()


_DEFAULTS = TableOptions()


def calls_in_folder(folder: Path, turn_folders: bool = False) -> list[Call]:
    """With `turn_folders`, each inner folder that holds recordings is one call."""
    paths = recordings_under(folder)
    if not paths:
        raise InputError(folder, "it holds no recordings (such as .wav, .mp3 or .opus)")
    if not turn_folders:
        return _whole_calls(paths, folder)
    inner = {shown_path(path.parent, folder): path.parent for path in paths}
    inner.pop(".", None)
    calls = [Call(name, path) for name, path in inner.items()]
    for call in calls_of_files([path for path in paths if path.parent == folder], folder):
        taken = call.id in inner and call.path
        calls.append(Call(shown_path(taken, folder), taken) if taken else call)
    return sorted(calls, key=lambda call: call.id)


def _whole_calls(paths: Sequence[Path], folder: Path) -> list[Call]:
    """Of the files of a call's directions and their mix, the received one stands for all."""
    split = paired(paths, warn=True)
    calls = calls_of_files([p for p in paths if p not in split or p == split[p].received], folder)
    taken = {call.id for call in calls}

    def named(call: Call) -> Call:
        if call.path not in split:
            return call
        name = shown_path(call.path.parent / call_name(call.path), folder)
        return call if name in taken or name == "." else replace(call, id=name)

    return [*map(named, calls)]


def calls_of_files(paths: Sequence[Path], folder: Path = Path()) -> list[Call]:
    """A call's id is its path from `folder`, less the suffix unless two differ only in that."""
    names = [shown_path(path, folder) for path in paths]
    stems = [name.removesuffix(path.suffix) for name, path in zip(names, paths, strict=True)]
    uses = Counter(stems)
    return [
        Call(stem if uses[stem] == 1 else name, path)
        for stem, name, path in zip(stems, names, paths, strict=True)
    ]


def shown_path(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def is_call_table(path: Path) -> bool:
    """A transcript can be a table too, but its rows do not name recordings."""
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx") or not path.is_file():
        return False
    found = read_table(Source.read(path), HEADINGS["path"])
    listed = list(Columns(found, {}).text("path").values()) if found else []
    return sum(_is_recording(name, path.parent) for name in set(listed)) > len(listed) / 2


def _is_recording(name: str, folder: Path) -> bool:
    with suppress(OSError):
        return Path(name).suffix.lower() in AUDIO_SUFFIXES or bool(
            name and (folder / name).is_dir()
        )
    return False


def calls_in_table(table: Path, options: TableOptions = _DEFAULTS) -> list[tuple[Call, Row]]:
    """Each call with its row, whose other columns are the caller's business."""
    chosen = checked_roles(options.columns)
    columns = Columns.of(_table(table, options, chosen), chosen)
    paths = _paths(columns, options.recordings)
    ids = {
        row: id_ for row, id_ in _filled(columns, "call_id").items() if not _ROUNDED.fullmatch(id_)
    }
    names = ids | _names({row: paths[row] for row in paths.keys() - ids.keys()}, table.parent)
    consents, linked_ids = call_columns.consents(columns), call_columns.linked_ids(columns, ids)
    times, durations = (
        call_columns.times(columns, options.date_order, options.zone),
        call_columns.durations(columns),
    )
    numbers, transcripts = (
        call_columns.numbers(columns, ids, linked_ids),
        columns.text("transcript"),
    )
    successes = columns.values("success", cells.outcome)
    channels = columns.values("channel", cells.channel)
    kept = {columns.heading(each): columns.cells(column_key(each)) for each in options.keep}
    columns.report()

    def call(row: int) -> Call:
        return Call(
            names.get(row, f"row {row}"),
            paths.get(row),
            consents.get(row, True),
            time=times.get(row),
            duration_s=durations.get(row),
            number=numbers.get(row),
            success=successes.get(row),
            transcript=transcripts.get(row) or None,
            channel=channels.get(row),
            linked_id=linked_ids.get(row),
            columns={heading: own[row] for heading, own in kept.items()},
        )

    return [(call(row.number), row) for row in columns.table.rows]


def _table(path: Path, options: TableOptions, chosen: Mapping[str, str]) -> Table:
    source = Source.read(path, options.encoding)
    named = [*chosen.values(), *re.findall(r"\{([^{}]+)\}", options.recordings or "")]
    given = {column_key(heading) for heading in named} - {""}
    found = (
        read_master(source)
        or read_table(source, {*HEADINGS["path"], *given})
        or read_table(source, HEADINGS["call_id"])
        or read_table(source, {*headings_of("path"), *headings_of("call_id")})
    )
    if found is None:
        missing = f"no column is named {named[0]!r}" if any(named[:1]) else _NO_PATH
        raise InputError(path, missing)
    found = replace(found, rows=[row for row in found.rows if not _is_footer(row)])
    if not found.rows:
        raise InputError(path, "the table lists no calls")
    return found


def _is_footer(row: Row) -> bool:
    """A spreadsheet's row of totals is no call."""
    words = [cell for cell in row.cells.values() if cell and not cell[0].isdigit()]
    is_total = len(words) == 1 and column_key(words[0]) in ("total", "totals", "grandtotal")
    return is_total and not any(
        Path(c).suffix.lower() in AUDIO_SUFFIXES for c in row.cells.values()
    )


def _paths(columns: Columns, pattern: str | None) -> dict[int, Path]:
    table = columns.table.source.path
    if pattern is None and columns.keys("path"):
        return _listed_paths(columns)
    if pattern is None and not is_asterisk(columns.table):
        raise InputError(table, _NO_PATH)
    if pattern is None and not _filled(columns, "call_id"):
        cause = "its rows have no uniqueid to find recordings by; give --recordings PATTERN"
        raise InputError(table, cause)
    by_name: dict[int, Path] = {}
    if pattern and is_folder(pattern) and columns.keys("path"):
        by_name = find_by_name(_names_listed(columns), table.parent / pattern, set())
    try:
        return by_name | find_recordings("." if pattern is None else pattern, table, columns.named)
    except InputError:
        if not by_name:
            raise
        return by_name


def _listed_paths(columns: Columns) -> dict[int, Path]:
    """A file that is not where its row says is looked for. An unanswered call need have none."""
    folder, names = columns.table.source.path.parent, _names_listed(columns)
    paths = {row: folder / name for row, name in names.items()}
    # To ask for each file behind a URL would be slow, and FreePBX's are never beside the table.
    if isinstance(folder, Url):
        lost = names if is_asterisk(columns.table) else {}
    else:
        local = (row for row, path in paths.items() if not isinstance(located(path), Url))
        lost = {row: names[row] for row in local if not os.path.lexists(paths[row])}
    if lost:
        paths |= find_by_name(lost, folder, {paths[row] for row in paths.keys() - lost.keys()})
    unrecorded = call_columns.unanswered(columns.table)
    return {row: path for row, path in paths.items() if row not in unrecorded or _has_bytes(path)}


def _names_listed(columns: Columns) -> dict[int, str]:
    return {row: name.replace("\\", "/") for row, name in _filled(columns, "path").items()}


def _has_bytes(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return bool(located(path).stat().st_size or path.is_dir())
    return False


def _filled(columns: Columns, role: str) -> dict[int, str]:
    return {row: cell for row, cell in columns.text(role).items() if not cells.is_blank(cell)}


def _names(paths: Mapping[int, Path], folder: Path) -> dict[int, str]:
    """Ids for rows that have none. A folder of turns has no suffix to lose."""
    files = list({path for path in paths.values() if path.suffix.lower() in AUDIO_SUFFIXES})
    stems = {call.path: call.id for call in calls_of_files(files, folder)}
    return {row: stems.get(path) or shown_path(path, folder) for row, path in paths.items()}
