"""Derive the callers anew from the stored voiceprints and from what people have decided."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from whoagain.callers.grouping import group_voices
from whoagain.callers.legs import joined, speaking_legs
from whoagain.callers.memory.ids import Identity, assign_ids, read_identities, write_identities
from whoagain.callers.memory.models import calibration_of
from whoagain.callers.memory.views import legs_of
from whoagain.callers.options import DEFAULT_FALSE_LINK_RATE
from whoagain.callers.verdicts import Verdict, verdicts
from whoagain.cluster.constraints import Constraints, Statement
from whoagain.records import Voiceprint
from whoagain.store.calls import CallRow, read_calls, read_prints, update_rows
from whoagain.store.database import Store
from whoagain.store.schema import calls, decided_calls, decisions
from whoagain.store.settings import Settings, mark_changed, read_settings

_LINK_COLUMNS = ("caller", "maybe_caller", "probability", "evidence", "provisional")


@dataclass(frozen=True)
class Snapshot:
    """`prints` are by row id, and `statements` are about row ids, the newest first."""

    settings: Settings
    rows: Sequence[CallRow]
    prints: Mapping[int, Voiceprint]
    identities: Mapping[int, Identity]
    statements: Sequence[Statement]

    @classmethod
    def read(cls, db: Connection) -> "Snapshot":
        settings = read_settings(db)
        prints = read_prints(db, settings.encoder)
        return cls(settings, read_calls(db), prints, read_identities(db), _statements(db))

    def voices(self) -> dict[int, list[CallRow]]:
        """The legs of each call that has a voice, by the id of the row that speaks for it."""
        rows, prints = self.rows, self.prints
        speech_s = {n: prints[row.id].speech_s for n, row in enumerate(rows) if row.id in prints}
        spoken_in = sorted(speaking_legs(legs_of(rows), speech_s).items())
        return {rows[place].id: [rows[leg] for leg in legs] for place, legs in spoken_in}

    def named_rows(self, wishes: Mapping[int, int]) -> dict[int, int]:
        """By caller, the call that their name holds on to: the surest of those that may stay."""
        named = [
            row
            for row in self.rows
            if row.caller and self.identities[row.caller].name and row.id in self.prints
        ]
        named.sort(key=lambda r: (wishes.get(r.id) == r.caller, r.probability or 0, r.speech_s))
        return {row.caller: row.id for row in named if row.caller}


def relink_if_due(store: Store) -> None:
    """The slow part holds no lock, unless somebody wrote meanwhile and it must be done again."""
    with store.reading() as db:
        if not read_settings(db).link_due:
            return
        snapshot = Snapshot.read(db)
    found = _verdicts(snapshot, {})
    with store.writing() as db:
        if read_settings(db) == snapshot.settings:
            _write(db, snapshot, found, {})
        else:
            relink(db)


def relink(db: Connection, wishes: Mapping[int, int] | None = None) -> None:
    """`wishes` name the caller id that some rows should have, where the groups allow it."""
    snapshot, wishes = Snapshot.read(db), wishes or {}
    _write(db, snapshot, _verdicts(snapshot, wishes), wishes)


def _statements(db: Connection) -> list[Statement]:
    sides = defaultdict[int, tuple[list[int], list[int]]](lambda: ([], []))
    standing = select(decided_calls).join(decisions).where(decisions.c.undone_s.is_(None))
    for row in db.execute(standing.order_by(decisions.c.id.desc(), decided_calls.c.call)):
        sides[row.decision][row.side].append(row.call)
    return [Statement(*each) for each in sides.values()]


def _verdicts(snapshot: Snapshot, wishes: Mapping[int, int]) -> dict[int, Verdict]:
    """By row id, for every leg that has a voice."""
    if not (voices := snapshot.voices()):
        return {}
    settings = snapshot.settings
    items = {row.id: item for item, legs in enumerate(voices.values()) for row in legs}
    context = [joined([row.call for row in legs]) for legs in voices.values()]
    found = verdicts(
        *group_voices(
            [snapshot.prints[row] for row in voices],
            calibration_of(settings),
            settings.false_link_rate or DEFAULT_FALSE_LINK_RATE,
            () if settings.voice_only else context,
            _constraints(snapshot, items, len(voices), wishes),
        )
    )
    return {
        row.id: found[items[row.id]] for row in snapshot.rows if row.speech_s and row.id in items
    }


def _constraints(
    snapshot: Snapshot, items: Mapping[int, int], size: int, wishes: Mapping[int, int]
) -> Constraints | None:
    def among_items(rows: Sequence[int]) -> list[int]:
        return [items[row] for row in rows if row in items]

    names = {
        items[row]: str(snapshot.identities[id_].name).casefold()
        for id_, row in snapshot.named_rows(wishes).items()
    }
    if not snapshot.statements and len(names) < 2:
        return None
    stated = [Statement(among_items(s.together), among_items(s.apart)) for s in snapshot.statements]
    return Constraints.of(size, stated, names)


def _write(
    db: Connection, snapshot: Snapshot, found: Mapping[int, Verdict], wishes: Mapping[int, int]
) -> None:
    groups = {row: verdict.group for row, verdict in found.items()}
    before = {row.id: row.caller for row in snapshot.rows if row.caller}
    held = snapshot.named_rows(wishes)
    ids, identities = assign_ids(groups, before, snapshot.identities, wishes, held)
    write_identities(db, snapshot.identities, identities)
    changes: dict[int, dict[str, object]] = {}
    for row in snapshot.rows:
        if verdict := found.get(row.id):
            maybe = None if verdict.maybe is None else ids[verdict.maybe]
            weights = {name: round(weight, 2) for name, weight in verdict.weights.items()}
            link = ids[verdict.group], maybe, round(verdict.probability or 0, 3), weights
            changes[row.id] = dict(zip(_LINK_COLUMNS, (*link, False), strict=True))
        elif row.caller:  # its voiceprint was lost in a change of encoder, so it stays where it is
            caller = identities[row.caller].merged_into or row.caller
            kept = caller, None, row.probability, row.evidence, False
            changes[row.id] = dict(zip(_LINK_COLUMNS, kept, strict=True))
        if all(getattr(row, name) == value for name, value in changes.get(row.id, {}).items()):
            changes.pop(row.id, None)
    update_rows(db, calls, changes)
    mark_changed(db, new_era=True, link_due=False)
