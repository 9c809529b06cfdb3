"""How often `label --store` gives a person one id in two files.

    python benchmarks/across_files.py CORPUS_FOLDER [--split eval] [--people 30]

The conversations are SYNTHETIC: two readers take turns. Everybody is in two files, with speech
from a different session in each. The turns are given, so this measures the naming alone.
"""

import argparse
import csv
import wave
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.records import Skipped, Utterance
from whoagain.store.enrolment import enrol
from whoagain.store.naming import Namer
from whoagain.store.store import Store

TURN_S = 4
TURNS = 5  # of each speaker, at most


def sessions_by_person(corpus, split):
    found = defaultdict(lambda: defaultdict(list))
    with (corpus / "calls.csv").open() as table:
        for row in csv.DictReader(table):
            if row["split"] == split:
                found[row["speaker"]][row["session"]].append(corpus / row["path"])
    return [[*sessions.values()] for _, sessions in sorted(found.items()) if len(sessions) > 1]


def conversation(path, *sides):
    size, turns = TURN_S * SAMPLE_RATE_HZ, []
    for number, files in enumerate(sides, 1):
        sound = np.concatenate([block[0] for file in files for block in read_blocks(file)])
        starts = range(0, min(len(sound) - size + 1, TURNS * size), size)
        turns += [(start, number, sound[start : start + size]) for start in starts]
    turns.sort(key=lambda turn: turn[:2])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE_HZ, 0, "NONE", ""))
        file.writeframes((np.hstack([turn[2] for turn in turns]).clip(-1, 1) * 32767).astype("<i2"))
    return [
        Utterance("word " * 10, f"Speaker {number}", place * TURN_S, (place + 1) * TURN_S)
        for place, (_, number, _) in enumerate(turns)
    ]


def scores(names):
    """Person n is the first speaker of file n, and the second of the file before."""
    pairs = [(names[n].get("Speaker 1"), names[n - 1].get("Speaker 2")) for n in range(len(names))]
    owners = Counter(id_ for pair in pairs for id_ in set(pair) if id_)
    same = sum(first == second is not None for first, second in pairs)
    return f"one id in both files: {same}, ids shared by two people: {owners.total() - len(owners)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", default="eval")
    parser.add_argument("--people", type=int, default=30)
    parser.add_argument("--voice-model")
    given = parser.parse_args()
    people = sessions_by_person(given.corpus, given.split)[: given.people]
    with (
        TemporaryDirectory() as folder,
        Store(f"{folder}/batch.db", create=True) as batch,
        Store(f"{folder}/single.db", create=True) as single,
    ):
        at_once, one_by_one = (Namer(each, given.voice_model) for each in (batch, single))
        enrolled, blends = [], []
        for n, own in enumerate(people):
            path = Path(folder, f"{n}.wav")
            rows = conversation(path, own[0], people[(n + 1) % len(people)][1])
            enrolled.append(enrol(rows, path, at_once.model))
            blended = [replace(row, speaker="Speaker 1") for row in rows]
            blends += enrol(blended, path, at_once.model).speakers.values()
        voices = [voice for each in enrolled for voice in each.speakers.values()]
        print(f"{len(people)} people in as many files")
        print("left out:", Counter(each.note for each in voices if isinstance(each, Skipped)))
        print("a batch:", scores(at_once.names(enrolled)))
        print("a file at a time:", scores([one_by_one.names([each])[0] for each in enrolled]))
        print("blends of two refused:", sum(isinstance(each, Skipped) for each in blends))


if __name__ == "__main__":
    main()
