"""Derive callers anew from the stored embeddings and decisions, keeping their ids.

A change relinks the callers that it touches, among their neighbours and with the scoring of the
whole store. The neighbourhood grows until no caller that changes is at its edge. In a small store,
or when much has changed, it is the whole store, and the scoring adapts afresh.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import Connection, select, update

from whoagain.clustering.linkage import LinkConstraints, Statement
from whoagain.linking.callers import Adaptation, cluster_callers
from whoagain.linking.calls import joined
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.linking.verdicts import Verdict, verdicts
from whoagain.parameters import CONTEXT, RELINKING
from whoagain.store.db.database import Database
from whoagain.store.db.rows import (
    CallRow,
    Settings,
    batches,
    calls_with,
    mark_changed,
    read_settings,
    update_rows,
    write_settings,
)
from whoagain.store.db.schema import callers, calls, voiceprints
from whoagain.store.encoder import calibration_of
from whoagain.store.identities import assign_ids, next_id, write_identities
from whoagain.store.index import CallerIndex, IndexCache, is_small
from whoagain.store.snapshots import Snapshot

# In one transaction, so that no other writer waits long.
WRITTEN_CALLS = 2000
RELINKED_CHANGES = 25

_LINK_COLUMNS = ("caller", "maybe_caller", "probability", "evidence", "provisional")

Verdicts = Mapping[int, Verdict]
"""By row id, for every leg that has a voice."""


def relink(
    db: Connection,
    index: CallerIndex,
    ids: Collection[int],
    rows: Collection[int] = (),
    wishes: Mapping[int, int] | None = None,
) -> None:
    """After a change to these callers and rows.

    `wishes` name the caller id that some rows should have, where the groups allow it.
    """
    wishes = wishes or {}
    if is_small(db):
        part = Snapshot.read(db)
        found = _verdicts(part, wishes)
        write_settings(db, link_due=False)
    else:
        wholes = [row.whole for row in calls_with(db, "id", rows)]
        changed = Snapshot(read_settings(db), [], {}, {}, {})
        changed = changed.extended(db, {*ids, *wishes.values()}, wholes)
        part, found = _among_neighbours(db, index, changed, wishes)
    _write(db, part, found, wishes)


def ask_for_whole_link(db: Connection) -> None:
    write_settings(db, link_due=True, changes_left=0)


def relink_if_due(indexes: IndexCache) -> None:
    """Everything that has changed since the last link, in short transactions."""
    database = indexes.database
    while True:
        with database.reading() as db:
            if not (settings := read_settings(db)).link_due:
                return
            ids, rows = _due(db, settings)
        left = settings.changes_left
        if left and len(ids) + len(rows) <= max(left, RELINKED_CHANGES):
            break
        _relink_whole(database)
    _relink_changes(indexes, ids, rows)
    with database.writing() as db:
        # What came meanwhile waits for the next link, or that of a busy store would never end.
        now = read_settings(db)
        is_due = any(_due(db, now)) or _options(now) != _options(settings)
        left = max(now.changes_left - len(ids) - len(rows), 0)
        write_settings(db, link_due=is_due, changes_left=left)


def _due(db: Connection, settings: Settings) -> tuple[Sequence[int], Sequence[int]]:
    """The callers that have changed, and the rows whose voice has no caller yet."""
    unlinked = select(calls.c.id).join(voiceprints).where(calls.c.caller.is_(None))
    unlinked = unlinked.where(voiceprints.c.encoder == settings.encoder, calls.c.speech_s > 0)
    changed = select(callers.c.id).where(callers.c.link_due == True)  # noqa: E712 (for the index)
    return sorted(db.scalars(changed)), sorted(db.scalars(unlinked))


def _relink_changes(indexes: IndexCache, ids: Sequence[int], rows: Sequence[int]) -> None:
    for start in range(0, max(len(ids), len(rows)), RELINKED_CHANGES):
        own_ids, own_rows = (each[start : start + RELINKED_CHANGES] for each in (ids, rows))
        if start:
            indexes.database.give_way()
        with indexes.writing() as (db, index):
            relink(db, index, own_ids, own_rows)
            if is_small(db):
                return


def _relink_whole(database: Database) -> None:
    """The slow part holds no lock. Callers that somebody changes meanwhile stay due."""
    snapshot = Snapshot.read_in_pages(database)
    found = _verdicts(snapshot, {})
    have_calls = {row.caller for row in snapshot.rows}
    for number, parts in enumerate(_filled(_parts(snapshot.rows, found), WRITTEN_CALLS)):
        if number:
            database.give_way()
        with database.writing() as db:
            if _options(read_settings(db)) != _options(snapshot.settings):
                return
            write_settings(db, changes_left=0)  # so that a killed run is done again
            _write(db, snapshot.part(_unchanged(db, snapshot, parts)), found, {})
    with database.writing() as db:
        if _options(settings := read_settings(db)) == _options(snapshot.settings):
            is_old = callers.c.revision <= snapshot.settings.revision
            idle = set(_due(db, settings)[0]) - have_calls
            for batch in batches(idle):
                db.execute(
                    update(callers).where(callers.c.id.in_(batch), is_old).values(link_due=False)
                )
            left = 1 + int(RELINKING.changed_share * len(snapshot.embeddings))
            write_settings(db, changes_left=left)


def _options(settings: Settings) -> tuple[object, ...]:
    return settings.encoder, settings.voice_model, settings.false_link_rate, settings.voice_only


def _filled(parts: Iterable[list[CallRow]], size: int) -> Iterator[list[list[CallRow]]]:
    batch, rows = list[list[CallRow]](), 0
    for part in parts:
        if rows >= size:
            yield batch
            batch, rows = [], 0
        batch.append(part)
        rows += len(part)
    yield batch


def _unchanged(db: Connection, snapshot: Snapshot, parts: Sequence[list[CallRow]]) -> list[CallRow]:
    """The rows of the parts that nobody has touched since the snapshot. The others become due."""
    rows = [row for part in parts for row in part]
    is_newer = callers.c.revision > snapshot.settings.revision
    touched = {
        id_
        for batch in batches({row.caller for row in rows if row.caller})
        for id_ in db.scalars(select(callers.c.id).where(callers.c.id.in_(batch), is_newer))
    }
    query = select(*calls.c["id", "caller", "whole", "recording", "speech_s"])
    now = {
        tuple(row)
        for batch in batches(row.id for row in rows if not row.caller)
        for row in db.execute(query.where(calls.c.id.in_(batch)))
    }

    def is_unchanged(row: CallRow) -> bool:
        if row.caller:
            return row.caller not in touched
        return (row.id, None, row.whole, row.recording, row.speech_s) in now

    kept, left = list[CallRow](), list[CallRow]()
    for part in parts:
        (kept if all(map(is_unchanged, part)) else left).extend(part)
    if left:
        mark_changed(db, (row.caller for row in left))
    return kept


def _among_neighbours(
    db: Connection, index: CallerIndex, changed: Snapshot, wishes: Mapping[int, int]
) -> tuple[Snapshot, dict[int, Verdict]]:
    """The part of the store that the change reaches, and its verdicts."""
    seeds, searched = {row.id for row in changed.rows}, set[frozenset[int]]()
    view, part, found = changed, changed, dict[int, Verdict]()
    while True:
        groups = defaultdict[int, set[int]](set)
        for id_, (first, *_) in part.voices().items():
            groups[found[id_].group if found else first.caller or -id_].add(id_)
        new = {frozenset(each) for each in groups.values()} - searched
        searched |= new
        wanted = _related(db, part)
        if new:
            wanted |= index.nearest([[view.embeddings[id_] for id_ in each] for each in new])
        if not groups or (found and wanted <= view.identities.keys()):
            return part, found
        view = view.extended(db, wanted)
        found = _verdicts(view, wishes, index.adaptation)
        reached = (own for own in _parts(view.rows, found) if any(r.id in seeds for r in own))
        part = view.part((row for own in reached for row in own), changed.identities)


def _related(db: Connection, part: Snapshot) -> set[int]:
    """The callers that a doubt, a decision or an uncommon number ties to those of the part."""
    own, caller = {row.id for row in part.rows}, select(calls.c.caller).distinct()
    found = {row.maybe_caller for row in part.rows}
    stated = ({*each.together, *each.apart} for each in part.statements.values())
    for batch in batches(set[int]().union(*(each - own for each in stated if each & own))):
        found.update(db.scalars(caller.where(calls.c.id.in_(batch))))
    for batch in batches(part.identities):
        found.update(db.scalars(caller.where(calls.c.maybe_caller.in_(batch))))
    if not part.settings.voice_only:
        on_number = caller.where(calls.c.caller.is_not(None)).order_by(calls.c.caller)
        on_number = on_number.limit(CONTEXT.voices_on_a_number[-1])
        for number in {row.call.number for row in part.rows if row.call.number}:
            found.update(db.scalars(on_number.where(calls.c.number == number)))
    return {id_ for id_ in found if id_}


def _parts(rows: Sequence[CallRow], found: Verdicts) -> list[list[CallRow]]:
    """The smallest sets of rows whose ids can be settled without the others', in their order."""
    tied, first = DisjointSet(range(len(rows))), dict[Hashable, int]()
    for place, row in enumerate(rows):
        verdict = found.get(row.id)
        groups = (verdict.group, verdict.maybe) if verdict else ()
        for key in (
            row.whole,
            row.caller,
            row.maybe_caller,
            *(~n for n in groups if n is not None),
        ):
            if key is not None and (other := first.setdefault(key, place)) != place:
                tied.merge(place, other)
    parts = defaultdict[int, list[CallRow]](list)
    for place, row in enumerate(rows):
        parts[tied[place]].append(row)
    return [*parts.values()]


