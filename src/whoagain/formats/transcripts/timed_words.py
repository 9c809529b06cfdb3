"""Line a recogniser's list of words up with a row's text, and cut rows between words."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeVar

import numpy as np

from whoagain.formats.transcripts.document import Parts
from whoagain.records import Utterance

Item = TypeVar("Item")

_ROW_PAUSE_S = 1.2
_MAX_ROW_WORDS = 400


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
