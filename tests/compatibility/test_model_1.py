"""A model folder of format 1 labels as it did, and can be trained further."""

import csv
import json
import tarfile
from pathlib import Path

import pytest
from compatibility.shapes import RELEASED
from support import pattern

import whoagain

# In the models' corpus, one speaker only asks and the other only answers.
LINES = [
    *("Where do you live?", "In Leeds.", "Nothing much.", "How old is it?"),
    *("About ten years.", "What did you see?", "When will you go?", "Some time in May."),
]
SPEAKERS = "ABBABAAB"
CONFIDENCES = {
    "default": [0.98, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.96],
    "paper": [0.93, 0.96, 0.96, 0.96, 0.96, 0.96, 0.96, 0.95],
}


@pytest.fixture(params=CONFIDENCES)
def model(request):
    """The folder, which is named after its preset."""
    with tarfile.open(RELEASED / "models-1.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                Path(member.name).parent.mkdir(exist_ok=True)
                Path(member.name).write_bytes(archive.extractfile(member).read())
    return request.param


def check(speakers, confidences, model):
    assert pattern(speakers) == SPEAKERS
    # Rounding, and int8 arithmetic, which differs between processors.
    assert confidences == pytest.approx(CONFIDENCES[model], abs=0.02)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_the_function(model, method):
    rows = whoagain.label(LINES, model=model, method=method).utterances

    check([row.speaker for row in rows], [row.confidence for row in rows], model)


def test_the_command(model, run):
    outcome = run("label", "-", "--model", model, "--to", "csv", stdin="\n".join(LINES).encode())
    rows = [*csv.DictReader(outcome.out.splitlines())]

    check([row["speaker"] for row in rows], [float(row["confidence"]) for row in rows], model)


def test_a_talk_longer_than_the_window(model):
    rows = whoagain.label(LINES * 4, model=model).utterances

    assert pattern(row.speaker for row in rows) == SPEAKERS * 4


def test_training_goes_on_from_it(model, run):
    rows = [{"speaker": who, "text": text} for who, text in zip(SPEAKERS, LINES, strict=True)]
    Path("talks.jsonl").write_text(f"{json.dumps({'utterances': rows * 3})}\n" * 10)
    # So little is learnt that right labels can only come from the old weights.
    barely = ("--steps", 1, "--learning-rate", 1e-9, "--seed", 1)

    outcome = run("train", "talks.jsonl", "--from", model, "--preset", model, *barely, "-o", "new")

    assert outcome.code == 0, outcome.err
    labelled = whoagain.label(LINES, model="new", speakers=2).utterances
    assert pattern(row.speaker for row in labelled) == SPEAKERS
