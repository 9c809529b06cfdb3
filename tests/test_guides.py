"""The guides' examples that start from another library's objects, marked `py` and not `python`."""

import json
import re
import shutil
from importlib.util import find_spec

import pytest
from faster_whisper import decode_audio
from pyannote.core import Annotation, Segment
from support import INTERVIEW, INTERVIEW_SPEAKERS, ROOT, pattern, rows_of

GUIDES = (ROOT / "docs" / "guides.md").read_text()
WITH_WHISPERX, BY_WHISPERX, WITH_PYANNOTE, TO_PYANNOTE = re.findall(
    r"```py\n(.*?)```", GUIDES, re.S
)
CUES = rows_of(INTERVIEW.read_bytes(), INTERVIEW.name)


@pytest.fixture
def given(tmp_path, monkeypatch):
    """whisperX's types are plain dicts and an array, so it need not be installed to make them."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    segments = json.loads(INTERVIEW.with_suffix(".json").read_text())["segments"]
    reference = Annotation("interview")
    for first, segment in zip(range(0, len(CUES), 2), segments, strict=True):
        # A segment of the recording is two cues, which share its time about by their length.
        start_s, end_s = segment["start"], segment["end"]
        change_s = start_s + (end_s - start_s) * len(CUES[first].text) / len(segment["text"])
        reference[Segment(start_s, change_s)] = INTERVIEW_SPEAKERS[first]
        reference[Segment(change_s, end_s)] = INTERVIEW_SPEAKERS[first + 1]
        segment["words"] = [{"word": word} for word in segment["text"].split()]
    words = [word for segment in segments for word in segment["words"]]
    return {
        "result": {"segments": segments, "word_segments": words},
        "audio": decode_audio("examples/interview.opus"),
        "output": reference,
        "reference": reference,
    }


def by_word(rows):
    return pattern([speaker for text, speaker in rows for _ in text.split()])


TRUTH = by_word(zip((cue.text for cue in CUES), INTERVIEW_SPEAKERS, strict=True))


def test_whisperx_gets_its_dict_back(given):
    exec(WITH_WHISPERX, given)

    labelled = given["labelled"]
    assert by_word((each["text"], each["speaker"]) for each in labelled["segments"]) == TRUTH
    assert pattern([word["speaker"] for word in labelled["word_segments"]]) == TRUTH


@pytest.mark.skipif(not find_spec("whisperx"), reason="whisperX pins another PyTorch")
def test_whisperx_takes_our_turns(given):
    exec(BY_WHISPERX, given)

    speakers = {segment["speaker"] for segment in given["labelled"]["segments"]}
    assert speakers == {"Speaker 1", "Speaker 2"}


def test_pyannotes_labels_are_kept(given):
    exec(WITH_PYANNOTE, given)

    assert by_word((row.text, row.speaker) for row in given["labelled"].utterances) == TRUTH
    assert given["labelled"].transcripts[0].speakers == ("A", "B")


@pytest.mark.filterwarnings("ignore:'uem' was approximated")
def test_pyannote_scores_our_turns(given):
    exec(TO_PYANNOTE, given)

    # The reference counts the pauses as speech, so only the confusion is ours.
    scorer = given["DiarizationErrorRate"](collar=0.5)
    errors = scorer(given["reference"], given["hypothesis"], detailed=True)
    assert errors["confusion"] < 0.02 * errors["total"]
    assert given["error_rate"] == errors["diarization error rate"] < 0.5
