"""Check a store, and copy it whole. Neither changes it."""

import os
from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, Table, delete, func, insert, select, text

from whoagain.errors import InputError
from whoagain.store.db import audit, schema
from whoagain.store.db.database import Database, locate, new_store
from whoagain.store.db.rows import read_calls, read_settings, vector_of, write_settings
from whoagain.store.decisions import read_decisions

_ROWS_AT_A_TIME = 1000
_MOST_FAULTS = 10


def faults(db: Connection) -> list[str]:
    """What is damaged. None of it quotes a row."""
    if found := [*_file_faults(db)]:
        return found
    try:
        return [*_row_faults(db)]
    except (ValueError, TypeError):
        return ["some rows cannot be read"]


def _file_faults(db: Connection) -> Iterator[str]:
    """PostgreSQL enforces its references for every program, and looks after its own files."""
    if db.dialect.name == "sqlite":
        lines = db.exec_driver_sql(f"PRAGMA integrity_check({_MOST_FAULTS})").scalars().all()
        yield from (" ".join(line.split()) for line in lines if line != "ok")
        orphans = {(row[0], row[2]) for row in db.exec_driver_sql("PRAGMA foreign_key_check")}
        yield from (f"rows of {own} refer to missing {other}" for own, other in sorted(orphans))


def _row_faults(db: Connection) -> Iterator[str]:
    settings, widths, unusable = read_settings(db), set(), 0
    read_decisions(db)
    audit.entries(db)
    lacking = {row.id for row in read_calls(db) if row.speech_s and not row.note}
    in_use = select(schema.voiceprints).filter_by(encoder=settings.encoder)
    for row in db.execute(in_use.execution_options(yield_per=_ROWS_AT_A_TIME)):
        vector = vector_of(row.vector)
        widths.add(len(vector))
        unusable += not (np.isfinite(vector).all() and vector.any())
        lacking.discard(row.call)
    if lacking:
        yield f"calls whose voiceprint is missing: {len(lacking):,}"
    if unusable:
        yield f"voiceprints that are blank or not numbers: {unusable:,}"
    if len(widths) > 1:
        yield "the voiceprints are of different lengths"


def back_up(source: Database, target: str | os.PathLike[str]) -> int:
    """Copy the store as it is at one moment, to a new file or an empty database.

    Rows are copied, not pages, so no erased byte comes along. The answer is the number of calls.
    """
    with source.reading() as db:
        if found := faults(db):
            raise InputError(source.name, f"the store is damaged, and is not copied: {found[0]}")
    with source.reading() as db, new_store(locate(target)) as copy:
        copy.execute(delete(schema.settings))
        for table in schema.metadata.sorted_tables:
            # A merged caller refers to one that is not, so those go first.
            order = [table.c.merged_into.is_not(None)] if table is schema.callers else []
            query = select(table).order_by(*order).execution_options(yield_per=_ROWS_AT_A_TIME)
            for rows in db.execute(query).mappings().partitions():
                copy.execute(insert(table), [*map(dict, rows)])
            if table.kwargs.get("sqlite_autoincrement"):
                _set_last_id(copy, table, _last_id(db, table))
        write_settings(copy, scrub_due=False)
        return copy.scalar(select(func.count()).select_from(schema.calls)) or 0


def _last_id(db: Connection, table: Table) -> int:
    """It can be above the highest id, and an erased row's id is never given again."""
    if db.dialect.name == "sqlite":
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
    else:
        query = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))")
    return db.scalar(query, {"name": table.name}) or 0


def _set_last_id(db: Connection, table: Table, last: int) -> None:
    values = {"name": table.name, "last": last}
    if db.dialect.name == "sqlite":
        db.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        db.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    elif last:
        db.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
