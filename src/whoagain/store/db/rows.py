"""Calls, embeddings and settings, into rows and back."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path
from time import time
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from whoagain.records import Call, Embedding
from whoagain.runtime.credentials import without_credentials
from whoagain.runtime.paths import located, public_path
from whoagain.store.db.schema import callers, calls, settings, storable, voiceprints

_T = TypeVar("_T")
_MOST_PARAMETERS = 900
_AS_GIVEN = ("duration_s", "number", "success", "transcript", "channel", "linked_id")
_VECTOR_TYPE = "<f4"


HOUR_S = 3600
DAY_S = 24 * HOUR_S


@dataclass(frozen=True, slots=True)
class CallRow:
    """One leg. `schema.calls` explains the fields."""

    id: int
    call: Call
    key: str
    recording: str | None
    whole: str
    date_s: float
    note: str
    failed: bool
    speech_s: float | None
    heard_channel: int | None
    agent: str | None
    caller: int | None
    maybe_caller: int | None
    probability: float | None
    evidence: Mapping[str, float]
    provisional: bool


def batches(values: Iterable[_T]) -> Iterator[list[_T]]:
    """Few enough at a time for one `IN`."""
    items = list(values)
    return (items[at : at + _MOST_PARAMETERS] for at in range(0, len(items), _MOST_PARAMETERS))


def public_call(call: Call) -> Call:
    """Without a URL's credentials, which are also in an id that was made from the URL."""
    path, call_id = call.path and public_path(call.path), without_credentials(call.id)
    return call if (path, call_id) == (call.path, call.id) else replace(call, id=call_id, path=path)


def columns_of(call: Call) -> dict[str, Any]:
    call = public_call(call)
    given = {"call_id": call.id, **{name: getattr(call, name) for name in _AS_GIVEN}}
    return {
        **{name: storable(v) if isinstance(v, str) else v for name, v in given.items()},
        "path": os.fsencode(call.path) if call.path else None,
        "time": call.time.isoformat() if call.time else None,
        "columns": {storable(name): storable(v) for name, v in call.columns.items()} or None,
    }


def read_calls(db: Connection, *conditions: ColumnElement[bool]) -> list[CallRow]:
    """In the order that they were stored."""
    rows = db.execute(select(calls).where(*conditions).order_by(calls.c.id)).mappings()
    plain = [name for name in CallRow.__dataclass_fields__ if name != "call"]
    return [
        CallRow(
            call=Call(
                row["call_id"],
                _path(row["path"]) if row["path"] else None,
                time=datetime.fromisoformat(row["time"]) if row["time"] else None,
                columns=row["columns"] or {},
                **{name: row[name] for name in _AS_GIVEN},
            ),
            **{name: row[name] for name in plain},
        )
        for row in rows
    ]


def _path(stored: bytes) -> Path:
    path = Path(os.fsdecode(stored))
    return path if path.is_absolute() else located(os.fsdecode(stored))  # only a URL is not


def calls_with(db: Connection, column: str, values: Iterable[object]) -> list[CallRow]:
    wanted = batches(set(values) - {None})
    found = (row for batch in wanted for row in read_calls(db, calls.c[column].in_(batch)))
    return sorted(found, key=lambda row: row.id)


def update_rows(db: Connection, table: Table, changes: Mapping[int, Mapping[str, object]]) -> None:
    """By id. Every change must name the same columns."""
    if changes:
        rows = [{"row_id": id_, **values} for id_, values in changes.items()]
        db.execute(update(table).where(table.c.id == bindparam("row_id")), rows)


def vector_bytes(embedding: Embedding) -> bytes:
    return embedding.vector.astype(_VECTOR_TYPE).tobytes()


def vector_of(stored: bytes) -> NDArray[np.float32]:
    return np.frombuffer(stored, _VECTOR_TYPE)


def read_embeddings(
    db: Connection, encoder: str | None, *conditions: ColumnElement[bool]
) -> dict[int, Embedding]:
    """By the id of the call's row."""
    query = select(voiceprints).where(voiceprints.c.encoder == encoder, *conditions)
    return {
        row.call: Embedding(vector_of(row.vector), row.encoder, row.speech_s)
        for row in db.execute(query)
    }


def write_embedding(db: Connection, row: int, embedding: Embedding) -> None:
    own = (voiceprints.c.call == row, voiceprints.c.encoder == embedding.encoder)
    db.execute(delete(voiceprints).where(*own))
    values = {
        "call": row,
        "encoder": embedding.encoder,
        "vector": vector_bytes(embedding),
        "speech_s": float(embedding.speech_s),
    }
    db.execute(insert(voiceprints), values)


def delete_embeddings(db: Connection, rows: Sequence[int]) -> int:
    return sum(
        db.execute(delete(voiceprints).where(voiceprints.c.call.in_(batch))).rowcount
        for batch in batches(rows)
    )


@dataclass(frozen=True)
class Settings:
    """`secret` keys the hashes. `encoder` is the stamp of the voiceprints in use.

    `voice_model` finds that encoder again: a path, `builtin`, or nothing for the default.
    `revision` rises with every change to calls or callers, and `era` with every erasure.
    `link_due` and `scrub_due` are work that the next run finishes if this one is killed.
    After `changes_left` more changes, the whole store is linked anew.
    """

    secret: str = field(repr=False)
    encoder: str | None = None
    voice_model: str | None = None
    false_link_rate: float | None = None
    voice_only: bool = False
    channel: int | None = None
    mono: str | None = None
    agents: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    agent_voiceprints: bool = False
    retention_days: int | None = None
    lawful_basis: str | None = None
    legal_hold: bool = False
    revision: int = 0
    era: int = 0
    link_due: bool = False
    changes_left: int = 0
    scrub_due: bool = False

    @property
    def oldest_allowed_s(self) -> float | None:
        """It moves by the hour, since each erasure rewrites the database."""
        if self.retention_days is None:
            return None
        return (time() // HOUR_S + 1) * HOUR_S - self.retention_days * DAY_S


def read_settings(db: Connection) -> Settings:
    known = {each.name for each in fields(Settings)}
    return Settings(
        **{name: value for name, value in db.execute(select(settings)) if name in known}
    )


def write_settings(db: Connection, **values: object) -> None:
    db.execute(delete(settings).where(settings.c.name.in_(values)))
    if rows := [{"name": name, "value": v} for name, v in values.items() if v is not None]:
        db.execute(insert(settings), rows)


def mark_changed(
    db: Connection, of: Iterable[int | None] = (), new_era: bool = False, **values: object
) -> None:
    """`of` are the callers whose calls, voiceprints or names changed. `values` are settings.

    Every process's index reads those callers again, and the next link looks at them.
    """
    before = read_settings(db)
    write_settings(db, revision=before.revision + 1, era=before.era + new_era, **values)
    own = calls.c.caller == callers.c.id
    marked = update(callers).values(
        revision=before.revision + 1,
        link_due=True,
        call_count=select(func.count(calls.c.whole.distinct())).where(own).scalar_subquery(),
        # The sum keeps the planner from going through all the calls by date.
        last_s=select(func.max(calls.c.date_s + 0)).where(own).scalar_subquery(),
    )
    for batch in batches(set(of) - {None}):
        db.execute(marked.where(callers.c.id.in_(batch)))
