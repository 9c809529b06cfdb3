"""Diarization error rate and speed of `diarize`, beside sherpa-onnx with the same two networks.

    diarization.py VOICE_MODEL RECORDING... [--cores 2] [--no-peer]

Each recording has its true RTTM beside it, and the start of its name says which set it is in.
There is no collar, and overlap counts. The peer is told the number of speakers, and we are not.
"""

import argparse
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from common import show
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from stopwatch import timed_python

from whoagain.formats.transcripts.file import turns_by_recording
from whoagain.runtime import hub

PEER = Path(__file__).with_name("peer_diarizer.py")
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
    """By system, the arguments to Python that write its answer to `folder / "found.rttm"`."""
    rttm, model, cores = folder / "found.rttm", options.voice_model, options.cores
    ours = ["diarize", *recordings, "--voice-model", model, "--jobs", cores, "-o", rttm]
    yield "whoagain", ["-m", "whoagain", *ours]
    if not options.no_peer:
        network = onnx.load(hub.fetch(hub.SEGMENTATION))
        onnx.helper.set_model_props(network, {k: str(v) for k, v in PEER_METADATA.items()})
        onnx.save(network, folder / "segmentation.onnx")
        counted = [f"{len(truth_of(each).labels())}={each}" for each in recordings]
        yield "sherpa-onnx", [PEER, cores, folder / "segmentation.onnx", model, rttm, *counted]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice_model")
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--no-peer", action="store_true")
    options, rows = parser.parse_args(), []
    for name, group in groupby(sorted(options.recordings), lambda path: path.stem.split("_")[0]):
        recordings = list(group)
        with TemporaryDirectory() as folder:
            for system, command in commands(options, recordings, Path(folder)):
                cost = timed_python(*command)[1]
                measured = figures(recordings, Path(folder, "found.rttm"), cost)
                rows.append({"Set": name, "System": system, **measured})
    show(rows)
