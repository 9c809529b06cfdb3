"""The one reader of recognisers' JSON. A `Dialect` tells it where a recogniser keeps what.

Speakers are written into the file's own fields, and everything else is kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, MalformedError, Parts
from whoagain.formats.transcripts.fields import Fields, lists_at, places, value_at
from whoagain.formats.transcripts.spacing import cut, split_words
from whoagain.formats.transcripts.syntax import spoken_row
from whoagain.formats.transcripts.words import (
    Json,
    TimedWord,
    copy_of,
    dumped_like,
    joined,
    objects,
    row_of,
    runs_of,
    share_out,
    stated,
    with_word_times,
)
from whoagain.records import Transcript, Utterance

_SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|\w+\|>")


@dataclass(frozen=True)
class Dialect:
    """Strings are paths, as in `fields.py`.

    segments: the list of segments, if there is one. If it `may_be_bare`, it may be the whole file
    words: the list of words in a segment, or else in the file, where several lists are channels
    all_words: lists that have the words of all segments
    undivided: what only the first part of a split segment keeps
    turn_ends: true in a segment after which the speaker changes
    fits: tells it from a dialect that has its text in the same place
    speaker_at: for a file, the speaker of a word that has none of its own
    finish: updates the other places that name speakers, given the new file and the old
    """

    name: str
    speaker_name: Callable[[int], str]
    segments: str = ""
    segment: Fields = Fields()  # noqa: RUF009
    words: str = ""
    word: Fields = Fields()  # noqa: RUF009
    all_words: str = ""
    undivided: str = ""
    turn_ends: str = ""
    can_split: bool = True
    may_be_bare: bool = False
    fits: Callable[[Any], bool] = lambda _: True
    speaker_at: Callable[[Any], Callable[[TimedWord], str | None]] | None = None
    finish: Callable[[Any, Any], None] | None = None

    @property
    def format(self) -> Format:
        return Format(self.name, recognises=self.recognises, parse=self.parse)

    def recognises(self, source: Source) -> bool:
        """By the text of a segment or a word near the start."""
        root = source.json
        with suppress(MalformedError):
            entries = [entry for own in self.segment_lists(root) for entry in own[:3]]
            if self.segment.text:
                texts = (value_at(entry, self.segment.text) for entry in entries)
            else:
                lists = (own for entry in entries for own in lists_at(entry, self.words))
                texts = (value_at(word, self.word.text) for own in lists for word in own[:3])
            return any(isinstance(text, str) for text in texts) and self.fits(root)
        return False

    def parse(self, source: Source) -> Document:
        rows = tuple(_rows(self, _runs(self, source.json)))

        def with_speakers(labelled: Sequence[Parts]) -> str:
            root = copy_of(source)
            _label(self, root, rows, labelled)
            if self.finish and root != source.json:
                self.finish(root, source.json)
            return dumped_like(source, root)

        return Document((Transcript(rows),), with_speakers, self.can_split, self.speaker_name)

    def segment_lists(self, root: Any) -> list[list[Json]]:
        if not self.segments:
            return [[root]]
        is_bare = self.may_be_bare and isinstance(root, list)
        return [objects(root, "segments")] if is_bare else lists_at(root, self.segments)


@dataclass(frozen=True)
class _Run:
    """What makes one row: a segment with its words, or, with no `own` text, some words."""

    segment: Json
    own: TimedWord | None
    words: list[Json]
    timed: list[TimedWord]

    @property
    def start_s(self) -> float:
        starts = (each.start_s for each in (self.own, *self.timed) if each)
        return next((start_s for start_s in starts if start_s is not None), 0.0)


def _runs(dialect: Dialect, root: Any) -> list[_Run]:
    """Where several channels have words, each is a party, and they are merged by time."""
    segments = [segment for own in dialect.segment_lists(root) for segment in own]
    lists = [lists_at(segment, dialect.words) for segment in segments]
    if not any(lists) and (beside := _all_words(dialect, root)):
        lists = [[own] for own in _dealt_out(dialect, beside[0], segments)]
    groups = [
        (segment, channel, words)
        for segment, own in zip(segments, lists, strict=True)
        if not _is_empty(dialect, segment, own)
        for channel, words in _by_channel(dialect, segment, own).items()
    ]
    has_channels = len({channel for _, channel, _ in groups} - {None}) > 1
    speaker_at = dialect.speaker_at(root) if dialect.speaker_at else None

    def read(fields: Fields, entry: Json, channel: str | None) -> TimedWord:
        word = fields.read(entry)
        if word.speaker is None and speaker_at:
            word = replace(word, speaker=speaker_at(word))
        if has_channels and channel is not None:
            word = replace(word, speaker=_on_channel(word.speaker, channel))
        return TimedWord("") if _SPECIAL_TOKEN.fullmatch(word.text) else word

    runs = []
    for segment, channel, words in groups:
        timed = [read(dialect.word, word, channel) for word in words]
        is_mixed = len({word.speaker for word in timed}) > 1
        has_text = value_at(segment, dialect.segment.text)
        if dialect.segment.holds_speaker or (has_text and not is_mixed):
            runs.append(_Run(segment, read(dialect.segment, segment, channel), words, timed))
        else:
            runs += [_Run(segment, None, words[run], timed[run]) for run in runs_of(timed)]
    return sorted(runs, key=lambda run: run.start_s) if has_channels else runs


def _is_empty(dialect: Dialect, segment: Json, lists: list[list[Json]]) -> bool:
    """A service may list a stretch in which it heard nothing, with no text at all."""
    path = dialect.segment.text
    return "." in path and not any(lists) and not value_at(segment, path)


def _by_channel(
    dialect: Dialect, segment: Json, lists: list[list[Json]]
) -> dict[str | None, list[Json]]:
    own = stated(value_at(segment, dialect.segment.channel))
    if len(lists) < 2 and not dialect.word.channel:
        return {own: lists[0] if lists else []}
    channels: dict[str | None, list[Json]] = defaultdict(list)
    for number, words in enumerate(lists):
        for word in words:
            channels[stated(value_at(word, dialect.word.channel)) or str(number)].append(word)
    return channels


def _on_channel(speaker: str | None, channel: str) -> str:
    """Each channel numbers its own speakers."""
    name = f"Channel {channel}" if channel.isdecimal() else channel
    if speaker in (None, "0"):
        return name
    return f"{name} Speaker {speaker}" if speaker.isdecimal() else speaker


def _all_words(dialect: Dialect, root: Any) -> list[list[Json]]:
    lists = [objects(parent[key], str(key)) for parent, key in places(root, dialect.all_words)]
    return [each for each in lists if each and each is not dialect.segment_lists(root)[0]]


def _dealt_out(dialect: Dialect, words: list[Json], segments: list[Json]) -> list[list[Json]]:
    """For each segment, its share of a list of all the words."""
    counts = [sum(map(len, lists_at(segment, dialect.words))) for segment in segments]
    starts_s = [dialect.segment.times(segment)[0] or float("inf") for segment in segments]
    shared: list[list[Json]] = [[] for _ in segments]
    index, by_count = 0, sum(counts) == len(words)
    for word in words:
        middle_s = sum(time_s or 0 for time_s in dialect.word.times(word)) / 2
        while index + 1 < len(segments) and (
            len(shared[index]) == counts[index] if by_count else middle_s >= starts_s[index + 1]
        ):
            index += 1
        shared[index].append(word)
    return shared


def _rows(dialect: Dialect, runs: list[_Run]) -> Iterator[Utterance]:
    before: Json = {}
    for run in runs:
        row = _row(run.own, run.timed) if run.own else row_of(run.timed)
        yield replace(row, changes_speaker=True) if value_at(before, dialect.turn_ends) else row
        before = run.segment


def _row(own: TimedWord, timed: list[TimedWord]) -> Utterance:
    """What a segment does not say itself, its words do."""
    votes = Counter(word.speaker for word in timed if word.speaker)
    speaker = own.speaker or max(votes, key=votes.__getitem__, default=None)
    start_s, end_s = own.start_s, own.end_s
    if start_s is None and timed and (heard := row_of(timed)).start_s is not None:
        start_s, end_s = heard.start_s, heard.end_s
    return with_word_times(spoken_row(own.text or joined(timed), speaker, start_s, end_s), timed)


def _label(
    dialect: Dialect, root: Any, rows: Sequence[Utterance], labelled: Sequence[Parts]
) -> None:
    runs = _runs(dialect, root)
    names = {part.speaker or "" for parts in labelled for part in parts}
    numbers = {name: int(name) for name in names if name.isdecimal() and len(name) < 10}
    for words in _all_words(dialect, root):
        shares = _dealt_out(dialect, words, [run.segment for run in runs])
        for run, own, row, parts in zip(runs, shares, rows, labelled, strict=True):
            timed = [*map(dialect.word.read, own)]
            _label_words(dialect, replace(run, words=own, timed=timed), row, parts, numbers)
    split = {}
    for run, row, parts in zip(runs, rows, labelled, strict=True):
        _label_words(dialect, run, row, parts, numbers)
        if dialect.segment.holds_speaker:
            split[id(run.segment)] = [*_split(dialect, run, parts, numbers)]
    for old in dialect.segment_lists(root):
        new = [part for segment in old for part in split.get(id(segment), [segment])]
        if len(new) > len(old) and all(type(each.get("id")) is int for each in old):
            for number, segment in enumerate(new, old[0]["id"]):
                segment["id"] = number
        old[:] = new


def _label_words(
    dialect: Dialect, run: _Run, row: Utterance, parts: Parts, numbers: dict[str, int]
) -> None:
    """A word may disagree with its segment, which is left so unless the segment is relabelled."""
    is_new = any(part.speaker != row.speaker for part in parts)
    if not (dialect.word.holds_speaker and (is_new or dialect.segment.holds_speaker)):
        return
    words, timed = run.words, run.timed
    if not words and not dialect.segment.holds_speaker:  # there is no other place for a speaker
        words = [{dialect.word.text: text} for text in row.text.split()]
        timed = [*map(dialect.word.read, words)]
        for parent, key in places(run.segment, dialect.words, may_be_new=True):
            parent[key] = words
    shared = share_out(parts, timed, [*zip(words, timed, strict=True)])
    for part, own in zip(parts, shared, strict=True):
        for word, old in own:
            if part.speaker and part.speaker != old.speaker and (is_new or not old.speaker):
                dialect.word.set_speaker(word, part.speaker, numbers)


def _split(dialect: Dialect, run: _Run, parts: Parts, numbers: dict[str, int]) -> Iterator[Json]:
    """A segment for each part."""
    assert run.own
    fields, text = dialect.segment, run.own.text
    lists = [objects(parent[key], str(key)) for parent, key in places(run.segment, dialect.words)]
    shares = [
        share_out(parts, run.timed if own is run.words else [*map(dialect.word.read, own)], own)
        for own in (lists if parts[1:] else [])
    ]
    edges = pairwise(accumulate((len(split_words(part.text)) for part in parts), initial=0))
    # The words are shared out, so they need no copy.
    kept = {id(own): own for own in lists}
    for index, (part, edge) in enumerate(zip(parts, edges, strict=True)):
        new = deepcopy(run.segment, dict(kept)) if parts[1:] else run.segment
        if parts[1:]:
            fields.set_times(new, part.start_s, part.end_s)
            for parent, key in [*places(new, fields.text)][:1]:
                parent[key] = " " * text.startswith(" ") + cut(text, *edge)
            for (parent, key), shared in zip(places(new, dialect.words), shares, strict=True):
                parent[key] = parent[key] and shared[index]
            for parent, key in places(new, dialect.undivided * bool(index)):
                parent[key] = parent[key] and type(parent[key])()
            for parent, key in places(new, dialect.turn_ends * (part is not parts[-1])):
                parent[key] = True
        if part.speaker and part.speaker != run.own.speaker:
            fields.set_speaker(new, part.speaker, numbers)
        yield new
