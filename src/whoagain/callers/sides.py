"""Which side of a call is the caller's? The other holds the voices that recur.

How often a voice is heard would mistake a frequent caller for an agent. What marks an agent is how
many different people they talk to, and that those people are callers.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

_USUAL_SIDE_WEIGHT = 3.0  # against the log ratio of two voices' numbers of partners
_AGENT_PARTNERS = 3
_KNOWN_LOG_RATIO = 20.0
_MAX_COMPANY_LOG_RATIO = 3.0
_ROUNDS = 3


@dataclass(frozen=True)
class Sides:
    """The caller's side for each call, or None where only an agent speaks."""

    channels: list[int | None]
    guessed: bool


def callers_sides(
    calls: Sequence[Mapping[int, int]],
    known_agents: Collection[int] = (),
    hints: Sequence[Mapping[int, float]] = (),
) -> Sides:
    """Each call maps its sides with a voice, from 1, to the number of that voice.

    `hints` has, for each call, the log ratios of other evidence that a side is the agent's.
    """
    partners: dict[int, set[int]] = defaultdict(set)
    for call in calls:
        for voice in call.values():
            partners[voice].update(set(call.values()) - {voice})
    by_voice = _agentness(partners, known_agents)
    agentness = [
        {side: by_voice[voice] + hint.get(side, 0.0) for side, voice in call.items()}
        for call, hint in zip(calls, hints or [{}] * len(calls), strict=True)
    ]
    # Most systems keep the caller on one side; some swap by the direction of the call.
    leads = {
        (call[1], call[2]): own[2] - own[1]
        for call, own in zip(calls, agentness, strict=True)
        if call.keys() >= {1, 2} and call[1] != call[2]
    }
    votes = [math.copysign(1, lead) for lead in leads.values() if lead]
    usual = _USUAL_SIDE_WEIGHT * (sum(votes) / (len(votes) + 1)) ** 3
    chosen = [
        min(own, key=lambda side: (own[side] - usual * (side == 1), side)) for own in agentness
    ]

    opposite = {
        voice
        for call, side in zip(calls, chosen, strict=True)
        for voice in call.values()
        if voice != call[side] and len(partners[voice]) >= _AGENT_PARTNERS
    }
    channels = [
        None
        if call[side] in known_agents or (len({*call.values()}) == 1 and call[side] in opposite)
        else side
        for call, side in zip(calls, chosen, strict=True)
    ]
    return Sides(channels, guessed=bool(leads) and not votes)


def _agentness(partners: Mapping[int, set[int]], known: Collection[int]) -> dict[int, float]:
    """A frequent caller meets many agents too. But each of them outranks their other partners."""
    alone = {
        voice: math.log(len(own) or 1) + _KNOWN_LOG_RATIO * (voice in known)
        for voice, own in partners.items()
    }
    leads = {(voice, other): 0.0 for voice, own in partners.items() for other in own}

    def standing(voice: int, total: float) -> float:
        return alone[voice] + max(-_MAX_COMPANY_LOG_RATIO, min(total, _MAX_COMPANY_LOG_RATIO))

    totals = dict.fromkeys(partners, 0.0)
    for _ in range(_ROUNDS):
        # A pair is judged by the other partners of each, or it would confirm itself.
        apart = {pair: standing(pair[0], totals[pair[0]] - lead) for pair, lead in leads.items()}
        leads = {pair: math.tanh((own - apart[pair[::-1]]) / 2) for pair, own in apart.items()}
        totals = {voice: sum(leads[voice, each] for each in own) for voice, own in partners.items()}
    return {voice: standing(voice, total) for voice, total in totals.items()}
