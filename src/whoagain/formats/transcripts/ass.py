"""ASS and SSA, where a speaker is an event's Name.

An event is never split, since its position and effects belong to the whole. One with several
speakers names them all, as `A / B`.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from whoagain.formats.source import Source
from whoagain.formats.transcripts.cue_parts import CuePart, cue_parts
from whoagain.formats.transcripts.cues import Cue
from whoagain.formats.transcripts.document import Document, Format, MalformedError, Parts
from whoagain.formats.transcripts.lines import Edit, Line, apply_edits, one_line, split_lines
from whoagain.formats.transcripts.times import clock, seconds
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


@dataclass(frozen=True)
class _Event:
    cue: Cue
    name: str
    name_start: int


def _parse(source: Source) -> Document:
    events = sorted(_events(source.text), key=lambda event: event.cue.start_s)
    cues = cue_parts([event.cue for event in events])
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
    _parse,
    _write,
    needs_times=True,
)
