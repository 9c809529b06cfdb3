"""From a file's rows to utterances, and from their speakers back to the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import fmean
from typing import TYPE_CHECKING

from whoagain.formats.transcripts.timed_words import part_of
from whoagain.records import Utterance
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.breaks import utterance_starts

if TYPE_CHECKING:
    from whoagain.records import Flags


@dataclass(frozen=True, slots=True)
class _Piece:
    """Words `first` to `after` of a row, which all belong to one utterance."""

    row: int
    first: int
    after: int
    utterance: int
    opens_utterance: bool


@dataclass(frozen=True)
class Segmentation:
    """A conversation's spoken rows, regrouped as `utterances`."""

    rows: Sequence[Utterance]
    utterances: list[Utterance]
    _pieces: list[_Piece]

    @classmethod
    def row_for_row(cls, rows: Sequence[Utterance]) -> Segmentation:
        spoken = [index for index, row in enumerate(rows) if row.spoken]
        pieces = [_Piece(row, 0, 1, number, True) for number, row in enumerate(spoken)]
        return cls(rows, [rows[index] for index in spoken], pieces)

    @classmethod
    def by_sentence(cls, rows: Sequence[Utterance], model: TextModel | None) -> Segmentation:
        """Join a sentence that runs across rows, and split a row that holds several."""
        if not any(row.spoken and row.speaker is None for row in rows):
            return cls.row_for_row(rows)
        return cls.at(rows, utterance_starts([row for row in rows if row.spoken], model))

    @classmethod
    def at(cls, rows: Sequence[Utterance], starts: Flags) -> Segmentation:
        """`starts` says of each spoken word whether an utterance starts with it."""
        pieces = list(_pieces(rows, iter(starts.tolist())))
        groups = groupby(pieces, key=lambda piece: piece.utterance)
        return cls(rows, [_joined(rows, list(group)) for _, group in groups], pieces)

    def hand_back(self, labelled: Sequence[Utterance]) -> tuple[Utterance, ...]:
        """The rows with the speakers of `labelled`. A row with two speakers comes back as two."""
        by_row = {row: list(own) for row, own in groupby(self._pieces, key=lambda piece: piece.row)}
        return tuple(
            part
            for index, row in enumerate(self.rows)
            for part in (_parts(row, by_row[index], labelled) if index in by_row else [row])
        )


def _pieces(rows: Sequence[Utterance], starts: Iterator[bool]) -> Iterator[_Piece]:
    spoken = [index for index, row in enumerate(rows) if row.spoken]
    number = -1
    for index in spoken:
        row, before = rows[index], rows[index - 1]
        own = [next(starts) for _ in row.text.split()]
        stands_apart = index == 0 or not before.spoken or row.speaker != before.speaker
        opens = own[0] or stands_apart or bool(row.changes_speaker)
        # A row that names its speaker has only one.
        cuts = [word for word in range(1, len(own)) if own[word] and row.speaker is None]
        for first, after in pairwise([0, *cuts, len(own)]):
            number += opens or first > 0
            yield _Piece(index, first, after, number, opens or first > 0)


def _joined(rows: Sequence[Utterance], pieces: list[_Piece]) -> Utterance:
    parts = [part_of(rows[each.row], each.first, each.after, guess_times=False) for each in pieces]
    text = " ".join(part.text for part in parts)
    return replace(parts[0], text=text, end_s=parts[-1].end_s, word_times_s=None)


def _parts(
    row: Utterance, pieces: list[_Piece], labelled: Sequence[Utterance]
) -> Iterator[Utterance]:
    for speaker, group in groupby(pieces, key=lambda piece: labelled[piece.utterance].speaker):
        own = list(group)
        part = row if len(own) == len(pieces) else part_of(row, own[0].first, own[-1].after)
        confidences = [labelled[piece.utterance].confidence or 0.0 for piece in own]
        change = labelled[own[0].utterance].change_probability
        yield replace(
            part,
            speaker=speaker,
            confidence=round(fmean(confidences, [each.after - each.first for each in own]), 3),
            change_probability=change if own[0].opens_utterance else 0.0,
        )
