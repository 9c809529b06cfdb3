"""Give each agent an id that nobody else has, and point out callers who may be agents."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

from whoagain.linking.result import LinkedCall
from whoagain.parameters import AGENTS

_AGENT_ID = re.compile(r"agent-(\d{1,9})")
_NAMED = 3

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AgentIds:
    """`next_number` never repeats."""

    next_number: Callable[[], int] = field(default_factory=lambda: count(1).__next__)

    def new(self, taken: Collection[str]) -> str:
        """`taken` are the names of the user's samples."""
        while (name := f"agent-{self.next_number():02}") in taken:
            pass
        return name


def highest_number(names: Iterable[str | None]) -> int:
    return max(
        (int(id_[1]) for each in names if (id_ := _AGENT_ID.fullmatch(each or ""))), default=0
    )


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + ", ..." * (len(names) > _NAMED)


def warn_of_agents(
    rows: Iterable[LinkedCall],
    caller_alone: bool,
    among: Collection[str | None] | None = None,
    total: int | None = None,
) -> None:
    """Where no second party was heard, only the pattern of their calls can betray an agent.

    `caller_alone` is the user's word that the recordings hold nobody else. Given `among`,
    only those callers are named. `total` counts all the calls, if `rows` are only some.
    """
    by_caller = defaultdict(list)
    for row in rows:
        if row.caller and not row.leg_of:
            by_caller[row.caller].append(row)
    unopposed = {
        caller: 0 if caller_alone else sum(row.agent is None for row in own)
        for caller, own in by_caller.items()
    }
    half = (total or sum(map(len, by_caller.values()))) / 2
    is_busy = sum(calls for calls in unopposed.values() if calls >= AGENTS.busy_calls) > half

    def is_suspect(caller: str) -> bool:
        numbers = [row.call.number for row in by_caller[caller] if row.call.number]
        calls = unopposed[caller]
        return bool(
            len(set(numbers)) >= max(AGENTS.many_numbers, len(numbers) / 2)
            or calls > max(half, AGENTS.few_calls)
            or (is_busy and calls >= AGENTS.busy_calls)
        )

    suspects = [
        each
        for each in by_caller
        if each in (by_caller if among is None else among) and is_suspect(each)
    ]
    if suspects:
        suspects.sort(key=lambda each: -len(by_caller[each]))
        _logger.warning(
            "repeat callers who may be agents, having most of the calls or many numbers: %s (%s). "
            "If they are, correct --channel, or give --mono mixed or --agent",
            len(suspects),
            some_of(suspects),
        )
