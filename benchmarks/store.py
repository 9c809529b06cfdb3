"""A full disk and other writers, while a store imports a folder with the built-in encoder."""

import argparse
import logging
import multiprocessing
import os
import resource
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from common import show

import whoagain
from whoagain.records import Embedding
from whoagain.store import ingest
from whoagain.store.store import Store

RANDOM = np.random.default_rng(0)

logging.getLogger("whoagain").setLevel(logging.ERROR)  # every new store warns of its policy


def import_folder(folder: Path, store: Path, most_bytes: int | None = None) -> str:
    ingest.CHUNK_CALLS = 2  # so that a small folder is many transactions
    if most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    try:
        return whoagain.link(folder, store=store, voice_model="builtin", jobs=1).render()
    except whoagain.InputError as error:
        return error.cause


def processes() -> multiprocessing.context.ForkServerContext:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "alembic.command", "whoagain.api.callers"])
    return context


def state(store: Path) -> tuple[str, int]:
    """Whether the store is sound, and how many calls it holds."""
    if not store.exists():
        return "not made", 0
    with Store(store) as opened:
        calls = len(opened.calls())
    with closing(sqlite3.connect(store)) as db:
        return db.execute("PRAGMA integrity_check").fetchone()[0], calls


def full(options: argparse.Namespace, scratch: Path) -> None:
    """A limit on the size of files stands in for the disk."""
    clean, rows = import_folder(options.folder, scratch / "clean.db"), []
    size = (scratch / "clean.db").stat().st_size
    for limit in (4096, size // 2, *range(size - 3 * 4096, size, 4096)):
        store = scratch / f"{limit}.db"
        with processes().Pool(1) as pool:
            message = pool.apply(import_folder, (options.folder, store, limit))
        soundness, calls = state(store)
        resumed = import_folder(options.folder, store) == clean
        row = {"bytes": limit, "message": message[:60], "integrity": soundness, "calls": calls}
        rows.append({**row, "resumed": resumed})
    show(rows)


def busy(options: argparse.Namespace, scratch: Path) -> None:
    """Two imports at once, while a third process adds SYNTHETIC calls, as a server would."""
    store = scratch / "busy.db"
    os.environ["WHOAGAIN_VOICE_MODEL"] = "builtin"
    with Store(store, create=True) as opened, processes().Pool(2) as pool:
        encoder = opened.voice_model().encoder
        width = len(encoder.embed(RANDOM.normal(size=16_000).astype(np.float32)))
        imports = pool.starmap_async(import_folder, [(options.folder, store)] * 2)
        added: list[str] = []
        while not imports.ready():
            vector = RANDOM.normal(size=width).astype(np.float32)
            voice = Embedding(vector / np.linalg.norm(vector), encoder.stamp, 10)
            added.append(opened.add(whoagain.Call(f"live-{len(added)}", None), voice).call.id)
        tables, stored = imports.get(), Counter(row.call.id for row in opened.calls())
    imported = {row.call.id for row in whoagain.link(options.folder).calls}
    row = {
        "imports that finished": sum(table.startswith("call_id") for table in tables),
        "calls added meanwhile": len(added),
        "lost": len({*added, *imported} - stored.keys()),
        "stored twice": sum(count > 1 for count in stored.values()),
        "integrity": state(store)[0],
    }
    show([row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["full", "busy"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"full": full, "busy": busy}[given.what](given, Path(folder))
