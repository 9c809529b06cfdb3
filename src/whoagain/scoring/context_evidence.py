"""Evidence from a call's context: the number, the time, the outcome and the words.

As in Fellegi-Sunter record linkage, a pair agrees at some level, such as "same rare number". A
level's log likelihood ratio compares its share among pairs that the voice has matched with its
share among the rest. So a level that strangers reach as often as matches do weighs nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from whoagain.arrays import Floats, Integers
from whoagain.parameters import CONTEXT
from whoagain.records import Call

MISSING = 0

_MAX_GROUPS = 2000
_MAX_MEMBERS = 200


_HOUR_S = 3600
_DAY_S = 24 * _HOUR_S


@dataclass(frozen=True)
class Agreement:
    """`levels` gives the (rows, columns) matrix of levels: MISSING, or from 1 upwards.

    `expected` is the log ratio of each level from 1 before the collection is seen, and no ratio
    may pass ± `cap`. Calls with one of the `keys` agree so rarely that they are worth comparing
    whatever their voices. A negative key is none.
    """

    levels: Callable[[Integers, Integers], Integers]
    expected: Sequence[float]
    cap: float
    keys: Integers | None = None

    def log_ratios(self, groups: Integers, sample: Integers) -> Floats:
        """One for each level, MISSING included. `sample` is a fair one of the items."""
        apart = groups[sample, None] < groups[sample]
        strangers = self._counts(self.levels(sample, sample)[apart]) + 1
        by_chance = strangers / strangers.sum()
        matched = np.zeros(len(self.expected))
        for members in _repeats(groups):
            pairs = self.levels(members, members)[~np.eye(len(members), dtype=bool)]
            matched += self._counts(pairs) / (len(members) - 1)  # each item counts once
        believed = CONTEXT.expectation_items * by_chance * np.exp(self.expected)
        among_matches = (matched + believed) / (matched.sum() + CONTEXT.expectation_items)
        return np.concatenate([[0], np.log(among_matches / by_chance).clip(-self.cap, self.cap)])

    def _counts(self, levels: Integers) -> Integers:
        return np.bincount(levels, minlength=len(self.expected) + 1)[1:]


def _repeats(groups: Integers) -> list[Integers]:
    order = np.argsort(groups, kind="stable")
    split = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    repeats = [_thinned(members) for members in split if len(members) > 1]
    return repeats[:: len(repeats) // _MAX_GROUPS + 1]


def _thinned(members: Integers) -> Integers:
    return members[:: len(members) // _MAX_MEMBERS + 1]


def context_signals(calls: Sequence[Call], groups: Integers) -> dict[str, Agreement]:
    """The signals that these calls have. `groups` are their callers by voice alone.

    Their `levels` also take columns of shape (rows, 1), for one pair a row.
    """
    signals = {
        "number": _number(calls, groups),
        "recency": _recency(calls),
        "time_of_day": _time_of_day(calls),
        "words": _words(calls),
    }
    return {name: signal for name, signal in signals.items() if signal}


def _number(calls: Sequence[Call], groups: Integers) -> Agreement | None:
    """Levels: different numbers, then one number that few, several or many voices ring from."""
    known = np.array([bool(call.number) for call in calls])
    if known.sum() < 2:
        return None
    numbers = np.unique([call.number or "" for call in calls], return_inverse=True)[1]
    voices = np.bincount(np.unique([numbers, groups], axis=1)[0])
    if_equal = 2 + np.digitize(voices, CONTEXT.voices_on_a_number)[numbers]

    def levels(rows: Integers, columns: Integers) -> Integers:
        found = np.where(numbers[rows, None] == numbers[columns], if_equal[columns], 1)
        return np.where(known[rows, None] & known[columns], found, MISSING)

    cap = max(CONTEXT.number_cap, math.log((groups.max() + 1) / CONTEXT.number_callers))
    is_uncommon = known & (voices[numbers] < CONTEXT.voices_on_a_number[-1])
    return Agreement(levels, CONTEXT.number_expected, cap, np.where(is_uncommon, numbers, -1))


def _recency(calls: Sequence[Call]) -> Agreement | None:
    """Levels: each length of gap, first after a call that did not fail, then after one that did."""
    starts = np.array([call.time.timestamp() if call.time else np.nan for call in calls])
    if len(np.unique(starts[~np.isnan(starts)])) < 2:
        return None
    ends = starts + [call.duration_s or 0 for call in calls]
    failed = np.array([call.success is False for call in calls])

    def levels(rows: Integers, columns: Integers) -> Integers:
        row_first = starts[rows, None] < starts[columns]
        gaps = np.maximum(starts[columns] - ends[rows, None], starts[rows, None] - ends[columns])
        # Equal times are a table that has only dates, so they say "the same day".
        gaps[starts[rows, None] == starts[columns]] = _DAY_S / 2
        after_failure = np.where(row_first, failed[rows, None], failed[columns])
        found = 1 + np.digitize(gaps, CONTEXT.gaps_s) + after_failure * (len(CONTEXT.gaps_s) + 1)
        return np.where(np.isnan(gaps), MISSING, found)

    return Agreement(levels, CONTEXT.recency_expected, CONTEXT.recency_cap)


def _time_of_day(calls: Sequence[Call]) -> Agreement | None:
    """Only for calls on different days: recency has already counted the others."""
    times = [call.time for call in calls]
    clock = np.array([t.hour * _HOUR_S + t.minute * 60 if t else np.nan for t in times])
    if len(np.unique(clock[~np.isnan(clock)])) < 2:
        return None
    starts = np.array([time.timestamp() if time else np.nan for time in times])

    def levels(rows: Integers, columns: Integers) -> Integers:
        gaps = np.abs(clock[rows, None] - clock[columns])
        found = 1 + np.digitize(np.minimum(gaps, _DAY_S - gaps), CONTEXT.clock_gaps_s)
        return np.where(np.abs(starts[rows, None] - starts[columns]) > _DAY_S / 2, found, MISSING)

    return Agreement(levels, [0] * (len(CONTEXT.clock_gaps_s) + 1), CONTEXT.time_of_day_cap)


def _words(calls: Sequence[Call]) -> Agreement | None:
    """Levels of the cosine between two requests, in which common words count least."""
    requests = [(call.transcript or "")[: CONTEXT.request_characters] for call in calls]
    known = np.array([any(map(str.isalnum, request)) for request in requests])
    if known.sum() < 2:
        return None
    vectors = _tf_idf(requests)

    def levels(rows: Integers, columns: Integers) -> Integers:
        if columns.ndim == 1:
            cosines = (vectors[rows] @ vectors[columns].T).toarray()
        else:
            cosines = (vectors[rows] * vectors[columns[:, 0]]).sum(axis=1)[:, None]
        found = 1 + np.digitize(cosines, CONTEXT.word_cosines)
        return np.where(known[rows, None] & known[columns], found, MISSING)

    return Agreement(levels, [0] * (len(CONTEXT.word_cosines) + 1), CONTEXT.words_cap)


def _tf_idf(texts: Sequence[str]) -> csr_array:
    """(texts, words), with sublinear counts, smoothed rarity and rows of unit length.

    Not scikit-learn's: on macOS its OpenMP and that of faiss can crash a process that has both.
    """
    numbers: dict[str, int] = {}
    counts = Counter(
        (row, numbers.setdefault(word, len(numbers)))
        for row, text in enumerate(texts)
        for word in re.findall(r"\w+", text.lower())
    )
    rows, words = np.array([*counts]).T
    rarity = 1 + np.log((1 + len(texts)) / (1 + np.bincount(words)))
    weights = (1 + np.log([*counts.values()])) * rarity[words]
    lengths = np.sqrt(np.bincount(rows, weights**2))
    return csr_array((weights / lengths[rows], (rows, words)), (len(texts), len(numbers)))
