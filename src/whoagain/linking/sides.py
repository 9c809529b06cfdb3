"""Which side of a call is the caller's, from who talks to whom across the calls.

How often a voice occurs would mistake a frequent caller for an agent. What shows an agent is how
many different people they talk to, and that those people are callers.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

from whoagain.parameters import ROLES

Layout = Literal["channels", "directions", "mixed"]


@dataclass(frozen=True)
class CallerSides:
    """The caller's side for each call, or None where only an agent speaks.

    `guessed` marks the calls in which too little speaks for that side. In the `sure` ones a voice
    or the other calls' sides plainly do, and later calls may go by them.
    """

    sides: list[int | None]
    guessed: list[bool]
    sure: list[bool]


def caller_sides(
    calls: Sequence[Mapping[int, int]],
    known_agents: Collection[int] = (),
    hints: Sequence[Mapping[int, float]] = (),
    layout: Layout = "channels",
    earlier: Sequence[int] = (),
) -> CallerSides:
    """Each call maps its sides with a voice, from 1, to the number of that voice.

    `hints` has, for each call, the log ratios of other evidence that a side is the agent's.
    `earlier` are the caller's sides in earlier calls.
    """
    hints = hints or [{}] * len(calls)
    partners: dict[int, set[int]] = defaultdict(set)
    for call in calls:
        for voice in call.values():
            partners[voice].update(set(call.values()) - {voice})
    by_voice = _agentness(partners, known_agents)
    agentness = [
        {side: by_voice[voice] + hint.get(side, 0.0) for side, voice in call.items()}
        for call, hint in zip(calls, hints, strict=True)
    ]
    is_plain = [
        any(hint.values())
        or any(v in known_agents or len(partners[v]) >= ROLES.agent_partners for v in call.values())
        for call, hint in zip(calls, hints, strict=True)
    ]
    is_unopposed = [own.get(1, 0) <= own.get(2, 0) for own in agentness]
    if layout == "directions":  # what was received is the caller's, unless the voices are plain
        agentness = [
            own if plain else dict.fromkeys(own, 0.0)
            for own, plain in zip(agentness, is_plain, strict=True)
        ]
    # Most systems keep the caller on one side; some swap by the direction of the call.
    leads = {
        (call[first], call[second]): own[second] - own[first]
        for call, own in zip(calls, agentness, strict=True)
        for first, second in islice(pairwise(sorted(call)), 1)
        if call[first] != call[second]
    }
    votes = [math.copysign(1, lead) for lead in leads.values() if lead]
    usual = _usual([*votes, *_votes(earlier)])
    chosen = [
        min(own, key=lambda side: (own[side] - usual * (side == min(own)), side))
        for own in agentness
    ]

    opposite = {
        voice
        for call, side in zip(calls, chosen, strict=True)
        for voice in call.values()
        if voice != call[side] and len(partners[voice]) >= ROLES.agent_partners
    }
    sides = [
        None
        if call[side] in known_agents or (len({*call.values()}) == 1 and call[side] in opposite)
        else side
        for call, side in zip(calls, chosen, strict=True)
    ]
    if layout == "directions" and usual >= 0:
        sides = [side if 1 in call else None for call, side in zip(calls, sides, strict=True)]
    # Channels keep their order from call to call. Who speaks first does not.
    is_kept = layout == "channels" and is_usual(earlier)
    is_settled = [is_kept or (layout == "channels" and any(is_plain))] * len(calls)
    if layout == "directions":
        is_settled = [own or side != 1 for own, side in zip(is_unopposed, sides, strict=True)]
    guessed = [
        side is not None and len({*call.values()}) > 1 and not (plain or settled)
        for call, side, plain, settled in zip(calls, sides, is_plain, is_settled, strict=True)
    ]
    is_vague = layout == "channels" and abs(usual) < ROLES.sure_usual_side
    sure = [plain or not (own or is_vague) for plain, own in zip(is_plain, guessed, strict=True)]
    return CallerSides(sides, guessed, sure)


def is_usual(sides: Sequence[int]) -> bool:
    """Whether the caller is so steadily on one side that a new call needs no other evidence."""
    return bool(abs(_usual(_votes(sides))) >= ROLES.sure_usual_side)


def _votes(sides: Sequence[int]) -> list[float]:
    return [1 if side == 1 else -1 for side in sides]


def _usual(votes: Sequence[float]) -> float:
    """The log ratio of the first side's being the caller's."""
    return float(ROLES.usual_side_weight * (sum(votes) / (len(votes) + 1)) ** 3)


def _agentness(partners: Mapping[int, set[int]], known: Collection[int]) -> dict[int, float]:
    """A frequent caller meets many agents too. But each of them outranks their other partners."""
    alone = {
        voice: math.log(len(own) or 1) + ROLES.known_log_ratio * (voice in known)
        for voice, own in partners.items()
    }
    leads = {(voice, other): 0.0 for voice, own in partners.items() for other in own}

    def standing(voice: int, total: float) -> float:
        return float(
            alone[voice]
            + max(-ROLES.max_company_log_ratio, min(total, ROLES.max_company_log_ratio))
        )

    totals = dict.fromkeys(partners, 0.0)
    for _ in range(ROLES.rounds):
        # A pair is judged by the other partners of each, or it would confirm itself.
        apart = {pair: standing(pair[0], totals[pair[0]] - lead) for pair, lead in leads.items()}
        leads = {pair: math.tanh((own - apart[pair[::-1]]) / 2) for pair, own in apart.items()}
        totals = {voice: sum(leads[voice, each] for each in own) for voice, own in partners.items()}
    return {voice: standing(voice, total) for voice, total in totals.items()}
