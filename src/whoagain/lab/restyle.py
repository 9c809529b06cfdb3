"""Rewrite clean corpus rows in the styles that real transcripts have."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from random import Random

from whoagain.records import Utterance

_WHOLE_TURNS_SHARE = 0.12
_FRAGMENTS_SHARE = 0.10
_UNPUNCTUATED_SHARE = 0.22
_NO_FILLERS_SHARE = 0.15
_MISHEARD_SHARE = 0.08
_MAX_WORD_ERROR_RATE = 0.25
# Recognisers miss listeners' short remarks, and no corpus of ours is two people talking aloud.
_ONE_HEARD_SHARE = 0.08
_TWO_HEARD_SHARE = 0.25
_REMARK_WORDS = 4
_FLOOR_UTTERANCES = 26

_PUNCTUATION = re.compile(r"[^\w\s'’]+")  # noqa: RUF001
_FILLER = re.compile(r"(?<![\w-])(?:u+h+|u+m+|erm?)(?![\w-]),?\s*", re.IGNORECASE)


def restyle(utterances: Sequence[Utterance], random: Random) -> list[Utterance]:
    """The same stretch of talk as some other transcriber or recogniser might have given it."""
    rows = list(utterances)
    draw = random.random()
    if draw < _ONE_HEARD_SHARE + _TWO_HEARD_SHARE:
        rows = list(_without_listeners(rows, heard=1 if draw < _ONE_HEARD_SHARE else 2))
    if random.random() < _NO_FILLERS_SHARE:
        rows = _without(_FILLER, rows)
    draw = random.random()
    if draw < _WHOLE_TURNS_SHARE:
        rows = list(_whole_turns(rows))
    elif draw < _WHOLE_TURNS_SHARE + _FRAGMENTS_SHARE:
        rows = list(_fragments(rows, random))
    if random.random() < _UNPUNCTUATED_SHARE:
        rows = _without(_PUNCTUATION, rows)
    if random.random() < _MISHEARD_SHARE:
        rows = misheard(rows, random.uniform(0, _MAX_WORD_ERROR_RATE), random)
    return rows


def misheard(rows: list[Utterance], rate: float, random: Random) -> list[Utterance]:
    """Drop, replace or add words at `rate`. The wrong words come from the same talk."""
    vocabulary = [word for row in rows for word in _PUNCTUATION.sub(" ", row.text).split()]

    def heard(word: str) -> list[str]:
        if not vocabulary or random.random() >= rate:
            return [word]
        wrong = random.choice(vocabulary)
        return random.choice(([], [wrong], [wrong], [wrong, word]))

    texts = (" ".join(each for word in row.text.split() for each in heard(word)) for row in rows)
    return [replace(row, text=text or row.text) for row, text in zip(rows, texts, strict=True)]


def _without_listeners(rows: list[Utterance], heard: int) -> Iterator[Utterance]:
    """Drop the short remarks of all but the `heard` speakers who say the most nearby."""
    for start in range(0, len(rows), _FLOOR_UTTERANCES):
        near = rows[start : start + _FLOOR_UTTERANCES]
        words = Counter(row.speaker for row in near for _ in row.text.split())
        main = dict(words.most_common(heard))
        yield from (r for r in near if r.speaker in main or len(r.text.split()) > _REMARK_WORDS)


def _without(pattern: re.Pattern[str], rows: list[Utterance]) -> list[Utterance]:
    cleaned = (replace(row, text=" ".join(pattern.sub(" ", row.text).split())) for row in rows)
    return [row for row in cleaned if any(character.isalnum() for character in row.text)]


def _whole_turns(rows: list[Utterance]) -> Iterator[Utterance]:
    for speaker, turn in groupby(rows, key=lambda row: row.speaker):
        yield Utterance(" ".join(row.text for row in turn), speaker)


def _fragments(rows: list[Utterance], random: Random) -> Iterator[Utterance]:
    """Break long rows as subtitles do, at a width that ignores grammar."""
    width = random.randint(6, 14)
    for row in rows:
        words = row.text.split()
        if len(words) <= width:
            yield row
            continue
        while words:
            size = width + random.randint(-2, 2)
            yield Utterance(" ".join(words[:size]), row.speaker)
            del words[:size]
