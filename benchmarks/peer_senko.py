"""Diarize with senko on the CPU, as a peer. It reads only 16 kHz, 16-bit, mono WAV.

    peer_senko.py CORES OUTPUT.rttm RECORDING.wav...

These are its defaults, less the warm-up, which only adds time to a single run. Its own evaluation
also scores the merged segments.
"""

import sys
from pathlib import Path

import senko
import torch


def main(cores, output, *recordings):
    diarizer, lines = senko.Diarizer(device="cpu", warmup=False), []
    diarizer.logical_cores = int(cores)  # it sets torch's threads to this after each VAD
    torch.set_num_threads(int(cores))
    for path in recordings:
        found = diarizer.diarize(path)
        lines += [
            f"SPEAKER {Path(path).stem} 1 {turn['start']:.3f} {turn['end'] - turn['start']:.3f} "
            f"<NA> <NA> {turn['speaker']} <NA> <NA>\n"
            for turn in (found["merged_segments"] if found else ())
        ]
    Path(output).write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
