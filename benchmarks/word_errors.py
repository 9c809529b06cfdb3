"""Word error rate and CPU time of Whisper models, as `whoagain label` runs them, on one thread.

    python benchmarks/word_errors.py call.opus meeting.opus --asr-model base --asr-model small

Beside each recording, NAME.segments.csv has the true `text` of each turn and its `start`. Letter
case, punctuation, notes in brackets and hesitations do not count. Overlapping turns are put in the
order of their starts, so overlap counts against every model.
"""

import argparse
import csv
import re
from pathlib import Path

import numpy as np
from common import show
from stopwatch import timed

from whoagain.asr.recogniser import Recogniser

_HESITATIONS = {"um", "uh", "mm", "hmm", "mhm"}


def words_of(texts) -> list[str]:
    text = re.sub(r"\[.*?\]|<.*?>|[^\w' ]", " ", " ".join(texts).lower()).replace("okay", "ok")
    return [word for word in text.split() if word not in _HESITATIONS]


def edit_distance(first: list[str], second: list[str]) -> int:
    places = row = np.arange(len(second) + 1)
    for word in first:
        row = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (np.array(second) != word))]
        row = np.minimum.accumulate(row - places) + places
    return int(row[-1])


def measure(recording: Path, model: str) -> dict[str, object]:
    with recording.with_suffix(".segments.csv").open() as file:
        turns = sorted(csv.DictReader(file), key=lambda turn: float(turn["start"]))
    recogniser = Recogniser.of(model, cache=False)
    recogniser.load(threads=1)
    heard, cost = timed(lambda: recogniser.transcribe(recording, threads=1))
    true = words_of(turn["text"] for turn in turns)
    errors = edit_distance(true, words_of(row.text for row in heard.document.rows))
    counts = {"errors": errors, "words": len(true), "WER": errors / len(true)}
    return {"recording": recording.stem, "model": model, **counts, "cpu_s": cost.cpu_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--asr-model", action="append", required=True)
    options = parser.parse_args()
    show([measure(path, model) for model in options.asr_model for path in options.recordings])


if __name__ == "__main__":
    main()
