"""Which of a call's speakers is the caller, and which the agent.

How often a voice occurs would mistake a frequent caller for an agent. What shows an agent is how
many different people they talk to, and that those people are callers.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice, pairwise
from typing import Literal, get_args

import numpy as np

from whoagain.arrays import Integers
from whoagain.audio.pair import Pair
from whoagain.clustering.linkage import LinkConstraints, Statement
from whoagain.linking.agents import AgentIds, some_of
from whoagain.linking.callers import PairEvidence, adapted_evidence
from whoagain.linking.calls import CallFile
from whoagain.linking.parties import Parties
from whoagain.parameters import ROLES
from whoagain.records import Embedding, Skipped, Speaker, Utterance
from whoagain.scoring.calibration import Calibration

Layout = Literal["channels", "directions", "mixed"]

_GUESSED = {
    "channels": "calls in which no voice recurs enough to show which channel is the agent's: "
    "%s (%s). Where none recurs, the first is taken for the caller's. Name it with --channel",
    "directions": "calls in which the voice that recurs is in the received direction: %s (%s). It "
    "is taken for the caller's. If it is an agent's, give --channel right",
    "mixed": "calls in which no voice recurs enough to show who the agent is: %s (%s). Where none "
    "recurs, whoever speaks first is taken for the agent. Give their voice with --agent",
}

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Roles:
    """`agent` names the other party, if there is one, and `turns` say when each of them speaks."""

    caller: Speaker
    agent: str | None = None
    turns: tuple[Utterance, ...] = ()


def assign_roles(
    calls: Mapping[CallFile, Parties | Skipped],
    agents: Mapping[Embedding, str],
    calibration: Calibration,
    ids: AgentIds,
) -> dict[CallFile, Roles | Skipped]:
    """`agents` are the user's samples, with their names."""
    outcomes = {
        file: own if isinstance(own, Skipped) else Roles(next(iter(own.speakers.values())))
        for file, own in calls.items()
    }
    spoken = {file: own for file, own in calls.items() if isinstance(own, Parties)}
    sided = {file: own for file, own in spoken.items() if own.has_sides}
    if not (sided or (spoken and (agents or ids.heard))):
        return outcomes
    voices = _Voices(spoken.values(), agents, calibration, ids)
    callers = {file: next(iter(own.speakers)) for file, own in spoken.items()}
    for layout in get_args(Layout):
        alike = {file: own for file, own in sided.items() if _layout(file, own) == layout}
        numbers = [*map(voices.numbers, alike.values())]
        found = caller_sides(numbers, voices.sampled, [*map(voices.hints, alike.values())], layout)
        for (file, own), side in zip(alike.items(), found.sides, strict=True):
            outcomes[file] = voices.roles(own, side) if side else Skipped("only the agent speaks")
            callers[file] = side or callers[file]
        if guessed := [file.path.name for file in compress(alike, found.guessed)]:
            _logger.warning(_GUESSED[layout], len(guessed), some_of(guessed))
        elif alike and layout == "channels":
            counts = Counter(found.sides)
            _logger.info("stereo calls with the caller left: %s, right: %s", counts[1], counts[2])
    _report_mixed({file: outcomes[file] for file, own in sided.items() if own.is_mixed})
    voices.remember_agents()
    if doubted := [
        file.path.name
        for file, side in callers.items()
        if isinstance(outcomes[file], Roles) and voices.is_agent(spoken[file].speakers[side])
    ]:
        _logger.warning(
            "calls whose caller sounds like an agent: %s (%s)", len(doubted), some_of(doubted)
        )
    return outcomes


def _layout(file: CallFile, call: Parties) -> Layout:
    return "mixed" if call.is_mixed else "directions" if isinstance(file.path, Pair) else "channels"


