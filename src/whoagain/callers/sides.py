"""Which side of a call is the caller's? The other holds the voices that recur.

How often a voice is heard would mistake a frequent caller for an agent. What marks an agent is how
many different people they talk to.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

_USUAL_SIDE_WEIGHT = 3.0  # against the log ratio of two voices' numbers of partners
_AGENT_PARTNERS = 3
_KNOWN_LOG_RATIO = 20.0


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
    agentness = [
        {
            side: math.log(len(partners[voice]) or 1)
            + _KNOWN_LOG_RATIO * (voice in known_agents)
            + hint.get(side, 0.0)
            for side, voice in call.items()
        }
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
