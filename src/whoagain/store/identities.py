"""Caller ids, which stay the same while the groups behind them are derived anew."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import count

from sqlalchemy import ColumnElement, Connection, func, insert, select

from whoagain.store.db.rows import update_rows
from whoagain.store.db.schema import callers


@dataclass(frozen=True, slots=True)
class Identity:
    """A row of `schema.callers`."""

    name: str | None = None
    merged_into: int | None = None
    anchor: int | None = None
    forgotten_s: float | None = None


def read_identities(db: Connection, *conditions: ColumnElement[bool]) -> dict[int, Identity]:
    query = select(*callers.c["id", "name", "merged_into", "anchor", "forgotten_s"])
    return {id_: Identity(*rest) for id_, *rest in db.execute(query.where(*conditions))}


def next_id(db: Connection) -> int:
    return (db.scalar(select(func.max(callers.c.id))) or 0) + 1


def write_identities(
    db: Connection, before: Mapping[int, Identity], after: Mapping[int, Identity]
) -> None:
    if new := [{"id": id_} for id_ in after if id_ not in before]:
        db.execute(insert(callers), new)
    changed = {id_: asdict(each) for id_, each in after.items() if each != before.get(id_, each)}
    update_rows(db, callers, changed)


def assign_ids(
    groups: Mapping[int, int],
    before: Mapping[int, int],
    identities: Mapping[int, Identity],
    wishes: Mapping[int, int],
    held: Mapping[int, int],
    first_free: int,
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
    fresh = count(first_free)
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
