"""Kill an import, a correction, an erasure and a migration, and check what each leaves behind.

    kills.py CALLS [--kills 500] [--postgresql URL]

CALLS is a folder of a few recordings, which are embedded once. The store's other voiceprints are
SYNTHETIC. On PostgreSQL the role must be a superuser: it makes databases, and reads their files.

Half of the kills come before a random statement. The others come from a timer that starts with a
random commit or rewrite, and so strike while the database writes. The exit code is 1 if any fails.
"""

import argparse
import logging
import os
import shutil
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from functools import cache
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import numpy as np
from common import show
from sqlalchemy import Engine, MetaData, NullPool, create_engine, event, func, select, text

from whoagain import Call
from whoagain.linking.options import LinkOptions
from whoagain.records import Embedding
from whoagain.store import ingest
from whoagain.store.db import database, schema
from whoagain.store.db.database import VERSION_TABLE, locate, upgrade
from whoagain.store.maintenance import faults
from whoagain.store.store import Store

BUILTIN = LinkOptions("builtin", jobs=1, mono="caller")
NAME = "Annabel Quist"
LONGEST_WRITE_S = 0.004


class Files:
    """Makes, copies and reads SQLite stores."""

    name = "SQLite"

    def __init__(self, folder):
        self._folder = folder

    def new(self, name, source=None):
        shutil.rmtree(self._folder / name, ignore_errors=True)
        (self._folder / name).mkdir()
        if source:
            shutil.copy(self._folder / source / "calls.db", self._folder / name)
        return str(self._folder / name / "calls.db")

    def settle(self, name):
        """The file is at rest once its process has gone."""

    def content(self, name):
        return b"".join(file.read_bytes() for file in (self._folder / name).iterdir())

    def close(self):
        """The folder is temporary."""


class Databases:
    """The same on a PostgreSQL server."""

    name = "PostgreSQL"

    def __init__(self, url):
        self._url, self._prefix, self._made = locate(url).url, f"kills_{os.getpid()}_", set()
        self._engine = create_engine(self._url, poolclass=NullPool, isolation_level="AUTOCOMMIT")

    def _run(self, *statements):
        with self._engine.connect() as db:
            results = [db.execute(text(each)) for each in statements]
            return results[-1].scalars().all() if results[-1].returns_rows else None

    def new(self, name, source=None):
        own, template = self._prefix + name, self._prefix + source if source else "template0"
        self._made.add(own)
        self._run(
            f"DROP DATABASE IF EXISTS {own} (FORCE)",
            f"CREATE DATABASE {own} TEMPLATE {template} STRATEGY FILE_COPY",
        )
        return self._url.set(database=own).render_as_string(hide_password=False)

    def settle(self, name):
        """The server finishes the statement that it has been sent."""
        while self._run(f"SELECT 1 FROM pg_stat_activity WHERE datname = '{self._prefix}{name}'"):
            sleep(0.005)

    def content(self, name):
        files = (
            "SELECT pg_read_binary_file('base/' || oid || '/' || file, 0, 1000000000, true) "
            "FROM pg_database, pg_ls_dir('base/' || oid) AS file "
            f"WHERE datname = '{self._prefix}{name}'"
        )
        return b"".join(filter(None, self._run("CHECKPOINT", files)))

    def close(self):
        self._run(*(f"DROP DATABASE IF EXISTS {each} (FORCE)" for each in self._made))


def fill(where, random):
    """The bytes that erasing the named caller must remove."""
    with Store(where, create=True) as store:
        encoder = store.voice_model("builtin").encoder
        width = len(encoder.embed(random.normal(size=16_000).astype(np.float32)))
        for person in "abcd":
            voice = random.normal(size=width)
            for number in range(3):
                vector = (voice + random.normal(0, 0.4, width)).astype(np.float32)
                embedding = Embedding(vector / np.linalg.norm(vector), encoder.stamp, 10)
                call = Call(f"{person}{number}", None, transcript=f"the words of {person}")
                store.add(call, embedding, BUILTIN)
        store.relink()
        store.name(store.call("a0").caller, NAME)
        store.different("a0", "b0")
        store.forget(store.call("d0").caller)
        vectors = [each["vector"] for each in store.export(NAME, vectors=True)["voiceprints"]]
    return [NAME.encode(), b"the words of a", *(np.float32(v).tobytes()[:32] for v in vectors)]


@contextmanager
def connected(where):
    with create_engine(locate(where).url, poolclass=NullPool).begin() as db:
        yield db


def tables_of(db):
    tables = MetaData()
    tables.reflect(db)
    return tables


def copy_as_version_1(source, target):
    with connected(source) as old, connected(target) as db:
        upgrade(db, "1")
        for table in tables_of(db).sorted_tables:
            if table.name != VERSION_TABLE:
                own = schema.metadata.tables[table.name].c[tuple(table.c.keys())]
                db.execute(table.delete())
                if rows := old.execute(select(*own)).mappings().all():
                    db.execute(table.insert(), rows)


def view(where):
    """All that a user could notice, once the next command has run. None if it is damaged."""
    with Store(where) as store:
        store.relink()
        store.tidy()
        with store.database.reading() as db:
            if faults(db):
                return None
            vectors = sorted(db.scalars(select(schema.voiceprints.c.vector)))
            barred = db.scalar(select(func.count()).select_from(schema.suppressions))
        calls = store.calls()
        ids = {row.ref: row.call.id for row in calls}
        return {
            "calls": {row.call.id: (row.caller, row.note, row.call.transcript) for row in calls},
            "names": {each.id: each.name for each in store.callers() if each.name},
            "decisions": [
                (each.kind, each.undone, [ids[ref] for ref in (*each.together, *each.apart)])
                for each in store.decisions()
            ],
            "voiceprints": vectors,
            "barred": barred,
        }


