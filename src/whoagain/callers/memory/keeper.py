"""An open store that keeps to its policy, and answers what it holds."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import Connection

from whoagain.callers.memory import erasure
from whoagain.callers.memory.decisions import Decision, read_decisions
from whoagain.callers.memory.doubts import Doubt, doubts
from whoagain.callers.memory.export import Plain, export
from whoagain.callers.memory.views import (
    Caller,
    StoredCall,
    call_ref,
    find_call,
    find_caller,
    read_callers,
    rows_of_caller,
    stored_calls,
)
from whoagain.callers.rows import caller_id
from whoagain.errors import InputError, UsageError
from whoagain.store import audit
from whoagain.store.calls import read_calls
from whoagain.store.database import WAIT_S, Store
from whoagain.store.settings import read_settings, write_settings

UNSCRUBBED = "the free pages of the database are not yet rewritten, so the next command will try"

_MAX_RETENTION_DAYS = 36_500

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    """Calls older than `retention_days` are erased. Under a `legal_hold`, nothing is."""

    retention_days: int | None = None
    lawful_basis: str | None = None
    legal_hold: bool = False

    def __post_init__(self) -> None:
        if self.retention_days is not None and not 0 < self.retention_days <= _MAX_RETENTION_DAYS:
            raise UsageError(f"retention is from 1 to {_MAX_RETENTION_DAYS:,} days")


class Keeper:
    """`actor` is who the audit log names. `wait_s` is how long to wait for another writer."""

    def __init__(
        self,
        where: str | os.PathLike[str],
        *,
        create: bool = False,
        actor: str | None = None,
        wait_s: float = WAIT_S,
    ) -> None:
        self.store = Store(where, create, wait_s)
        self.actor = actor or audit.login_name()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def callers(self) -> list[Caller]:
        with self._reading() as db:
            return read_callers(db)

    def caller(self, caller: str) -> Caller:
        with self._reading() as db:
            return read_callers(db, find_caller(db, caller))[0]

    def calls(self) -> list[StoredCall]:
        """Every row, with refs in `callback_of` and `leg_of`."""
        with self._reading() as db:
            return stored_calls(read_calls(db), by_ref=True)

    def call(self, call: str) -> StoredCall:
        with self._reading() as db:
            row = find_call(db, call)
            shown = stored_calls(rows_of_caller(db, row.caller) if row.caller else [row])
        return next(each for each in shown if each.ref == call_ref(row.id))

    def doubts(self, limit: int = 20) -> list[Doubt]:
        with self._reading() as db:
            return doubts(db, limit)

    def decisions(self) -> list[Decision]:
        with self._reading() as db:
            return read_decisions(db)

    def audit_log(self) -> list[audit.AuditEntry]:
        with self._reading() as db:
            return audit.entries(db)

    def export(self, caller: str, vectors: bool = False) -> Plain:
        with self._writing() as db:
            number = find_caller(db, caller)
            audit.log(db, self.actor, "export", caller=caller_id(number), vectors=vectors)
            return export(db, number, vectors)

    def policy(self) -> Policy:
        with self.store.reading() as db:
            settings = read_settings(db)
        return Policy(settings.retention_days, settings.lawful_basis, settings.legal_hold)

    def expiring(self, policy: Policy) -> int:
        """How many calls `set_policy` would erase at once, beyond those that are due anyway."""
        with self._reading() as db:
            return erasure.count_expired(db, replace(read_settings(db), **vars(policy)))

    def set_policy(self, policy: Policy) -> None:
        """It takes effect at once, so a shorter retention erases calls."""
        with self.store.writing() as db:
            write_settings(db, **vars(policy))
            audit.log(db, self.actor, "policy", **vars(policy))
        self.tidy()

    def tidy(self) -> None:
        """Erase what has expired, and finish an erasure that was cut short."""
        with self.store.reading() as db:
            settings = read_settings(db)
            is_due = erasure.count_expired(db, settings) > 0
        if is_due:
            with self.store.writing() as db:
                erasure.expire(db, self.actor)
        if is_due or settings.scrub_due:
            try:
                self._scrub()
            except InputError as error:  # on a full disk, the store must still answer
                _logger.warning("%s; %s", error, UNSCRUBBED)

    def _scrub(self) -> None:
        with self.store.reading() as db:
            era = read_settings(db).era
        self.store.scrub()
        with self.store.writing() as db:
            if read_settings(db).era == era:  # or more was erased meanwhile
                write_settings(db, scrub_due=False)

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        self.tidy()
        with self.store.reading() as db:
            yield db

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        self.tidy()
        with self.store.writing() as db:
            yield db
