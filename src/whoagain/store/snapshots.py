"""What a link reads: some callers or all, with their calls, voiceprints, ids and decisions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import ColumnElement, Connection, func, select

from whoagain.clustering.linkage import Statement
from whoagain.linking.calls import speaking_legs
from whoagain.records import Embedding
from whoagain.store.db.database import Database
from whoagain.store.db.rows import (
    CallRow,
    Settings,
    batches,
    calls_with,
    read_calls,
    read_embeddings,
    read_settings,
)
from whoagain.store.db.schema import (
    calls,
    decided_calls,
    decisions,
    voiceprints,
    with_aliases,
)
from whoagain.store.identities import Identity, read_identities
from whoagain.store.queries import legs_of

PAGE_CALLS = 5000  # in one transaction: on SQLite, even a reader keeps writers waiting


@dataclass(frozen=True)
class Snapshot:
    """`embeddings` are by row id. `statements` are about row ids, by their decision's number."""

    settings: Settings
    rows: Sequence[CallRow]
    embeddings: Mapping[int, Embedding]
    identities: Mapping[int, Identity]
    statements: Mapping[int, Statement]

    @classmethod
    def read(cls, db: Connection) -> Snapshot:
        settings = read_settings(db)
        embeddings = read_embeddings(db, settings.encoder)
        return cls(settings, read_calls(db), embeddings, read_identities(db), _statements(db))

    @classmethod
    def read_in_pages(cls, database: Database) -> Snapshot:
        """Callers that change meanwhile may be torn. Their revision is then above the settings'."""
        with database.reading() as db:
            settings, last = read_settings(db), db.scalar(select(func.max(calls.c.id))) or 0
        rows, embeddings, after = list[CallRow](), dict[int, Embedding](), 0
        while after < last:
            with database.reading() as db:
                ids = select(calls.c.id).where(calls.c.id > after).order_by(calls.c.id)
                page = after + 1, min(db.scalar(ids.offset(PAGE_CALLS).limit(1)) or last, last)
                rows += read_calls(db, calls.c.id.between(*page))
                embeddings |= read_embeddings(
                    db, settings.encoder, voiceprints.c.call.between(*page)
                )
            after = page[1]
        with database.reading() as db:
            return cls(settings, rows, embeddings, read_identities(db), _statements(db))

    def extended(self, db: Connection, ids: Iterable[int], wholes: Iterable[str] = ()) -> Snapshot:
        """With these callers and these calls too, each whole and with the ids merged into it."""
        rows, identities = {row.id: row for row in self.rows}, dict(self.identities)
        wanted, wholes = set(ids) - identities.keys(), set(wholes)
        while wanted or wholes:
            for batch in batches(wanted):
                identities |= read_identities(db, with_aliases(batch))
                wholes.update(db.scalars(select(calls.c.whole).where(calls.c.caller.in_(batch))))
            legs = calls_with(db, "whole", wholes - {row.whole for row in rows.values()})
            rows |= {row.id: row for row in legs}
            owners = [*(row.caller for row in legs), *(identities[n].merged_into for n in wanted)]
            wanted, wholes = {id_ for id_ in owners if id_ and id_ not in identities}, set()
        embeddings, statements = dict(self.embeddings), dict(self.statements)
        for batch in batches(rows.keys() - {row.id for row in self.rows}):
            embeddings |= read_embeddings(db, self.settings.encoder, voiceprints.c.call.in_(batch))
            about = select(decided_calls.c.decision).where(decided_calls.c.call.in_(batch))
            statements |= _statements(db, decisions.c.id.in_(about.correlate(None)))
        ordered = [rows[id_] for id_ in sorted(rows)]
        return Snapshot(self.settings, ordered, embeddings, identities, statements)

    def part(self, rows: Iterable[CallRow], ids: Collection[int] = ()) -> Snapshot:
        """These rows, which are all of their callers', and the identities of those and of `ids`."""
        rows = sorted(rows, key=lambda row: row.id)
        owners = {*ids, *(row.caller for row in rows if row.caller)}
        own = sorted(owners.union(*(self._aliases.get(id_, ()) for id_ in owners)))
        return replace(self, rows=rows, identities={id_: self.identities[id_] for id_ in own})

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

    @cached_property
    def _aliases(self) -> dict[int, list[int]]:
        aliases = defaultdict[int, list[int]](list)
        for id_, each in self.identities.items():
            if each.merged_into:
                aliases[each.merged_into].append(id_)
        return aliases


def _statements(db: Connection, *conditions: ColumnElement[bool]) -> dict[int, Statement]:
    sides = defaultdict[int, tuple[list[int], list[int]]](lambda: ([], []))
    standing = select(decided_calls).join(decisions).where(decisions.c.undone_s.is_(None))
    for row in db.execute(standing.where(*conditions).order_by(decided_calls.c.call)):
        sides[row.decision][row.side].append(row.call)
    return {number: Statement(*each) for number, each in sides.items()}
