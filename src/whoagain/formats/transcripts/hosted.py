"""The JSON of hosted recognisers.

Amazon Transcribe has a flat list of words, with times as strings and speakers as `spk_0`, and its
Call Analytics has whole turns with a role each. AssemblyAI lists words in milliseconds, with
letters for speakers. Deepgram has a list for each channel, with speakers as integers from 0.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import fmean
from string import ascii_uppercase

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts, new_speaker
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
    with_word_times,
)
from whoagain.records import Transcript, Utterance


def _parse_amazon(source: Source) -> Document:
    stream = WordStream(list(_words(source.json["results"])))
    rows = stream.rows()

    def with_speakers(labelled: Sequence[Parts]) -> str:
        pairs = zip(rows, labelled, strict=True)
        if all(part.speaker == row.speaker for row, parts in pairs for part in parts):
            return source.text
        root = copy_of(source)
        _label(root["results"], stream.words, stream.speakers(labelled))
        return dumped_like(source, root)

    return Document((Transcript(rows),), with_speakers, True, lambda number: f"spk_{number - 1}")


def _words(results: Json) -> Iterator[TimedWord]:
    """A speaker is on the item, or on the segment or the channel that holds its time."""
    labels = results.get("speaker_labels") or {}
    segments = objects(
        (labels[0] if isinstance(labels, list) else labels).get("segments"), "segments"
    )
    spans = sorted(
        (start_s or 0.0, end_s or 0.0, stated(each.get("speaker_label")) or "")
        for each, (start_s, end_s) in zip(segments, map(_times, segments), strict=True)
    )
    channels = objects((results.get("channel_labels") or {}).get("channels"), "channels")
    channel_at = {
        _times(item): stated(channel.get("channel_label"))
        for channel in (channels if len(channels) > 1 else [])
        for item in objects(channel.get("items"), "items")
    }
    for item in objects(results["items"], "items"):
        start_s, end_s = _times(item)
        speaker = stated(item.get("speaker_label"))
        if speaker is None and start_s is not None:
            span = bisect_right(spans, start_s, key=lambda span: span[0]) - 1
            within = span >= 0 and start_s <= spans[span][1]
            speaker = stated(spans[span][2]) if within else channel_at.get((start_s, end_s))
        yield TimedWord(string(item["alternatives"][0], "content"), start_s, end_s, speaker)


def _times(entry: Json) -> tuple[float | None, float | None]:
    return seconds(entry.get("start_time")), seconds(entry.get("end_time"))


def _label(results: Json, words: Sequence[TimedWord], speakers: list[str | None]) -> None:
    items = results["items"]
    segments: list[Json] = []
    passages: list[Json] = []
    for speaker, group in groupby(range(len(items)), key=speakers.__getitem__):
        own = list(group)
        for index in own:
            items[index]["speaker_label"] = speaker
        keys = ("start_time", "end_time", "speaker_label")
        timed = [
            {key: items[index][key] for key in keys}
            for index in own
            if all(key in items[index] for key in keys)
        ]
        if timed:
            span = timed[0] | {"end_time": timed[-1]["end_time"]}
            segments.append(span | {"items": timed})
            passages.append(
                {"id": len(passages), "transcript": joined([words[index] for index in own])}
                | span
                | {"items": [items[index].get("id", index) for index in own]}
            )
    earlier = results.get("speaker_labels")
    labels = {"speakers": len(set(speakers)), "segments": segments}
    results["speaker_labels"] = (earlier if isinstance(earlier, dict) else {}) | labels
    if "audio_segments" in results:
        results["audio_segments"] = passages


AMAZON = Format(
    "Amazon Transcribe",
    recognises=lambda source: (
        isinstance(source.json, dict) and first_with(source.json.get("results"), "items")
    ),
    parse=_parse_amazon,
)


def _parse_analytics(source: Source) -> Document:
    rows = tuple(map(_row, objects(source.json["Transcript"], "Transcript")))

    def with_speakers(labelled: Sequence[Parts]) -> str:
        root = copy_of(source)
        for turn, row, parts in zip(root["Transcript"], rows, labelled, strict=True):
            if speaker := new_speaker(row, parts):
                turn["ParticipantRole"] = speaker
        return dumped_like(source, root)

    return Document((Transcript(rows),), with_speakers, speaker_name="SPEAKER_{}".format)


def _row(turn: Json) -> Utterance:
    row = Utterance(
        string(turn, "Content"), stated(turn.get("ParticipantRole")), *_analytics_times(turn)
    )
    items = objects(turn.get("Items"), "Items")
    return with_word_times(
        row, [TimedWord(string(i, "Content"), *_analytics_times(i)) for i in items]
    )


def _analytics_times(entry: Json) -> tuple[float | None, float | None]:
    return seconds(entry.get("BeginOffsetMillis"), 1e-3), seconds(
        entry.get("EndOffsetMillis"), 1e-3
    )


CALL_ANALYTICS = Format(
    "Amazon Call Analytics",
    recognises=lambda source: (
        isinstance(source.json, dict) and first_with(source.json.get("Transcript"), "Content")
    ),
    parse=_parse_analytics,
)


def _parse_assemblyai(source: Source) -> Document:
    words = objects(source.json["words"], "words")
    stream = WordStream([*map(_assemblyai_timed, words)])

    def with_speakers(labelled: Sequence[Parts]) -> str:
        speakers = stream.speakers(labelled)
        if speakers == [word.speaker for word in stream.words]:
            return source.text
        new = [word | {"speaker": name} for word, name in zip(words, speakers, strict=True)]
        turns = [_utterance(list(own)) for _, own in groupby(new, key=lambda word: word["speaker"])]
        return dumped_like(source, source.json | {"words": new, "utterances": turns})

    return Document((Transcript(stream.rows()),), with_speakers, True, _letters)


def _assemblyai_timed(word: Json) -> TimedWord:
    times = seconds(word.get("start"), 0.001), seconds(word.get("end"), 0.001)
    return TimedWord(string(word, "text"), *times, stated(word.get("speaker")))


def _utterance(words: list[Json]) -> Json:
    scores = [word["confidence"] for word in words if isinstance(word.get("confidence"), float)]
    return {
        "speaker": words[0]["speaker"],
        "start": words[0].get("start"),
        "end": words[-1].get("end"),
        "confidence": fmean(scores) if scores else None,
        "text": joined([*map(_assemblyai_timed, words)]),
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


ASSEMBLYAI = Format("AssemblyAI", recognises=_recognises, parse=_parse_assemblyai)


def _parse_deepgram(source: Source) -> Document:
    results = source.json["results"]
    by_channel = [WordStream(list(words)) for words in _timed_channels(results)]
    placed = sorted(
        (row.start_s or 0.0, channel, number, row)
        for channel, stream in enumerate(by_channel)
        for number, row in enumerate(stream.rows())
    )
    for utterance in objects(results.get("utterances"), "utterances"):
        for word in objects(utterance.get("words"), "words"):
            _deepgram_timed(word)  # so that damage shows now, and not when writing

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
        timed = [*map(_deepgram_timed, words)]
        if sum(map(bool, channels)) > 1:
            timed = [replace(word, speaker=_on_channel(word.speaker, number)) for word in timed]
        yield timed


def _on_channel(speaker: str | None, channel: int) -> str:
    return f"Channel {channel}" + ("" if speaker in (None, "0") else f" Speaker {speaker}")


def _deepgram_timed(word: Json) -> TimedWord:
    text = string(word, "punctuated_word", "word")
    times = seconds(word.get("start")), seconds(word.get("end"))
    return TimedWord(text, *times, stated(word.get("speaker")))


def _key(word: Json) -> TimedWord:
    return replace(_deepgram_timed(word), speaker=None)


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
            text = joined([*map(_deepgram_timed, own)])
            new |= {"transcript": text, "start": own[0].get("start"), "end": own[-1].get("end")}
        yield new


DEEPGRAM = Format(
    "Deepgram",
    recognises=lambda source: (
        isinstance(source.json, dict) and first_with(source.json.get("results"), "channels")
    ),
    parse=_parse_deepgram,
)
