"""Paths, marks and helpers that several test files share."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest

from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile

ROOT = Path(__file__).parents[1]
INTERVIEW = ROOT / "examples" / "interview.srt"
CALLS = ROOT / "examples" / "calls"
SHARED = ROOT.parent / "shared"
CAMPLUSPLUS = SHARED / "models" / "campplus-zh-en.onnx"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data in ../shared")

# Who speaks each cue of the example interview.
INTERVIEW_SPEAKERS = "ABBABABABBABAB"


def parse(content, name="talk.txt", **options):
    content = content.encode() if isinstance(content, str) else content
    return TranscriptFile.parse(Source(Path(name), content, **options))


def rows_of(content, name="talk.txt", **options):
    return parse(content, name, **options).document.rows


def said(rows):
    return [(row.speaker, row.text) for row in rows]


def with_names(file, *names):
    """The file's conversations, with `names` in turn on the spoken rows that have no speaker."""
    speakers = cycle(names)

    def named(row):
        return replace(row, speaker=next(speakers)) if row.spoken and not row.speaker else row

    return [
        replace(talk, utterances=tuple(map(named, talk.utterances)))
        for talk in file.document.transcripts
    ]


def pattern(labels):
    """Labels as letters in order of appearance, so that two namings can be compared."""
    letters = {}
    return "".join(letters.setdefault(each, chr(ord("A") + len(letters))) for each in labels)


def srt(*cues):
    """Cues of two seconds each, with no gaps."""
    return "".join(
        f"{n + 1}\n00:{n // 30:02}:{2 * n % 60:02},000 --> "
        f"00:{(n + 1) // 30:02}:{(2 * n + 2) % 60:02},000\n{text}\n\n"
        for n, text in enumerate(cues)
    )
