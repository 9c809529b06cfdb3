"""Every test that asks for `where` runs on SQLite, and on a PostgreSQL server of its own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from whoagain.store.store import Store


@pytest.fixture(scope="session")
def postgresql():
    """The folder of a throwaway server's socket."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("needs PostgreSQL")
    programs, folder = Path(found[0]).parent, Path(tempfile.mkdtemp(prefix="whoagain-"))
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    if user:
        shutil.chown(folder, user)

    def run(program, *arguments):
        command = [programs / program, "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "-U", "tester", "--auth=trust", "--no-sync", "--no-locale", "-E", "UTF8")
    options = f"-c listen_addresses='' -c fsync=off -k {folder}"
    run("pg_ctl", "-w", "-l", folder / "log", "-o", options, "start")
    yield folder
    run("pg_ctl", "-w", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.fixture
def pooled(postgresql, where):
    """The store's URL through PgBouncer, whose clients take turns on two sessions."""
    if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
        pytest.skip("needs PgBouncer")
    users, config = postgresql / "users.txt", postgresql / "pgbouncer.ini"
    users.write_text('"tester" ""\n')
    config.write_text(
        f"[databases]\npostgres = host={postgresql}\n[pgbouncer]\nunix_socket_dir = {postgresql}\n"
        f"listen_port = 6432\nauth_type = trust\nauth_file = {users}\npool_mode = transaction\n"
        "default_pool_size = 2\nserver_round_robin = 1\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    user = "nobody" if os.geteuid() == 0 else None
    with subprocess.Popen(
        [program, config], user=user, stderr=subprocess.PIPE, text=True
    ) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            yield f"{where}&port=6432"
        finally:
            pooler.terminate()


@pytest.fixture(params=["sqlite", "postgresql"])
def where(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store" / "calls.db")
    psycopg = pytest.importorskip("psycopg")
    folder = request.getfixturevalue("postgresql")
    with psycopg.connect(host=str(folder), user="tester", dbname="postgres", autocommit=True) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return f"postgresql://tester:hunter2@/postgres?host={folder}"


@pytest.fixture
def store(where, monkeypatch):
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    with Store(where, create=True) as opened:
        yield opened
