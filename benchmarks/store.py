"""What a store must survive, and what it costs in accuracy.

`kills` and `full` import a folder with the built-in encoder. The others take a call table.
"""

import argparse
import multiprocessing
import resource
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from time import perf_counter

import numpy as np
from common import show
from voices import calls_and_speakers

import whoagain
from whoagain.callers.hearing import CallerVoice, Hearing
from whoagain.callers.memory import intake
from whoagain.callers.memory.arrivals import arrivals_of
from whoagain.callers.memory.memory import Memory
from whoagain.callers.memory.models import adopt
from whoagain.callers.memory.relinking import Snapshot
from whoagain.lab.metrics import pair_counts

RANDOM = np.random.default_rng(0)
BATCHES = 10


def import_folder(folder: Path, store: Path, most_bytes: int | None = None) -> str:
    intake.CHUNK_CALLS = 2  # so that a small folder is many transactions
    if most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    try:
        return whoagain.link(folder, store=store, voice_model="builtin", jobs=1).render()
    except whoagain.InputError as error:
        return error.cause


def processes() -> multiprocessing.context.ForkServerContext:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "alembic.command", "whoagain.callers.api"])
    return context


def state(store: Path) -> tuple[str, int]:
    """Whether the store is sound, and how many calls it holds."""
    with Memory(store) as memory:
        calls = len(memory.calls())
    with closing(sqlite3.connect(store)) as db:
        return db.execute("PRAGMA integrity_check").fetchone()[0], calls


def kills(options: argparse.Namespace, scratch: Path) -> None:
    """Every other kill waits on from its random moment for a write, since writes are brief."""
    clean, context = import_folder(options.table, scratch / "clean.db"), processes()
    length_s, tally = 0.0, Counter[str]()
    for run in range(-2, 10 * options.kills):
        store = scratch / f"{run}.db"
        journal = Path(f"{store}-journal")
        child = context.Process(target=import_folder, args=(options.table, store))
        child.start()
        started = perf_counter()
        child.join(None if run < 0 else RANDOM.uniform(0, length_s))
        if run < 0:
            length_s = perf_counter() - started
        while run % 2 and child.is_alive() and not journal.exists():
            child.join(0.0002)
        child.kill()
        child.join()
        if child.exitcode == 0 or not store.exists():
            continue
        tally["killed"] += 1
        tally["during a write"] += journal.exists()
        soundness, calls = state(store)
        tally["with some calls stored"] += calls > 0
        tally["opened and sound"] += soundness == "ok"
        tally["resumed to the clean run's table"] += import_folder(options.table, store) == clean
        if tally["killed"] == options.kills:
            break
    show([dict(tally)])


def full(options: argparse.Namespace, scratch: Path) -> None:
    """A limit on the size of files stands in for the disk."""
    clean, rows = import_folder(options.table, scratch / "clean.db"), []
    size = (scratch / "clean.db").stat().st_size
    for limit in (4096, size // 2, *range(size - 3 * 4096, size, 4096)):
        store = scratch / f"{limit}.db"
        with processes().Pool(1) as pool:
            message = pool.apply(import_folder, (options.table, store, limit))
        soundness, calls = state(store)
        resumed = import_folder(options.table, store) == clean
        row = {"bytes": limit, "message": message[:60], "integrity": soundness, "calls": calls}
        rows.append({**row, "resumed": resumed})
    show(rows)


def batches(options: argparse.Namespace, scratch: Path) -> None:
    calls, speakers = calls_and_speakers(options)
    order = RANDOM.permutation(len(calls))
    kept, resolved, before = [], [], []
    for batch in np.array_split(order, BATCHES):
        new = [calls[place] for place in batch]
        whoagain.link(new, store=scratch / "ten.db", voice_model=options.voice_model)
        with Memory(scratch / "ten.db") as memory:
            now = [row.caller for row in memory.calls()]
            present = {id_: c.id for c in memory.callers() for id_ in (c.id, *c.former_ids)}
        if pairs := [(old, new) for old, new in zip(before, now, strict=False) if old]:
            kept.append([old == new for old, new in pairs])
            resolved += [present[old] == new for old, new in pairs]
        before = now

    def f1(true: list[str], callers: list[str | None]) -> float:
        return pair_counts(true, [each or str(n) for n, each in enumerate(callers)]).f1

    once = whoagain.link(calls, voice_model=options.voice_model).calls
    row = {
        "calls": len(calls),
        "F1, one run": f1(speakers, [row.caller for row in once]),
        "F1, ten batches": f1([speakers[place] for place in order], before),
        "kept their id": float(np.mean(np.concatenate(kept))),
        "in the worst step": float(min(map(np.mean, kept))),
        "old id resolves to the new": float(np.mean(resolved)),
    }
    show([row])
    identify_and_forget(scratch, [speakers[place] for place in order])


def identify_and_forget(scratch: Path, speakers: list[str]) -> None:
    """Five times over, a fifth of the speakers are strangers and the others' last call is asked."""
    with Memory(scratch / "ten.db") as memory:
        with memory.store.reading() as db:
            snapshot = Snapshot.read(db)
        rows = [(who, row) for who, row in zip(speakers, snapshot.rows, strict=True) if row.caller]
        prints, stranded = snapshot.prints, 0
        for caller in memory.callers()[:10]:
            own = [prints[int(row.ref[1:])].vector.tobytes() for row in caller.calls if row.caller]
            memory.forget(caller.id)
            files = b"".join(each.read_bytes() for each in scratch.glob("ten.db*"))
            stranded += sum(v[at : at + 16] in files for v in own for at in range(0, len(v), 16))
        voice_model = snapshot.settings.voice_model
    people, tally, asking_s = sorted(set(speakers)), Counter[tuple[str, str]](), []
    for fold in range(5):
        strangers = set(people[fold::5])
        asked = {who: row.id for who, row in np.roll(np.array(rows, object), 41 * fold, axis=0)}
        with Memory(scratch / f"{fold}.db", create=True) as memory:
            with memory.store.writing() as db:
                enrolled = [p for p in rows if p[0] not in strangers and p[1].id != asked[p[0]]]
                stock(db, [(row.call, prints[row.id]) for _, row in enrolled], voice_model)
            memory.relink()
            whose = {row.call.id: who for who, row in enrolled}
            for who, row_id in asked.items():
                started = perf_counter()
                found = memory.identify(prints[row_id])
                asking_s.append(perf_counter() - started)
                voices = Counter(whose[row.call.id] for row in found.history)
                answer = found.answer
                if voices:
                    answer = (
                        "known, right" if voices[who] == max(voices.values()) else "known, wrong"
                    )
                tally["stored" if who in whose.values() else "stranger", answer] += 1
    answers = ("known, right", "known, wrong", "unsure", "new")
    show([{"caller": k, **{a: tally[k, a] for a in answers}} for k in ("stored", "stranger")])
    show([{"identify, median ms": 1000 * float(np.median(asking_s)), "bytes left": stranded * 16}])


def stock(db, voices, voice_model) -> None:
    adopt(db, voices[0][1].encoder, voice_model)
    hearing = Hearing([CallerVoice(0, each) for _, each in voices], [])
    intake.store_heard(db, arrivals_of([call for call, _ in voices], "benchmark"), hearing)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["kills", "full", "batches"])
    parser.add_argument("table", type=Path, metavar="FOLDER|TABLE")
    parser.add_argument("--split", default="test")
    parser.add_argument("--voice-model")
    parser.add_argument("--kills", type=int, default=50)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"kills": kills, "full": full, "batches": batches}[given.what](given, Path(folder))
