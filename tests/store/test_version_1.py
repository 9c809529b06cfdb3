"""Every release must open the first stores, and lose nothing that they hold."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, NullPool, create_engine, func, select

from whoagain import Call, InputError
from whoagain.embedding.models import load_voice_model
from whoagain.records import Embedding
from whoagain.store.db import database
from whoagain.store.db.database import VERSION_TABLE, Database, locate, upgrade
from whoagain.store.db.schema import metadata
from whoagain.store.history import Historian
from whoagain.store.store import Policy, Store

TIME = datetime.fromisoformat("2025-03-01T09:00+01:00")


@pytest.fixture
def unopened(where, tmp_path):
    location = locate(where)
    file = location.file or tmp_path / "dumped.db"
    file.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(file)) as db:
        db.executescript(Path(__file__).with_name("version-1.sql").read_text("utf-8"))
    if not location.file:
        copy_to_postgresql(locate(file).url, location.url)
    return where


@pytest.fixture
def old(unopened):
    with Store(unopened) as store:
        yield store


def copy_to_postgresql(*urls):
    source, target = (create_engine(url, poolclass=NullPool) for url in urls)
    with source.connect() as dumped, target.begin() as db:
        upgrade(db, "1")
        tables = MetaData()
        tables.reflect(dumped, only=lambda name, _: name != VERSION_TABLE)
        db.execute(tables.tables["settings"].delete())
        for table in tables.sorted_tables:
            db.execute(table.insert(), dumped.execute(table.select()).mappings().all())
        for name, last in dumped.exec_driver_sql("SELECT name, seq FROM sqlite_sequence"):
            db.execute(select(func.setval(f"{name}_id_seq", last)))


def test_it_has_this_releases_schema_once_opened(old):
    with old.database.reading() as db:
        context = MigrationContext.configure(db, opts={"version_table": VERSION_TABLE})

        assert compare_metadata(context, metadata) == []


def content(where):
    with create_engine(locate(where).url, poolclass=NullPool).connect() as db:
        tables = MetaData()
        tables.reflect(db)
        return {
            name: db.execute(table.select().order_by(*table.primary_key)).mappings().all()
            for name, table in tables.tables.items()
        }


def test_the_upgrade_changes_no_value(unopened):
    before = content(unopened)
    Database(unopened).close()
    after = content(unopened)

    assert (before.pop(VERSION_TABLE), after[VERSION_TABLE]) == tuple(
        [{"version_num": version}] for version in "12"
    )
    for name, rows in before.items():
        assert [{column: row[column] for column in rows[0]} for row in after[name]] == rows


def test_an_interrupted_upgrade_leaves_version_1(unopened, monkeypatch):
    def interrupted(db):
        upgrade(db)
        raise KeyboardInterrupt

    before = content(unopened)
    monkeypatch.setattr(database, "upgrade", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Database(unopened)

    assert content(unopened) == before


@pytest.mark.parametrize("where", ["sqlite"], indirect=True)
@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_read_only_file_is_read_and_copied_as_it_is(unopened, tmp_path, monkeypatch, journal):
    with closing(sqlite3.connect(unopened)) as db:
        db.execute(f"PRAGMA journal_mode = {journal}")
    before, connect = Path(unopened).read_bytes(), sqlite3.connect

    def read_only(address, *rest, **options):  # permissions would not bind root
        return connect(address.replace("calls.db?mode=rw", "calls.db?mode=ro"), *rest, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Store(unopened) as store:
        assert store.caller("Zoë").calls[0].call.id == "a1"
        with pytest.raises(InputError, match="cannot be written to"):
            store.name("Zoë", "Zoe")
        store.back_up(tmp_path / "copy.db")

    assert Path(unopened).read_bytes() == before
    with Store(tmp_path / "copy.db") as copy:
        assert copy.name("Zoë", "Zoe").name == "Zoe"


@pytest.mark.parametrize("where", ["postgresql"], indirect=True)
def test_a_role_that_cannot_upgrade_is_told_who_can(unopened):
    with create_engine(locate(unopened).url, poolclass=NullPool).begin() as db:
        db.exec_driver_sql("DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN")
        db.exec_driver_sql("GRANT pg_read_all_data TO reader")
    reader = unopened.replace("tester", "reader")

    with pytest.raises(InputError, match="open it once as the owner"):
        Store(reader)
    Database(unopened).close()
    with Store(reader) as store:
        assert store.caller("Zoë").calls


def test_the_callers_side_is_known_from_the_stored_calls(unopened):
    with create_engine(locate(unopened).url, poolclass=NullPool).begin() as db:
        db.exec_driver_sql("UPDATE calls SET heard_channel = 2, recording = key")
    with Store(unopened) as store:
        history = Historian(store.database).recall(load_voice_model("builtin"), "sides")

        assert history.sides["channels"] == [2] * len(store.calls())


def test_callers_voiceprints_and_decisions_are_kept(old):
    first = old.caller("zoë").calls[0].call
    vector = np.array(old.export("Zoë", vectors=True)["voiceprints"][0]["vector"], np.float32)

    assert first == Call(
        "a1", Path("/calls/a1.wav"), time=TIME, duration_s=60, number="+441632960001", success=True
    )
    assert vector[[0, 9]] == pytest.approx([0.970, 0.243], abs=0.001)
    assert old.identify(Embedding(vector, "synthetic", 10)).name == "Zoë"
    assert old.policy() == Policy(36_500, "explicit consent")
    assert [each.action for each in old.audit_log()[-3:]] == ["merge", "forget", "export"]
    assert old.add(first).ref == "@1"

    assert old.caller("caller-0003").id == "caller-0002"
    old.undo()
    assert [old.call(each).caller for each in ("b1", "c1")] == ["caller-0002", "caller-0003"]


def test_erased_and_refused_calls_stay_out(old, tmp_path):
    copy = tmp_path / "copy.wav"
    copy.write_bytes(bytes(range(256)) * 2000)
    refused = Call("e1", Path("/calls/e1.wav"))

    assert old.add(Call("copy", copy)).note == "forgotten"
    assert old.add(Call("d1", None, time=TIME.astimezone(UTC))).note == "forgotten"
    assert old.add(replace(refused, id="renamed")).note == "no consent"
