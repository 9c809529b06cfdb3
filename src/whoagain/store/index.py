"""Every caller's profile, in memory, and kept in step with the store. It is never stored.

Each change stamps its callers with the store's revision. So an index, in whichever process, reads
only those callers again and overwrites their profiles.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from threading import Lock, Thread
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, exists, select

from whoagain.arrays import Integers
from whoagain.errors import InputError
from whoagain.linking.callers import Adaptation, adaptation
from whoagain.linking.calls import speaking_legs
from whoagain.parameters import LINKAGE, RELINKING
from whoagain.records import Call, Embedding
from whoagain.scoring.normalisation import Normaliser
from whoagain.scoring.search import CallerSearch, Finding
from whoagain.store.db.database import Database
from whoagain.store.db.rows import Settings, batches, calls_with, read_settings, vector_of
from whoagain.store.db.schema import callers, calls, voiceprints, watch_list
from whoagain.store.encoder import calibration_of

PAGE_CALLERS = 2000  # in one transaction

Opening = Callable[[], AbstractContextManager[Connection]]


@dataclass(frozen=True, slots=True)
class _Profile:
    """The calls that shape a caller's profile, by row id. Only a candidate can be identified."""

    embeddings: Mapping[int, Embedding]
    is_candidate: bool
    stored_calls: int


class CallerIndex:
    """Threads may share one. `settings` are the store's when the scoring was adapted to it.

    That of a small store has no `adaptation`, and is built anew after each change.
    """

    def __init__(self, settings: Settings, profiles: Mapping[int, _Profile]) -> None:
        self.settings, self.revision = settings, settings.revision
        self.adaptation: Adaptation | None = None
        self._ids = [id_ for id_, each in profiles.items() if each.is_candidate]
        self._groups = {id_: group for group, id_ in enumerate(self._ids)}
        self._calls = sum(each.stored_calls for each in profiles.values())
        self._first_callers, self._changes, self._lock = len(profiles), 0, Lock()
        self._search: CallerSearch | None = None
        embeddings, groups = self._flattened({id_: profiles[id_] for id_ in self._ids})
        if embeddings:
            normaliser = Normaliser.fitted(embeddings, groups, groups)
            self._search = CallerSearch(embeddings, groups, normaliser, calibration_of(settings))

    @classmethod
    def read_in_pages(cls, database: Database) -> CallerIndex:
        """What changes meanwhile is read again when it catches up."""
        with database.reading() as db:
            settings, is_large = read_settings(db), not is_small(db)
            ids = db.scalars(select(callers.c.id).where(callers.c.call_count > 0)).all()
        ids, profiles = sorted(ids), dict[int, _Profile]()
        for start in range(0, len(ids), PAGE_CALLERS):
            page = ids[start : start + PAGE_CALLERS]
            with database.reading() as db:
                profiles |= _profiles(db, settings, calls.c.caller.between(page[0], page[-1]))
        index = cls(settings, profiles)
        if is_large and index._search:
            index._put({id_: each for id_, each in profiles.items() if not each.is_candidate})
            index._adapt(database, profiles)
        return index

    def is_of(self, settings: Settings) -> bool:
        names = ("secret", "encoder", "voice_model")
        return all(getattr(self.settings, name) == getattr(settings, name) for name in names)

    def is_stale(self, settings: Settings) -> bool:
        """An erased voiceprint is part of the adaptation, or many callers have changed since."""
        grown = (len(self._ids) - self._first_callers) / max(self._first_callers, 1)
        changed = max(grown, self._changes / max(self._calls, 1))
        return changed > RELINKING.changed_share or self.settings.era < settings.era

    def catch_up(self, db: Connection, settings: Settings) -> bool:
        """By a page of callers. Says whether that was all. `db` must have changed nothing yet."""
        with self._lock:
            if self.revision < settings.revision:
                newer = callers.c.revision > self.revision
                beyond = select(callers.c.revision).where(newer).order_by(callers.c.revision)
                last = db.scalar(beyond.offset(PAGE_CALLERS).limit(1)) or settings.revision
                changed = select(callers.c.id).where(newer, callers.c.revision <= last)
                for batch in batches(db.scalars(changed)):
                    self._update(batch, _profiles(db, settings, calls.c.caller.in_(batch)))
                self.revision = last
            return self.revision >= settings.revision

    def find(self, voice: Embedding, false_link_rate: float) -> tuple[Finding, list[int]] | None:
        """With the caller of each match. None if nobody is a candidate."""
        with self._lock:
            found = self._search and self._search.find(voice, false_link_rate)
            if not (found and found.matches):
                return None
            return found, [self._ids[each.group] for each in found.matches]

    def nearest(self, voices: Sequence[Sequence[Embedding]]) -> set[int]:
        """The callers nearest to each pooled voice; or all, if they are too few to adapt to."""
        with self._lock:
            if not (self._search and self.adaptation):
                return set(self._groups)
            groups = np.repeat(np.arange(len(voices)), [*map(len, voices)])
            each = self._search.normaliser.applied([one for own in voices for one in own])
            found = self._search.nearest(each.profiles(groups), LINKAGE.neighbours + 1)
            return {self._ids[group] for group in found.tolist() if group < len(self._ids)}

    def _update(self, ids: Sequence[int], profiles: Mapping[int, _Profile]) -> None:
        assert self._search
        if gone := [self._groups[n] for n in ids if n in self._groups and n not in profiles]:
            self._search.erase(np.array(gone))
        self._put(profiles)
        self._changes += len(ids)

    def _put(self, profiles: Mapping[int, _Profile]) -> None:
        for id_ in profiles:
            if self._groups.setdefault(id_, len(self._ids)) == len(self._ids):
                self._ids.append(id_)
        for kind in (True, False):
            own = {id_: each for id_, each in profiles.items() if each.is_candidate == kind}
            if own and self._search:
                self._search.put(*self._flattened(own), are_candidates=kind)

    def _flattened(self, profiles: Mapping[int, _Profile]) -> tuple[list[Embedding], Integers]:
        embeddings = [one for each in profiles.values() for one in each.embeddings.values()]
        sizes = [len(each.embeddings) for each in profiles.values()]
        return embeddings, np.repeat(np.array([self._groups[n] for n in profiles], int), sizes)

    def _adapt(self, database: Database, profiles: Mapping[int, _Profile]) -> None:
        rows = np.array([row for each in profiles.values() for row in each.embeddings])

        def calls_of(items: Integers) -> dict[int, Call]:
            wanted = dict(zip(rows[items].tolist(), items.tolist(), strict=True))
            with database.reading() as db:
                return {wanted[row.id]: row.call for row in calls_with(db, "id", wanted)}

        assert self._search
        shipped = calibration_of(self.settings)
        self.adaptation = adaptation(*self._flattened(profiles), self._search, shipped, calls_of)


