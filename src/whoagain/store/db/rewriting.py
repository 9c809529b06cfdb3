"""Rewrite a database's files without what was deleted, and verify that nothing kept it.

Each function answers what stood in the way, or None.
"""

from time import monotonic, sleep

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from whoagain.store.db.schema import metadata, settings

LOCK_NOT_AVAILABLE = "55P03"
_INSUFFICIENT_PRIVILEGE = "42501"
_POLL_S = 0.2

_IN_USE = "another transaction is using the store"
_STILL_SEEN = "an older transaction or a replica can still read it"
_NOT_OWNER = "this role does not own the tables; run `whoagain store policy` as their owner"

# Every erasure writes this row anew, so its `xmin` is the transaction of the latest.
_ERASURE = text("SELECT xmin::text FROM settings WHERE name = 'scrub_due'")
# A rewrite drops the rows that were deleted before its horizon, and copies the other deleted ones.
# It freezes up to that same horizon, and so records it in `relfrozenxid`.
_IS_PAST = text(
    "SELECT age(relfrozenxid) < age(CAST(:erasure AS xid)) FROM pg_class "
    "WHERE oid = CAST(:name AS regclass)"
)


def lock_timeout(wait_s: float) -> str:
    """For one transaction, since a pooler such as PgBouncer shares its sessions."""
    return f"SET LOCAL lock_timeout = {max(round(wait_s * 1000), 1)}"


def rewrite_sqlite(db: Connection, patience_s: float) -> str | None:
    def empty_the_log() -> bool:
        """Another program may have set WAL mode, in which old pages stay until a checkpoint."""
        return not db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]

    db.exec_driver_sql(f"PRAGMA busy_timeout = {round(patience_s * 1000)}")
    if not empty_the_log():  # or each attempt would add a copy of the store to the log
        return _IN_USE
    db.exec_driver_sql("VACUUM")
    return None if empty_the_log() else _IN_USE


def rewrite_postgresql(db: Connection, patience_s: float) -> str | None:
    with db.begin():
        erasure = db.scalar(_ERASURE)

    def rewrite(name: str) -> bool:
        """`VACUUM FULL` does the same, but outside a transaction, and only warns if it may not."""
        with db.begin():
            db.exec_driver_sql(lock_timeout(patience_s))
            key = inspect(db).get_pk_constraint(name)["name"]
            db.exec_driver_sql(f'CLUSTER {name} USING "{key}"')
            db.exec_driver_sql(f"ANALYZE {name}")
            return bool(db.scalar(_IS_PAST, {"erasure": erasure, "name": name}))

    deadline_s = monotonic() + patience_s
    try:
        # The smallest table shows when it is worth locking the large ones.
        while not rewrite(settings.name):
            if monotonic() > deadline_s:
                return _STILL_SEEN
            sleep(_POLL_S)
        others = (name for name in metadata.tables if name != settings.name)
        return None if all(map(rewrite, others)) else _STILL_SEEN
    except DBAPIError as error:
        obstacles = {LOCK_NOT_AVAILABLE: _IN_USE, _INSUFFICIENT_PRIVILEGE: _NOT_OWNER}
        if obstacle := obstacles.get(getattr(error.orig, "sqlstate", "")):
            return obstacle
        raise
