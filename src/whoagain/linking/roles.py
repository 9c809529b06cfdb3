"""Which of a call's speakers is the caller, and which agent they speak to."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Final, Literal, get_args

import numpy as np

from whoagain.arrays import Integers
from whoagain.audio.pair import Pair
from whoagain.clustering.linkage import LinkConstraints, Statement
from whoagain.linking.agents import some_of
from whoagain.linking.callers import PairEvidence, adapted_evidence
from whoagain.linking.calls import CallFile
from whoagain.linking.history import History
from whoagain.linking.parties import Parties
from whoagain.linking.sides import Layout, caller_sides
from whoagain.parameters import ROLES
from whoagain.records import MIX, Embedding, Skipped, Speaker, Utterance
from whoagain.scoring.calibration import Calibration

ALONE: Final = "alone"
"""In place of a layout: a mono recording that is taken for the caller's alone."""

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
    """`agent` names the other party, if there is one, and `turns` say when each of them speaks.

    Where there was a choice, the caller is on `side` of the call's `layout`, unless `guessed`.
    """

    caller: Speaker
    agent: str | None = None
    turns: tuple[Utterance, ...] = ()
    agent_speaker: Speaker | None = None
    layout: Layout | Literal["alone"] | None = None
    side: int | None = None
    guessed: bool = False


def assign_roles(
    calls: Mapping[CallFile, Parties | Skipped],
    agents: Mapping[Embedding, str],
    calibration: Calibration,
    history: History,
) -> tuple[dict[CallFile, Roles | Skipped], dict[int, int]]:
    """Also the caller's side in those earlier calls where it is now sure.

    `agents` are the user's samples, with their names.
    """
    outcomes = {
        file: own if isinstance(own, Skipped) else _unopposed(file, own)
        for file, own in calls.items()
    }
    spoken = {file: own for file, own in calls.items() if isinstance(own, Parties)}
    sided = {file: own for file, own in spoken.items() if own.has_sides}
    if not (sided or (spoken and (agents or history.calls))):
        return outcomes, {}
    voices = _Voices(spoken.values(), agents, calibration, history)
    callers = {file: next(iter(own.speakers)) for file, own in spoken.items()}
    settled = {}
    for layout in get_args(Layout):
        alike = {file: own for file, own in sided.items() if _layout(file, own) == layout}
        earlier = {key: own.parties for key, own in history.calls.items() if own.layout == layout}
        every = [*alike.values(), *earlier.values()]
        numbers, hints = [*map(voices.numbers, every)], [*map(voices.hints, every)]
        found = caller_sides(numbers, voices.sampled, hints, layout, history.sides.get(layout, ()))
        for (file, own), side, sure in zip(alike.items(), found.sides, found.sure, strict=False):
            outcomes[file] = (
                replace(voices.roles(own, side), layout=layout, side=side, guessed=not sure)
                if side
                else Skipped("only the agent speaks")
            )
            callers[file] = side or callers[file]
        for place, key in enumerate(earlier, len(alike)):
            if found.sure[place] and (side := found.sides[place]):
                settled[key] = side
        if guessed := [file.path.name for file in compress(alike, found.guessed)]:
            _logger.warning(_GUESSED[layout], len(guessed), some_of(guessed))
        elif alike and layout == "channels":
            counts = Counter(found.sides[: len(alike)])
            _logger.info("stereo calls with the caller left: %s, right: %s", counts[1], counts[2])
    _report_mixed({file: outcomes[file] for file, own in sided.items() if own.is_mixed})
    if doubted := [
        file.path.name
        for file, side in callers.items()
        if isinstance(outcomes[file], Roles) and voices.is_agent(spoken[file].speakers[side])
    ]:
        _logger.warning(
            "calls whose caller sounds like an agent: %s (%s)", len(doubted), some_of(doubted)
        )
    return outcomes, settled


