"""Find the caller and the agent among the voices that each recording holds."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.grouping import Evidence, adapted_evidence
from whoagain.callers.options import MIX
from whoagain.callers.recordings import Recording, Skipped
from whoagain.callers.sides import callers_sides
from whoagain.records import Utterance, Voiceprint

if TYPE_CHECKING:
    from whoagain.callers.voiceprints import Heard
    from whoagain.records import Integers
    from whoagain.signals.voice.comparison import Calibration

_TURN_PAUSE_S = 1.0
_GUESSED = {
    False: "No voice recurs enough to show which channel is the agent's, so the left is taken "
    "for the caller's. Name it with --channel.",
    True: "No voice recurs enough to show who the agent is, so whoever speaks first is taken for "
    "the agent. Give a sample of their voice with --agent.",
}

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallerVoice:
    """`turns` say when the caller and the agent speak, in a call that has both."""

    channel: int
    voiceprint: Voiceprint
    agent: str | None = None
    turns: tuple[Utterance, ...] = ()


def caller_voices(
    heard: Mapping[Recording, Heard], agents: Mapping[Voiceprint, str], calibration: Calibration
) -> dict[Recording, CallerVoice | Skipped]:
    """`agents` are the user's samples, with their names."""
    outcomes = {recording: _sole_voice(own) for recording, own in heard.items()}
    shared = {
        recording: own
        for recording, own in heard.items()
        if own.prints and (len(own.voices) > 1 or own.mixed)
    }
    if not shared:
        return outcomes
    prints = [*agents, *(each for own in shared.values() for each in own.prints.values())]
    evidence, groups = adapted_evidence(prints, calibration)
    numbers = dict(zip(prints, groups.tolist(), strict=True))
    names = {numbers[sample]: name for sample, name in agents.items()}
    known, unused = set(names), (f"agent-{number:02}" for number in count(1))
    alike = _alike_samples(evidence, groups, list(agents.values()))
    for mixed in (False, True):
        calls = {recording: own for recording, own in shared.items() if own.mixed == mixed}
        voices = [
            {side: numbers[each] for side, each in own.prints.items()} for own in calls.values()
        ]
        hints = [
            {
                side: own.agent_log_ratios.get(side, 0.0) + alike.get(voice, ("", 0.0))[1]
                for side, voice in sides.items()
            }
            for own, sides in zip(calls.values(), voices, strict=True)
        ]
        found = callers_sides(voices, known, hints)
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
                _pooled([own.prints[each] for each in callers]),
                names[sides[others[0]]] if others else None,
                _turns(own, callers) if others else (),
            )
    return outcomes


def _alike_samples(
    evidence: Evidence, groups: Integers, names: Sequence[str]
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


def _pooled(prints: list[Voiceprint]) -> Voiceprint:
    if len(prints) == 1:
        return prints[0]
    seconds = [each.speech_s for each in prints]
    vector = np.average([each.vector for each in prints], axis=0, weights=seconds)
    unit = (vector / np.linalg.norm(vector)).astype(prints[0].vector.dtype)
    return Voiceprint(unit, prints[0].encoder, sum(seconds))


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