def is_small(db: Connection) -> bool:
    """So small that it is quick to link and index whole, and that one call moves its scoring."""
    return db.scalar(select(voiceprints.c.call).offset(RELINKING.whole_calls).limit(1)) is None


def _profiles(
    db: Connection, settings: Settings, among: ColumnElement[bool]
) -> dict[int, _Profile]:
    is_watched = exists().where(watch_list.c.caller == callers.c.id)
    query = (
        select(*calls.c["id", "caller", "whole", "maybe_caller", "provisional"])
        .add_columns(voiceprints.c.vector, voiceprints.c.speech_s)
        .add_columns((callers.c.name.is_not(None) | is_watched).label("is_marked"))
        .select_from(calls.join(voiceprints).join(callers, callers.c.id == calls.c.caller))
        .where(among, voiceprints.c.encoder == settings.encoder)
        .order_by(calls.c.caller, calls.c.time.is_(None), calls.c.date_s, calls.c.id)
    )
    by_caller = groupby(db.execute(query).all(), lambda row: row.caller)
    return {id_: _profile([*rows], str(settings.encoder)) for id_, rows in by_caller}


def _profile(rows: Sequence[Row[Any]], encoder: str) -> _Profile:
    """Of one caller's legs, in order of time.

    A provisional match shapes no profile, until a link has confirmed it. An unsure call is no
    candidate, as it would compete with the caller that it may belong to, unless somebody has
    named it or put it on the watch list.
    """
    legs = defaultdict[str, list[int]](list)
    for place, row in enumerate(rows):
        legs[row.whole].append(place)
    places = speaking_legs(legs.values(), {n: row.speech_s for n, row in enumerate(rows)})
    speaking = sorted((rows[place] for place in places), key=lambda row: row.id)
    sure = [row for row in speaking if row.is_marked or not row.maybe_caller]
    is_linked = not all(row.provisional for row in rows)
    enrolled = [row for row in sure if not row.provisional] if is_linked else sure[:1]
    embeddings = {
        row.id: Embedding(vector_of(row.vector), encoder, row.speech_s)
        for row in enrolled or speaking
    }
    return _Profile(embeddings, bool(enrolled), len(speaking))


class IndexCache:
    """Opens transactions together with an index that has all that they can see.

    A large index is built outside any transaction. Once it is stale, another thread builds the
    next, and meanwhile the old one answers.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._index: CallerIndex | None = None
        self._renewal: Thread | None = None
        self._lock, self._building = Lock(), Lock()

    def reading(self) -> AbstractContextManager[tuple[Connection, CallerIndex]]:
        return self._transaction(self.database.reading)

    def writing(self) -> AbstractContextManager[tuple[Connection, CallerIndex]]:
        if not (self._index and self._index.adaptation):
            with self.reading():  # so that no writer waits for the first one
                pass
        return self._transaction(self.database.writing)

    def warm(self) -> None:
        """Start on the index of a large store, so that the first request need not."""
        with self.database.reading() as db:
            if not is_small(db):
                self._in_background(lambda: self._replace(None))

    def renew(self) -> None:
        """If there is an index, leave nothing erased in it or in its adaptation."""
        while self._index:
            with self.reading() as (db, index):
                if not index.is_stale(read_settings(db)):
                    return
            self._replace(index)

    def close(self) -> None:
        if self._renewal:
            self._renewal.join()
        self._index = None

    @contextmanager
    def _transaction(self, opening: Opening) -> Iterator[tuple[Connection, CallerIndex]]:
        while True:
            index = self._index
            seen = index.revision if index else 0
            with opening() as db:
                settings = read_settings(db)
                # A revision that has gone back is that of a backup, put in the store's place.
                is_usable = index and index.is_of(settings) and seen <= settings.revision
                if index and is_usable and (index.adaptation or seen == settings.revision):
                    if not index.catch_up(db, settings):
                        continue
                    if index.is_stale(settings):
                        self._in_background(self.renew)
                    yield db, index
                    return
                if is_small(db):
                    profiles = _profiles(db, settings, calls.c.caller.is_not(None))
                    self._index = index = CallerIndex(settings, profiles)
                    yield db, index
                    return
            self._replace(index)

    def _replace(self, old: CallerIndex | None) -> None:
        with self._building:
            if self._index is old:
                self._index = CallerIndex.read_in_pages(self.database)

    def _in_background(self, work: Callable[[], None]) -> None:
        def attempt() -> None:
            with suppress(InputError):  # the store is away, and the next request will try again
                work()

        with self._lock:
            if not (self._renewal and self._renewal.is_alive()):
                self._renewal = Thread(target=attempt, daemon=True)
                self._renewal.start()
