"""The fields of a recogniser's segment or word, read and written by their paths.

A path is keys and indices between dots, and `*` is every item. `a|b` is either of two paths.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from whoagain.formats.transcripts.document import MalformedError
from whoagain.formats.transcripts.syntax import clock
from whoagain.formats.transcripts.times import seconds
from whoagain.formats.transcripts.words import Json, TimedWord, objects, stated

Place = tuple[Any, str | int]
"""An object or a list, and a key in it."""

_NAMED_UNITS_S = {"Ticks": 1e-7, "Millis": 1e-3, "Milliseconds": 1e-3}


@dataclass(frozen=True)
class Fields:
    """Leave out what the entry does not have.

    speaker, number: the speaker as a string, and as an integer
    nobody: what they hold if the speaker is not known
    unit_s: that of a time that is a bare number, unless its key ends in a unit
    """

    text: str = ""
    start: str = ""
    end: str = ""
    duration: str = ""
    speaker: str = ""
    number: str = ""
    nobody: str = ""
    channel: str = ""
    unit_s: float = 1.0

    @property
    def holds_speaker(self) -> bool:
        return bool(self.speaker or self.number)

    def read(self, entry: Json) -> TimedWord:
        text = value_at(entry, self.text) if self.text else ""
        if not isinstance(text, str):
            raise MalformedError(f'an entry has no "{self.text.partition("|")[0]}" string')
        return TimedWord(text, *self.times(entry), self.speaker_of(entry))

    def times(self, entry: Json) -> tuple[float | None, float | None]:
        start_s, end_s = self._time(entry, self.start), self._time(entry, self.end)
        if start_s is not None and (length_s := self._time(entry, self.duration)) is not None:
            end_s = round(start_s + length_s, 6)
        return start_s, end_s

    def speaker_of(self, entry: Json) -> str | None:
        names = (stated(value_at(entry, path)) for path in (self.speaker, self.number) if path)
        return next((name for name in names if name not in (None, self.nobody)), None)

    def set_times(self, entry: Json, start_s: float | None, end_s: float | None) -> None:
        """Each in the spelling of the time that it replaces."""
        length_s = None if start_s is None or end_s is None else round(end_s - start_s, 6)
        for path, time_s in ((self.start, start_s), (self.end, end_s), (self.duration, length_s)):
            for parent, key in places(entry, path):
                parent[key] = _spelt_like(parent[key], time_s, self._unit_s(key))

    def set_speaker(self, entry: Json, name: str, numbers: dict[str, int]) -> None:
        """A name goes in the place of a number only if there is no other. `numbers` has the
        number of each speaker so far."""
        named = [*places(entry, self.speaker)]
        if not named and not (self.number and name in numbers and name == str(numbers[name])):
            named = [*places(entry, self.speaker, may_be_new=True)][:1]
        for parent, key in named:
            parent[key] = name
        numbered = [*places(entry, self.number)]
        if not named and not numbered:
            numbered = [*places(entry, self.number, may_be_new=True)][:1]
        if numbered and named and name not in numbers:
            numbers[name] = next(each for each in count(1) if each not in numbers.values())
        for parent, key in numbered:
            parent[key] = numbers[name] if named or name == str(numbers.get(name)) else name

    def _time(self, entry: Json, path: str) -> float | None:
        for parent, key in places(entry, path):
            value = parent[key]
            if isinstance(value, dict):  # a Duration of Protocol Buffers
                value = int(value.get("seconds", 0)) + value.get("nanos", 0) / 1e9
            if type(value) is float and abs(value) < 1e12 and self._unit_s(key) == 1:
                return round(value, 6)
            if value is not None and not (type(value) is float and math.isnan(value)):
                return seconds(value, self._unit_s(key))
        return None

    def _unit_s(self, key: str | int) -> float:
        return _named_unit_s(key) or self.unit_s


@cache
def _named_unit_s(key: str | int) -> float | None:
    return next((unit for end, unit in _NAMED_UNITS_S.items() if str(key).endswith(end)), None)


def _spelt_like(old: Any, time_s: float | None, unit_s: float) -> Any:
    if time_s is None:
        return None
    number = time_s if unit_s == 1 else round(time_s / unit_s)
    if not isinstance(old, str):
        return number
    if old.startswith("PT"):
        return f"PT{time_s}S"
    return clock(time_s, "," if "," in old else ".") if ":" in old else str(number)


def value_at(entry: Any, path: str) -> Any:
    """The first that is not null."""
    return next((p[key] for p, key in places(entry, path) if p[key] is not None), None)


def lists_at(entry: Any, path: str) -> list[list[Json]]:
    """The lists of objects at the first of the paths that has any objects."""
    for each in path.split("|"):
        lists = [objects(parent[key], str(key)) for parent, key in places(entry, each)]
        if any(lists):
            return lists
    return []


def places(entry: Any, path: str, may_be_new: bool = False) -> Iterator[Place]:
    """Every place that the path names. If it `may_be_new`, only its object has to be there."""
    for steps, last in _steps(path):
        parents = [entry]
        for step in steps:
            parents = [parent[key] for parent in parents for key in _keys(parent, step)]
        for parent in parents:
            keys = [last] if may_be_new and isinstance(parent, dict) else _keys(parent, last)
            for key in keys:
                yield parent, key


@cache
def _steps(path: str) -> list[tuple[list[str], str]]:
    alternatives = (each.split(".") for each in path.split("|") if each)
    return [(steps, last) for *steps, last in alternatives]


def _keys(parent: Any, step: str) -> list[Any]:
    if isinstance(parent, dict):
        return [*parent] if step == "*" else [step] if step in parent else []
    if isinstance(parent, list) and step == "*":
        return [*range(len(parent))]
    if isinstance(parent, list) and step[-1].isdecimal():
        return [int(step)] if -len(parent) <= int(step) < len(parent) else []
    return []
