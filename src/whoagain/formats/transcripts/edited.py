"""A transcript as a person finished it: with their speakers, their splits and their words."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain, groupby, islice, pairwise
from statistics import fmean

import numpy as np

from whoagain.errors import InputError
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.plain import PLAIN
from whoagain.formats.transcripts.syntax import Edit, apply_edits
from whoagain.formats.transcripts.whisper import WHISPER
from whoagain.formats.transcripts.words import part_of
from whoagain.records import Transcript, Utterance

_MAX_COMPARED_WORDS = 2000  # comparing takes quadratic time


def finished(
    file: TranscriptFile, lines: Sequence[Parts], to: Format | None
) -> tuple[TranscriptFile, tuple[Transcript, ...], Format | None]:
    """The file to render, its conversations, and the format to convert them to, if any.

    `lines` has the text, the speaker and the confidence of each row's parts. The user's own file is
    handed back if it can hold them. If it cannot, a new one is written in its format.
    """
    old = file.document.rows
    texts = [" ".join(part.text for part in parts) for parts in lines]
    rows = [*map(_mended, old, texts)]
    by_row = [*map(regrouped, rows, lines)]
    is_own = to in (None, file.format) and file.document.with_speakers
    can_split = file.document.loose_rows or file.format is PLAIN
    is_whole = can_split or all(len(parts) == 1 for parts in by_row)
    if is_own and is_whole and (same := file if rows == old else _with_words(file, rows)):
        return same, with_parts(file.document, by_row), None
    if is_own:
        to = file.format if file.format.write else WHISPER
    # With no way back into the file, `render` converts.
    bare = replace(file, document=replace(file.document, with_speakers=None))
    kept = (
        parts if row.text.strip() or not was.text.strip() else []
        for was, row, parts in zip(old, rows, by_row, strict=True)
    )
    return bare, with_parts(file.document, kept), to


def regrouped(row: Utterance, lines: Parts) -> Parts:
    """`row`, cut where the speaker of `lines` changes. They hold its words, in order."""
    parts, first = [], 0
    worded = [line for line in lines if line.text.strip()] or lines[:1]
    for speaker, group in groupby(worded, key=lambda line: line.speaker):
        own = [*group]
        sizes = [len(line.text.split()) for line in own]
        confidence = own[0].confidence
        if own[1:] and confidence is not None:
            confidence = round(fmean([line.confidence or 0.0 for line in own], sizes), 3)
        parts.append(
            replace(
                part_of(row, first, first + sum(sizes)),
                speaker=speaker,
                spoken=speaker is not None,
                confidence=confidence,
                change_probability=own[0].change_probability,
            )
        )
        first += sum(sizes)
    return parts


def with_parts(document: Document, by_row: Iterable[Parts]) -> tuple[Transcript, ...]:
    """The document's conversations, with these parts in place of each row."""
    remaining = iter(by_row)
    return tuple(
        replace(each, utterances=tuple(chain(*islice(remaining, len(each.utterances)))))
        for each in document.transcripts
    )


def _changes(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    if max(len(old), len(new)) > _MAX_COMPARED_WORDS:
        return [("replace", 0, len(old), 0, len(new))]
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _mended(row: Utterance, text: str) -> Utterance:
    """A word that stays keeps its times. New words share the time of those that they replace."""
    old, new = row.text.split(), text.split()
    if old == new:
        return row
    if not row.word_times_s:
        return replace(row, text=" ".join(new))
    times: list[tuple[float, float]] = []
    for _, first, after, start, end in _changes(old, new):
        spans = row.word_times_s[first:after]
        if len(spans) != end - start:
            from_s = spans[0][0] if spans else times[-1][1] if times else row.word_times_s[0][0]
            edges = np.linspace(from_s, spans[-1][1] if spans else from_s, end - start + 1)
            spans = tuple(pairwise(edges.round(3).tolist()))
        times += spans
    return replace(row, text=" ".join(new), word_times_s=tuple(times) or None)


def _with_words(file: TranscriptFile, rows: Sequence[Utterance]) -> TranscriptFile | None:
    """The file with the words of `rows` typed into its text, if it then reads as just those."""
    if file.source.is_zip or file.source.json_values:  # JSON has each word in several places
        return None
    with suppress(InputError, ValueError):  # a word is spelt otherwise there, or breaks the syntax
        text = apply_edits(file.source.text, _word_edits(file, rows))
        encoding = file.source.decoded.encoding
        mended = TranscriptFile.parse(
            replace(file.source, content=text.encode(encoding), encoding=encoding)
        )
        if [*map(_gist, mended.document.rows)] == [*map(_gist, rows)]:
            return mended
    return None


def _gist(row: Utterance) -> tuple[list[str], str | None]:
    return row.text.split(), row.speaker


def _word_edits(file: TranscriptFile, rows: Sequence[Utterance]) -> Iterator[Edit]:
    text, reached = file.source.text, 0
    for was, row in zip(file.document.rows, rows, strict=True):
        old, new, starts = was.text.split(), row.text.split(), []
        for word in old:
            starts.append(text.index(word, reached))
            reached = starts[-1] + len(word)
        ends = [start + len(word) for start, word in zip(starts, old, strict=True)]
        for kind, first, after, start, end in _changes(old, new) if old and old != new else ():
            words = " ".join(new[start:end])
            if kind == "replace":
                yield Edit(starts[first], ends[after - 1], words)
            elif kind != "equal" and first:
                yield Edit(ends[first - 1], ends[after - 1], words and f" {words}")
            elif kind != "equal":
                yield Edit(starts[0], [*starts, reached][after], words and f"{words} ")
