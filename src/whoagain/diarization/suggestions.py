"""Suggest names and roles for a conversation's speakers, from what they say.

A name points at whoever says it, whoever spoke before or whoever speaks next, as in
Canseco-Rodriguez et al. (2004). Each mention gives every speaker a log likelihood ratio, these add
up, and the names then compete for the speakers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal

import numpy as np

from whoagain.arrays import Floats
from whoagain.diarization.confidence import is_unreliable
from whoagain.diarization.labels import ANONYMOUS
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.parameters import NAMES, SCENES
from whoagain.records import Transcript, Utterance
from whoagain.text.language import looks_foreign
from whoagain.text.mentions import Mention, Name, find_people
from whoagain.text.roles import two_party_roles

_SHOWN_CHARACTERS = 120
_ROUNDS = 20
_MAX_LOG_ODDS = 30


@dataclass(frozen=True)
class Suggestion:
    """A `name` for the `speaker` of a `conversation`, or their role, such as "Agent".

    `line` supports it best. It is None for the one name of a roster that was left over.
    """

    conversation: str
    speaker: str
    name: str
    kind: Literal["name", "role"]
    line: Utterance | None

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.speaker} may be {self.name}, who is left over on the roster"
        time = "" if self.line.start_s is None else f" at {short_clock(self.line.start_s)}"
        words = shorten(self.line.text, _SHOWN_CHARACTERS, placeholder="...")
        return f'{self.speaker} may be {self.name}: {self.line.speaker} says "{words}"{time}'


def suggest(transcript: Transcript, roster: Sequence[str] = ()) -> list[Suggestion]:
    """At most a name and a role for each speaker who has only a label, such as `Speaker 1`."""
    rows = [row for row in transcript.utterances if row.spoken and row.speaker]
    speakers = Transcript(tuple(rows)).speakers
    if not any(map(ANONYMOUS.fullmatch, speakers)):
        return []
    if are_too_unsure(rows):
        return []
    if not roster and looks_foreign(row.text for row in rows):
        return []  # a capital letter marks a name in few other languages so well
    found = {
        (speaker, kind): Suggestion(transcript.id, speaker, name, kind, line)
        for speaker, name, kind, line in (*_roles(rows), *_names(rows, roster))
    }
    taken = {speaker.casefold() for speaker in speakers}
    return [
        each
        for speaker in filter(ANONYMOUS.fullmatch, speakers)
        for kind in ("name", "role")
        if (each := found.get((speaker, kind))) and each.name.casefold() not in taken
    ]


def are_too_unsure(rows: Sequence[Utterance]) -> bool:
    """Beyond a scene, unreliable labels mix several people, and no one name is right for them."""
    judged = [row for row in rows if row.confidence is not None]
    return len(rows) > SCENES.max_utterances and is_unreliable(judged)


_Found = tuple[str, str, Literal["name", "role"], Utterance | None]


def _roles(rows: Sequence[Utterance]) -> Iterator[_Found]:
    return ((str(line.speaker), role, "role", line) for role, line in two_party_roles(rows).items())


def _names(rows: Sequence[Utterance], roster: Sequence[str]) -> Iterator[_Found]:
    turns = Turns(rows)
    given = [Name.of(each) for each in turns.speakers if not ANONYMOUS.fullmatch(each)]
    people = {
        name: mentions
        for name, mentions in find_people([row.text for row in rows], roster).items()
        if not any(name.fits(each) or each.fits(name) for each in given)
    }
    ratios = {name: np.array([*map(turns.log_ratios, own)]) for name, own in people.items()}
    named = {}
    for is_office in (False, True):
        names = [name for name in people if name.is_office == is_office]
        if not names:
            continue
        log_odds = np.array([_log_odds(people[name], ratios[name], bool(roster)) for name in names])
        alias_odds = NAMES.listed_alias_odds if roster else NAMES.alias_odds
        unnamed_odds = (turns.words / turns.words.mean()).clip(1) ** -NAMES.main_speaker_exponent
        chances = _competed(log_odds, alias_odds, 1 if is_office else unnamed_odds)
        for number, speaker in enumerate(turns.speakers):
            sure = np.flatnonzero(chances[:, number] >= NAMES.min_probability)
            if len(sure):
                # Of "Henry" and "Mr Higgins", the formal one says more.
                best = names[max(sure, key=lambda n: (_is_formal(names[n]), log_odds[n, number]))]
                line = rows[people[best][ratios[best][:, number].argmax()].row]
                yield speaker, best.shown, "role" if is_office else "name", line
                if not is_office:
                    named[speaker] = best.shown
    nameless = [each for each in turns.speakers if ANONYMOUS.fullmatch(each) and each not in named]
    spare = [
        each
        for each in roster
        if each not in named.values() and not any(name.fits(Name.of(each)) for name in given)
    ]
    if len(nameless) == len(spare) == 1 and len(roster) == len(turns.speakers):
        yield nameless[0], spare[0], "name", None


def _is_formal(name: Name) -> bool:
    return bool(name.title) or len(name.words) > 1


def _log_odds(mentions: Sequence[Mention], ratios: Floats, is_listed: bool) -> Floats:
    """(speakers,): that a name is each one's, against that it is none of theirs."""
    present = max(dict(NAMES.present_log_odds)[each.cue] for each in mentions)
    is_direct = np.array([each.cue != "talked_of" for each in mentions])
    present += NAMES.repetition_gain * np.log(max(is_direct.sum(), 1))
    present += NAMES.full_name_gain * any(_is_formal(each.name) for each in mentions)
    if is_listed:
        present = max(present, NAMES.listed_log_odds)
    log_odds: Floats = np.full(ratios.shape[1], present - np.log(ratios.shape[1]))
    for own in (ratios[is_direct], ratios[~is_direct]):
        # Many mentions repeat one exchange, and so one mistake.
        log_odds += own.sum(axis=0) / max(len(own), 1) ** NAMES.repetition_discount
    return log_odds


