"""AssemblyAI: a list of words in milliseconds, with speakers as letters."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from string import ascii_uppercase

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.syntax import seconds
from whoagain.formats.transcripts.words import (
    Json,
    TimedWord,
    WordStream,
    dumped_like,
    first_with,
    joined,
    objects,
    stated,
    string,
)
from whoagain.records import Transcript


def _parse(source: Source) -> Document:
    words = objects(source.json["words"], "words")
    stream = WordStream([*map(_timed, words)])

    def with_speakers(labelled: Sequence[Parts]) -> str:
        speakers = stream.speakers(labelled)
        if speakers == [word.speaker for word in stream.words]:
            return source.text
        new = [word | {"speaker": name} for word, name in zip(words, speakers, strict=True)]
        turns = [_utterance(list(own)) for _, own in groupby(new, key=lambda word: word["speaker"])]
        return dumped_like(source, source.json | {"words": new, "utterances": turns})

    return Document((Transcript(stream.rows()),), with_speakers, True, _letters)


def _timed(word: Json) -> TimedWord:
    times = seconds(word.get("start"), 0.001), seconds(word.get("end"), 0.001)
    return TimedWord(string(word, "text"), *times, stated(word.get("speaker")))


def _utterance(words: list[Json]) -> Json:
    scores = [word["confidence"] for word in words if isinstance(word.get("confidence"), float)]
    return {
        "speaker": words[0]["speaker"],
        "start": words[0].get("start"),
        "end": words[-1].get("end"),
        "confidence": fmean(scores) if scores else None,
        "text": joined([*map(_timed, words)]),
        "words": words,
    }


def _letters(number: int) -> str:
    """A to Z, then AA."""
    earlier, last = divmod(number - 1, len(ascii_uppercase))
    return (_letters(earlier) if earlier else "") + ascii_uppercase[last]


def _recognises(source: Source) -> bool:
    """Whole milliseconds tell it from others who list words by the same keys."""
    root = source.json if isinstance(source.json, dict) else {}
    words = root.get("words")
    if "segments" in root or not isinstance(words, list) or not first_with(words, "text"):
        return False
    return type(words[0].get("end")) is int


ASSEMBLYAI = Format("AssemblyAI", recognises=_recognises, parse=_parse)
