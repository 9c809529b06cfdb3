"""Every caller's profile, to compare one voice with. It is derived, and never stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import softmax

from whoagain.callers.memory.models import calibration_of
from whoagain.callers.options import DEFAULT_FALSE_LINK_RATE
from whoagain.callers.rows import caller_id
from whoagain.signals.voice.comparison import Adaptation

if TYPE_CHECKING:
    from whoagain.callers.memory.relinking import Snapshot
    from whoagain.callers.memory.views import StoredCall
    from whoagain.records import Voiceprint

Answer = Literal["known", "new", "unsure"]

CANDIDATES = 4
_SURE_PROBABILITY = 2 / 3
_REPEAT_SHARE = (0.2, 0.8)  # a young store says little about how many callers ring again
_READAPT_GROWTH = 1.5


@dataclass(frozen=True)
class Candidate:
    """`evidence` adds up to the log odds of this caller against a new one."""

    caller: str
    name: str | None
    probability: float
    evidence: Mapping[str, float] = field(hash=False)


@dataclass(frozen=True)
class Identification:
    """Whose voice this is. It is a suggestion, never authentication.

    `probability` is that of `caller` if they are known, of a new caller if the answer is new,
    and of the first of `candidates` if it is unsure. Those are the likeliest callers, best first.
    `history` has the known caller's calls. `note` says why there is no voice to compare.
    """

    answer: Answer
    probability: float | None = None
    caller: str | None = None
    name: str | None = None
    candidates: tuple[Candidate, ...] = ()
    history: tuple[StoredCall, ...] = ()
    speech_s: float = 0.0
    note: str = ""

    @property
    def runners_up(self) -> tuple[Candidate, ...]:
        return tuple(each for each in self.candidates if each.caller != self.caller)


class VoiceIndex:
    """An exact search, which nothing changes once it is built."""

    def __init__(self, snapshot: Snapshot, earlier: VoiceIndex | None = None) -> None:
        self.settings = snapshot.settings
        self._calibration = calibration_of(snapshot.settings)
        owners = _enrolled(snapshot)
        ids, groups = np.unique(np.array([*owners.values()], int), return_inverse=True)
        self._ids: list[int] = ids.tolist()
        self._names = [snapshot.identities[id_].name for id_ in self._ids]
        self._adapted_to = 0
        if not owners:
            return
        prints = [snapshot.prints[row] for row in owners]
        self._adaptation: Adaptation
        if earlier and earlier._suits(snapshot, len(prints)):
            self._adaptation, self._adapted_to = earlier._adaptation, earlier._adapted_to
        else:
            self._adaptation = Adaptation.fitted(prints, groups, groups)
            self._adapted_to = len(prints)
        self._profiles = self._adaptation.applied(prints).profiles(groups)
        repeats = float(np.clip(1 - (len(ids) + 1) / (len(prints) + 2), *_REPEAT_SHARE))
        self._log_priors = np.log(repeats / (1 - repeats) * np.bincount(groups) / len(prints))

    def _suits(self, snapshot: Snapshot, voices: int) -> bool:
        same_era = self.settings.era == snapshot.settings.era
        return same_era and voices < _READAPT_GROWTH * self._adapted_to

    def identify(self, voice: Voiceprint, false_link_rate: float | None = None) -> Identification:
        if not self._ids:
            return Identification("new", 1.0, speech_s=voice.speech_s)
        ratios = self._adaptation.applied([voice]).log_ratios(self._profiles, self._calibration)[0]
        chances = softmax(np.append(self._log_priors + ratios, 0))
        places = np.argsort(-(self._log_priors + ratios), kind="stable")[:CANDIDATES]
        candidates = tuple(
            Candidate(
                caller_id(self._ids[place]),
                self._names[place],
                round(float(chances[place]), 3),
                {
                    "prior": round(float(self._log_priors[place]), 2),
                    "voice": round(float(ratios[place]), 2),
                },
            )
            for place in places
        )
        best = candidates[0]
        rate = false_link_rate or self.settings.false_link_rate or DEFAULT_FALSE_LINK_RATE
        is_clear = ratios[places[0]] >= self._calibration.threshold(len(self._ids), rate)
        if is_clear and best.probability >= _SURE_PROBABILITY:
            known = best.probability, best.caller, best.name
            return Identification("known", *known, candidates, speech_s=voice.speech_s)
        is_new = not is_clear and chances[-1] >= _SURE_PROBABILITY
        return Identification(
            "new" if is_new else "unsure",
            round(float(chances[-1]), 3) if is_new else best.probability,
            candidates=candidates,
            speech_s=voice.speech_s,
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
