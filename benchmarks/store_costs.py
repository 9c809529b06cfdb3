"""What a request costs as a store grows, and how far its callers drift from a link of the whole.

`fill` makes a store of SYNTHETIC voiceprints, drawn from the population that `archive.py fit`
writes. `costs` and `waits` change it. `drift` makes its own, and also takes real voices.
"""

import argparse
import logging
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import cycle, product
from pathlib import Path
from time import perf_counter, process_time, sleep

import numpy as np
from common import show
from fastapi.testclient import TestClient
from sqlalchemy import func, insert, select, text
from synthetic import Population, calls_with_numbers, long_tail
from threadpoolctl import threadpool_limits
from voices import calls_and_speakers, voiceprints

from whoagain import Call, WhoagainError
from whoagain.clustering.linkage import runs
from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import numbered, pair_counts
from whoagain.records import Embedding
from whoagain.server.access import Access
from whoagain.server.app import create_app
from whoagain.server.state import Service
from whoagain.store import encoder, privacy, relinking
from whoagain.store.db import schema
from whoagain.store.db.rows import calls_with, columns_of, mark_changed
from whoagain.store.queries import StoredCall
from whoagain.store.store import Policy, Store

DAYS = 365
NOW = datetime.now(UTC)

Voiced = tuple[Call, Embedding]

logging.getLogger("whoagain").setLevel(logging.ERROR)


def synthetic(
    options: argparse.Namespace, size: int, only: slice
) -> tuple[list[Voiced], list[int]]:
    """Calls of one year, with phone numbers, and who made each. `only` has the same draws."""
    population, random = Population.load(options.population), np.random.default_rng(options.seed)
    true = long_tail(size, random)
    voices, calls = population.voices(true.max() + 1, random), calls_with_numbers(true)[only]
    embeddings = population.calls(voices, true[only], np.random.default_rng(only.start))
    stamp = load_voice_model(options.voice_model).encoder.stamp
    return [
        (
            Call(f"{n:08}", None, time=NOW - timedelta(DAYS * (1 - n / size)), number=call.number),
            Embedding(each.vector, stamp, each.speech_s),
        )
        for n, call, each in zip(range(size)[only], calls, embeddings, strict=True)
    ], true[only].tolist()


def stock(store: Store, voiced: Sequence[Voiced], voice_model: str) -> None:
    """As an import leaves them before it links, but in bulk."""
    fixed = {"note": "", "failed": False, "evidence": {}, "provisional": False, "added_s": 0}
    adding = insert(schema.calls).returning(schema.calls.c.id, sort_by_parameter_order=True)
    for run in runs(len(voiced), 10_000):
        rows = [
            {"key": call.id, "whole": call.id, "speech_s": each.speech_s, **columns_of(call)}
            | {"date_s": (call.time or NOW).timestamp(), **fixed}
            for call, each in voiced[run]
        ]
        with store.database.writing() as db:
            encoder.adopt(db, voiced[0][1].encoder, str(Path(voice_model).absolute()))
            prints = [
                {**vars_of(each), "call": id_}
                for id_, (_, each) in zip(db.scalars(adding, rows), voiced[run], strict=True)
            ]
            db.execute(insert(schema.voiceprints), prints)
            mark_changed(db, link_due=True)


def vars_of(voice: Embedding) -> dict[str, object]:
    return {"encoder": voice.encoder, "speech_s": voice.speech_s, "vector": voice.vector.tobytes()}


def relink_whole(store: Store) -> None:
    with store.database.writing() as db:
        relinking.ask_for_whole_link(db)
    store.relink()


def cpu_s(store: Store) -> float:
    """Of this process, and of PostgreSQL's sessions if they run on this Linux machine."""
    if store.database.file:
        return process_time()
    with store.database.reading() as db:
        own = text("SELECT pid FROM pg_stat_activity WHERE datname = current_database()")
        files = [Path(f"/proc/{pid}/schedstat") for pid in db.scalars(own)]
    return process_time() + sum(int(file.read_text().split()[0]) for file in files) / 1e9


def fill(options: argparse.Namespace) -> None:
    voiced, _ = synthetic(options, options.size + options.spare, slice(0, options.size))
    with Store(options.store, create=True) as store:
        stock(store, voiced, options.voice_model)
        del voiced
        started = cpu_s(store)
        store.relink()
        show([{"Calls": f"{options.size:,}", "Whole link, CPU s": cpu_s(store) - started}])


