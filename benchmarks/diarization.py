"""Diarization error rate and speed of `diarize`, beside sherpa-onnx and senko.

    diarization.py VOICE_MODEL RECORDING... [--cores 2] [--no-peer] [--senko PYTHON]

Each recording has its true RTTM beside it, and the start of its name says which set it is in.
There is no collar, and overlap counts. sherpa-onnx has our two networks, and it alone is told the
number of speakers. senko has its own models, and is not timed for decoding the audio.
PYTHON is that of an environment with senko. Its Linux wheel (0.2.2) dies on a processor without
AVX-512, so build it: pip install --no-binary senko senko
"""

import argparse
import sys
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from common import show
from dialogues import RATE_HZ, save
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from stopwatch import timed_python

from whoagain.audio.decoding import read_blocks
from whoagain.formats.transcripts.file import turns_by_recording
from whoagain.runtime import hub

PEER = Path(__file__).with_name("peer_diarizer.py")
SENKO = Path(__file__).with_name("peer_senko.py")
PEER_METADATA = {
    "window_size": 160_000,
    "sample_rate": 16_000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


def annotation(turns):
    found = Annotation()
    for track, turn in enumerate(turns):
        found[Segment(turn.start_s, turn.end_s), track] = turn.speaker
    return found.support()


def truth_of(recording):
    (turns,) = turns_by_recording(recording.with_suffix(".rttm")).values()
    return annotation(turns)


def figures(recordings, rttm, cost):
    metric, found, exact = DiarizationErrorRate(), turns_by_recording(rttm), 0
    for recording in recordings:
        true, answer = truth_of(recording), annotation(found.get(recording.stem.casefold(), ()))
        metric(true, answer, uem=Timeline([Segment(0, 10**6)]))
        exact += len(true.labels()) == len(answer.labels())
    parts = ("missed detection", "false alarm", "confusion")
    return {
        "DER": abs(metric),
        **{part.capitalize(): metric[part] / metric["total"] for part in parts},
        "Count right": f"{exact} of {len(recordings)}",
        "Seconds": cost.wall_s,
        "CPU seconds": cost.cpu_s,
    }


def commands(options, recordings, folder):
    """By system, the Python and the arguments that write its answer to `folder / "found.rttm"`."""
    rttm, model, cores = folder / "found.rttm", options.voice_model, options.cores
    ours = ["diarize", *recordings, "--voice-model", model, "--jobs", cores, "-o", rttm]
    yield "whoagain", sys.executable, ["-m", "whoagain", *ours]
    if not options.no_peer:
        network = onnx.load(hub.fetch(hub.SEGMENTATION))
        onnx.helper.set_model_props(network, {k: str(v) for k, v in PEER_METADATA.items()})
        onnx.save(network, folder / "segmentation.onnx")
        counted = [f"{len(truth_of(each).labels())}={each}" for each in recordings]
        theirs = [PEER, cores, folder / "segmentation.onnx", model, rttm, *counted]
        yield "sherpa-onnx", sys.executable, theirs
    if options.senko:
        copies = [folder / f"{each.stem}.wav" for each in recordings]
        for recording, copy in zip(recordings, copies, strict=True):
            samples = np.hstack([*read_blocks(recording, RATE_HZ)]).mean(axis=0)
            save(copy, samples, "pcm_s16le", RATE_HZ)
        yield "senko", options.senko, [SENKO, cores, rttm, *copies]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice_model")
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--no-peer", action="store_true", help="leave out sherpa-onnx")
    parser.add_argument("--senko", metavar="PYTHON")
    options, rows = parser.parse_args(), []
    for name, group in groupby(sorted(options.recordings), lambda path: path.stem.split("_")[0]):
        recordings = list(group)
        with TemporaryDirectory() as folder:
            for system, python, command in commands(options, recordings, Path(folder)):
                cost = timed_python(*command, python=python)[1]
                measured = figures(recordings, Path(folder, "found.rttm"), cost)
                rows.append({"Set": name, "System": system, **measured})
    show(rows)
