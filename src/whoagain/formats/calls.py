"""List the calls in a folder or a call table, and find the recording of each."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from whoagain import cells
from whoagain.audio.decoding import AUDIO_SUFFIXES, recordings_under
from whoagain.cells import is_blank
from whoagain.errors import InputError, UsageError
from whoagain.formats import call_columns
from whoagain.formats.asterisk import is_asterisk, read_master
from whoagain.formats.call_columns import HEADINGS, Columns, checked_roles
from whoagain.formats.dates import DateOrder
from whoagain.formats.source import Source
from whoagain.formats.tables import Row, Table, column_key, read_table
from whoagain.records import Call
from whoagain.runtime.files import naming_failures

_NO_PATH = (
    'not a call table: no column is named "path"; name it with --column path=HEADING, '
    "or find the recordings with --recordings PATTERN"
)
# Different ids that a spreadsheet has rounded to 1.23E+11 would pass for legs of one call.
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")


_PART = re.compile(r"(\{[^{}]+\}|\*\*/|\*+|\?)")
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.")
# Beside a wildcard a value is a whole token: 17.1 is not in 17.12 or 217.1, nor 3 in .mp3.
_STARTS_TOKEN = r"(?:(?<![^\W_])|(?<!\d)(?=\d))(?=.*[./])"
_ENDS_TOKEN = r"(?![^\W_])"

_Values = tuple[str, ...]


_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableOptions:
    """How to read a call table.

    `columns` maps a role, such as `time`, to its heading, or to "" to leave it unread.
    `recordings` is a filename pattern from the table's folder: `monitor/**/*{uniqueid}*`.
    """

    encoding: str | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    recordings: str | None = None


_DEFAULTS = TableOptions()


def calls_in_folder(folder: Path, turn_folders: bool = False) -> list[Call]:
    """With `turn_folders`, each inner folder that holds recordings is one call."""
    paths = recordings_under(folder)
    if not paths:
        raise InputError(folder, "it holds no recordings (such as .wav, .mp3 or .opus)")
    if not turn_folders:
        return calls_of_files(paths, folder)
    inner = {shown_path(path.parent, folder): path.parent for path in paths}
    inner.pop(".", None)
    calls = [Call(name, path) for name, path in inner.items()]
    for call in calls_of_files([path for path in paths if path.parent == folder], folder):
        taken = call.id in inner and call.path
        calls.append(Call(shown_path(taken, folder), taken) if taken else call)
    return sorted(calls, key=lambda call: call.id)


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
    columns = Columns(_table(table, options, chosen), chosen)
    paths = _paths(columns, options.recordings)
    ids = {
        row: id_ for row, id_ in _filled(columns, "call_id").items() if not _ROUNDED.fullmatch(id_)
    }
    names = ids | _names({row: paths[row] for row in paths.keys() - ids.keys()}, table.parent)
    consents, linked_ids = call_columns.consents(columns), call_columns.linked_ids(columns, ids)
    times, durations = (
        call_columns.times(columns, options.date_order),
        call_columns.durations(columns),
    )
    numbers, transcripts = (
        call_columns.numbers(columns, ids, linked_ids),
        columns.text("transcript"),
    )
    successes = columns.values("success", cells.outcome)
    channels = columns.values("channel", cells.channel)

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
        listed = _filled(columns, "path")
        return {row: table.parent / name.replace("\\", "/") for row, name in listed.items()}
    if pattern is None and not is_asterisk(columns.table):
        raise InputError(table, _NO_PATH)
    if pattern is None and not _filled(columns, "call_id"):
        cause = "its rows have no uniqueid to find recordings by; give --recordings PATTERN"
        raise InputError(table, cause)
    return find_recordings("." if pattern is None else pattern, table, columns.named)


def _filled(columns: Columns, role: str) -> dict[int, str]:
    return {row: cell for row, cell in columns.text(role).items() if not cells.is_blank(cell)}


def _names(paths: Mapping[int, Path], folder: Path) -> dict[int, str]:
    """Ids for rows that have none. A folder of turns has no suffix to lose."""
    files = list({path for path in paths.values() if path.suffix.lower() in AUDIO_SUFFIXES})
    stems = {call.path: call.id for call in calls_of_files(files, folder)}
    return {row: stems.get(path) or shown_path(path, folder) for row, path in paths.items()}


def find_recordings(
    pattern: str, table: Path, column: Callable[[str], Mapping[int, str]]
) -> dict[int, Path]:
    """Recordings by row number. `column` gives the cells that a {placeholder} stands for.

    A pattern that ends in a slash names folders of turns.
    """
    pattern = pattern.replace("\\", "/")
    if not re.search(r"[{*?]", pattern):
        pattern = f"{pattern or '.'}/**/*{{call_id}}*"
    fixed = _PART.split(pattern)[0]
    fixed = fixed[: fixed.rfind("/") + 1]
    parts = [part for part in _PART.split(pattern.removeprefix(fixed)) if part]
    columns = [column(part[1:-1]) for part in parts if _is_placeholder(part)]
    if not columns:
        raise UsageError(f"--recordings {pattern!r} needs a column in braces, as in *{{call_id}}*")
    wanted = {row: tuple(cells[row] for cells in columns) for row in columns[0]}
    wanted = {row: values for row, values in wanted.items() if not any(map(is_blank, values))}
    folder = table.parent / fixed
    with naming_failures(folder):
        names = _names_under(folder, of_folders=pattern.endswith("/"))
    known = set(wanted.values())
    spellings = {each: [each, *(s for s in _with_zeros(each) if s not in known)] for each in known}
    matches = _matches(parts, names, [each for all_ in spellings.values() for each in all_])
    found = {
        row: next((matches[each] for each in spellings[values] if each in matches), [])
        for row, values in wanted.items()
    }
    if several := [row for row, each in found.items() if len(each) > 1]:
        _logger.warning(
            "%s: row %d fits several recordings (%s), so the first is used (%d such rows); "
            "a narrower --recordings chooses",
            *(table, several[0], ", ".join(found[several[0]][:3]), len(several)),
        )
    if not any(found.values()):
        cause = f"no row has a recording that fits {pattern.removeprefix('./')}"
        raise InputError(table, f"{cause}; say where they are with --recordings PATTERN")
    return {row: folder / each[0] for row, each in found.items() if each}


def _is_placeholder(part: str) -> bool:
    return part.startswith("{") and bool(_PART.fullmatch(part))


def _names_under(folder: Path, of_folders: bool) -> list[str]:
    """Shortest first, which puts a mixed recording before those of its two directions."""
    depth = len(folder.parts)
    paths = [path.parts[depth:] for path in recordings_under(folder)]
    names = {"/".join((*path[:-1], "") if of_folders else path) for path in paths}
    return sorted(names, key=lambda name: (len(name), name))


def _with_zeros(values: _Values) -> Iterator[_Values]:
    """A spreadsheet takes Asterisk's id 1714558500.10 for a number, and drops the last zero."""
    for index, value in enumerate(values):
        if re.fullmatch(r"\d{10}\.\d+", value):
            for zeros in ("0", "00", "000"):
                yield (*values[:index], value + zeros, *values[index + 1 :])


