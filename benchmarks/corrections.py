"""What corrections on the transcript page cost, and what they do to the other lines.

    corrections.py CORPUS... [--split valid] [--words N]    text only, count given
    corrections.py --recordings FOLDER                      with audio, as in fusion.py
    corrections.py --cost CORPUS                            the server's CPU time on 5,000 lines

The reader is simulated, and knows the true speakers.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np
from common import conversations, show
from scipy.optimize import linear_sum_assignment

import whoagain
from whoagain.diarization.corrections import spread
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.side_inputs import SideInputs
from whoagain.embedding.models import load_voice_model
from whoagain.formats.transcripts.plain import is_doubtful
from whoagain.lab.recorded import recorded_in
from whoagain.text.model import load_model

CORRECTIONS = 10
SURE = 0.9  # as in draft.js
LONG = 5000


def in_our_names(lines, truth):
    """The reader calls each person by the label that fits them best."""
    ours, theirs = sorted({line.speaker or "" for line in lines}), sorted({*truth} - {None})
    shared = Counter(zip(truth, (line.speaker for line in lines), strict=True))
    table = [[shared[true, own] for own in ours] for true in theirs]
    names = {theirs[t]: ours[o] for t, o in zip(*linear_sum_assignment(table, True), strict=True)}
    return [None if true is None else names.get(true, f"Missed {true}") for true in truth]


def correct(lines, index, speaker):
    """As the page does it: only later lines follow. The answer is how many did."""
    moved = spread(lines[index:], 0, speaker)
    for at, other in moved.items():
        lines[index + at] = replace(lines[index + at], speaker=other)
    lines[index] = replace(lines[index], speaker=speaker, confidence=1.0)
    return len(moved)


def read_through(lines, truth):
    """The corrections that a reader makes from top to bottom, and the most that one moved."""
    lines = [*lines]
    moved = [correct(lines, n, true) for n, true in enumerate(truth) if lines[n].speaker != true]
    return len(moved), max(moved, default=0)


def with_text(corpus, options):
    wrong = needed = most = total = 0
    for talk in conversations(corpus, options):
        texts = [row.text for row in talk.utterances]
        lines = whoagain.label(texts, speakers=len(talk.speakers)).utterances
        truth = in_our_names(lines, [row.speaker for row in talk.utterances])
        count, moved = read_through(lines, truth)
        wrong += sum(line.speaker != true for line, true in zip(lines, truth, strict=True))
        needed, most, total = needed + count, max(most, moved), total + len(lines)
    return {
        "Corpus": corpus.name,
        "Lines": total,
        "Wrong": wrong,
        "Corrections": needed,
        "Most moved by one": most,
    }


def true_speakers(recorded, lines):
    """Whoever has most of the words during each line."""
    middles_s = recorded.spans.mean(axis=1)
    during = ((line.start_s <= middles_s) & (middles_s <= line.end_s) for line in lines)
    return [
        int(np.bincount(recorded.speakers[words]).argmax())
        if line.speaker and words.any()
        else None
        for line, words in zip(lines, during, strict=True)
    ]


def with_audio(folder):
    """The page lets no line follow here. This shows what it would gain if it did."""
    labeller, voice_model = Labeller(load_model()), load_voice_model()
    for recorded in recorded_in(folder):
        for kind, file in recorded.transcripts().items():
            side_inputs = SideInputs(recorded.audio, voice_model=voice_model)
            first = labeller.label_file(file, None, side_inputs).utterances
            truth = in_our_names(first, true_speakers(recorded, first))
            judged = [n for n, true in enumerate(truth) if true]
            unsure = [n for n, line in enumerate(first) if (line.confidence or 1) < SURE]
            least = sorted(unsure, key=lambda n: first[n].confidence)[:CORRECTIONS]
            stops = [n for n in judged if is_doubtful(first[n]) or n in least]
            others = {*judged} - {*stops[:CORRECTIONS]}
            figures = {"Recording": recorded.audio.stem, "Transcript": kind, "Others": len(others)}
            figures["Wrong"] = sum(first[n].speaker != truth[n] for n in others)
            lines = [*first]
            for index in stops[:CORRECTIONS]:
                correct(lines, index, truth[index])
            figures["Wrong if lines followed"] = sum(lines[n].speaker != truth[n] for n in others)
            yield figures


def cost(corpus, options):
    from fastapi.testclient import TestClient

    from whoagain.server.access import Access
    from whoagain.server.app import create_app
    from whoagain.server.state import Service

    texts = [row.text for talk in conversations(corpus, options) for row in talk.utterances]
    with TestClient(create_app(Service(), Access()), "http://localhost") as client:
        began_s = process_time()
        upload = {"file": ("long.txt", "\n".join(texts[:LONG]))}
        lines = client.post("/v1/label/lines", files=upload).json()["lines"]
        first_s, places = process_time() - began_s, range(0, len(lines), 50)
        for place in places:
            other = "Speaker 2" if lines[place]["speaker"] == "Speaker 1" else "Speaker 1"
            asked = {"lines": lines[place : place + 60], "index": 0, "speaker": other}
            client.post("/v1/label/spread", json=asked).raise_for_status()
        each_ms = 1000 * (process_time() - began_s - first_s) / len(places)
    return {"Lines": len(lines), "First labelling, s": first_s, "One correction, ms": each_ms}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--words", type=int)
    parser.add_argument("--recordings", action="store_true")
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    if options.recordings:
        show([row for folder in options.folders for row in with_audio(folder)])
    else:
        show([(cost if options.cost else with_text)(each, options) for each in options.folders])