class _Voices:
    """The speakers of all the calls, clustered, so that each voice has a number."""

    def __init__(
        self,
        calls: Collection[Parties],
        agents: Mapping[Embedding, str],
        calibration: Calibration,
        ids: AgentIds,
    ) -> None:
        spoken = (each.embedding for call in calls for each in call.speakers.values())
        named = {**agents, **ids.heard}
        places = {embedding: place for place, embedding in enumerate([*named, *spoken])}
        # The parties of one call share a line, which can make them seem one voice in the archive.
        apart = [
            Statement(*([places[call.speakers[side].embedding]] for side in call.distinct))
            for call in calls
            if call.distinct
        ]
        names = dict(enumerate(named.values()))
        is_bound = apart or len(set(names.values())) > 1
        constraints = LinkConstraints.of(len(places), apart, names) if is_bound else None
        evidence, groups = adapted_evidence([*places], calibration, constraints)
        self._numbers = dict(zip(places, groups.tolist(), strict=True))
        self._uses = np.bincount(groups)
        self._names = {self._numbers[sample]: name for sample, name in named.items()}
        self.sampled = {self._numbers[sample] for sample in agents}
        self._likely = _likely_samples(evidence, groups, [*agents.values()])
        self._ids, self._sample_names = ids, set(agents.values())
        self._answered = defaultdict[int, dict[int, Embedding]](dict)  # by agent, then by caller
        # Of two voices that are each a little like a sample, one is somebody else.
        heard = set(groups[len(named) :].tolist())
        taken = {name for voice, name in self._names.items() if voice in heard}
        self._namesakes = {}
        for voice, (name, odds) in sorted(self._likely.items(), key=lambda each: -each[1][1]):
            if voice in heard and (name not in taken or odds >= ROLES.sure_sample_log_odds):
                self._namesakes[voice] = name
                taken.add(name)

    def numbers(self, call: Parties) -> dict[int, int]:
        return {side: self._numbers[each.embedding] for side, each in call.speakers.items()}

    def hints(self, call: Parties) -> dict[int, float]:
        """For each side, the log ratio of its being the agent, by its words and the samples."""
        return {
            side: call.agent_log_ratios.get(side, 0.0) + self._likely.get(voice, ("", 0.0))[1]
            for side, voice in self.numbers(call).items()
        }

    def roles(self, call: Parties, side: int) -> Roles:
        numbers = self.numbers(call)
        # A mono call may have been cut in two where there was only one voice. If its own audio
        # leaves that open, it takes a voice that is in other calls too to show that there are two.
        if (
            call.is_mixed
            and not call.distinct
            and all(self._uses[n] == 1 for n in numbers.values())
        ):
            return Roles(_pooled([*call.speakers.values()]))
        own = [each for each in numbers if call.is_mixed and numbers[each] == numbers[side]] or [
            side
        ]
        caller = _pooled([call.speakers[each] for each in own])
        others = sorted(numbers.keys() - own, key=lambda each: call.speakers[each].turns[0])
        if not others:
            return Roles(caller)
        if (agent := numbers[others[0]]) not in self._names:
            self._names[agent] = self._namesakes.get(agent) or self._ids.new(self._sample_names)
        self._answered[agent][numbers[side]] = call.speakers[others[0]].embedding
        turns = _turns(caller, [call.speakers[each] for each in others])
        return Roles(caller, self._names[agent], turns)

    def is_agent(self, speaker: Speaker) -> bool:
        """In a sample, or in any call whose `roles` have been given."""
        return self._numbers[speaker.embedding] in self._names

    def remember_agents(self) -> None:
        for voice, own in self._answered.items():
            if len(own) >= ROLES.agent_partners and self._names[voice] not in self._sample_names:
                self._ids.remember(self._names[voice], own.values())


def _likely_samples(
    evidence: PairEvidence, groups: Integers, names: Sequence[str]
) -> dict[int, tuple[str, float]]:
    """For each voice that is more likely than not a sample's: the name, and the log odds.

    The samples are the first embeddings. An agent is far likelier to be one of them than a caller
    is to have called before, so this asks for less than a link does.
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


def _pooled(speakers: Sequence[Speaker]) -> Speaker:
    first = speakers[0]
    if len(speakers) == 1:
        return first
    seconds = [each.speech_s for each in speakers]
    vector = np.average([each.embedding.vector for each in speakers], axis=0, weights=seconds)
    unit = (vector / np.linalg.norm(vector)).astype(first.embedding.vector.dtype)
    turns = tuple(sorted(turn for each in speakers for turn in each.turns))
    return Speaker(
        replace(first.embedding, vector=unit, speech_s=sum(seconds)), first.channel, turns
    )


def _turns(caller: Speaker, agents: Iterable[Speaker]) -> tuple[Utterance, ...]:
    spans = [(*turn, "caller") for turn in caller.turns]
    spans += [(*turn, "agent") for each in agents for turn in each.turns]
    turns: list[tuple[float, float, str]] = []
    for start_s, end_s, role in sorted(spans):
        if turns and turns[-1][2] == role and start_s - turns[-1][1] < ROLES.turn_pause_s:
            start_s, before_s, _ = turns.pop()
            end_s = max(end_s, before_s)
        turns.append((start_s, end_s, role))
    return tuple(Utterance("", role, start_s, end_s) for start_s, end_s, role in turns)


def _report_mixed(outcomes: Mapping[CallFile, Roles | Skipped]) -> None:
    found = {file: own for file, own in outcomes.items() if isinstance(own, Roles)}
    whole = [file.path.name for file, own in found.items() if own.agent is None]
    if separated := len(found) - len(whole):
        _logger.info("mono calls in which the caller was separated from the agent: %s", separated)
    if whole:
        _logger.warning(
            "mono calls that could not be separated into caller and agent: %s (%s). All their "
            "speech is taken for the caller's",
            len(whole),
            some_of(whole),
        )


@dataclass(frozen=True)
class CallerSides:
    """The caller's side for each call, or None where only an agent speaks.

    `guessed` marks the calls in which too little speaks for that side.
    """

    sides: list[int | None]
    guessed: list[bool]


def caller_sides(
    calls: Sequence[Mapping[int, int]],
    known_agents: Collection[int] = (),
    hints: Sequence[Mapping[int, float]] = (),
    layout: Layout = "channels",
) -> CallerSides:
    """Each call maps its sides with a voice, from 1, to the number of that voice.

    `hints` has, for each call, the log ratios of other evidence that a side is the agent's.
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
    usual = ROLES.usual_side_weight * (sum(votes) / (len(votes) + 1)) ** 3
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
    is_settled = [layout == "channels" and any(is_plain)] * len(calls)
    if layout == "directions":
        is_settled = [own or side != 1 for own, side in zip(is_unopposed, sides, strict=True)]
    guessed = [
        side is not None and len({*call.values()}) > 1 and not (plain or settled)
        for call, side, plain, settled in zip(calls, sides, is_plain, is_settled, strict=True)
    ]
    return CallerSides(sides, guessed)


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
