"""Damaged files, `store check` and `store backup`, on SYNTHETIC embeddings."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select
from store.test_store import add, filled, voice  # noqa: F401

from whoagain import InputError
from whoagain.store import maintenance
from whoagain.store.db import database, schema
from whoagain.store.db.database import Database
from whoagain.store.db.rows import write_settings
from whoagain.store.store import Store

on_sqlite = pytest.mark.parametrize("where", ["sqlite"], indirect=True)


@pytest.fixture
def used(filled):  # noqa: F811
    filled.name("caller-0002", "Bo")
    filled.merge("caller-0002", "caller-0001")
    filled.forget(filled.call("c1").caller)
    return filled


@on_sqlite
def test_an_empty_or_truncated_file_is_refused_and_left_alone(used):
    file = used.database.file
    whole = file.read_bytes()
    for size in (0, 1, 50, 100, 4096, len(whole) // 2, *range(len(whole) - 4096, len(whole), 455)):
        file.write_bytes(whole[:size])
        for create in (False, True):
            with pytest.raises(InputError, match=r"from a backup|not a whoagain store"):
                Store(file, create=create)
        assert file.read_bytes() == whole[:size]


def test_a_store_that_is_not_finished_leaves_no_file(tmp_path, monkeypatch):
    def interrupted(db):
        assert not (tmp_path / "calls.db").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(database, "upgrade", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Database(tmp_path / "calls.db", create=True)

    assert [*tmp_path.iterdir()] == []


def test_a_store_is_made_once_by_many(where):
    def make(_):
        with Store(where, create=True) as store:
            return store.database.created

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(make, range(3))) == 1


def test_a_lost_stores_journal_is_not_played_into_a_new_one(tmp_path):
    (tmp_path / "calls.db-journal").write_bytes(b"pages")

    with pytest.raises(InputError, match="journal: its store is gone"):
        Database(tmp_path / "calls.db", create=True)


def test_check_finds_damaged_rows_and_a_pending_erasure(used, where, run, tmp_path):
    def check(statement=None, **settings):
        with used.database.writing() as db:
            write_settings(db, **settings)
            if statement is not None:
                db.execute(statement)
        outcome = run("store", "check", "--store", where)
        assert outcome.code == ("is sound" not in outcome.out)
        return outcome.out

    prints = schema.voiceprints
    assert "is sound" in check()
    assert "pending: erased data" in check(scrub_due=True)
    assert "is missing: 1" in check(prints.delete().filter_by(call=1))
    assert "different lengths" in check(prints.update().filter_by(call=2).values(vector=b"1234"))
    assert "blank" in check(prints.update().filter_by(call=2).values(vector=bytes(4)))
    assert "cannot be read" in check(schema.calls.update().values(time="noon"))
    assert "is not copied" in run("store", "backup", tmp_path / "copy.db", "--store", where).err
    assert not (tmp_path / "copy.db").exists()


@on_sqlite
def test_check_finds_a_damaged_page_and_a_broken_reference(used, where, run):
    with closing(sqlite3.connect(where)) as db, db:
        db.execute("DELETE FROM calls WHERE id = 1")
        ((page,),) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'ix_calls_whole'")
    assert "voiceprints refer to missing calls" in run("store", "check", "--store", where).out

    with used.database.file.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    outcome = run("store", "check", "--store", where)
    assert (outcome.code, "damaged" in outcome.out + outcome.err) == (1, True)


def content(store):
    with store.database.reading() as db:
        tables = schema.metadata.sorted_tables
        return [db.execute(select(each).order_by(*each.primary_key)).all() for each in tables]


def test_a_backup_is_the_same_store_and_can_be_restored(used, where, run, tmp_path):
    copy, before = tmp_path / "backups" / "copy.db", content(used)
    assert "copied 5 calls" in run("store", "backup", copy, "--store", where).err
    assert used.audit_log()[-1].action == "backup"
    assert [(each, each.stat().st_mode & 0o777) for each in copy.parent.iterdir()] == [
        (copy, 0o600)
    ]
    for taken in (copy, where):
        refused = run("store", "backup", taken, "--store", copy)
        assert (refused.code, "hunter2" in refused.err) == (1, False)

    if used.database.file:
        used.database.file.unlink()
    else:
        with used.database.writing() as db:
            db.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert run("store", "backup", where, "--store", copy).code == 0

    with Store(where) as restored:
        assert content(restored) == before
        assert restored.identify(voice("b9")).name == "Bo"
        assert add(restored, "c1", 60).note == "forgotten"
        assert add(restored, "d1").ref == "@7"  # @6 was the forgotten call's


def test_a_backup_that_fails_leaves_nothing(used, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(maintenance, "_set_last_id", no_room)
    with pytest.raises(InputError, match="no space left"):
        used.back_up(tmp_path / "backups" / "copy.db")

    assert [*(tmp_path / "backups").iterdir()] == []
