"""Who did what to the store, and when."""

import getpass
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from time import time

from sqlalchemy import Connection, insert, select

from whoagain.store.db.schema import audit


@dataclass(frozen=True)
class AuditEntry:
    number: int
    time: datetime
    actor: str
    action: str
    detail: Mapping[str, object]


def moment(time_s: float) -> datetime:
    return datetime.fromtimestamp(int(time_s), UTC)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def log(db: Connection, actor: str, action: str, **detail: object) -> AuditEntry:
    now_s = time()
    entry = insert(audit).values(time_s=now_s, actor=actor, action=action, detail=detail)
    number = db.execute(entry.returning(audit.c.id)).scalar_one()
    return AuditEntry(number, moment(now_s), actor, action, detail)


def entries(db: Connection) -> list[AuditEntry]:
    return [
        AuditEntry(row.id, moment(row.time_s), row.actor, row.action, row.detail)
        for row in db.execute(select(audit).order_by(audit.c.id))
    ]