def warm_up():
    """Embed and compile SQL only once, so that the kills are cheap and fall on the store's work."""
    database._engine = cache(database._engine)
    find_callers, found = ingest.find_callers, {}

    def cached(calls, *rest):
        if (key := tuple(call.id for call in calls)) not in found:
            found[key] = find_callers(calls, *rest)
        return found[key]

    ingest.find_callers, ingest.CHUNK_CALLS = cached, 2


def operations(folder):
    calls = [Call(path.stem, path) for path in sorted(folder.glob("*.wav"))]
    return {
        "import": [lambda store: store.link(calls, BUILTIN)],
        "correction": [
            lambda store: store.merge(NAME, store.call("c0").caller),
            lambda store: store.split(NAME, "a1"),
            lambda store: store.same("b1", "c1"),
            lambda store: store.undo(),
        ],
        "erasure": [lambda store: store.forget(NAME)],
        "migration": [lambda store: None],
    }


def watched(operation, where, on_step):
    """`on_step` hears of each statement and commit, and whether the database now writes to disk."""
    has_written = False

    def statement(_db, _cursor, sql, *_):
        nonlocal has_written
        has_written |= not sql.lstrip().startswith(("SELECT", "BEGIN", "SET", "PRAGMA"))
        on_step(sql.startswith(("VACUUM", "CLUSTER")))

    def commit(_db):
        nonlocal has_written
        on_step(has_written)
        has_written = False

    listeners = {"before_cursor_execute": statement, "commit": commit}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    try:
        with Store(where) as store:
            operation(store)
    finally:
        for name, listener in listeners.items():
            event.remove(Engine, name, listener)


def was_killed(operation, where, step, delay_s):
    steps = count()

    def on_step(_):
        if next(steps) == step:
            if not delay_s:
                os.kill(os.getpid(), signal.SIGKILL)
            signal.setitimer(signal.ITIMER_REAL, delay_s)  # unhandled, so as sudden as SIGKILL

    if not (child := os.fork()):
        try:
            watched(operation, where, on_step)
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code > 0:
        raise SystemExit("the operation failed before it was killed")
    return code < 0


def is_part_of_import(found, before, after):
    """Whole chunks of the new calls, and nothing less of the rest."""
    new = [call for call in after["calls"] if call not in before["calls"]]
    return (
        [*found["calls"]] in ([*before["calls"], *new[:n]] for n in range(0, len(new) + 1, 2))
        and all(found["calls"][call] == own for call, own in before["calls"].items())
        and {*before["voiceprints"]} <= {*found["voiceprints"]} <= {*after["voiceprints"]}
        and len(found["voiceprints"]) == len(found["calls"])
        and all(found[part] == before[part] for part in ("names", "decisions", "barred"))
    )


def trials(stores, kind, operation, before, traces, random):
    """Endless. Each is what one kill left, as counts."""
    source, writes = "first" if kind == "migration" else "base", []
    watched(operation, where := stores.new("run", source), writes.append)
    after = view(where)
    assert (after == before) == (kind == "migration")
    for is_timed in cycle((False, True)):
        where = stores.new("run", source)
        step = random.choice(np.flatnonzero(writes) if is_timed else len(writes))
        if not was_killed(operation, where, step, is_timed * random.uniform(1e-5, LONGEST_WRITE_S)):
            continue
        stores.settle("run")
        with connected(where) as db:
            is_upgraded = db.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) != "1"
        found = resumed = view(where)
        is_whole = found in (before, after) or (
            kind == "import" and found and is_part_of_import(found, before, after)
        )
        if found != after:
            with Store(where) as store:
                operation(store)
            resumed = view(where)
        yield Counter(
            {
                "Kills": 1,
                "Left as before": not is_upgraded if kind == "migration" else found == before,
                "Damaged or half done": not is_whole,
                "Not finished by a rerun": resumed != after,
                "Erased bytes left": kind == "erasure"
                and any(map(stores.content("run").__contains__, traces)),
            }
        )


def run(stores, options):
    random = np.random.default_rng(options.seed)
    traces = fill(base := stores.new("base"), random)
    assert all(map(stores.content("base").__contains__, traces))
    copy_as_version_1(base, stores.new("first"))
    before, every = view(base), operations(options.calls)
    for kind, variants in every.items():
        runs = cycle([trials(stores, kind, each, before, traces, random) for each in variants])
        total = Counter()
        for _ in range(options.kills // len(every)):
            total.update(next(next(runs)))
        yield {"Database": stores.name, "Operation": kind} | {k: int(n) for k, n in total.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgresql", metavar="URL")
    options = parser.parse_args()
    logging.getLogger("whoagain").setLevel(logging.ERROR)
    warm_up()
    with TemporaryDirectory() as folder:
        stores = Databases(options.postgresql) if options.postgresql else Files(Path(folder))
        try:
            rows = [*run(stores, options)]
        finally:
            stores.close()
    show(rows)
    failures = ("Damaged or half done", "Not finished by a rerun", "Erased bytes left")
    sys.exit(any(row[each] for row in rows for each in failures))


if __name__ == "__main__":
    main()
