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
from whoagain.formats.transcripts.spacing import cut, is_unspaced, join_words, split_words
from whoagain.records import Utterance

Item = TypeVar("Item")

_ROW_PAUSE_S = 1.2
_MAX_ROW_WORDS = 400
_NOT_LETTERS = re.compile(r"[^\w*]|_")
_OPENING = re.compile(r"[\u00a1\u00bf(\u201c\u300c]+")
_CLOSING = re.compile(r"[^\w*&$\u00a1\u00bf(\u201c\u300c]*")

Json = dict[str, Any]

_INDENT = re.compile(r"[\ufeff\s]*[\[{]\r?\n([ \t]*)")
_NOBODY = re.compile(r"(?i:|\?|<na>|#?n/a|none|null|unknown( speaker)?|speaker ?\?)|nan|NaN")


@dataclass(frozen=True, slots=True)
class TimedWord:
    """A word, a piece of one or a punctuation mark, as a recogniser lists it."""

    text: str
    start_s: float | None = None
    end_s: float | None = None
    speaker: str | None = None


def with_word_times(row: Utterance, listed: Sequence[TimedWord]) -> Utterance:
    """A word without times is placed between its neighbours."""
    words, listed = split_words(row.text), [word for word in listed if word.text.strip()]
    if not words or _letters(row.text) != "".join(_letters(each.text) for each in listed):
        return row
    times = np.full((len(words), 2), np.nan)
    for (first, last), word in zip(_owners(words, listed), listed, strict=True):
        if word.start_s is not None and np.isnan(times[first, 0]):
            times[first, 0] = word.start_s
        if word.end_s is not None:
            times[last, 1] = word.end_s
    if np.isnan(times).all():
        return row
    edges = np.array([row.start_s, *times.ravel(), row.end_s], float)
    places = np.arange(len(edges), dtype=float)
    if is_unspaced(row.text):  # no pause falls between the characters of a listed word
        places = places // 2 + places / 1e6
    known = ~np.isnan(edges)
    filled = np.interp(places, places[known], edges[known])[1:-1].round(3).tolist()
    return replace(row, word_times_s=tuple(zip(filled[::2], filled[1::2], strict=True)))


def part_of(row: Utterance, first: int, after: int, guess_times: bool = True) -> Utterance:
    """Words `first` to `after`. Without word times, a guess shares the row's time by length."""
    words = split_words(row.text)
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
        text=cut(row.text, first, after),
        start_s=start_s if first else row.start_s,
        end_s=end_s if after < len(words) else row.end_s,
        changes_speaker=None if first else row.changes_speaker,
        word_times_s=row.word_times_s and row.word_times_s[first:after],
    )


def share_out(parts: Parts, listed: Sequence[TimedWord], items: Sequence[Item]) -> list[list[Item]]:
    """For each part of a row, the `items` of the listed words that fall in it."""
    by_part = [split_words(part.text) for part in parts]
    ends = list(accumulate(map(len, by_part)))
    shared: list[list[Item]] = [[] for _ in parts]
    owners = _owners([word for words in by_part for word in words], listed)
    for (owner, _), item in zip(owners, items, strict=True):
        shared[min(bisect_right(ends, owner), len(parts) - 1)].append(item)
    return shared


def rows_of(words: Sequence[TimedWord]) -> list[Utterance]:
    """For a format that has no rows of its own."""
    return [row_of(words[run]) for run in runs_of(words)]


def runs_of(words: Sequence[TimedWord]) -> Iterator[slice]:
    """Runs of words with one stated speaker and no long pause."""
    first, heard_s = 0, None
    for index, word in enumerate(words):
        pause_s = 0.0 if heard_s is None or word.start_s is None else word.start_s - heard_s
        breaks = pause_s >= _ROW_PAUSE_S or index - first >= _MAX_ROW_WORDS
        changes = word.speaker != words[first].speaker
        if index and (breaks or changes) and not _CLOSING.fullmatch(word.text):
            yield slice(first, index)
            first = index
        if word.end_s is not None and word.text.strip():  # a listed blank lasts as the pause does
            heard_s = word.end_s
    if words:
        yield slice(first, len(words))


def joined(words: Sequence[TimedWord]) -> str:
    """Punctuation that is listed on its own goes with its word, unless blanks are listed too."""
    texts = [word.text for word in words]
    if any(text.isspace() for text in texts):
        return " ".join("".join(texts).split())
    groups: list[str] = []
    for text in texts:
        is_tight = is_unspaced(text[:1]) and groups and is_unspaced(groups[-1][-1:])
        if groups and (is_tight or _CLOSING.fullmatch(text) or _OPENING.fullmatch(groups[-1])):
            groups[-1] += text
        else:
            groups.append(text.strip())
    return join_words(groups)


def row_of(words: Sequence[TimedWord]) -> Utterance:
    said = [word for word in words if word.text.strip()]
    times = [time for word in said for time in (word.start_s, word.end_s) if time is not None]
    end_s = max(times) if any(word.end_s is not None for word in said) else None
    text = joined(words)
    row = Utterance(text, words[0].speaker, min(times, default=None), end_s, spoken=bool(text))
    return with_word_times(row, words)


def _owners(words: Sequence[str], listed: Sequence[TimedWord]) -> list[tuple[int, int]]:
    """The first and the last of `words` that each listed word covers, by counting letters."""
    ends = list(accumulate(len(_letters(word)) for word in words)) or [0]
    lengths = [len(_letters(each.text)) for each in listed]
    scale = ends[-1] / max(sum(lengths), 1)  # one, unless the two spell things differently
    owners = []
    for length, end in zip(lengths, accumulate(lengths), strict=True):
        last = min(bisect_left(ends, end * scale), len(ends) - 1)
        first = min(bisect_right(ends, (end - length) * scale), last) if length else last
        owners.append((first, last))
    return owners


def _letters(text: str) -> str:
    """Stars count, as they stand for a masked word."""
    return _NOT_LETTERS.sub("", text.casefold())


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
    """0 and Nan are names. Null, a blank, "unknown" and a data frame's NaN are not."""
    if isinstance(value, float) and math.isnan(value):
        return None
    name = str(value).strip()
    return None if _NOBODY.fullmatch(name) else name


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
