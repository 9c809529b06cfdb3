"""Deepgram: a list of words for each channel, with speakers as integers from 0."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts
from whoagain.formats.transcripts.syntax import seconds
from whoagain.formats.transcripts.words import (
    Json,
    TimedWord,
    WordStream,
    copy_of,
    dumped_like,
    first_with,
    joined,
    objects,
    stated,
    string,
)
from whoagain.records import Transcript


def _parse(source: Source) -> Document:
    results = source.json["results"]
    by_channel = [WordStream(list(words)) for words in _timed_channels(results)]
    placed = sorted(
        (row.start_s or 0.0, channel, number, row)
        for channel, stream in enumerate(by_channel)
        for number, row in enumerate(stream.rows())
    )
    for utterance in objects(results.get("utterances"), "utterances"):
        for word in objects(utterance.get("words"), "words"):
            _timed(word)  # so that damage shows now, and not when writing

    def with_speakers(labelled: Sequence[Parts]) -> str:
        root, speakers = copy_of(source), {}
        parts_at = {each[1:3]: parts for each, parts in zip(placed, labelled, strict=True)}
        for channel, (stream, words) in enumerate(
            zip(by_channel, _channels(root["results"]), strict=True)
        ):
            own = [parts_at[key] for key in sorted(parts_at) if key[0] == channel]
            for word, old, new in zip(words, stream.words, stream.speakers(own), strict=True):
                if new not in (None, old.speaker):
                    word["speaker"] = speakers[_key(word)] = _as_number(new)
        if speakers and root["results"].get("utterances"):
            utterances = root["results"]["utterances"]
            utterances[:] = [part for each in utterances for part in _split(each, speakers)]
        return dumped_like(source, root)

    transcript = Transcript(tuple(row for *_, row in placed))
    return Document((transcript,), with_speakers, True, lambda number: str(number - 1))


def _channels(results: Json) -> list[list[Json]]:
    channels = objects(results["channels"], "channels")
    return [objects(channel["alternatives"][0].get("words"), "words") for channel in channels]


def _timed_channels(results: Json) -> Iterator[list[TimedWord]]:
    """Where several channels have words, each is a party, and numbers its own speakers."""
    channels = _channels(results)
    for number, words in enumerate(channels):
        timed = [*map(_timed, words)]
        if sum(map(bool, channels)) > 1:
            timed = [replace(word, speaker=_on_channel(word.speaker, number)) for word in timed]
        yield timed


def _on_channel(speaker: str | None, channel: int) -> str:
    return f"Channel {channel}" + ("" if speaker in (None, "0") else f" Speaker {speaker}")


def _timed(word: Json) -> TimedWord:
    text = string(word, "punctuated_word", "word")
    times = seconds(word.get("start")), seconds(word.get("end"))
    return TimedWord(text, *times, stated(word.get("speaker")))


def _key(word: Json) -> TimedWord:
    return replace(_timed(word), speaker=None)


def _as_number(speaker: str | None) -> int | str | None:
    return int(speaker) if speaker and speaker.isdecimal() and len(speaker) < 10 else speaker


def _split(utterance: Json, speakers: dict[TimedWord, int | str | None]) -> Iterator[Json]:
    """`results.utterances` lists the words a second time."""
    words = [
        word | {"speaker": speakers.get(_key(word), word.get("speaker"))}
        for word in utterance.get("words") or []
    ]
    if not words:
        yield utterance
    for speaker, group in groupby(words, key=lambda word: word["speaker"]):
        own = list(group)
        new = utterance | {"words": own, "speaker": speaker}
        if len(own) < len(words):
            text = joined([*map(_timed, own)])
            new |= {"transcript": text, "start": own[0].get("start"), "end": own[-1].get("end")}
        yield new


DEEPGRAM = Format(
    "Deepgram",
    recognises=lambda source: (
        isinstance(source.json, dict) and first_with(source.json.get("results"), "channels")
    ),
    parse=_parse,
)