def _verdicts(
    snapshot: Snapshot, wishes: Mapping[int, int], archive: Adaptation | None = None
) -> dict[int, Verdict]:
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
            archive,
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
    newest_first = (snapshot.statements[n] for n in sorted(snapshot.statements, reverse=True))
    stated = [Statement(among_items(s.together), among_items(s.apart)) for s in newest_first]
    return LinkConstraints.of(size, stated, names)


def _write(db: Connection, part: Snapshot, found: Verdicts, wishes: Mapping[int, int]) -> None:
    groups = {row.id: found[row.id].group for row in part.rows if row.id in found}
    before = {row.id: row.caller for row in part.rows if row.caller}
    held = part.named_rows(wishes)
    ids, identities = assign_ids(groups, before, part.identities, wishes, held, next_id(db))
    write_identities(db, part.identities, identities)
    changes, reshaped = dict[int, dict[str, object]](), set[int | None]()
    for row in part.rows:
        if verdict := found.get(row.id):
            maybe = None if verdict.maybe is None else ids[verdict.maybe]
            caller, probability = ids[verdict.group], round(verdict.probability or 0, 3)
            weights = {name: round(weight, 2) for name, weight in verdict.weights.items()}
            values: tuple[object, ...] = caller, maybe, probability, weights, False
        elif row.caller:  # its voiceprint was lost in a change of encoder, so it stays where it is
            caller, maybe = identities[row.caller].merged_into or row.caller, None
            values = caller, maybe, row.probability, row.evidence, False
        else:
            continue
        link = dict(zip(_LINK_COLUMNS, values, strict=True))
        if any(getattr(row, name) != value for name, value in link.items()):
            changes[row.id] = link
        if (row.caller, row.maybe_caller, row.provisional) != (caller, maybe, False):
            reshaped |= {row.caller, caller}
    update_rows(db, calls, changes)
    mark_changed(db, reshaped)
    for batch in batches(identities):
        is_due = callers.c.id.in_(batch), callers.c.link_due
        db.execute(update(callers).where(*is_due).values(link_due=False))
