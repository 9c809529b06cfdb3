"""The parts of `peers.py` that measure `link`."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from dialogues import RATE_HZ, save, sound
from scipy.cluster.hierarchy import fcluster, linkage
from stopwatch import timed_python

from whoagain.lab.metrics import numbered, pair_counts
from whoagain.runtime.executors import usable_cores

CALL_S = 180
PEER = Path(__file__).with_name("peer_sherpa.py")


def clips(options, folder):
    """The eval calls of librispeech_phone, the whole process."""
    calls = [(row["path"], row["speaker"]) for row in phone_rows(options.speech, "eval")]
    calls = calls[:4] if options.tiny else calls
    return _against_sherpa(calls, len(calls), options, folder)


def three_minute_calls(options, folder):
    """SYNTHETIC calls: one session's speech, looped to three minutes. The whole process."""
    calls = []
    for speaker, paths in sessions(options.speech, "eval")[: 3 if options.tiny else None]:
        calls.append((folder / f"{len(calls)}.wav", speaker))
        save(calls[-1][0], np.resize(np.concatenate([*map(sound, paths)]), CALL_S * RATE_HZ))
    return _against_sherpa(calls, 2 if options.tiny else 20, options, folder)


def phone_rows(speech, split):
    corpus = (speech / "librispeech_phone").absolute()
    with (corpus / "calls.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == split]
    return [row | {"path": corpus / row["path"]} for row in rows]


def sessions(speech, split):
    """The speaker and the clips of each session, for the speakers who have several."""
    found = defaultdict(lambda: defaultdict(list))
    for row in phone_rows(speech, split):
        found[row["speaker"]][row["session"]].append(row["path"])
    several = {speaker: own for speaker, own in sorted(found.items()) if len(own) > 1}
    return [(speaker, paths) for speaker, own in several.items() for paths in own.values()]


def _against_sherpa(calls, sampled, options, folder):
    """The peer embeds the first `sampled` calls, and its work, less its start, is scaled to all."""
    paths, speakers = zip(*calls, strict=True)
    true, table, saved = numbered(speakers), folder / "calls.csv", folder / "vectors.npy"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([["path"], *([path] for path in paths)])

    def ours(name, model):
        output, cost = timed_python("-m", "whoagain", "link", table, "--voice-model", model)
        rows = enumerate(csv.DictReader(output.splitlines()))
        found = numbered(each["caller"] or place for place, each in rows)
        f1s = (pair_counts(true[:most], found[:most]).f1 for most in (None, sampled))
        return row(name, len(calls), cost.wall_s, cost.cpu_s, *f1s)

    output, peer = timed_python(PEER, usable_cores(), options.voice_model, saved, *paths[:sampled])
    rest_wall_s, rest_cpu_s = (float(s) * (len(calls) / sampled - 1) for s in output.split())
    peer_wall_s, peer_cpu_s = peer.wall_s + rest_wall_s, peer.cpu_s + rest_cpu_s
    tree = linkage(np.load(saved), "average", "cosine")
    cuts = (fcluster(tree, height, "distance") for height in (0, *tree[:, 2]))
    hindsight = max(pair_counts(true[:sampled], labels).f1 for labels in cuts)

    def row(name, done, wall_s, cpu_s, f1, f1_of_sample):
        return {
            "": name,
            "calls heard": done,
            f"seconds for {len(calls)}": wall_s,
            "CPU seconds": cpu_s,
            "times the peer": peer_wall_s / wall_s,
            "by CPU time": peer_cpu_s / cpu_s,
            "F1": f1,
            "F1 on the peer's calls": f1_of_sample,
        }

    models = {"whoagain": options.voice_model, "whoagain, int8": options.int8_model}
    name = "sherpa-onnx (F1: average linkage at the best threshold in hindsight, untimed)"
    return [
        *(ours(*each) for each in models.items() if each[1]),
        row(name, sampled, peer_wall_s, peer_cpu_s, "", hindsight),
    ]
