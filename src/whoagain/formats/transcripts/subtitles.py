"""SRT, where a speaker is a `Name: ` prefix, and WebVTT, where it is a `<v Name>` tag."""

import html
from collections.abc import Iterator, Sequence
from functools import partial

from whoagain.formats.source import Source
from whoagain.formats.transcripts.cue_parts import CuePart, cue_parts
from whoagain.formats.transcripts.cues import find_cues, has_cues
from whoagain.formats.transcripts.document import Document, Format, Parts, later_parts
from whoagain.formats.transcripts.lines import Edit, apply_edits, newline_of, one_line
from whoagain.formats.transcripts.names import name_prefix, named_line
from whoagain.formats.transcripts.times import clock
from whoagain.records import Transcript, Utterance


def _parse(source: Source, *, is_vtt: bool) -> Document:
    text = source.text
    cues = cue_parts(find_cues(text, has_cue_ids=is_vtt))
    # Zoom writes prefixes in WebVTT too, and new labels should look like the file's own.
    prefixed = sum(bool(cue.label.name) and not cue.label.is_voice_tag for cue in cues)
    use_voice_tags = is_vtt and prefixed <= len(cues) / 2

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        for cue, parts in zip(cues, labelled, strict=True):
            if any(part.speaker not in (None, cue.utterance.speaker) for part in parts):
                tagged = cue.label.is_voice_tag or (use_voice_tags and not cue.label.name)
                yield from (_with_voices if tagged else _with_prefixes)(text, cue, parts)

    transcript = Transcript(tuple(cue.utterance for cue in cues))
    return Document((transcript,), lambda new: apply_edits(text, edits(new)), loose_rows=True)


def _with_prefixes(text: str, cue: CuePart, parts: Parts) -> Iterator[Edit]:
    yield Edit(cue.label.start, cue.label.end, name_prefix(parts[0].speaker))
    for index, part in later_parts(parts):
        end, start = cue.words[index - 1].end, cue.words[index].start
        between = text[end:start]
        if "\n" in between or "\r" in between:
            yield Edit(start, start, name_prefix(part.speaker))
        else:  # a name is read only at the start of a line
            blanks = len(between) - len(between.rstrip())
            yield Edit(start - blanks, start, newline_of(text) + name_prefix(part.speaker))


def _with_voices(text: str, cue: CuePart, parts: Parts) -> Iterator[Edit]:
    if cue.label.is_voice_tag:
        yield Edit(cue.label.start, cue.label.end, _escape(parts[0].speaker or ""))
    else:
        yield Edit(cue.start, cue.start, _voice(parts[0]))
    for index, part in later_parts(parts):
        end, start = cue.words[index - 1].end, cue.words[index].start
        yield Edit(end, end, "</v>")
        opening = start if text[end:start].isspace() else end  # before any tag that wraps the word
        yield Edit(opening, opening, _voice(part))
    # Only a voice that spans its whole cue may stay open.
    if not (cue.label.is_voice_tag or (cue.fills_cue and len(parts) == 1)):
        yield Edit(cue.end, cue.end, "</v>")


def _voice(row: Utterance) -> str:
    return "" if row.speaker is None else f"<v {_escape(row.speaker)}>"


def _escape(text: str) -> str:
    # Players take `{\an8}` for a style, in WebVTT too.
    return html.escape(one_line(text), quote=False).replace("{\\", "&#123;\\")


def _times(row: Utterance, decimal_mark: str) -> str:
    return f"{clock(row.start_s, decimal_mark)} --> {clock(row.end_s, decimal_mark)}"


def _write_srt(transcripts: Sequence[Transcript]) -> str:
    return "".join(
        f"{number}\n{_times(row, ',')}\n{named_line(row)}\n\n"
        for number, row in enumerate(transcripts[0].utterances, 1)
    )


def _write_vtt(transcripts: Sequence[Transcript]) -> str:
    rows = sorted(transcripts[0].utterances, key=lambda row: row.start_s or 0)
    return "WEBVTT\n" + "".join(
        f"\n{_times(row, '.')}\n{_voice(row)}{_escape(row.text)}\n" for row in rows
    )


def _has_vtt_header(source: Source) -> bool:
    return source.text[:100].lstrip("\ufeff \t\r\n").upper().startswith("WEBVTT")


SRT = Format(
    "srt",
    (".srt",),
    lambda source: has_cues(source.text),
    partial(_parse, is_vtt=False),
    _write_srt,
    needs_times=True,
)
VTT = Format(
    "vtt", (".vtt",), _has_vtt_header, partial(_parse, is_vtt=True), _write_vtt, needs_times=True
)
