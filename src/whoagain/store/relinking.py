"""Derive the callers anew from the stored embeddings and decisions, keeping their ids."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from sqlalchemy import Connection, insert, select

from whoagain.clustering.linkage import LinkConstraints, Statement
from whoagain.linking.callers import cluster_callers
from whoagain.linking.calls import joined, speaking_legs
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.linking.verdicts import Verdict, verdicts
from whoagain.records import Embedding
from whoagain.store.db.database import Database
from whoagain.store.db.rows import (
    CallRow,
    Settings,
    mark_changed,
    read_calls,
    read_embeddings,
    read_settings,
    update_rows,
)
from whoagain.store.db.schema import callers, calls, decided_calls, decisions
from whoagain.store.encoder import calibration_of
from whoagain.store.queries import legs_of

_LINK_COLUMNS = ("caller", "maybe_caller", "probability", "evidence", "provisional")


@dataclass(frozen=True)
class Identity:
    """A row of `schema.callers`."""

    name: str | None = None
    merged_into: int | None = None
    anchor: int | None = None
    forgotten_s: float | None = None


def read_identities(db: Connection) -> dict[int, Identity]:
    return {
        row.id: Identity(row.name, row.merged_into, row.anchor, row.forgotten_s)
        for row in db.execute(select(callers).order_by(callers.c.id))
    }


def write_identities(
    db: Connection, before: Mapping[int, Identity], after: Mapping[int, Identity]
) -> None:
    if new := [{"id": id_} for id_ in after if id_ not in before]:
        db.execute(insert(callers), new)
    changed = {id_: vars(each) for id_, each in after.items() if each != before.get(id_, each)}
    update_rows(db, callers, changed)


def assign_ids(
    groups: Mapping[int, int],
    before: Mapping[int, int],
    identities: Mapping[int, Identity],
    wishes: Mapping[int, int],
    held: Mapping[int, int],
) -> tuple[dict[int, int], dict[int, Identity]]:
    """The id of each group, and the identities after it.

    Three mappings are from a call's row: to its group, to the id that it had, and to the id that
    a person's decision would like it to have. Wishes come first, then named callers, then the most
    calls in common. A merged id comes back if its call leaves the caller that took it.
    `held` has, for each named id, the row that it may not leave.
    """
    usable = {id_: each for id_, each in identities.items() if not each.forgotten_s}
    anchors = {id_: each.anchor for id_, each in usable.items() if each.merged_into and each.anchor}
    homes = {id_: groups[row] for id_, row in held.items()}
    reserved = set(homes.values())
    claims: list[tuple[int, int]] = []
    for pairs in (wishes.items(), before.items(), [(row, id_) for id_, row in anchors.items()]):
        shared = Counter(
            (id_, groups[row]) for row, id_ in pairs if row in groups and id_ in usable
        )
        claims += sorted(shared, key=lambda c: (not usable[c[0]].name, -shared[c], c))
    ids: dict[int, int] = {}
    after = dict(identities)
    taken = set()
    for id_, group in claims:
        is_allowed = homes[id_] == group if id_ in homes else group not in reserved
        if is_allowed and group not in ids and id_ not in taken:
            ids[group] = id_
            taken.add(id_)
            after[id_] = Identity(usable[id_].name)
    fresh = count(max(identities, default=0) + 1)
    for _, group in sorted(groups.items()):
        if group not in ids:
            ids[group] = next(fresh)
            after[ids[group]] = Identity()

    heirs = Counter((id_, groups[row]) for row, id_ in before.items() if row in groups)
    for row, id_ in sorted(before.items(), key=lambda p: heirs[p[1], groups.get(p[0], -1)]):
        if row in groups:
            anchors[id_] = row  # the last is in the group that took most of its calls
    for id_, row in anchors.items():
        if id_ not in taken and row in groups:
            after[id_] = replace(after[id_], merged_into=ids[groups[row]], anchor=row)
    # An id whose own call has expired follows the caller that it was merged into.
    for id_, each in after.items():
        if each.merged_into and (further := after[each.merged_into].merged_into):
            after[id_] = replace(each, merged_into=further)
    return ids, after


@dataclass(frozen=True)
class Snapshot:
    """`embeddings` are by row id, and `statements` are about row ids, the newest first."""

    settings: Settings
    rows: Sequence[CallRow]
    embeddings: Mapping[int, Embedding]
    identities: Mapping[int, Identity]
    statements: Sequence[Statement]

    @classmethod
    def read(cls, db: Connection) -> "Snapshot":
        settings = read_settings(db)
        embeddings = read_embeddings(db, settings.encoder)
        return cls(settings, read_calls(db), embeddings, read_identities(db), _statements(db))

    def voices(self) -> dict[int, list[CallRow]]:
        """The legs of each call that has a voice, by the id of the row that speaks for it."""
        rows, embeddings = self.rows, self.embeddings
        speech_s = {
            n: embeddings[row.id].speech_s for n, row in enumerate(rows) if row.id in embeddings
        }
        spoken_in = sorted(speaking_legs(legs_of(rows), speech_s).items())
        return {rows[place].id: [rows[leg] for leg in legs] for place, legs in spoken_in}

    def named_rows(self, wishes: Mapping[int, int]) -> dict[int, int]:
        """By caller, the call that their name holds on to: the surest of those that may stay."""
        named = [
            row
            for row in self.rows
            if row.caller and self.identities[row.caller].name and row.id in self.embeddings
        ]
        named.sort(key=lambda r: (wishes.get(r.id) == r.caller, r.probability or 0, r.speech_s))
        return {row.caller: row.id for row in named if row.caller}


def relink_if_due(database: Database) -> None:
    """The slow part holds no lock, unless somebody wrote meanwhile and it must be done again."""
    with database.reading() as db:
        if not read_settings(db).link_due:
            return
        snapshot = Snapshot.read(db)
    found = _verdicts(snapshot, {})
    with database.writing() as db:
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
        *cluster_callers(
            [snapshot.embeddings[row] for row in voices],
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
) -> LinkConstraints | None:
    def among_items(rows: Sequence[int]) -> list[int]:
        return [items[row] for row in rows if row in items]

    names = {
        items[row]: str(snapshot.identities[id_].name).casefold()
        for id_, row in snapshot.named_rows(wishes).items()
    }
    if not snapshot.statements and len(names) < 2:
        return None
    stated = [Statement(among_items(s.together), among_items(s.apart)) for s in snapshot.statements]
    return LinkConstraints.of(size, stated, names)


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
    mark_changed(db, identities, new_era=True, link_due=False)
