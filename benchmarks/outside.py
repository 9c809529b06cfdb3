"""Two-party talk from outside every corpus: too little to measure by, enough to catch a failure.

Takes the folder that holds `formats` and `speech`. Text only.
"""

import sys
from dataclasses import replace
from pathlib import Path

from common import show

import whoagain
from whoagain.lab.corpus import read_split
from whoagain.lab.metrics import numbered, score


def rows_of(path):
    return read_split(path, "test")[0].utterances


def consultation(formats):
    """Each side is a file of its own."""
    rows = [
        replace(row, speaker=side)
        for side in ("doctor", "patient")
        for row in whoagain.label(
            formats / "textgrid" / f"consultation_{side}.TextGrid", speakers=1, relabel=True
        ).utterances
        if row.spoken
    ]
    return sorted(rows, key=lambda row: row.start_s)


def main(data):
    formats, meetings = data / "formats", data / "speech" / "meetings"
    talks = {
        "Acted consultation (PriMock57)": consultation(formats),
        "Acted support call (Amazon)": rows_of(formats / "aws" / "call_analytics.json"),
        "Acted bank call (Harper Valley)": rows_of(meetings / "harpervalley_call.segments.csv"),
        "Phone call (pyannote's sample)": rows_of(formats / "stm" / "phone_call.stm"),
    }
    table = []
    for name, rows in talks.items():
        texts, truth = [row.text for row in rows], numbered(row.speaker for row in rows)
        found = numbered(row.speaker for row in whoagain.label(texts, speakers=2).utterances)
        table.append(
            {
                "Conversation": name,
                "Rows": len(rows),
                "Accuracy": score(truth, found).accuracy,
                "Speakers found": len(whoagain.label(texts).transcripts[0].speakers),
            }
        )
    show(table)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
