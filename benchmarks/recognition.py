"""How much longer `whoagain label RECORDING` takes than speech recognition alone.

    python benchmarks/recognition.py talk.opus [--asr-model small] [--jobs 2]

Each is a new process, timed from start to exit, with the same weights, threads and decoding options
and no cache. The recogniser alone is faster-whisper as its README uses it, with its own VAD.
"""

import argparse
from pathlib import Path

from common import show
from stopwatch import timed_python

from whoagain.asr.models import AsrModel
from whoagain.parameters import RECOGNITION
from whoagain.runtime.executors import usable_cores

_ALONE = f"""
import sys
from faster_whisper import WhisperModel
model = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=int(sys.argv[2]))
segments, _ = model.transcribe(
    sys.argv[3],
    beam_size={RECOGNITION.beam_size},
    condition_on_previous_text={RECOGNITION.previous_text},
    word_timestamps=True,
    vad_filter=True,
)
print(*(segment.text for segment in segments))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording", type=Path)
    parser.add_argument("--asr-model")
    parser.add_argument("--jobs", type=int, default=min(usable_cores(), 8))
    options = parser.parse_args()
    model = AsrModel.named(options.asr_model)

    _, alone = timed_python("-c", _ALONE, model.fetch(), options.jobs, options.recording)
    _, whole = timed_python(
        *("-m", "whoagain", "label", options.recording, "--no-cache"),
        *("--asr-model", model.source, "--jobs", options.jobs),
    )
    show(
        [
            {
                "run": name,
                **vars(cost),
                "wall ratio": cost.wall_s / alone.wall_s,
                "CPU ratio": cost.cpu_s / alone.cpu_s,
            }
            for name, cost in (("faster-whisper", alone), ("whoagain label", whole))
        ]
    )


if __name__ == "__main__":
    main()
