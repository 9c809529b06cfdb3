"""Subtitles. A speaker is `Name: ` in SRT, a `<v Name>` tag in WebVTT, and a Name in ASS or SSA.

An ASS event is never split, since its position and effects belong to the whole. One with several
speakers names them all, as `A / B`.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from whoagain.formats.source import Source
from whoagain.formats.transcripts.conventions import read_cues
from whoagain.formats.transcripts.cues import Cue, CuePart, find_cues, has_cues
from whoagain.formats.transcripts.document import (
    Document,
    Format,
    MalformedError,
    Parts,
    later_parts,
)
from whoagain.formats.transcripts.syntax import (
    Edit,
    Line,
    apply_edits,
    clock,
    name_prefix,
    named_line,
    newline_of,
    one_line,
    split_lines,
)
from whoagain.formats.transcripts.times import seconds
from whoagain.records import Transcript, Utterance

_OPENING = re.compile(r"(?:[\ufeff\s]|;[^\r\n]*+)*+\[(?:Script Info|Events|V4\+? Styles)\]", re.I)
_COLUMNS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_DRAWING = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*")
_OVERRIDE = re.compile(r"(?<!\\)\{[^{}]*\}")
_WORD_JOINER = "\u2060"
_BETWEEN_NAMES = " / "

_HEADER = f"""\
[Script Info]
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, Outline, Alignment, MarginV
Style: Default,Arial,20,&H00FFFFFF,2,2,10

[Events]
Format: {_COLUMNS}
"""


def _parse(source: Source, *, is_vtt: bool) -> Document:
    text = source.text
    cues = read_cues(find_cues(text, has_cue_ids=is_vtt))
    # Zoom writes prefixes in WebVTT too, and new labels should look like the file's own.
    prefixed = sum(bool(cue.label.name) and not cue.label.is_voice_tag for cue in cues)
    use_voice_tags = is_vtt and prefixed <= len(cues) / 2

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        for cue, parts in zip(cues, labelled, strict=True):
            if any(part.speaker not in (None, cue.utterance.speaker) for part in parts):
                is_bare = cue.label.start == cue.label.end
                tagged = cue.label.is_voice_tag or (use_voice_tags and is_bare)
                for shown in (cue, *cue.repeats):
                    yield from (_with_voices if tagged else _with_prefixes)(text, shown, parts)

    transcript = Transcript(tuple(cue.utterance for cue in cues))
    in_order = partial(sorted, key=lambda edit: edit.start)
    return Document((transcript,), lambda new: apply_edits(text, in_order(edits(new))), True)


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


@dataclass(frozen=True)
class _Event:
    cue: Cue
    name: str
    name_start: int


def _parse_ass(source: Source) -> Document:
    events = sorted(_events(source.text), key=lambda event: event.cue.start_s)
    cues = read_cues([event.cue for event in events])
    rows = tuple(
        row
        for number, own in groupby(cues, key=lambda part: part.cue)
        for row in _named(list(own), events[number].name.strip())
    )

    def edits(labelled: Sequence[Parts]) -> Iterator[Edit]:
        names: dict[int, list[str]] = defaultdict(list)
        changed = set()
        for cue, row, parts in zip(cues, rows, labelled, strict=True):
            names[cue.cue] += [_as_name(part.speaker) for part in parts if part.speaker]
            if any(part.speaker not in (None, row.speaker) for part in parts):
                changed.add(cue.cue)
        for number in sorted(changed, key=lambda number: events[number].name_start):
            start, old = events[number].name_start, events[number].name
            new = _BETWEEN_NAMES.join(name for name, _ in groupby(names[number]))
            yield Edit(start, start + len(old), new)

    return Document((Transcript(rows),), lambda new: apply_edits(source.text, edits(new)), True)


def _events(text: str) -> Iterator[_Event]:
    columns, section = _columns(_COLUMNS), ""
    for line in split_lines(text):
        kind, _, rest = line.text.partition(":")
        kind = kind.strip().casefold()
        if kind.startswith("["):
            section = kind
        elif section == "[events]" and kind == "format":
            columns = _columns(rest)
        elif section == "[events]" and kind == "dialogue":
            fields = rest.split(",", len(columns) - 1)
            try:
                event = dict(zip(columns, fields, strict=True))
                start_s, end_s = (seconds(event[key]) or 0.0 for key in ("start", "end"))
                cue = Cue(start_s, end_s, tuple(_lines(line.number, event["text"])))
                before = fields[: columns.index("name")]
            except (KeyError, ValueError):
                cause = f"line {line.number}: an event needs a Start, an End, a Name and a Text"
                raise MalformedError(cause) from None
            yield _Event(cue, event["name"], line.end - len(rest) + sum(len(f) + 1 for f in before))


def _columns(listed: str) -> list[str]:
    return [name.strip().casefold().replace("actor", "name") for name in listed.split(",")]


def _lines(number: int, text: str) -> Iterator[Line]:
    """The lines as WebVTT would spell them, so that cues are read in one way."""
    visible = _OVERRIDE.sub("", _DRAWING.sub("", text)).replace("\\h", " ")
    for line in re.split(r"\\[Nn]", visible):
        line = line.replace("\\{", "{").replace("\\}", "}").replace(_WORD_JOINER, "")
        if line.strip():
            yield Line(number, 0, html.escape(line, quote=False).replace("\\", "&#92;"))


def _named(parts: list[CuePart], name: str) -> Iterator[Utterance]:
    names = iter(name.split(_BETWEEN_NAMES))
    for part in parts:
        if name and part.utterance.spoken:
            name = next(names, name).strip() or name
            yield replace(part.utterance, speaker=name)
        else:
            yield part.utterance


def _as_name(speaker: str) -> str:
    return one_line(speaker).replace(",", ";")  # a comma would shift every later field


def _write(transcripts: Sequence[Transcript]) -> str:
    def event(row: Utterance) -> str:
        start, end = (
            clock(round(time or 0, 2))[:-1].removeprefix("0") for time in (row.start_s, row.end_s)
        )
        text = one_line(row.text).replace("\\", f"\\{_WORD_JOINER}")
        text = text.replace("{", "\\{").replace("}", "\\}")
        return f"Dialogue: 0,{start},{end},Default,{_as_name(row.speaker or '')},0,0,0,,{text}\n"

    return _HEADER + "".join(map(event, transcripts[0].utterances))


ASS = Format(
    "ass",
    (".ass", ".ssa"),
    lambda source: bool(_OPENING.match(source.text)),
    _parse_ass,
    _write,
    needs_times=True,
)
