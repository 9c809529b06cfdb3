"""Join legs into whole calls, and find what followed each."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from whoagain.arrays import Flags, Floats, Integers
from whoagain.errors import UsageError
from whoagain.reporting.labels import NONE, Labels, codes_among
from whoagain.reporting.legs import EPOCH, LOST, CallColumns, Legs
from whoagain.reporting.options import DAY_S, ReportOptions

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calls(CallColumns):
    """The calls that have a caller, in order of time, with the untimed ones last.

    `is_first` marks a caller's earliest call in all the data.
    A redial is a call that `link` found to begin within an hour of the caller's last. A call and
    its redials share a `run`, and the one that no redial follows `is_final`.
    """

    is_first: Flags
    is_redial: Flags
    is_final: Flags
    run: Integers

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, chosen: Flags) -> "Calls":
        arrays = (each.name for each in fields(self) if each.name != "groups")
        groups = {heading: column[chosen] for heading, column in self.groups.items()}
        return replace(self, groups=groups, **{n: getattr(self, n)[chosen] for n in arrays})

    def per_caller(self, chosen: Flags) -> Integers:
        return np.bincount(self.caller.codes[chosen], minlength=len(self.caller.names))

    @cached_property
    def sizes(self) -> Integers:
        """Each caller's number of calls, which is 0 for those of another period."""
        return np.bincount(self.caller.codes, minlength=len(self.caller.names))

    @cached_property
    def is_timed(self) -> Flags:
        return ~np.isnan(self.time_s)

    @cached_property
    def caller_names(self) -> dict[int, str]:
        """By caller, the name in their latest call that has one."""
        named = self.name.filled
        pairs = zip(self.caller.codes[named].tolist(), self.name.codes[named].tolist(), strict=True)
        return {caller: self.name.names[name] for caller, name in dict(pairs).items()}


@dataclass(frozen=True)
class Data:
    """`calls` are those of the period, which `in_period` picks from `all_calls`.

    `last_s` is the time of the last call of all, with a caller or not, and `span_s` has the first
    and the last local time. `knows_redials` is false if the rows could not have shown any.
    """

    all_calls: Calls
    in_period: Flags
    calls: Calls
    last_s: float
    span_s: tuple[float, float] | None
    knows_redials: bool
    has_only_dates: bool
    later_legs: int
    skipped: Mapping[str, int]
    excluded: Mapping[str, int]


def gather(legs: Legs, options: ReportOptions) -> Data:
    """A call has the first caller, number and group that its legs have, and the last outcome."""
    wholes = _Wholes(legs)
    voiced, timed = wholes.first(legs.caller.filled), wholes.first(~np.isnan(legs.time_s))
    caller, time_s, clock_s = legs.caller[voiced], legs.time_s[timed], legs.clock_s[timed]
    codes = _codes_of(legs.caller, options.exclude)
    stays, in_period = (
        ~np.isin(caller.codes, [*codes.values()]),
        _in_period(time_s, clock_s, options),
    )

    order = np.flatnonzero(stays & caller.filled)
    order = order[np.argsort(time_s[order], kind="stable")]
    follows = _follows(legs, wholes, order, caller[order])

    def first_filled(column: Labels) -> Labels:
        return column[wholes.first(column.filled)[order]]

    all_calls = Calls(
        id=legs.id[wholes.heads[order]],
        caller=caller[order],
        maybe_caller=legs.maybe_caller[voiced[order]],
        probability=legs.probability[voiced[order]],
        time_s=time_s[order],
        clock_s=clock_s[order],
        outcome=legs.outcome[wholes.last(legs.outcome != NONE)[order]],
        number=first_filled(legs.number),
        account=first_filled(legs.account),
        name=legs.name[voiced[order]],
        watch=legs.watch[voiced[order]],
        groups={heading: first_filled(column) for heading, column in legs.groups.items()},
        is_first=firsts(caller.codes[order]),
        is_redial=follows != NONE,
        is_final=~np.isin(np.arange(len(order)), follows),
        run=_runs(follows),
    )
    known_s = clock_s[stays & ~np.isnan(time_s)]
    has_only_dates = bool(len(known_s)) and not (known_s % DAY_S).any()
    could_show = legs.callback_of is not None and len(known_s) > 0 and not has_only_dates
    notes = legs.note[wholes.heads[in_period & ~caller.filled]]
    return Data(
        all_calls,
        in_period[order],
        all_calls if in_period.all() else all_calls[in_period[order]],
        last_s=float(np.nanmax(time_s[stays], initial=-np.inf)),
        span_s=(known_s.min(), known_s.max()) if len(known_s) else None,
        knows_redials=could_show or bool(all_calls.is_redial.any()),
        has_only_dates=has_only_dates,
        later_legs=int((stays & in_period)[wholes.call_of[wholes.later]].sum()),
        skipped=Counter(notes.name(n) or "no reason given" for n in range(len(notes.codes))),
        excluded={name: int((in_period & (caller.codes == n)).sum()) for name, n in codes.items()},
    )


