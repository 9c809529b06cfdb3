"""How well a store links in batches, identifies, forgets, and withstands a call with two voices."""

import argparse
import logging
import tempfile
import wave
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from common import show
from voices import calls_and_speakers, table_arguments

import whoagain
from whoagain import Call
from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.lab.metrics import numbered, pair_counts
from whoagain.linking.options import LinkOptions
from whoagain.linking.pipeline import FoundCallers
from whoagain.linking.roles import Roles
from whoagain.records import Embedding, Speaker
from whoagain.store.deduplication import incoming_calls
from whoagain.store.encoder import adopt
from whoagain.store.snapshots import Snapshot
from whoagain.store.store import Store
from whoagain.store.writing import write_calls

BATCHES = 10
DRAWS = {1: 40, 10: 20, 100: 10}  # by the callers in the store
STRANGERS = 20
MIXED_TRIALS = 20
FORGOTTEN_CALLERS = 10
PIECE_BYTES = 16

Voices = dict[str, list[tuple[Call, Embedding]]]

logging.getLogger("whoagain").setLevel(logging.ERROR)  # every new store warns of its policy


def batches(options: argparse.Namespace, store: Path) -> Voices:
    """The answer is each true speaker's calls, as the store heard them."""
    calls, speakers = calls_and_speakers(options)
    order = np.random.default_rng(0).permutation(len(calls))
    kept, before = [], []
    for batch in np.array_split(order, BATCHES):
        whoagain.link([calls[n] for n in batch], store=store, voice_model=options.voice_model)
        with Store(store) as opened, opened.database.reading() as db:
            snapshot = Snapshot.read(db)
        now = [row.caller for row in snapshot.rows]
        if same := [old == new for old, new in zip(before, now, strict=False) if old]:
            kept.append(same)
        before = now

    def f1(true: list[str], callers: Sequence[object]) -> float:
        alone_if_skipped = (each or -n for n, each in enumerate(callers))
        return pair_counts(numbered(true), numbered(alone_if_skipped)).f1

    once = whoagain.link(calls, voice_model=options.voice_model).calls
    whose = {call.id: who for call, who in zip(calls, speakers, strict=True)}
    figures = {
        "calls": len(calls),
        "F1, one run": f1(speakers, [row.caller for row in once]),
        "F1, ten batches": f1([whose[row.call.id] for row in snapshot.rows], before),
        "kept their id": float(np.mean(np.concatenate(kept))),
        "in the worst step": float(min(map(np.mean, kept))),
    }
    show([figures])
    voices: Voices = defaultdict(list)
    for row in snapshot.rows:
        if row.id in snapshot.embeddings:
            voices[whose[row.call.id]].append((row.call, snapshot.embeddings[row.id]))
    return voices


def stocked(file: Path, voices: Sequence[tuple[Call, Embedding]], model: str | None) -> Store:
    store = Store(file, create=True)
    with store.database.writing() as db:
        adopt(db, voices[0][1].encoder, model)
        found = FoundCallers([Roles(Speaker(each)) for _, each in voices], [])
        write_calls(db, incoming_calls([call for call, _ in voices], "benchmark"), found)
    store.relink()
    return store


def identify(voices: Voices, scratch: Path, model: str | None) -> None:
    """A stored caller is asked for with one call, and the store has their others."""
    random, rows = np.random.default_rng(0), []
    for size, draws in DRAWS.items():
        tally = defaultdict[str, Counter[str]](Counter)
        for draw in range(draws):
            people = random.permutation(sorted(voices))
            own = {who: [*random.permutation(np.array(voices[who], object))] for who in people}
            stored = {who: own[who][1:] or own[who] for who in people[:size]}
            whose = {call.id: who for who in stored for call, _ in stored[who]}
            stock = [each for calls in stored.values() for each in calls]
            with stocked(scratch / f"{size}-{draw}.db", stock, model) as store:
                for who in people[: size + STRANGERS]:
                    if who in stored and len(own[who]) == 1:
                        continue
                    found = store.identify(own[who][0][1])
                    heard = Counter(whose[row.call.id] for row in found.history)
                    right = heard and heard[who] == max(heard.values())
                    answer = ("right" if right else "wrong") if heard else found.answer
                    tally["stored" if who in stored else "stranger"][answer] += 1
        rows += [
            {"callers": size, "asked": kind, "clips": answers.total()}
            | {a: answers[a] / answers.total() for a in ("right", "wrong", "unsure", "new")}
            for kind, answers in sorted(tally.items())
        ]
    show(rows)


def mixed(voices: Voices, scratch: Path, model: str | None) -> None:
    """Five calls by A, then one that is half A's and half B's, then one by B."""
    random, tally = np.random.default_rng(0), Counter[str]()
    frequent = sorted(who for who, calls in voices.items() if len(calls) >= 6)
    for trial in range(MIXED_TRIALS):
        a, b = (voices[who] for who in random.choice(frequent, 2, replace=False))
        clip = _spliced(scratch / f"{trial}.wav", a[5][0].path, b[1][0].path)
        with stocked(scratch / f"mixed-{trial}.db", a[:5], model) as store:
            before = [row.caller for row in store.calls()]
            for call in (Call("mixed", clip), b[0][0]):
                store.link([call], LinkOptions(mono="caller"))  # so one voiceprint blends both
            *after, both, last = (row.caller for row in store.calls())
        tally["trials"] += 1
        tally["A's calls kept their id"] += after == before
        tally["B is not A"] += last not in after
        tally["the mixed call went to A"] += both in after
        tally["it went to B"] += both == last
    show([dict(tally)])


def _spliced(file: Path, *parts: Path) -> Path:
    sounds = [np.concatenate([block[0] for block in read_blocks(part)]) for part in parts]
    samples = np.concatenate([each[: min(map(len, sounds))] for each in sounds])
    with wave.open(str(file), "wb") as out:
        out.setparams((1, 2, SAMPLE_RATE_HZ, 0, "NONE", ""))
        out.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return file


def forget(store: Path) -> None:
    def found(pieces: list[bytes]) -> int:
        files = b"".join(each.read_bytes() for each in store.parent.glob(f"{store.name}*"))
        return sum(piece in files for piece in pieces)

    tally = Counter[str]()
    with Store(store) as opened:
        for caller in opened.callers()[:FORGOTTEN_CALLERS]:
            embeddings = opened.export(caller.id, vectors=True)["voiceprints"]
            whole = [np.array(each["vector"], "<f4").tobytes() for each in embeddings]
            pieces = [
                v[at : at + PIECE_BYTES] for v in whole for at in range(0, len(v), PIECE_BYTES)
            ]
            tally["pieces in the files before"] += found(pieces)
            tally["voiceprints erased"] += opened.forget(caller.id).voiceprints
            tally["pieces after"] += found(pieces)
    show([dict(tally)])


def main() -> None:
    options = table_arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        voices = batches(options, scratch / "batches.db")
        identify(voices, scratch, options.voice_model)
        mixed(voices, scratch, options.voice_model)
        forget(scratch / "batches.db")


if __name__ == "__main__":
    main()
