"""A ConvoKit corpus: a folder of five JSON files."""

from collections.abc import Sequence

from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.json_files import Json, dumped
from whoagain.records import Transcript

_META = ("end", "confidence", "change_probability")


def _write(transcripts: Sequence[Transcript]) -> dict[str, str]:
    """Ids and speakers are keyed across the corpus, so each starts with its conversation's id."""
    lines: list[str] = []
    speakers: Json = {}
    conversations: Json = {}
    ids_differ = len({each.id for each in transcripts}) == len(transcripts)
    for number, transcript in enumerate(transcripts):
        name = transcript.id if ids_differ else f"{transcript.id}-{number}"
        for index, row in enumerate(row for row in transcript.utterances if row.spoken):
            speaker = f"{name}/{row.speaker}"
            speakers[speaker] = {"meta": {"name": row.speaker}, "vectors": []}
            conversations[f"{name}/0"] = {"meta": {"name": transcript.id}, "vectors": []}
            meta = (row.end_s, row.confidence, row.change_probability)
            line: Json = {
                "id": f"{name}/{index}",
                "conversation_id": f"{name}/0",
                "text": row.text,
                "speaker": speaker,
                "meta": dict(zip(_META, meta, strict=True)),
                "reply-to": f"{name}/{index - 1}" if index else None,
                "timestamp": row.start_s,
                "vectors": [],
            }
            lines.append(dumped(line))
    types = {
        "utterances-index": {key: [str(float)] for key in _META},
        "speakers-index": {"name": [str(str)]},
        "conversations-index": {"name": [str(str)]},
        "overall-index": {},
    }
    return {
        "utterances.jsonl": "".join(lines),
        "speakers.json": dumped(speakers),
        "conversations.json": dumped(conversations),
        "corpus.json": dumped({}),
        "index.json": dumped(types | {"version": 1, "vectors": []}),
    }


CONVOKIT = Format("convokit", (".convokit",), write=_write, holds_many=True, is_folder=True)
