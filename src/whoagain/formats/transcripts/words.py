"""What recognisers' JSON shares: timed words, lined up with a row's text and cut by speaker."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import MalformedError, Parts
from whoagain.records import Utterance

Item = TypeVar("Item")

_ROW_PAUSE_S = 1.2
_MAX_ROW_WORDS = 400


Json = dict[str, Any]

_INDENT = re.compile(r"[\ufeff\s]*[\[{]\r?\n([ \t]*)")
_NOBODY = {"", "?", "<na>", "n/a", "unknown", "none", "null", "nan"}


@dataclass(frozen=True, slots=True)
class TimedWord:
    """A word, a piece of one or a punctuation mark, as a recogniser lists it."""

    text: str
    start_s: float | None = None
    end_s: float | None = None
    speaker: str | None = None


def with_word_times(row: Utterance, listed: Sequence[TimedWord]) -> Utterance:
    """A word without times is placed between its neighbours."""
    words = row.text.split()
    if not words or _letters(row.text) != "".join(_letters(each.text) for each in listed):
        return row
    times = np.full((len(words), 2), np.nan)
    for owner, word in zip(_owners(words, listed), listed, strict=True):
        if word.start_s is not None and np.isnan(times[owner, 0]):
            times[owner, 0] = word.start_s
        if word.end_s is not None:
            times[owner, 1] = word.end_s
    if np.isnan(times).all():
        return row
    edges = np.array([row.start_s, *times.ravel(), row.end_s], float)
    known = np.flatnonzero(~np.isnan(edges))
    filled = np.interp(np.arange(len(edges)), known, edges[known])[1:-1].round(3).tolist()
    return replace(row, word_times_s=tuple(zip(filled[::2], filled[1::2], strict=True)))


def part_of(row: Utterance, first: int, after: int, guess_times: bool = True) -> Utterance:
    """Words `first` to `after`. Without word times, a guess shares the row's time by length."""
    words = row.text.split()
    if (first, after) == (0, len(words)):
        return row
    start_s = end_s = None
    if row.word_times_s:
        start_s, end_s = row.word_times_s[first][0], row.word_times_s[after - 1][1]
    elif guess_times and row.start_s is not None and row.end_s is not None:
        ends = [0, *accumulate(len(word) + 1 for word in words)]
        pace = (row.end_s - row.start_s) / ends[-1]
        start_s, end_s = (round(row.start_s + pace * ends[edge], 3) for edge in (first, after))
    return replace(
        row,
        text=" ".join(words[first:after]),
        start_s=start_s if first else row.start_s,
        end_s=end_s if after < len(words) else row.end_s,
        changes_speaker=None if first else row.changes_speaker,
        word_times_s=row.word_times_s and row.word_times_s[first:after],
    )


def share_out(parts: Parts, listed: Sequence[TimedWord], items: Sequence[Item]) -> list[list[Item]]:
    """For each part of a row, the `items` of the listed words that fall in it."""
    by_part = [part.text.split() for part in parts]
    ends = list(accumulate(map(len, by_part)))
    shared: list[list[Item]] = [[] for _ in parts]
    owners = _owners([word for words in by_part for word in words], listed)
    for owner, item in zip(owners, items, strict=True):
        shared[min(bisect_right(ends, owner), len(parts) - 1)].append(item)
    return shared


@dataclass(frozen=True)
class WordStream:
    """The words of a format that has no rows of its own."""

    words: Sequence[TimedWord]

    def rows(self) -> tuple[Utterance, ...]:
        """Runs of words with one stated speaker and no long pause."""
        return tuple(_row(self.words[run]) for run in self._runs())

    def speakers(self, labelled: Sequence[Parts]) -> list[str | None]:
        """The speaker of each word, given the parts of each of `rows`."""
        return [
            part.speaker
            for run, parts in zip(self._runs(), labelled, strict=True)
            for part, own in zip(
                parts, share_out(parts, self.words[run], self.words[run]), strict=True
            )
            for _ in own
        ]

    def _runs(self) -> Iterator[slice]:
        first, heard_s = 0, None
        for index, word in enumerate(self.words):
            pause_s = 0.0 if heard_s is None or word.start_s is None else word.start_s - heard_s
            breaks = pause_s >= _ROW_PAUSE_S or index - first >= _MAX_ROW_WORDS
            changes = word.speaker != self.words[first].speaker
            if index and (breaks or changes) and _letters(word.text):
                yield slice(first, index)
                first = index
            heard_s = heard_s if word.end_s is None else word.end_s
        if self.words:
            yield slice(first, len(self.words))


def joined(words: Sequence[TimedWord]) -> str:
    """Punctuation that is listed on its own goes with the word before it."""
    return "".join(f" {each.text}" if _letters(each.text) else each.text for each in words).strip()


def _row(words: Sequence[TimedWord]) -> Utterance:
    starts = [word.start_s for word in words if word.start_s is not None]
    ends = [word.end_s for word in words if word.end_s is not None]
    text = joined(words)
    row = Utterance(text, words[0].speaker, min(starts, default=None), max(ends, default=None))
    return with_word_times(replace(row, spoken=bool(text)), words)


def _owners(words: Sequence[str], listed: Sequence[TimedWord]) -> list[int]:
    """Which of `words` each listed word falls in, by counting letters."""
    ends = list(accumulate(len(_letters(word)) for word in words)) or [0]
    lengths = [len(_letters(each.text)) for each in listed]
    scale = ends[-1] / max(sum(lengths), 1)  # one, unless the two spell things differently
    return [
        min((bisect_right if length else bisect_left)(ends, (end - length) * scale), len(ends) - 1)
        for length, end in zip(lengths, accumulate(lengths), strict=True)
    ]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def first_with(value: Any, key: str) -> bool:
    """Whether `value` is an object with `key`, or a list that opens with one."""
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and key in first


def objects(value: Any, what: str) -> list[Json]:
    """A list of objects, where null means none."""
    if value is not None and not (isinstance(value, list) and all(type(e) is dict for e in value)):
        raise MalformedError(f'"{what}" must be a list of objects')
    return value or []


def string(parent: Json, *keys: str) -> str:
    """The value of the first of `keys` that is there."""
    value = next((parent[key] for key in keys if key in parent), None)
    if not isinstance(value, str):
        raise MalformedError(f'an entry has no "{keys[0]}" string')
    return value


def stated(value: Any) -> str | None:
    """0 is a name. Null, a blank, "unknown" and a data frame's NaN are not."""
    if isinstance(value, float) and math.isnan(value):
        return None
    name = str(value).strip()
    return None if name.casefold() in _NOBODY else name


def copy_of(source: Source) -> Any:
    return json.loads(source.text.strip("\ufeff \t\r\n"))


def dumped_like(source: Source, value: Any) -> str:
    """`value` in the style of the source, or the source itself if nothing has changed."""
    text = source.text
    if json.dumps(value) == json.dumps(source.json):
        return text
    indent = _INDENT.match(text)
    dumped = json.dumps(
        value,
        indent=indent[1] if indent else None,
        separators=None if indent or '": ' in text else (",", ":"),
        ensure_ascii=text.isascii(),
    )
    if indent and "\r" in indent[0]:
        dumped = dumped.replace("\n", "\r\n")
    return "\ufeff" * text.startswith("\ufeff") + dumped + text[len(text.rstrip()) :]


def dumped(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
