"""The links that a person's ear would do most to settle."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from whoagain.callers.memory.views import StoredCall, stored_calls
from whoagain.store.calls import read_calls
from whoagain.store.schema import decided_calls, decisions

_BEYOND_DOUBT = 0.99


@dataclass(frozen=True)
class Doubt:
    """Is `call` by the person in `other`, the clearest call of the caller in question?

    `linked` says whether the store takes it to be. `probability` is the chance that the store
    has `call` in the right place, and `evidence` adds up to the log odds of the link.
    """

    call: StoredCall
    other: StoredCall
    linked: bool
    probability: float
    evidence: Mapping[str, float] = field(hash=False)


def doubts(db: Connection, limit: int) -> list[Doubt]:
    """The most doubtful first. No pair comes twice, nor one that somebody has answered."""
    rows = read_calls(db)
    shown = {row.id: each for row, each in zip(rows, stored_calls(rows), strict=True)}
    clearest = defaultdict[int | None, list[int]](list)
    for row in sorted(rows, key=lambda row: (-(row.probability or 0), -(row.speech_s or 0))):
        if row.caller and not row.note:
            clearest[row.caller].append(row.id)
    answers = defaultdict[int, set[int]](set)
    standing = select(decided_calls).join(decisions).where(decisions.c.undone_s.is_(None))
    for each in db.execute(standing):
        answers[each.call].add(each.decision)
    wholes = {row.id: row.whole for row in rows}
    found: dict[frozenset[str], Doubt] = {}
    for row in sorted(rows, key=lambda row: row.probability or 0):
        if len(found) >= limit or (row.probability or 0) >= _BEYOND_DOUBT:
            break
        if row.probability is None or not row.evidence or row.note:
            continue
        others = clearest[row.maybe_caller or row.caller]
        other = next((id_ for id_ in others if wholes[id_] != row.whole), None)
        if other and not answers[row.id] & answers[other]:
            linked = row.maybe_caller is None
            doubt = Doubt(shown[row.id], shown[other], linked, row.probability, row.evidence)
            found.setdefault(frozenset((row.whole, wholes[other])), doubt)
    return [*found.values()]
