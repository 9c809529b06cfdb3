"""NIST's formats, with fields between blanks and `;;` comments.

STM: `file channel speaker begin end [<labels>] words`
CTM: `file channel begin duration word [confidence [type speaker]]`, most often with no speaker
RTTM: who speaks when, with no words. The fifth field is a duration.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    MalformedError,
    Parts,
    by_conversation,
    new_speaker,
)
from whoagain.formats.transcripts.syntax import (
    Edit,
    Line,
    apply_edits,
    first_lines,
    one_line,
    split_lines,
    spoken_row,
)
from whoagain.formats.transcripts.times import seconds
from whoagain.formats.transcripts.words import TimedWord, rows_of, stated
from whoagain.records import Transcript, Utterance

NUMBER = r"-?[\d.,]*\d\.?(?:[eE][-+]?\d+)?"
_FIELD = re.compile(r"\S+")
_LINES_TO_SNIFF = 5


_STM_RECORD = re.compile(rf"(?:\S+\s+){{3}}{NUMBER}\s+{NUMBER}(?:\s|$)")
_NOT_SPEECH = "ignore_time_segment_in_scoring"


_CTM_RECORD = re.compile(
    rf"\S+\s+(?:\S{{1,2}}|speaker_\d+)\s+(?:{NUMBER}|\*)\s+(?:{NUMBER}|\*)\s+\S+(?:\s+\S+){{0,3}}$"
)


_RTTM_RECORD = re.compile(r"[A-Z][A-Z/_-]+\s+\S+\s+\S+\s+(?:(?:[\d.]+|<NA>)\s+){2}.*<NA>")

_logger = logging.getLogger(__name__)


def records(text: str, fields: int) -> Iterator[tuple[Line, list[re.Match[str]]]]:
    """Each line that is no comment, with where its fields are."""
    for line in filter(_is_record, split_lines(text)):
        found = list(_FIELD.finditer(line.text))
        if len(found) < fields:
            raise MalformedError(f"line {line.number}: it has {len(found)} of {fields} fields")
        yield line, found


def opens_with(text: str, record: re.Pattern[str]) -> bool:
    lines = list(islice(filter(_is_record, first_lines(text)), _LINES_TO_SNIFF))
    return bool(lines) and all(record.match(line.text.strip()) for line in lines)


def time_field(line: Line, field: re.Match[str]) -> float:
    try:
        return seconds(field[0]) or 0.0
    except ValueError as error:
        raise MalformedError(f"line {line.number}: {error}") from None


def as_field(name: str | None) -> str:
    """No blanks, and nothing that would open a comment."""
    return "_".join((name or "").split()).lstrip(";") or "<NA>"


def _is_record(line: Line) -> bool:
    return bool(line.text.strip()) and not line.text.lstrip().startswith(";")


def _parse_stm(source: Source) -> Document:
    lines = list(records(source.text, 5))
    rows = [(fields[0][0], _stm_row(line, fields)) for line, fields in lines]
    transcripts, places = by_conversation(rows)

    def with_speakers(labelled: Sequence[Parts]) -> str:
        edits = (
            Edit(line.start + fields[2].start(), line.start + fields[2].end(), as_field(speaker))
            for place, parts in sorted(zip(places, labelled, strict=True))
            if (speaker := new_speaker(rows[place][1], parts))
            for line, fields in [lines[place]]
        )
        return apply_edits(source.text, edits)

    return Document(transcripts, with_speakers, speaker_name="Speaker_{}".format)


def _stm_row(line: Line, fields: list[re.Match[str]]) -> Utterance:
    words = [field[0] for field in fields[5:]]
    if words and words[0].startswith("<") and words[0].endswith(">"):
        del words[0]
    text, speaker = " ".join(words), stated(fields[2][0])
    spoken = spoken_row(text, speaker).spoken and text.casefold() != _NOT_SPEECH
    times = time_field(line, fields[3]), time_field(line, fields[4])
    return Utterance(text, speaker if spoken else None, *times, spoken=spoken)


def _write_stm(transcripts: Sequence[Transcript]) -> str:
    def line(file: str, row: Utterance) -> str:
        labels = "<o> " * row.text.lstrip().startswith("<")  # or the word would be read as labels
        times = f"{row.start_s:.3f} {row.end_s:.3f}"
        return f"{as_field(file)} 1 {as_field(row.speaker)} {times} {labels}{one_line(row.text)}\n"

    return "".join(
        line(transcript.id, row)
        for transcript in sorted(transcripts, key=lambda each: as_field(each.id))
        for row in sorted(transcript.utterances, key=lambda row: row.start_s or 0)
        if row.spoken or row.text.strip()
    )


STM = Format(
    "stm",
    (".stm",),
    lambda source: opens_with(source.text, _STM_RECORD),
    _parse_stm,
    _write_stm,
    needs_times=True,
    holds_many=True,
)


def _parse_ctm(source: Source) -> Document:
    files: dict[str, dict[str, list[TimedWord]]] = {}
    in_alternative = False
    for line, fields in records(source.text, 5):
        file, channel, begin, duration, word = (field[0] for field in fields[:5])
        if word.upper() in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            in_alternative = word.upper() == "<ALT>"  # only the first reading is taken
        elif not in_alternative and word != "@":
            # NeMo has the speaker last, or in its older files in the place of the channel.
            speaker = fields[7][0] if fields[7:] else channel if len(channel) > 2 else "NA"
            timed = TimedWord(word, speaker=None if speaker == "NA" else stated(speaker))
            if "*" not in (begin, duration):
                start_s = time_field(line, fields[2])
                end_s = round(start_s + time_field(line, fields[3]), 6)
                timed = replace(timed, start_s=start_s, end_s=end_s)
            files.setdefault(file, {}).setdefault(channel, []).append(timed)
    rows = [
        # Where a recording has several channels, each is a party.
        (file, row if row.speaker or len(channels) < 2 else replace(row, speaker=f"Channel_{name}"))
        for file, channels in files.items()
        for name, words in channels.items()
        for row in rows_of(words)
    ]
    return Document(by_conversation(rows)[0], None, True, "Speaker_{}".format)


CTM = Format(
    "ctm",
    (".ctm",),
    lambda source: opens_with(source.text, _CTM_RECORD),
    _parse_ctm,
    answers_in=STM,
)


def _parse_rttm(source: Source) -> Document:
    lines = [each for each in records(source.text, 8) if each[1][0][0].upper() == "SPEAKER"]
    rows = [(fields[1][0], _rttm_row(line, fields)) for line, fields in lines]
    transcripts, places = by_conversation(rows)

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        for place, parts in sorted(zip(places, labelled, strict=True)):
            if speaker := new_speaker(rows[place][1], parts):
                line, name = lines[place][0], lines[place][1][7]
                yield Edit(line.start + name.start(), line.start + name.end(), as_field(speaker))

    return Document(transcripts, lambda labelled: apply_edits(source.text, edits(labelled)))


def _rttm_row(line: Line, fields: list[re.Match[str]]) -> Utterance:
    start_s = time_field(line, fields[3])
    return Utterance(
        "", stated(fields[7][0]), start_s, round(start_s + time_field(line, fields[4]), 6)
    )


def render_rttm(transcripts: Sequence[Transcript]) -> str:
    for each in transcripts:
        if left := sum(not row.spoken and bool(row.text.strip()) for row in each.utterances):
            _logger.warning("%s: RTTM leaves out its %d row(s) with no speaker", each.id, left)
    return "".join(
        f"SPEAKER {as_field(transcript.id)} 1 {row.start_s:.3f} "
        f"{max((row.end_s or 0) - (row.start_s or 0), 0):.3f} "
        f"<NA> <NA> {as_field(row.speaker)} <NA> <NA>\n"
        for transcript in transcripts
        for row in transcript.utterances
        if row.spoken
    )


RTTM = Format(
    "rttm",
    (".rttm",),
    lambda source: opens_with(source.text, _RTTM_RECORD),
    _parse_rttm,
    render_rttm,
    needs_times=True,
    holds_many=True,
)