def _unopposed(file: CallFile, call: Parties) -> Roles:
    """Of a call with one track: a mono recording, or the channel that the user named."""
    caller = next(iter(call.speakers.values()))
    if caller.channel == MIX:
        return Roles(caller, layout=ALONE)
    return Roles(caller, layout=_layout(file, call), side=caller.channel)


def _layout(file: CallFile, call: Parties) -> Layout:
    return "mixed" if call.is_mixed else "directions" if isinstance(file.path, Pair) else "channels"


class _Voices:
    """The speakers of all the calls, clustered, so that each voice has a number."""

    def __init__(
        self,
        calls: Collection[Parties],
        agents: Mapping[Embedding, str],
        calibration: Calibration,
        history: History,
    ) -> None:
        earlier = history.calls.values()
        every = [*(each.parties for each in earlier), *calls]
        spoken = (each.embedding for call in every for each in call.speakers.values())
        places = {embedding: place for place, embedding in enumerate([*agents, *spoken])}
        # The parties of one call share a line, which can make them seem one voice in the archive.
        stated = [
            Statement(*([places[call.speakers[side].embedding]] for side in call.distinct))
            for call in every
            if call.distinct
        ]
        by_name = defaultdict[str, list[int]](list)
        for each in earlier:
            by_name[each.agent].append(places[each.agent_voice])
        stated += map(Statement, by_name.values())
        names = dict(enumerate(agents.values()))
        is_bound = stated or len(set(names.values())) > 1
        constraints = LinkConstraints.of(len(places), stated, names) if is_bound else None
        evidence, groups = adapted_evidence([*places], calibration, constraints)
        self._numbers = dict(zip(places, groups.tolist(), strict=True))
        self._uses = np.bincount(groups)
        self.sampled = {self._numbers[sample] for sample in agents}
        self._likely = _likely_samples(evidence, groups, [*agents.values()])
        sure = [each for each in earlier if not each.guessed]
        self._agents = self.sampled | {self._numbers[each.agent_voice] for each in sure}
        # Channels have their usual side to go by, and a wrong one must not confirm itself here.
        self._recalled = {self._numbers[e.agent_voice] for e in sure if e.layout == "mixed"}
        self._ids, self._sample_names = history.agent_ids, set(agents.values())
        # If two ids turn out to be one voice, that with more calls lasts, or else the older.
        lasting = sorted(by_name, key=lambda name: (len(by_name[name]), -by_name[name][0]))
        self._names = {int(groups[by_name[name][0]]): name for name in lasting}
        samples = {self._numbers[sample]: name for sample, name in agents.items()}
        # Of two voices that are each a little like a sample, one is somebody else.
        heard = set(groups[len(agents) :].tolist())
        taken = {name for voice, name in (self._names | samples).items() if voice in heard}
        for voice, (name, odds) in sorted(self._likely.items(), key=lambda each: -each[1][1]):
            if voice in heard and (name not in taken or odds >= ROLES.sure_sample_log_odds):
                self._names[voice] = name
                taken.add(name)
        self._names |= samples

    def numbers(self, call: Parties) -> dict[int, int]:
        return {side: self._numbers[each.embedding] for side, each in call.speakers.items()}

    def hints(self, call: Parties) -> dict[int, float]:
        """For each side, the log ratio of its being the agent, by words, samples and history."""
        return {
            side: call.agent_log_ratios.get(side, 0.0)
            + self._likely.get(voice, ("", 0.0))[1]
            + ROLES.earlier_agent_log_ratio * (voice in self._recalled)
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
            self._names[agent] = self._ids.new(self._sample_names)
        self._agents.add(agent)
        turns = _turns(caller, [call.speakers[each] for each in others])
        return Roles(caller, self._names[agent], turns, call.speakers[others[0]])

    def is_agent(self, speaker: Speaker) -> bool:
        """In a sample, an earlier call, or any call whose `roles` have been given."""
        return self._numbers[speaker.embedding] in self._agents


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
