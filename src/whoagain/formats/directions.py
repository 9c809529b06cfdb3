"""Pair the files in which a telephone system keeps the two directions of a call.

Asterisk's Monitor writes NAME-in and NAME-out. With MixMonitor's r() and t(), the dialplan chooses
the names. FreePBX's prefixes in- and out- say who made the call, so only a name's end counts.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from whoagain.audio.decoding import AUDIO_SUFFIXES, length_s
from whoagain.parameters import LEGS
from whoagain.records import Call, Directions
from whoagain.runtime.paths import Url

# What was received, which is most often the caller, and what was sent.
_SPELLINGS = (
    *(("in", "out"), ("rx", "tx"), ("r", "t"), ("read", "write"), ("inbound", "outbound")),
    *(("recv", "send"), ("recv", "sent"), ("recv", "trans"), ("received", "sent")),
    *(("receive", "transmit"), ("caller", "callee")),
    *(("caller", "agent"), ("customer", "agent"), ("client", "agent"), ("client", "operator")),
)
_MIXED = ("mix", "mixed", "both", "all")
_MARKS = "|".join(dict.fromkeys([*(mark for pair in _SPELLINGS for mark in pair), *_MIXED]))
_MARKED = re.compile(rf"(?:(.*)[-_. ])?({_MARKS})", re.IGNORECASE)
_UNIQUE_ID = re.compile(r"(?<!\d)\d{10}\.\d+")

_logger = logging.getLogger(__name__)


def call_name(file: Path) -> str:
    """The name of a file's call: without its suffix, or a mark such as -in."""
    return _parted(file)[0]


def _parted(file: Path) -> tuple[str, str]:
    if not (marked := _MARKED.fullmatch(stem := _stem(file.name))):
        return stem, ""
    return _stem(marked[1] or ""), marked[2].lower()  # some have NAME.wav-in.wav


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in AUDIO_SUFFIXES else name


def paired(files: Iterable[Path], warn: bool = False) -> dict[Path, Directions]:
    """For each of the files that is a direction of a call, or the mix of its two directions."""
    calls = defaultdict[tuple[Path, str], dict[Path, str]](dict)
    for file in files:
        name, mark = _parted(file)
        calls[file.parent, name][file] = mark
    named = filter(None, (_by_names(own) for own in calls.values() if len(own) > 1))
    checked = {each: _confirmed(each) for each in named}
    if warn and (apart := [each for each, found in checked.items() if not found]):
        _logger.warning(
            "%s and %s are named like the two directions of a call, but nothing confirms it, so "
            "each is a call (%d such pairs)",
            *(apart[0].received.name, apart[0].sent.name, len(apart)),
        )
    return {file: each for each in filter(None, checked.values()) for file in each.files}


def _by_names(marks: Mapping[Path, str]) -> Directions | None:
    """Of files with one call name."""
    for spelling in _SPELLINGS:
        received, sent = (sorted(each for each in marks if marks[each] == m) for m in spelling)
        if received and sent:
            mixes = sorted(file for file in marks if marks[file] in ("", *_MIXED))
            return Directions(received[0], sent[0], (*mixes, *received[1:], *sent[1:]))
    return None


def _confirmed(named: Directions) -> Directions | None:
    """Names alone are not enough: think of sign-in and sign-out."""
    if _UNIQUE_ID.search(named.received.name):
        return named
    shorter, longer = sorted((named.received, named.sent), key=_size)
    others = tuple(file for file in named.others if _are_as_long(file, longer))
    # A direction stops early where nothing more is sent, but the mix goes on.
    has_mix = any(_parted(file)[1] in ("", *_MIXED) for file in others)
    is_a_letter = len(_parted(longer)[1]) == 1  # it may be one of a, b, c
    is_pair = has_mix or (not is_a_letter and _are_as_long(shorter, longer))
    return replace(named, others=others) if is_pair else None


def _size(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_size
    return 0


def _are_as_long(first: Path, second: Path) -> bool:
    if first.suffix == second.suffix and _size(first) == _size(second):
        return True
    lengths_s = [length_s(first), length_s(second)]
    return min(lengths_s) > 0 and max(lengths_s) - min(lengths_s) <= LEGS.directions_within_s


def beside(paths: Iterable[Path]) -> dict[Path, Directions]:
    """The directions that lie beside these recordings. The recording of the mix may be gone."""
    by_folder = defaultdict(set)
    for path in paths:
        by_folder[path.parent].add(path)
    found = {}
    for folder, own in by_folder.items():
        names = {*map(call_name, own)}
        files = paired(file for file in _recordings_in(folder, own) if call_name(file) in names)
        by_name = {call_name(file): each for file, each in files.items()}
        for path in own:
            name, mark = _parted(path)
            if path in files or (name in by_name and not mark and not path.exists()):
                found[path] = by_name[name]
    return found


def _recordings_in(folder: Path, known: set[Path]) -> list[Path]:
    # A web server has no folders to list.
    if not (isinstance(folder, Url) and str(folder).startswith("http")):
        with suppress(OSError, ValueError):
            files = folder.files("*") if isinstance(folder, Url) else folder.iterdir()
            return [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    return [*known]


def with_directions(calls: Sequence[Call]) -> list[Call]:
    """A call that names the mix or either direction is read from both directions."""
    found, rows = beside({call.path for call in calls if call.path}), defaultdict(list)
    for call in calls:
        if call.path in found:
            rows[found[call.path]].append(call)

    def is_one_call(directions: Directions, own: Sequence[Call]) -> bool:
        starts_s = [
            call.time.timestamp() for call in own if call.time and call.path in directions.files[:2]
        ]
        # Whoever lists what was sent and nothing else has chosen that side.
        return any(call.path != directions.sent for call in own) and (
            not starts_s or max(starts_s) - min(starts_s) <= LEGS.same_call_within_s
        )

    whole = {each for each, own in rows.items() if is_one_call(each, own)}
    if whole:
        _logger.info("calls with a file for each direction: %s", f"{len(whole):,}")
    return [
        replace(call, directions=found[call.path])
        if call.path and found.get(call.path) in whole
        else call
        for call in calls
    ]
