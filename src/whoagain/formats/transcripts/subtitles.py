"""SRT, where a speaker is a `Name: ` prefix, and WebVTT, where it is a `<v Name>` tag."""

import html
from collections.abc import Iterator, Sequence
from functools import partial

from whoagain.formats.transcripts.cue_parts import CuePart, cue_parts
from whoagain.formats.transcripts.cues import find_cues, has_cues, timing_line
from whoagain.formats.transcripts.document import Document, Format
from whoagain.formats.transcripts.lines import Edit, apply_edits, one_line
from whoagain.formats.transcripts.names import name_prefix, named_line
from whoagain.records import Transcript


def _parse(text: str, *, is_vtt: bool) -> Document:
    parts = cue_parts(find_cues(text, has_cue_ids=is_vtt))
    # Zoom writes prefixes in WebVTT too, and new labels should look like the file's own.
    prefixed = sum(bool(part.label.name) and not part.label.is_voice_tag for part in parts)
    use_voice_tags = is_vtt and prefixed <= len(parts) / 2

    def with_speakers(transcripts: Sequence[Transcript]) -> str:
        edits = (
            edit
            for part, new in zip(parts, transcripts[0].utterances, strict=True)
            if new.speaker is not None and new.speaker != part.utterance.speaker
            for edit in _label(part, new.speaker, use_voice_tags)
        )
        return apply_edits(text, edits)

    return Document((Transcript(tuple(part.utterance for part in parts)),), with_speakers)


def _label(part: CuePart, speaker: str, use_voice_tags: bool) -> Iterator[Edit]:
    label = part.label
    if label.is_voice_tag:
        yield Edit(label.start, label.end, _escape(speaker))
    elif label.name or not use_voice_tags:
        yield Edit(label.start, label.end, name_prefix(speaker))
    else:
        yield Edit(part.start, part.start, f"<v {_escape(speaker)}>")
        if not part.fills_cue:  # only a voice that spans its whole cue may stay open
            yield Edit(part.end, part.end, "</v>")


def _escape(text: str) -> str:
    return html.escape(one_line(text), quote=False)


def _write_srt(transcripts: Sequence[Transcript]) -> str:
    return "".join(
        f"{number}\n{timing_line(row.start_s, row.end_s, ',')}\n{named_line(row)}\n\n"
        for number, row in enumerate(transcripts[0].utterances, 1)
    )


def _write_vtt(transcripts: Sequence[Transcript]) -> str:
    blocks = ["WEBVTT\n"]
    for row in sorted(transcripts[0].utterances, key=lambda row: row.start_s or 0):
        voice = "" if row.speaker is None else f"<v {_escape(row.speaker)}>"
        blocks.append(f"{timing_line(row.start_s, row.end_s, '.')}\n{voice}{_escape(row.text)}\n")
    return "\n".join(blocks)


def _has_vtt_header(text: str) -> bool:
    return text[:100].lstrip("\ufeff \t\r\n").upper().startswith("WEBVTT")


SRT = Format(
    "srt", (".srt",), has_cues, partial(_parse, is_vtt=False), _write_srt, needs_times=True
)
VTT = Format(
    "vtt", (".vtt",), _has_vtt_header, partial(_parse, is_vtt=True), _write_vtt, needs_times=True
)
