"""MeetEval's SegLST: a JSON list of segments, of any number of sessions."""

from collections.abc import Sequence

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    Parts,
    by_conversation,
    new_speaker,
)
from whoagain.formats.transcripts.json_files import (
    Json,
    copy_of,
    dumped,
    dumped_like,
    first_with,
    objects,
    stated,
    string,
)
from whoagain.formats.transcripts.times import seconds
from whoagain.records import Transcript, Utterance


def _parse(source: Source) -> Document:
    rows = [(str(each.get("session_id")), _row(each)) for each in objects(source.json, "the file")]
    transcripts, places = by_conversation(rows)

    def with_speakers(labelled: Sequence[Parts]) -> str:
        segments = copy_of(source)
        for place, parts in zip(places, labelled, strict=True):
            if speaker := new_speaker(rows[place][1], parts):
                segments[place]["speaker"] = speaker
        return dumped_like(source, segments)

    return Document(transcripts, with_speakers)


def _row(segment: Json) -> Utterance:
    times = seconds(segment.get("start_time")), seconds(segment.get("end_time"))
    return Utterance(string(segment, "words"), stated(segment.get("speaker")), *times)


def _write(transcripts: Sequence[Transcript]) -> str:
    def segment(session: str, row: Utterance) -> Json:
        times = {"start_time": row.start_s, "end_time": row.end_s}
        known = {key: time for key, time in times.items() if time is not None}
        return {"session_id": session, "speaker": row.speaker, **known, "words": row.text}

    spoken = ((each.id, row) for each in transcripts for row in each.utterances if row.spoken)
    return dumped([segment(*each) for each in spoken], 2)


SEGLST = Format(
    "seglst",
    (".seglst.json", ".seglst"),
    lambda source: isinstance(source.json, list) and first_with(source.json, "session_id"),
    _parse,
    _write,
    holds_many=True,
)
