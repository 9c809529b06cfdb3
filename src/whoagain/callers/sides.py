"""Which side of a stereo call is the caller's? The other holds the voices that recur.

How often a voice is heard would mistake a frequent caller for an agent. What marks an agent is how
many different people they talk to.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_USUAL_SIDE_WEIGHT = 3.0  # against the log ratio of two voices' numbers of partners
_AGENT_PARTNERS = 3


@dataclass(frozen=True)
class Sides:
    """The caller's channel for each call, or None where only an agent speaks."""

    channels: list[int | None]
    guessed: bool


def callers_sides(calls: Sequence[Mapping[int, int]]) -> Sides:
    """Each call maps its channels with a voice, 1 or 2 or both, to the number of that voice."""
    dialogues = [(call[1], call[2]) for call in calls if len(call) == 2]
    partners: dict[int, set[int]] = defaultdict(set)
    for left, right in dialogues:
        partners[left].add(right)
        partners[right].add(left)

    def left_is_caller(left: int, right: int) -> float:
        return math.log(len(partners[right]) / len(partners[left]))

    # Most systems keep the caller on one side; some swap by the direction of the call.
    votes = [math.copysign(1, odds) for pair in set(dialogues) if (odds := left_is_caller(*pair))]
    usual = _USUAL_SIDE_WEIGHT * (sum(votes) / (len(votes) + 1)) ** 3

    def choice(left: int, right: int) -> int:
        return 1 if left_is_caller(left, right) + usual >= 0 else 2

    agents = {pair[2 - choice(*pair)] for pair in dialogues}
    agents = {voice for voice in agents if len(partners[voice]) >= _AGENT_PARTNERS}
    channels = [
        choice(call[1], call[2])
        if len(call) == 2
        else next((channel for channel, voice in call.items() if voice not in agents), None)
        for call in calls
    ]
    return Sides(channels, guessed=bool(dialogues) and not votes)
