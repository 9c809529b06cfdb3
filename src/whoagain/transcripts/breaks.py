"""Find where utterances start in rows that were cut for a screen or by a recogniser."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
import sentencex
from scipy.special import expit, logit

from whoagain.evidence.self_taught import self_taught_log_ratios
from whoagain.signals.words.language import looks_foreign
from whoagain.signals.words.model import TextModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from whoagain.records import Floats, Utterance

_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f][\"'\u201d\u2019)\]]*$")
_TRAILS_OFF = ("...", "\u2026")
_CAPITALISED = re.compile(r"(?!I\b)[A-Z][a-z']")
_FIRST_PERSON = re.compile(r"I\b")
_PUNCTUATED_WORDS_PER_SENTENCE = 50
_BREAKING_PAUSE_S = 1.2
_PAUSE_EDGES_S = (0.2, 0.6)
# By kind of cue: none, a short pause, a long pause, the start of a row, a capital.
_EXPECTED_LOG_RATIOS = (0.0, 1.0, 2.5, 1.0, 1.5)
_SPREAD = 1.5
_BREAK_PROBABILITY = 0.35


def utterance_starts(rows: Sequence[Utterance], model: TextModel | None) -> NDArray[np.bool_]:
    """For each word of the rows, whether an utterance starts with it."""
    words = [word for row in rows for word in row.text.split()]
    opens_row = np.zeros(len(words), bool)
    opens_row[list(accumulate((len(row.text.split()) for row in rows[:-1]), initial=0))] = True
    pauses = _pauses_s(rows)
    capital = np.array([bool(_CAPITALISED.match(word)) for word in words])
    after_stop = np.roll([bool(_SENTENCE_END.search(word)) for word in words], 1)

    starts: NDArray[np.bool_] = _sentence_starts(rows) | (pauses >= _BREAKING_PAUSE_S)
    if model and (not model.finds_boundaries or looks_foreign(words)):
        model = None
    if after_stop.sum() * _PUNCTUATED_WORDS_PER_SENTENCE >= len(words):
        resumes = np.roll([word.endswith(_TRAILS_OFF) for word in words], 1) & ~capital
        starts |= opens_row & after_stop & ~resumes
        if model:
            starts |= model.boundaries(words) > _chances_needed(words, capital, opens_row)
        else:
            starts |= opens_row & capital
    elif model:
        kinds = np.digitize(pauses, _PAUSE_EDGES_S)
        kinds = np.select([capital, opens_row & (kinds < 2)], [4, 3], kinds)
        chances = model.boundaries(words).clip(1e-3, 1 - 1e-3)
        ratios = self_taught_log_ratios(chances, kinds, _EXPECTED_LOG_RATIOS, _SPREAD)
        starts |= expit(logit(chances) + ratios) > _BREAK_PROBABILITY
    else:
        starts |= opens_row
    return starts


def _chances_needed(
    words: Sequence[str], capital: NDArray[np.bool_], opens_row: NDArray[np.bool_]
) -> Floats:
    """Typists and recognisers drop some full stops. The more a word looks like a start, the less
    sure the model has to be."""
    first_person = np.array([bool(_FIRST_PERSON.match(word)) for word in words])
    return np.select([capital & opens_row, capital, first_person], [0.04, 0.15, 0.6], 0.9)


def _sentence_starts(rows: Sequence[Utterance]) -> NDArray[np.bool_]:
    """Within rows only, so that a stray quotation mark cannot swallow the rest of the file."""
    starts: list[bool] = []
    for row in rows:
        words = row.text.split()
        text = " ".join(words).encode(errors="replace").decode()
        ends = set(accumulate(len(each.split()) for each in sentencex.segment("en", text)))
        starts += [index > 0 and index in ends for index in range(len(words))]
    return np.array(starts)


def _pauses_s(rows: Sequence[Utterance]) -> Floats:
    """The silence before each word; zero where it is not known."""
    times = []
    for row in rows:
        own = np.array(row.word_times_s or np.full((len(row.text.split()), 2), np.nan))
        if not row.word_times_s:
            own[0, 0], own[-1, 1] = np.array([row.start_s, row.end_s], float)
        times.append(own)
    starts, ends = np.concatenate(times).T
    pauses: Floats = np.nan_to_num(starts - np.concatenate([[np.nan], ends[:-1]]))
    return pauses
