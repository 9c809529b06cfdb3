"""Our speed and a peer's, in one run, on the same work and cores, each beside its accuracy.

    python benchmarks/peers.py CORPORA SPEECH --voice-model FILE [--only PART]... [--tiny]

CORPORA holds mrda and swda, and SPEECH holds librispeech_phone. A slow peer does a sample of the
work, and rates are compared. Use a quiet machine, and `taskset` to choose the cores.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import peers_text
import peers_voice
from common import show

from whoagain.runtime.executors import usable_cores

PARTS = {
    "start": peers_text.cold_start,
    "length": peers_text.ten_times_longer,
    "clips": peers_voice.clips,
    "calls": peers_voice.three_minute_calls,
    "segments": peers_text.segments_of_ten,
    "files": peers_text.whole_files,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dialogues", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--voice-model", required=True)
    parser.add_argument("--int8-model", help="From int8_voice.py, for one more row of ours.")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--tiny", action="store_true", help="Only to see that it runs.")
    options = parser.parse_args()
    print(f"{usable_cores()} cores")
    for name in options.only or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}\n", flush=True)
        with TemporaryDirectory() as folder:
            show(PARTS[name](options, Path(folder)))


if __name__ == "__main__":
    main()