def spare_calls(options: argparse.Namespace) -> Iterator[Voiced]:
    """More calls from the crowd that `fill` drew, some by its callers and some by new ones."""
    return iter(synthetic(options, options.size + options.spare, slice(options.size, None))[0])


def costs(options: argparse.Namespace) -> None:
    """Means of CPU milliseconds. The voices come embedded, since embedding costs the same."""
    spare, spent = spare_calls(options), dict[str, list[float]]()

    def timed(name: str, work: Callable[..., object], *arguments: object) -> None:
        before, started = cpu_s(store), cpu_s(store)
        work(*arguments)
        spent.setdefault(name, []).append(cpu_s(store) - started - (started - before))

    def answer(kind: str, call: str, other: str) -> None:
        page.post(f"/v1/decisions/{kind}", json={"call": call, "other": other}).raise_for_status()

    def draw(part: str) -> None:
        page.get(f"/parts/{part}").raise_for_status()

    with Store(options.store) as store:
        page = TestClient(create_app(Service(store), Access()), "http://127.0.0.1")
        store.voice_model()
        timed("First request", store.identify, next(spare)[1])
        for part in ("panel", "roster"):
            draw(part)
        for turn, doubt in zip(range(options.requests), cycle(store.doubts(options.requests))):
            kind = ("same", "different")[turn % 2]
            timed("Answer", answer, kind, doubt.call.ref, doubt.other.ref)
            timed("Identify", store.identify, next(spare)[1])
            store.undo()  # a small store has few doubts, so they are asked again
            timed("Add", store.add, *next(spare))
            timed("Identify", store.identify, next(spare)[1])
            if turn % 10 == 0:
                timed("Queue", draw, "panel")
                timed("Roster", draw, "roster")
        timed(f"Link of the {options.requests} added", store.relink)
    show([{name: f"{1000 * np.mean(each):,.1f}" for name, each in spent.items()}])


def long_job(where: str, job: str) -> None:
    with Store(where) as store:
        if job == "whole link":
            relink_whole(store)
        elif job == "forget":
            store.forget(store.roster(limit=1).callers[0].id)
        else:
            with store.database.reading() as db:
                first_s = db.scalar(select(func.min(schema.calls.c.date_s)))
            store.set_policy(Policy(int((NOW.timestamp() - first_s) / 86_400) - 7))


def waits(options: argparse.Namespace) -> None:
    """Wall time of a server's requests, while another process does something long."""
    spare, rows = spare_calls(options), []
    context = multiprocessing.get_context("spawn")
    with Store(options.store) as store, ProcessPoolExecutor(1, context) as other:
        store.voice_model()
        store.identify(voice := next(spare)[1])
        for job in options.jobs:
            running, refused = other.submit(long_job, options.store, job), 0
            reads, writes = list[float](), list[float]()
            while not running.done():
                is_write, started = len(reads) > 10 * len(writes), perf_counter()
                try:
                    store.add(*next(spare)) if is_write else store.identify(voice)
                except WhoagainError:
                    refused += 1
                (writes if is_write else reads).append(perf_counter() - started)
                sleep(0.1)
            running.result()
            row = {"Meanwhile": job, "Requests": len(reads + writes), "Refused": refused}
            row |= {"Identify, median s": np.median(reads), "longest": max(reads)}
            rows.append({**row, "Add, longest": max(writes)})
            store.set_policy(Policy())
    show(rows)


def erase(store: Store, rows: Sequence[StoredCall]) -> None:
    """As an expiry does, but the files are not rewritten."""
    with store.database.writing() as db:
        privacy.erase(db, calls_with(db, "id", (int(row.ref[1:]) for row in rows)), privacy.EXPIRED)
        mark_changed(db, link_due=True, scrub_due=False)