def _matches(
    parts: Sequence[str], names: Sequence[str], wanted: Sequence[_Values]
) -> dict[_Values, list[str]]:
    """Each name is tried only against the rows whose most telling value occurs in it."""
    places = [index for index, part in enumerate(parts) if _is_placeholder(part)]
    telling = max(range(len(places)), key=lambda at: len({values[at] for values in wanted}))
    by_value = defaultdict(list)
    for values in wanted:
        by_value[values[telling]].append(values)
    lengths = {len(value) for value in by_value}
    before = parts[places[telling] - 1][-1] if places[telling] else "/"
    mid_token = before.isalnum() or before in "}?"
    expression, matches = _expression(parts), defaultdict(list)
    for name in names:
        starts = range(len(name)) if mid_token else [at.start() for at in _TOKEN.finditer(name)]
        for value in {name[at : at + n] for at in starts for n in lengths} & by_value.keys():
            for values in by_value[value]:
                if expression.fullmatch("\0".join((*values, name))):
                    matches[values].append(name)
    return matches


def _expression(parts: Sequence[str]) -> re.Pattern[str]:
    """Fits a row's values and then a name, parted by NULs, so cells never become syntax."""
    wildcards = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
    body, count = "", 0
    for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
        if _is_placeholder(part):
            body += _STARTS_TOKEN * before.endswith("*") + f"(?P=v{count})"
            body += _ENDS_TOKEN * after.startswith("*")
            count += 1
        elif part in wildcards:
            body += wildcards[part]
        else:
            body += "[^/]*" if part.startswith("*") else re.escape(part)
    values = "".join(rf"(?P<v{index}>[^\0]*)\0" for index in range(count))
    return re.compile(rf"{values}{body}(?:\.[^\W_]+)?", re.IGNORECASE)