def firsts(codes: Integers) -> Flags:
    """Where each code is for the first time."""
    found = np.zeros(len(codes), bool)
    found[np.unique(codes, return_index=True)[1]] = True
    return found


def local_time(clock_s: float) -> datetime:
    return EPOCH + timedelta(seconds=int(clock_s))


class _Wholes:
    """`heads` are the first legs, `later` the others by time, and `call_of` indexes `heads`."""

    def __init__(self, legs: Legs) -> None:
        self.heads = np.flatnonzero(legs.leg_of == NONE)
        self.call_of = np.full(len(legs.leg_of), NONE)
        self.call_of[self.heads] = np.arange(len(self.heads))
        later = np.flatnonzero(legs.leg_of >= 0)
        self.call_of[later] = self.call_of[legs.leg_of[later]]
        later = later[self.call_of[later] != NONE]
        self.later = later[np.argsort(legs.time_s[later], kind="stable")]
        if lost := int((self.call_of == NONE).sum()):
            _log.warning("legs left out, as leg_of names no first leg: %s", f"{lost:,}")

    def first(self, has: Flags) -> Integers:
        """The row of each call's first leg that has something, or else of its first leg."""
        return self._rows(self.later[has[self.later] & ~has[self.heads[self.call_of[self.later]]]])

    def last(self, has: Flags) -> Integers:
        return self._rows(self.later[has[self.later]][::-1])

    def _rows(self, preferred: Integers) -> Integers:
        rows = self.heads.copy()
        calls, places = np.unique(self.call_of[preferred], return_index=True)
        rows[calls] = preferred[places]
        return rows


def _codes_of(callers: Labels, names: frozenset[str]) -> dict[str, int]:
    codes = codes_among(callers.names, names)
    if unknown := names - codes.keys():
        raise UsageError(f"--exclude: no such caller: {', '.join(map(repr, sorted(unknown)))}")
    return codes


def _in_period(time_s: Floats, clock_s: Floats, options: ReportOptions) -> Flags:
    def after_s(limit: datetime) -> Floats:
        if limit.tzinfo:
            return time_s - limit.timestamp()
        return clock_s - (limit - EPOCH).total_seconds()

    chosen = np.ones(len(time_s), bool)
    if options.start:
        chosen &= after_s(options.start) >= 0
    if options.beyond:
        chosen &= after_s(options.beyond) < 0
    return chosen


def _follows(legs: Legs, wholes: _Wholes, order: Integers, caller: Labels) -> Integers:
    """For each call in `order`, the place there of the call that it is a redial of."""
    own = np.arange(len(order))
    named = np.full(len(order), NONE)
    if legs.callback_of is not None:
        named = legs.callback_of[wholes.heads[order]]
    place_of = np.full(len(wholes.heads) + 1, NONE)
    place_of[order] = own
    before = np.where(named == LOST, NONE, place_of[wholes.call_of[named.clip(0)]])
    is_theirs = (named != NONE) & (before != NONE) & (before != own)
    is_theirs &= caller.codes[before] == caller.codes
    if lost := int(((named != NONE) & ~is_theirs).sum()):
        _log.warning(
            "redials counted as plain calls, as callback_of names no other call of theirs: %s",
            f"{lost:,}",
        )
    return np.where(is_theirs, before, NONE)


def _runs(follows: Integers) -> Integers:
    later, size = np.flatnonzero(follows != NONE), len(follows)
    links = coo_array((np.ones(len(later), bool), (later, follows[later])), (size, size))
    runs: Integers = connected_components(links, directed=False)[1]
    return runs
