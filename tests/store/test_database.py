import sqlite3
import stat
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text
from store.test_store import add

from whoagain import InputError, WhoagainError
from whoagain.store.db import audit, database
from whoagain.store.db.database import MIGRATIONS, VERSION_TABLE, VERSIONS, Database
from whoagain.store.db.schema import metadata
from whoagain.store.store import Policy, Store


def test_the_migrations_make_the_schema(store):
    steps = [each.revision for each in ScriptDirectory(MIGRATIONS).walk_revisions()]
    with store.database.reading() as db:
        context = MigrationContext.configure(db, opts={"version_table": VERSION_TABLE})

        assert compare_metadata(context, metadata) == []
    assert tuple(reversed(steps)) == VERSIONS


def test_a_missing_store_is_not_made_by_looking(where):
    for _ in range(2):
        with pytest.raises(InputError, match="there is no store here") as raised:
            Database(where)

    assert "hunter2" not in str(raised.value)


def test_a_locked_or_newer_store_says_so(store, where):
    impatient = Database(where, wait_s=0.05)
    with store.database.writing() as db:
        with pytest.raises(InputError, match="locked by another"), impatient.writing():
            pass
        db.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '99'"))
    impatient.close()

    with pytest.raises(InputError, match=r"version 99.*upgrade whoagain"):
        Database(where)


@pytest.mark.parametrize("content", [b"call_id,path\n" * 40, b"\n", None])
def test_another_file_is_refused_and_left_alone(tmp_path, content):
    file = tmp_path / "other"
    if content:
        file.write_bytes(content)
    else:
        other = sqlite3.connect(file)
        other.execute("CREATE TABLE calls (x)")
        other.close()
    before = file.read_bytes()

    with pytest.raises(InputError, match="not a whoagain store"):
        Database(file, create=True)
    assert file.read_bytes() == before


def test_the_files_are_the_owners_alone(tmp_path):
    database = Database(tmp_path / "what? 100% #1.db", create=True)
    with database.writing() as db:
        audit.log(db, "me", "test")

        assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()] == [0o600] * 2


def test_a_full_database_loses_nothing(tmp_path):
    database = Database(tmp_path / "calls.db", create=True)
    with database.writing() as db:
        audit.log(db, "me", "kept")

    def overfill():
        with database.writing() as db:
            db.execute(text("PRAGMA max_page_count = 1"))
            audit.log(db, "me", "lost", filler="x" * 100_000)

    with pytest.raises(InputError, match="the disk is full"):
        overfill()
    with database.reading() as db:
        assert [each.action for each in audit.entries(db)] == ["kept"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/calls?host={folder}",
        "postgresql://me@/calls?host={folder}&password=hunter2",
        "postgresql://me:x@hunter2@/calls?host={folder}",
        "postgresql://me:hunter2/calls",
        "postgresql:/me:hunter2@/calls",
        "mysql://me:hunter2@/calls",
    ],
)
def test_no_error_shows_a_password(url, tmp_path):
    with pytest.raises(WhoagainError) as raised:
        Database(url.format(folder=tmp_path), create=True)

    assert "hunter2" not in str(raised.value)
    assert "\n" not in str(raised.value)
    assert not Path("postgresql:").exists()


def test_postgresql_without_its_driver_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(database, "find_spec", lambda name: None)

    with pytest.raises(WhoagainError, match=r'pip install "\.\[postgres\]"'):
        database.locate("postgresql:///calls")


@pytest.mark.parametrize("where", ["postgresql"], indirect=True)
def test_a_store_works_through_pgbouncer(pooled, monkeypatch):
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    with Store(pooled, create=True) as store, Store(pooled, wait_s=0.05) as impatient:
        with store.database.writing(), pytest.raises(InputError, match="locked by another"):
            impatient.set_policy(Policy(30))
        # Often enough for the driver to prepare its statements, if it is let.
        for call_id in ("a1", "a2", "a3", "b1", "b2", "c1"):
            add(store, call_id)

        assert store.forget(store.call("a1").caller).pending is None
        assert [row.call.id for row in impatient.calls()] == ["b1", "b2", "c1"]
    with pytest.importorskip("psycopg").connect(pooled) as other_client:
        assert other_client.execute("SHOW lock_timeout").fetchone() == ("0",)
