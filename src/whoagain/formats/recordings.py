"""Find the recording of each row of a call table: by a pattern, or by a name that has no folder."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from whoagain.audio.decoding import AUDIO_SUFFIXES, recordings_under
from whoagain.cells import is_blank
from whoagain.errors import InputError, UsageError
from whoagain.formats.directions import call_name, paired
from whoagain.runtime.files import naming_failures

_PART = re.compile(r"(\{[^{}]+\}|\*\*/|\*+|\?)")
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.")
# Beside a wildcard a value is a whole token: 17.1 is not in 17.12 or 217.1, nor 3 in .mp3.
_STARTS_TOKEN = r"(?:(?<![^\W_])|(?<!\d)(?=\d))(?=.*[./])"
_ENDS_TOKEN = r"(?![^\W_])"

_Values = tuple[str, ...]


_logger = logging.getLogger(__name__)


def find_by_name(names: Mapping[int, str], folder: Path, taken: set[Path]) -> dict[int, Path]:
    """The recordings under `folder` that these rows name, where that leaves no doubt.

    FreePBX lists bare names and keeps the files in dated folders. Others list the path on the
    telephone system's own disk. So one path must be the end of the other, whatever the suffix.
    `taken` are the files of other rows.
    """
    by_stem = defaultdict(list)
    for path in recordings_under(folder):
        for stem in {path.stem, call_name(path)}:
            by_stem[stem].append(path)

    def fitting(name: PurePosixPath) -> list[Path]:
        stem = name.stem if name.suffix.lower() in AUDIO_SUFFIXES else name.name
        found = [
            path
            for path in by_stem.get(stem, ())
            if _end_alike(name.parent.parts, path.relative_to(folder).parent.parts)
        ]
        if named := [path for path in found if path.name == name.name]:
            return named
        # A file with a mark such as -in answers to the name only if it is one of two directions.
        split = paired(found)
        return _one_a_call([path for path in found if path.stem == stem or path in split])

    found = {name: fitting(PurePosixPath(name)) for name in set(names.values())}
    if several := [row for row, name in names.items() if len(found[name]) > 1]:
        _logger.warning(
            "row %d may name any of %s, so none is used (%d such rows); give its folder too",
            *(several[0], _some(found[names[several[0]]], folder), len(several)),
        )
    claims = Counter([*taken, *(path for own in found.values() for path in own)])
    sure = {name: own[0] for name, own in found.items() if len(own) == 1 and claims[own[0]] == 1}
    return {row: sure[name] for row, name in names.items() if name in sure}


def _one_a_call(paths: Sequence[Path]) -> list[Path]:
    """Of a call's directions and their mix, the mix if it is there, or else what was received."""
    split = paired(paths) if len(paths) > 1 else {}
    firsts = {
        path: min(each.files, key=lambda file: file.stem != call_name(file))
        for path, each in split.items()
    }
    return [*dict.fromkeys(firsts.get(path, path) for path in paths)]


def _end_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    return all(a == b for a, b in zip(reversed(first), reversed(second), strict=False))


def _some(paths: Sequence[Path], folder: Path) -> str:
    return ", ".join(path.relative_to(folder).as_posix() for path in paths[:3])


def is_folder(pattern: str) -> bool:
    return not re.search(r"[{*?]", pattern)


def find_recordings(
    pattern: str, table: Path, column: Callable[[str], Mapping[int, str]]
) -> dict[int, Path]:
    """Recordings by row number. `column` gives the cells that a {placeholder} stands for.

    A pattern that ends in a slash names folders of turns.
    """
    pattern = pattern.replace("\\", "/")
    if is_folder(pattern):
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
        row: _one_a_call(
            [folder / name for name in next(filter(None, map(matches.get, spellings[values])), [])]
        )
        for row, values in wanted.items()
    }
    if several := [row for row, each in found.items() if len(each) > 1]:
        _logger.warning(
            "%s: row %d fits several recordings (%s), so the first is used (%d such rows); "
            "a narrower --recordings chooses",
            *(table, several[0], _some(found[several[0]], folder), len(several)),
        )
    if not any(found.values()):
        cause = f"no row has a recording that fits {pattern.removeprefix('./')}"
        raise InputError(table, f"{cause}; say where they are with --recordings PATTERN")
    return {row: each[0] for row, each in found.items() if each}


def _is_placeholder(part: str) -> bool:
    return part.startswith("{") and bool(_PART.fullmatch(part))


def _names_under(folder: Path, of_folders: bool) -> list[str]:
    """Shortest first."""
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
