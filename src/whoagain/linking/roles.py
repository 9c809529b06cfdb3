"""Find the caller and the agent among the voices that each recording holds."""

from __future__ import annotations

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from whoagain.linking.callers import PairEvidence, adapted_evidence
from whoagain.linking.calls import Recording
from whoagain.records import MIX, Embedding, Skipped, Utterance

if TYPE_CHECKING:
    from whoagain.linking.parties import Heard
    from whoagain.records import Integers
    from whoagain.scoring.calibration import Calibration


_TURN_PAUSE_S = 1.0
_GUESSED = {
    False: "No voice recurs enough to show which channel is the agent's, so the left is taken "
    "for the caller's. Name it with --channel.",
    True: "No voice recurs enough to show who the agent is, so whoever speaks first is taken for "
    "the agent. Give a sample of their voice with --agent.",
}


_USUAL_SIDE_WEIGHT = 3.0  # against the log ratio of two voices' numbers of partners
_AGENT_PARTNERS = 3
_KNOWN_LOG_RATIO = 20.0
_MAX_COMPANY_LOG_RATIO = 3.0
_ROUNDS = 3


_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallerVoice:
    """`turns` say when the caller and the agent speak, in a call that has both."""

    channel: int
    embedding: Embedding
    agent: str | None = None
    turns: tuple[Utterance, ...] = ()


def caller_voices(
    heard: Mapping[Recording, Heard], agents: Mapping[Embedding, str], calibration: Calibration
) -> dict[Recording, CallerVoice | Skipped]:
    """`agents` are the user's samples, with their names."""
    outcomes = {recording: _sole_voice(own) for recording, own in heard.items()}
    shared = {
        recording: own
        for recording, own in heard.items()
        if own.embeddings and (len(own.voices) > 1 or own.mixed)
    }
    if not shared:
        return outcomes
    embeddings = [*agents, *(each for own in shared.values() for each in own.embeddings.values())]
    evidence, groups = adapted_evidence(embeddings, calibration)
    numbers = dict(zip(embeddings, groups.tolist(), strict=True))
    names = {numbers[sample]: name for sample, name in agents.items()}
    known, unused = set(names), (f"agent-{number:02}" for number in count(1))
    alike = _alike_samples(evidence, groups, list(agents.values()))
    for mixed in (False, True):
        calls = {recording: own for recording, own in shared.items() if own.mixed == mixed}
        voices = [
            {side: numbers[each] for side, each in own.embeddings.items()} for own in calls.values()
        ]
        hints = [
            {
                side: own.agent_log_ratios.get(side, 0.0) + alike.get(voice, ("", 0.0))[1]
                for side, voice in sides.items()
            }
            for own, sides in zip(calls.values(), voices, strict=True)
        ]
        found = caller_channels(voices, known, hints)
        if found.guessed:
            _logger.warning(_GUESSED[mixed])
        elif calls and not mixed:
            counts = Counter(found.channels)
            _logger.info("stereo calls with the caller left: %s, right: %s", counts[1], counts[2])
        for (recording, own), sides, side in zip(
            calls.items(), voices, found.channels, strict=True
        ):
            if side is None:
                outcomes[recording] = Skipped("only the agent speaks")
                continue
            # A mono call may have been cut in two where there was only one voice.
            callers = [each for each in sides if sides[each] == sides[side] and mixed] or [side]
            others = sorted(sides.keys() - callers, key=lambda each: own.spans_s[each][0])
            if others and (agent := sides[others[0]]) not in names:
                names[agent] = alike[agent][0] if agent in alike else next(unused)
            outcomes[recording] = CallerVoice(
                MIX if mixed else side,
                _pooled([own.embeddings[each] for each in callers]),
                names[sides[others[0]]] if others else None,
                _turns(own, callers) if others else (),
            )
    return outcomes


def _alike_samples(
    evidence: PairEvidence, groups: Integers, names: Sequence[str]
) -> dict[int, tuple[str, float]]:
    """For each voice that is more likely than not a sample's: the name, and the log odds.

    The samples are the first prints. An agent is far likelier to be one of them than a caller is
    to have called before, so this asks for less than a link does.
    """
    if not names:
        return {}
    profiles = evidence.voices.profiles(groups)
    ratios = profiles.log_ratios(evidence.voices[np.arange(len(names))], evidence.calibration)
    odds = ratios.max(axis=1) - np.log(len(names))
    return {
        int(voice): (names[ratios[voice].argmax()], float(odds[voice]))
        for voice in np.flatnonzero(odds > 0)
    }


def _sole_voice(heard: Heard) -> CallerVoice | Skipped:
    channel, voice = next(iter(heard.voices.items()))
    return voice if isinstance(voice, Skipped) else CallerVoice(channel, voice)


def _pooled(embeddings: list[Embedding]) -> Embedding:
    if len(embeddings) == 1:
        return embeddings[0]
    seconds = [each.speech_s for each in embeddings]
    vector = np.average([each.vector for each in embeddings], axis=0, weights=seconds)
    unit = (vector / np.linalg.norm(vector)).astype(embeddings[0].vector.dtype)
    return Embedding(unit, embeddings[0].encoder, sum(seconds))


def _turns(heard: Heard, callers: list[int]) -> tuple[Utterance, ...]:
    spans = sorted(
        (start_s, end_s, "caller" if side in callers else "agent")
        for side, own in heard.spans_s.items()
        for start_s, end_s in own
    )
    turns: list[tuple[float, float, str]] = []
    for start_s, end_s, role in spans:
        if turns and turns[-1][2] == role and start_s - turns[-1][1] < _TURN_PAUSE_S:
            start_s = turns.pop()[0]
        turns.append((start_s, end_s, role))
    return tuple(Utterance("", role, start_s, end_s) for start_s, end_s, role in turns)


@dataclass(frozen=True)
class Sides:
    """The caller's side for each call, or None where only an agent speaks."""

    channels: list[int | None]
    guessed: bool


def caller_channels(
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
