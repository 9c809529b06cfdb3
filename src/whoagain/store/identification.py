"""Every caller's profile, to compare one voice with. It is derived, and never stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.linking.result import caller_id
from whoagain.parameters import DECISION
from whoagain.records import Call, Embedding
from whoagain.scoring.decision import Answer
from whoagain.scoring.normalisation import Normaliser
from whoagain.scoring.search import CallerSearch, Match
from whoagain.store.encoder import calibration_of
from whoagain.store.queries import StoredCall
from whoagain.store.relinking import Snapshot

_READAPT_GROWTH = 1.5


@dataclass(frozen=True)
class Candidate:
    """`evidence` adds up to the log odds of this caller against a new one.

    `watch` is why they are on the watch list, if they are.
    """

    caller: str
    name: str | None
    probability: float
    evidence: Mapping[str, float] = field(hash=False)
    watch: str | None = None


@dataclass(frozen=True)
class Identification:
    """Whose voice this is. It is a suggestion, never authentication.

    `probability` is that of `caller` if they are known, of a new caller if the answer is new,
    and of the first of `candidates` if it is unsure. Those are the likeliest callers, best first.
    `history` has the known caller's calls. `note` says why there is no voice to compare, and
    `failed` that the recording is unreadable. `call` is the one that was asked about.
    `watch` is why the caller, or a candidate who is likely too, is on the watch list.
    """

    answer: Answer
    probability: float | None = None
    caller: str | None = None
    name: str | None = None
    candidates: tuple[Candidate, ...] = ()
    history: tuple[StoredCall, ...] = ()
    speech_s: float = 0.0
    note: str = ""
    _: KW_ONLY
    watch: str | None = None
    failed: bool = False
    call: Call | None = field(default=None, compare=False)

    @property
    def runners_up(self) -> tuple[Candidate, ...]:
        return tuple(each for each in self.candidates if each.caller != self.caller)


def with_flags(found: Identification, reasons: Mapping[str, str]) -> Identification:
    """`reasons` are those of the watch list, by caller."""
    candidates = tuple(replace(each, watch=reasons.get(each.caller)) for each in found.candidates)
    likely = (
        each.watch
        for each in candidates
        if each.caller == found.caller or each.probability >= DECISION.unsure_probability
    )
    return replace(found, candidates=candidates, watch=next(filter(None, likely), None))


class CallerIndex:
    """The callers of one snapshot of a store. Nothing changes it once it is built."""

    def __init__(self, snapshot: Snapshot, earlier: CallerIndex | None = None) -> None:
        self.settings = snapshot.settings
        owners = _enrolled(snapshot)
        ids, groups = np.unique(np.array([*owners.values()], int), return_inverse=True)
        self._ids: list[int] = ids.tolist()
        self._names = [snapshot.identities[id_].name for id_ in self._ids]
        self._adapted_to = 0
        if not owners:
            return
        embeddings = [snapshot.embeddings[row] for row in owners]
        self._search: CallerSearch
        if earlier and earlier._suits(snapshot, len(embeddings)):
            normaliser, self._adapted_to = earlier._search.normaliser, earlier._adapted_to
        else:
            normaliser, self._adapted_to = (
                Normaliser.fitted(embeddings, groups, groups),
                len(embeddings),
            )
        self._search = CallerSearch(embeddings, groups, normaliser, calibration_of(self.settings))

    def _suits(self, snapshot: Snapshot, voices: int) -> bool:
        same_era = self.settings.era == snapshot.settings.era
        return same_era and voices < _READAPT_GROWTH * self._adapted_to

    def identify(self, voice: Embedding, false_link_rate: float | None = None) -> Identification:
        if not self._ids:
            return Identification("new", 1.0, speech_s=voice.speech_s)
        rate = false_link_rate or self.settings.false_link_rate or DEFAULT_FALSE_LINK_RATE
        found = self._search.find(voice, rate)
        candidates = tuple(map(self._candidate, found.matches))
        best = candidates[0]
        probability = round(found.new_probability, 3) if found.answer == "new" else best.probability
        caller, name = (best.caller, best.name) if found.answer == "known" else (None, None)
        return Identification(
            found.answer, probability, caller, name, candidates, speech_s=voice.speech_s
        )

    def _candidate(self, match: Match) -> Candidate:
        return Candidate(
            caller_id(self._ids[match.group]),
            self._names[match.group],
            round(match.probability, 3),
            {"prior": round(match.log_prior, 2), "voice": round(match.log_ratio, 2)},
        )


def _enrolled(snapshot: Snapshot) -> dict[int, int]:
    """The caller of each row that may shape a profile.

    A provisional match does not, until a link has confirmed it. Nor does an unsure call, which
    would compete with the caller that it may belong to, unless somebody has named it.
    """
    rows = {row.id: row for row in snapshot.rows}
    linked = {row.caller for row in snapshot.rows if not row.provisional}
    first: dict[int, int] = {}
    return {
        row.id: row.caller
        for row in map(rows.__getitem__, snapshot.voices())
        if row.caller
        and (not row.maybe_caller or snapshot.identities[row.caller].name)
        and (
            not row.provisional
            or (row.caller not in linked and first.setdefault(row.caller, row.id) == row.id)
        )
    }
