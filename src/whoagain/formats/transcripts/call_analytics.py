"""Amazon Transcribe Call Analytics: whole turns, each with a `ParticipantRole`."""

from collections.abc import Sequence

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, Parts, new_speaker
from whoagain.formats.transcripts.json_files import (
    Json,
    copy_of,
    dumped_like,
    first_with,
    objects,
    stated,
    string,
)
from whoagain.formats.transcripts.timed_words import TimedWord, with_word_times
from whoagain.formats.transcripts.times import seconds
from whoagain.records import Transcript, Utterance


def _parse(source: Source) -> Document:
    rows = tuple(map(_row, objects(source.json["Transcript"], "Transcript")))

    def with_speakers(labelled: Sequence[Parts]) -> str:
        root = copy_of(source)
        for turn, row, parts in zip(root["Transcript"], rows, labelled, strict=True):
            if speaker := new_speaker(row, parts):
                turn["ParticipantRole"] = speaker
        return dumped_like(source, root)

    return Document((Transcript(rows),), with_speakers, speaker_name="SPEAKER_{}".format)


def _row(turn: Json) -> Utterance:
    row = Utterance(string(turn, "Content"), stated(turn.get("ParticipantRole")), *_times(turn))
    items = objects(turn.get("Items"), "Items")
    return with_word_times(row, [TimedWord(string(i, "Content"), *_times(i)) for i in items])


def _times(entry: Json) -> tuple[float | None, float | None]:
    return seconds(entry.get("BeginOffsetMillis"), 1e-3), seconds(
        entry.get("EndOffsetMillis"), 1e-3
    )


CALL_ANALYTICS = Format(
    "Amazon Call Analytics",
    recognises=lambda source: (
        isinstance(source.json, dict) and first_with(source.json.get("Transcript"), "Content")
    ),
    parse=_parse,
)
