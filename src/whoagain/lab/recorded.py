"""Recordings whose words have true speakers, and transcripts of them as a recogniser would give."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

import numpy as np

from whoagain.arrays import Flags, Floats, Integers
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.lab.metrics import is_right, numbered
from whoagain.records import Utterance

JITTER_S = 0.05
SEGMENT_S = 6


@dataclass(frozen=True)
class Recorded:
    """`spans` is (words, 2), in seconds."""

    audio: Path
    words: list[str]
    spans: Floats
    speakers: Integers

    def is_right(self, rows: Sequence[Utterance]) -> Flags:
        """Whether each word has its true speaker, under the best mapping of names."""
        found = numbered(row.speaker for row in rows for _ in row.text.split())
        return is_right(self.speakers, found)

    def judged(self, rows: Sequence[Utterance]) -> tuple[Flags, Floats]:
        """For each of a recogniser's words that is a true one: `is_right`, and its confidence."""
        said = [(_spelling(word), row) for row in rows for word in row.text.split()]
        matcher = SequenceMatcher(None, [*map(_spelling, self.words)], [w for w, _ in said], False)
        true, theirs = np.hstack(
            [
                np.add.outer(block[:2], np.arange(block.size))
                for block in matcher.get_matching_blocks()
            ]
        )
        matched = [said[index][1] for index in theirs]
        right = is_right(self.speakers[true], numbered(row.speaker for row in matched))
        return right, np.array([row.confidence or 0.0 for row in matched])

    def transcripts(self) -> dict[str, TranscriptFile]:
        """By kind: the recognisers' own, in `NAME.KIND.json` beside it, or else two imitations."""
        paths = sorted(self.audio.parent.glob(f"{self.audio.stem}.*.json"))
        found = {path.suffixes[-2][1:]: TranscriptFile.parse(Source.read(path)) for path in paths}
        return found or {"imitated-words": self.transcript(), "imitated": self.transcript(False)}

    def transcript(self, word_times: bool = True) -> TranscriptFile:
        """Whisper's JSON with jittered times. Segments end at sentences or pauses, not speakers."""
        random = np.random.default_rng(len(self.words))
        edges, places = np.unique(self.spans, return_inverse=True)
        moved = np.sort(edges + random.normal(0, JITTER_S, len(edges))).clip(0).round(2)
        spans = moved[places].reshape(-1, 2).tolist()
        cuts = [0]
        for word in range(1, len(spans)):
            length_s = spans[word - 1][1] - spans[cuts[-1]][0]
            pause_s = spans[word][0] - spans[word - 1][1]
            could_end = self.words[word - 1][-1] in ".?!" or abs(pause_s) > 0.3
            if pause_s > 1 or length_s > (SEGMENT_S / 3 if could_end else 2 * SEGMENT_S):
                cuts.append(word)
        segments = []
        for first, after in pairwise([*cuts, len(spans)]):
            texts, own = self.words[first:after], spans[first:after]
            words = [
                {"word": f" {text}", "start": start_s, "end": end_s}
                for text, (start_s, end_s) in zip(texts, own, strict=True)
            ]
            segment = {"start": min(own)[0], "end": max(end_s for _, end_s in own)}
            segment["text"] = "".join(f" {text}" for text in texts)
            segments.append(segment | ({"words": words} if word_times else {}))
        content = json.dumps({"segments": segments}).encode()
        return TranscriptFile.parse(Source(self.audio.with_suffix(".json"), content))


def recorded_in(folder: Path) -> Iterator[Recorded]:
    """Each recording that has a `.words.csv`, or else a `.segments.csv`, beside it."""
    for audio in sorted([*folder.glob("*.wav"), *folder.glob("*.opus")]):
        tables = (audio.with_suffix(f".{unit}.csv") for unit in ("words", "segments"))
        if table := next(filter(Path.exists, tables), None):
            with table.open(encoding="utf-8") as file:
                words = [word for row in csv.DictReader(file) for word in _words(row)]
            texts, spans, speakers = zip(*words, strict=True)
            yield Recorded(audio, list(texts), np.array(spans), numbered(speakers))


def _spelling(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def _words(row: dict[str, str]) -> Iterator[tuple[str, tuple[float, float], str]]:
    texts = row.get("word", row.get("text", "")).split()
    edges = np.linspace(float(row["start"]), float(row["end"]), len(texts) + 1)
    return ((text, span, row["speaker"]) for text, span in zip(texts, pairwise(edges), strict=True))
