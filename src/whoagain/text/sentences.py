"""Sentence segmentation: from the rows of a file to utterances, and from their speakers back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from statistics import fmean

import numpy as np
import sentencex
from numpy.typing import NDArray
from scipy.special import expit, logit

from whoagain.arrays import Flags, Floats
from whoagain.formats.transcripts.spacing import gaps, is_thai, is_unspaced, split_words
from whoagain.formats.transcripts.words import part_of
from whoagain.parameters import SENTENCES
from whoagain.records import Utterance
from whoagain.scoring.calibration import self_calibrated_log_ratios
from whoagain.text.language import looks_foreign
from whoagain.text.model import TextModel

_SENTENCE_END = re.compile(
    r"[.?!\u2026\u3002\uff01\uff1f\u0964\u0965\u061f\u06d4]"  # Chinese, Hindi and Arabic stops too
    r"[\"'\u201d\u2019)\]\u300d\u300f]*$"
)
_TRAILS_OFF = ("...", "\u2026")
_FIRST_PERSON = re.compile(r"I\b")


@dataclass(frozen=True, slots=True)
class _Piece:
    """Words `first` to `after` of a row, which all belong to one utterance."""

    row: int
    first: int
    after: int
    utterance: int
    opens_utterance: bool


@dataclass(frozen=True)
class Sentences:
    """A conversation's spoken rows, regrouped as `utterances`."""

    rows: Sequence[Utterance]
    utterances: list[Utterance]
    _pieces: list[_Piece]

    @classmethod
    def row_for_row(cls, rows: Sequence[Utterance]) -> Sentences:
        spoken = [index for index, row in enumerate(rows) if row.spoken]
        pieces = [_Piece(row, 0, 1, number, True) for number, row in enumerate(spoken)]
        return cls(rows, [rows[index] for index in spoken], pieces)

    @classmethod
    def by_sentence(cls, rows: Sequence[Utterance], model: TextModel | None) -> Sentences:
        """Join a sentence that runs across rows, and split a row that holds several."""
        if not any(row.spoken and row.speaker is None for row in rows):
            return cls.row_for_row(rows)
        return cls.at(rows, utterance_starts([row for row in rows if row.spoken], model))

    @classmethod
    def at(cls, rows: Sequence[Utterance], starts: Flags) -> Sentences:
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
        own = [next(starts) for _ in split_words(row.text)]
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


def utterance_starts(rows: Sequence[Utterance], model: TextModel | None) -> NDArray[np.bool_]:
    """For each word of the rows, whether an utterance starts with it."""
    words = [word for row in rows for word in split_words(row.text)]
    opens_row = np.zeros(len(words), bool)
    opens_row[list(accumulate((len(split_words(row.text)) for row in rows[:-1]), initial=0))] = True
    pauses = _pauses_s(rows)
    capital = np.array([*map(_is_capitalised, words)])
    after_stop = np.roll([bool(_SENTENCE_END.search(word)) for word in words], 1)

    starts: NDArray[np.bool_] = _sentence_starts(rows) | (pauses >= SENTENCES.breaking_pause_s)
    is_punctuated = after_stop.sum() * SENTENCES.punctuated_words_per_sentence >= len(words)
    starts |= [each for row in rows for each in _blanks_as_stops(row.text, is_punctuated)]
    model = model.for_boundaries(words) if model else None
    if is_punctuated:
        if (capital & ~after_stop).mean() > SENTENCES.max_capitals_share and looks_foreign(words):
            capital &= after_stop
        resumes = np.roll([word.endswith(_TRAILS_OFF) for word in words], 1) & ~capital
        starts |= opens_row & after_stop & ~resumes
        if model:
            starts |= model.boundaries(words) > _chances_needed(words, capital, opens_row)
        else:
            starts |= opens_row & capital
    elif model:
        kinds = np.digitize(pauses, SENTENCES.pause_edges_s)
        kinds = np.select([capital, opens_row & (kinds < 2)], [4, 3], kinds)
        chances = model.boundaries(words).clip(1e-3, 1 - 1e-3)
        ratios = self_calibrated_log_ratios(
            chances, kinds, SENTENCES.expected_log_ratios, SENTENCES.spread
        )
        starts |= expit(logit(chances) + ratios) > SENTENCES.break_probability
    else:
        starts |= opens_row
    return starts


def _is_capitalised(word: str) -> bool:
    first, second = word[:1], word[1:2]
    return first.isupper() and (second.islower() or (second == "'" and first != "I"))


def _chances_needed(
    words: Sequence[str], capital: NDArray[np.bool_], opens_row: NDArray[np.bool_]
) -> Floats:
    """Typists and recognisers drop some full stops. The more a word looks like a start, the less
    sure the model has to be."""
    first_person = np.array([bool(_FIRST_PERSON.match(word)) for word in words])
    values: Floats = np.select(
        [capital & opens_row, capital, first_person],
        [
            SENTENCES.break_at_capital_row,
            SENTENCES.break_at_capital,
            SENTENCES.break_at_first_person,
        ],
        SENTENCES.break_elsewhere,
    )
    return values


def _sentence_starts(rows: Sequence[Utterance]) -> NDArray[np.bool_]:
    """Within rows only, so that a stray quotation mark cannot swallow the rest of the file."""
    starts: list[bool] = []
    for row in rows:
        words = split_words(row.text)
        text = " ".join(row.text.split()).encode(errors="replace").decode()
        ends = set(accumulate(len("".join(each.split())) for each in sentencex.segment("en", text)))
        starts += [False, *(end in ends for end in accumulate(map(len, words[:-1])))]
    return np.array(starts)


def _blanks_as_stops(text: str, is_punctuated: bool) -> list[bool]:
    """Thai ends a sentence with a blank, and so do Chinese and Japanese that lack full stops.

    Not so where a recogniser has put a blank after every word.
    """
    words = split_words(text)
    if not is_unspaced(text) or len(words) < SENTENCES.min_unspaced_phrase * len(text.split()):
        return [False] * len(words)
    is_script = is_thai if is_punctuated else is_unspaced
    between = (is_script(before) and is_script(word) for before, word in pairwise(words))
    return [False, *(gap and own for gap, own in zip(gaps(text)[1:], between, strict=True))]


def _pauses_s(rows: Sequence[Utterance]) -> Floats:
    """The silence before each word; zero where it is not known."""
    times = []
    for row in rows:
        own = np.array(row.word_times_s or np.full((len(split_words(row.text)), 2), np.nan))
        if not row.word_times_s:
            own[0, 0], own[-1, 1] = np.array([row.start_s, row.end_s], float)
        times.append(own)
    starts, ends = np.concatenate(times).T
    pauses: Floats = np.nan_to_num(starts - np.concatenate([[np.nan], ends[:-1]]))
    return pauses