def change(store: Store, spare: Iterator[Voiced], truth: dict[str, int], random) -> str:
    """One change at random. Answers follow the truth; merges and splits are made blindly."""
    with store.database.reading() as db:
        ids = db.scalars(select(schema.calls.c.id).order_by(schema.calls.c.id)).all()
    first, second = (store.call(f"@{n}") for n in random.choice(ids, 2, replace=False))
    kinds = {"add": 50, "answer": 32, "erase": 3, "merge": 3, "split": 4, "name": 3, "undo": 5}
    kind = str(random.choice([*kinds], p=np.array([*kinds.values()]) / 100))
    if kind == "add":
        store.add(*next(spare))
    elif kind == "answer":
        doubt = store.doubts(1)[0]
        is_same = truth[doubt.call.call.id] == truth[doubt.other.call.id]
        (store.same if is_same else store.different)(doubt.call.ref, doubt.other.ref)
    elif kind == "erase":
        erase(store, [first])
    elif kind == "merge":
        store.merge(first.caller, second.caller)
    elif kind == "split":
        store.split(first.caller, first.ref)
    elif kind == "name":
        store.name(first.caller, f"Name of {first.ref}")
    else:
        store.undo(int(random.choice([d.number for d in store.decisions() if not d.undone] or [0])))
    store.relink()
    return kind


def real(options: argparse.Namespace) -> list[tuple[Embedding, object]]:
    """Of both splits, as nothing is fitted here, with their speakers."""
    model, found = load_voice_model(options.voice_model), []
    for table, split in product(options.tables, ("train", "test")):
        calls, speakers = calls_and_speakers(argparse.Namespace(table=table, split=split))
        found += [(each, (table, speakers[n])) for n, each in voiceprints(calls, model).items()]
    return found


def drift(options: argparse.Namespace) -> None:
    """No link of the whole store runs during the changes, though one would be due.

    For scale, two whole links are compared too, the second without one call in a hundred.
    """
    random = np.random.default_rng(options.seed)
    if options.tables:
        found = real(options)
        order = random.permutation(len(found)).tolist()
        voiced, true = (
            [(Call(str(n), None), found[n][0]) for n in order],
            [found[n][1] for n in order],
        )
    else:
        voiced, true = synthetic(options, options.size + options.changes, slice(0, None))
    truth = {call.id: who for (call, _), who in zip(voiced, true, strict=True)}
    held_back = 6 * options.changes // 10
    with tempfile.TemporaryDirectory() as folder, Store(f"{folder}/s.db", create=True) as store:
        stock(store, voiced[:-held_back], options.voice_model)
        store.relink()
        with store.database.writing() as db:
            mark_changed(db, changes_left=10**9)
        spare, made = iter(voiced[-held_back:]), 0
        while made < options.changes:
            with suppress(WhoagainError, IndexError, StopIteration):  # nothing to split, ask or add
                made += bool(change(store, spare, truth, random))
                store.tidy()  # waits for a renewal of the index, so that runs repeat
        drifted = callers_of(store)
        relink_whole(store)
        whole = callers_of(store)
        erase(store, store.calls()[::100])
        relink_whole(store)
        fewer = callers_of(store)
    row = {"Calls": f"{len(whole):,}", "Against a whole link": f1(whole, drifted)}
    row["Two whole links"] = f1(whole, fewer)
    show([row | {"Against the truth": f1(truth, drifted), "Whole link": f1(truth, whole)}])


def callers_of(store: Store) -> dict[str, str | None]:
    return {row.call.id: row.caller for row in store.calls()}


def f1(reference: Mapping[str, object], found: Mapping[str, object]) -> float:
    return pair_counts(numbered(reference[call] for call in found), numbered(found.values())).f1


def main() -> None:
    commands = {each.__name__: each for each in (fill, costs, waits, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=commands)
    parser.add_argument("population", type=Path, nargs="?")
    parser.add_argument("--voice-model", required=True)
    parser.add_argument("--store", help="A file or a PostgreSQL URL.")
    parser.add_argument("--size", type=int, default=5000, help="The same as `fill` was given.")
    parser.add_argument("--spare", type=int, default=1000, help="Calls that are left to add.")
    parser.add_argument("--requests", type=int, default=100)
    jobs = ["whole link", "expiry of a week", "forget"]
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--changes", type=int, default=1000)
    parser.add_argument("--tables", type=Path, nargs="+", help="For `drift`: calls with speakers.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with threadpool_limits(1):
        commands[options.what](options)


if __name__ == "__main__":
    main()