def _competed(log_odds: Floats, alias_odds: float, unnamed_odds: Floats | float) -> Floats:
    """(names, speakers) probabilities, by belief propagation over the matchings.

    A name is at most one speaker's. A speaker has a second name with `alias_odds`, and none with
    their `unnamed_odds`.
    """
    odds, free = np.exp(log_odds.clip(max=_MAX_LOG_ODDS)), np.ones(log_odds.shape)
    for _ in range(_ROUNDS):
        weighed = odds * free
        claims = odds / (1 + (weighed.sum(axis=1, keepdims=True) - weighed).clip(0))
        rivals = (claims.sum(axis=0) - claims).clip(0)
        free = (1 + alias_odds * rivals) / (unnamed_odds + rivals)
    chances: Floats = odds * free / (1 + (odds * free).sum(axis=1, keepdims=True))
    return chances


class Turns:
    """Who speaks around each row. Speakers are numbered as they appear."""

    def __init__(self, rows: Sequence[Utterance]) -> None:
        self.speakers = Transcript(tuple(rows)).speakers
        numbers = {name: number for number, name in enumerate(self.speakers)}
        labels = np.array([numbers[str(row.speaker)] for row in rows])
        opens = np.diff(labels, prepend=-1) != 0
        self.of_row, self.labels = opens.cumsum() - 1, labels[opens]
        self.edges = np.append(np.flatnonzero(opens), len(rows))
        self.words = np.bincount(labels, [len(row.text.split()) for row in rows]) + 1
        self.first = np.unique(self.labels, return_index=True)[1]
        self.turn_shares = np.bincount(self.labels) / len(self.labels)

    def kind(self, mention: Mention) -> str:
        """An address early in a turn is an answer, and a late one asks for one."""
        turn = self.of_row[mention.row]
        is_early = mention.row - self.edges[turn] < NAMES.edge_rows
        is_late = self.edges[turn + 1] - mention.row <= NAMES.edge_rows
        is_first_turn = turn == self.first[self.labels[turn]]
        if mention.cue == "this_is" and not is_first_turn:
            return "early_handover"  # of somebody else, then
        if mention.cue == "handover" and not is_late:
            return "early_handover"
        if mention.cue != "address" or is_early == is_late:
            return mention.cue
        return "early_address" if is_early else "late_address"

    def candidates(self, mention: Mention) -> Floats:
        """(6, speakers): who may be meant, as the parameter `referents` lists them."""
        turn, count = self.of_row[mention.row], len(self.speakers)
        own, found = self.labels[turn], np.zeros((6, count))
        found[0, own] = 1
        for place, other in ((1, turn - 1), (2, turn + 1)):
            if 0 <= other < len(self.labels):
                found[place, self.labels[other]] = 1
        ahead = 0 if mention.cue == "thanks" else NAMES.nearby_turns
        near = self.labels[max(turn - NAMES.nearby_turns, 0) : turn + ahead + 1]
        found[3] = np.bincount(near, minlength=count) > 0
        found[4] = (self.first > turn) * self.words**NAMES.guest_exponent
        found[5] = 1
        found[3:, own] = 0
        found /= np.maximum(found.sum(axis=1, keepdims=True), 1)
        return found

    def log_ratios(self, mention: Mention) -> Floats:
        """(speakers,): how much likelier the mention is at this place, if it is of each."""
        weights = np.array(dict(NAMES.referents)[self.kind(mention)])
        meant = weights @ self.candidates(mention) + 1e-6
        ratios: Floats = np.log(meant / meant.mean())
        if mention.cue in ("handover", "thanks", "address"):
            ratios -= NAMES.chance_weight * np.log(self.turn_shares * len(meant))
        return ratios
