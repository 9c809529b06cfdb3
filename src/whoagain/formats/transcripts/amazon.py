"""Amazon Transcribe: a flat list of words with speakers as `spk_0`, or Call Analytics turns."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby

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


def _parse(source: Source) -> Document:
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
    parse=_parse,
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
