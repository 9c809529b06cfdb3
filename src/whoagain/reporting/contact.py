"""Repeat contact: which calls were followed by another within the window.

A call is *called back* if its caller's next call begins no later than the window after it began.
Only a call whose whole window lies within the data is *judged*. One nearer the end is left out even
if it was called back, since keeping only those would raise the rate.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from whoagain.arrays import Flags, Floats, Integers
from whoagain.reporting.calls import Calls, Data, firsts
from whoagain.reporting.labels import NONE, Labels
from whoagain.reporting.options import DAY_S, HOUR_S, Every, spelt_length
from whoagain.reporting.rates import Rate, rate

# They define the two ends of `link_error_range`, and change no link.
SURE_PROBABILITY = 0.9
PRIVATE_NUMBER_VOICES = 3

_DELAYS_S = (HOUR_S, 4 * HOUR_S, *(DAY_S * days for days in (1, 2, 3, 5, 7, 14, 30, 90)))
_MONTHS_FOR_A_TREND = 3
_EPOCH_WEEKDAY = 3  # a Thursday


@dataclass(frozen=True)
class Contact:
    """Each array has one entry for each call of the period.

    `gap_s` is the time until the caller's next call, which may be after the period, or infinity.
    `by_number` is what `called_back` would be if a phone number were a caller.
    `lacks_number` marks a call that has none, or whose caller's next call has none.
    `is_late` marks the second half of the time that the judged calls span.
    """

    calls: Calls
    within_s: float
    gap_s: Floats
    judged: Flags
    called_back: Flags
    by_number: Flags
    lacks_number: Flags
    is_late: Flags

    @classmethod
    def of(cls, data: Data, within_s: float) -> "Contact":
        every, own, calls = data.all_calls, data.in_period, data.calls
        following = next_calls(every, every.caller.codes)
        gap_s = _gaps_s(every, following)[own]
        number_gap_s = _gaps_s(every, next_calls(every, every.number.codes))[own]
        has_number = every.number.filled
        judged = calls.time_s + within_s <= data.last_s
        times_s = calls.time_s[judged]
        return cls(
            calls,
            within_s,
            gap_s,
            judged,
            called_back=judged & (gap_s <= within_s),
            by_number=judged & (number_gap_s <= within_s),
            lacks_number=~(has_number & has_number[following])[own],
            is_late=calls.time_s > ((times_s[0] + times_s[-1]) / 2 if len(times_s) else np.inf),
        )

    def rate(self, hits: Flags, among: Flags | bool = True) -> Rate:
        """Of the judged calls."""
        counted = self.judged & among
        return rate(self.calls.per_caller(hits & counted), self.calls.per_caller(counted))


def next_calls(calls: Calls, owners: Integers) -> Integers:
    """The place of the next call with the same owner, or NONE. Equal times go by row."""
    places = np.flatnonzero(calls.is_timed & (owners != NONE))
    places = places[np.argsort(owners[places], kind="stable")]
    is_same = owners[places[:-1]] == owners[places[1:]]
    following = np.full(len(calls), NONE)
    following[places[:-1][is_same]] = places[1:][is_same]
    return following


def _gaps_s(calls: Calls, following: Integers) -> Floats:
    return np.where(following == NONE, np.inf, calls.time_s[following] - calls.time_s)


def link_error_range(data: Data, contact: Contact) -> tuple[int | None, float]:
    """The fewest and the most calls that may have been called back.

    The fewest, which is None without probabilities, takes every doubtful link to be wrong. The most
    takes unsure calls and shared numbers to be links. It also lets each call that is expected to be
    misplaced hide a call-back, as often as the repeat calls that were found are call-backs.
    """
    calls = data.all_calls
    callers = calls.caller.codes

    def called_back(owners: Integers) -> Flags:
        gap_s = _gaps_s(calls, next_calls(calls, owners))[data.in_period]
        return contact.judged & (gap_s <= contact.within_s)

    fewest = called_back(np.where(calls.probability < SURE_PROBABILITY, NONE, callers))
    joined = called_back(np.where(calls.maybe_caller.filled, calls.maybe_caller.codes, callers))
    voices = spread_of(calls.number, calls.caller)
    is_private = calls.number.spread(voices <= PRIVATE_NUMBER_VOICES, False)
    by_number = called_back(np.where(is_private, calls.number.codes, NONE))
    misplaced = np.nansum(1 - contact.calls.probability[contact.judged])
    repeated = (contact.judged & np.isfinite(contact.gap_s)).sum()
    hidden = misplaced * (contact.called_back.sum() / repeated if repeated else 1)
    most = float(
        min((contact.called_back | joined | by_number).sum() + hidden, contact.judged.sum())
    )
    return None if np.isnan(calls.probability).all() else int(fewest.sum()), most


def spread_of(owners: Labels, values: Labels) -> Integers:
    """For each owner, such as a caller, how many different values their calls have."""
    both = owners.filled & values.filled
    pairs = owners.codes[both] * len(values.names) + values.codes[both]
    return np.bincount(owners.codes[both][firsts(pairs)], minlength=len(owners.names))


def delays(contact: Contact) -> dict[str, int]:
    """The called-back calls, by the longest that the call-back took."""
    limits_s = [*(each for each in _DELAYS_S if each < contact.within_s), contact.within_s]
    up_to = np.searchsorted(np.sort(contact.gap_s[contact.called_back]), limits_s, "right")
    counts = (after - before for before, after in pairwise([0, *up_to.tolist()]))
    return dict(zip(map(spelt_length, limits_s), counts, strict=True))


def periods(calls: Calls, every: Every) -> Labels:
    """Each call's month, or the Monday of its week, by its local time. The names are in order."""
    days = (calls.clock_s[calls.is_timed] // DAY_S).astype(np.int64)
    if every == "week":
        days -= (days + _EPOCH_WEEKDAY) % 7
    dates = days.astype("datetime64[D]").astype("datetime64[M]" if every == "month" else "M8[D]")
    names, timed = np.unique(dates, return_inverse=True)
    codes = np.full(len(calls), NONE)
    codes[calls.is_timed] = timed
    return Labels(codes, [*map(str, names)])


def usual_period(calls: Calls) -> Every:
    return "month" if len(periods(calls, "month").names) >= _MONTHS_FOR_A_TREND else "week"
