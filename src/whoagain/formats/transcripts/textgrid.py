"""Praat's TextGrid, in its long and short forms. A speaker is a tier.

Both forms are the same run of strings and numbers, so new tiers are added to the file's own text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import (
    NO_SPEAKER,
    Document,
    Format,
    MalformedError,
    Parts,
    by_conversation,
)
from whoagain.formats.transcripts.syntax import Edit, apply_edits, newline_of, spoken_row
from whoagain.formats.transcripts.words import TimedWord, row_of, rows_of
from whoagain.records import Transcript, Utterance

_HEADER = re.compile(r'[\ufeff\s]*File type = "ooTextFile[^"]*"\s+(Object class = )?"TextGrid"')
_TOKEN = re.compile(r'"(?:[^"]++|"")*+"|![^\r\n]*|\S+')
_NUMBER = re.compile(r"[-+]?\d{1,12}(?:\.\d*)?(?:[eE][-+]?\d\d?)?")
NOT_WORDS = re.compile(
    r"(?i)\b(?:phon(?:e|eme|etic)?|segment|syllable|tone|mau|kan|note|comment)s?\b"
)
_WORDS = re.compile(r"(?i)\b(?:words?|ort)\b")
_NOBODY = re.compile(
    r"(?i)(?:(?:utterance|sentence|phrase|transcript(?:ion)?|text|speech|orthograph(?:y|ic)|word"
    r"|ort|ipu|turn|whisper|tier|default|silence)s?[\W\d_]*)*"
)
_MIN_INTERVAL_S = 0.001


def speaker_of_tier(tier: str) -> str | None:
    """The aligners' `Jane - words` is Jane."""
    name = _WORDS.sub("", tier).strip(" -_") if " - " in tier else tier.strip()
    return None if _NOBODY.fullmatch(name) else name


@dataclass(frozen=True)
class _Tier:
    name: str
    intervals: list[TimedWord]
    name_span: tuple[int, int]

    @property
    def speaker(self) -> str | None:
        return speaker_of_tier(self.name)

    def rows(self) -> Sequence[Utterance]:
        if self.name == NO_SPEAKER:
            return [replace(row_of([each]), spoken=False) for each in self.intervals]
        if _WORDS.search(self.name):
            return [replace(row, speaker=self.speaker) for row in rows_of(self.intervals)]
        return [spoken_row(i.text, self.speaker, i.start_s, i.end_s) for i in self.intervals]


def _parse(source: Source) -> Document:
    tokens = (match for match in _TOKEN.finditer(source.text) if _is_value(match[0]))
    try:
        _, _, start, end, size = (next(tokens) for _ in range(5))
        tiers = [_tier(tokens) for _ in range(int(size[0]))]
        extent = float(start[0]), float(end[0])
    except (StopIteration, RuntimeError, ValueError):
        raise MalformedError("the TextGrid is cut off or damaged") from None
    transcripts, _ = by_conversation([("", row) for tier in _speech(tiers) for row in tier.rows()])

    def with_speakers(labelled: Sequence[Parts]) -> str:
        pairs = list(zip(transcripts[0].utterances, labelled, strict=True))
        new = [part for row, parts in pairs for part in parts if part.speaker != row.speaker]
        if not new:
            return source.text
        if any(row.speaker is not None for row in transcripts[0].utterances):
            changes = {(row.speaker, part.speaker) for row, parts in pairs for part in parts}
            return apply_edits(source.text, _renamed(tiers, changes))
        added = list(_tiers(new, extent, len(tiers), is_long="xmin" in source.text[:200]))
        text = source.text.rstrip()
        edits = [
            Edit(size.start(), size.end(), str(len(tiers) + len(added))),
            Edit(len(text), len(text), "".join(["\n", *added]).replace("\n", newline_of(text))),
        ]
        return apply_edits(text, edits)

    return Document(transcripts, with_speakers, loose_rows=True)


def _renamed(tiers: list[_Tier], changes: set[tuple[str | None, str | None]]) -> Iterator[Edit]:
    """`changes` pairs the old speaker of each row with its new one. Rows stay in their tiers."""
    names = dict(changes)
    if len(names) < len(changes):
        raise MalformedError("its tiers are its speakers; to change them, write a new file")
    for tier in tiers:
        old = tier.speaker if tier.speaker in names else tier.name.partition(" - ")[0]
        if old and (new := names.get(old)):
            yield Edit(*tier.name_span, _quoted(tier.name.replace(old, new, 1)))


def _is_value(token: str) -> bool:
    return token.startswith('"') or bool(_NUMBER.fullmatch(token))


def _tier(tokens: Iterator[re.Match[str]]) -> _Tier:
    def take(count: int) -> list[str]:
        return [next(tokens)[0] for _ in range(count)]

    (kind,), name, (_, _, size) = take(1), next(tokens), take(3)
    entries = [take(3 if kind == '"IntervalTier"' else 2) for _ in range(int(size))]
    intervals = (
        TimedWord(_unquoted(entry[2]).strip(), float(entry[0]), float(entry[1]))
        for entry in entries
        if len(entry) == 3
    )
    return _Tier(_unquoted(name[0]), [each for each in intervals if each.text], name.span())


def _speech(tiers: list[_Tier]) -> list[_Tier]:
    """One tier for each speaker, or else the one that holds everybody's words."""
    worded = [tier for tier in tiers if tier.intervals and not NOT_WORDS.search(tier.name)]
    named = [tier for tier in worded if tier.speaker]
    return named or sorted(worded, key=lambda tier: not _WORDS.search(tier.name))[:1]


def _tiers(
    rows: Sequence[Utterance], extent: tuple[float, float], earlier: int, is_long: bool
) -> Iterator[str]:
    def field(depth: int, key: str, value: object) -> str:
        return f"{'    ' * depth}{key} = {value} \n" if is_long else f"{value}\n"

    for number, speaker in enumerate(Transcript(tuple(rows)).speakers, earlier + 1):
        intervals = _intervals([row for row in rows if row.speaker == speaker], extent)
        lines = [
            f"    item [{number}]:\n" * is_long,
            field(2, "class", '"IntervalTier"'),
            field(2, "name", _quoted(speaker)),
            field(2, "xmin", extent[0]),
            field(2, "xmax", intervals[-1][1]),
            field(2, "intervals: size", len(intervals)),
        ]
        for index, (start_s, end_s, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{index}]:\n" * is_long, field(3, "xmin", start_s)]
            lines += [field(3, "xmax", end_s), field(3, "text", _quoted(text))]
        yield "".join(lines)


def _intervals(
    rows: list[Utterance], extent: tuple[float, float]
) -> list[tuple[float, float, str]]:
    """A tier has no gaps and no overlaps, so a row that overlaps the one before joins it."""
    intervals: list[tuple[float, float, str]] = []
    reached = extent[0]
    for row in sorted(rows, key=lambda row: row.start_s or 0):
        start_s, text = max(row.start_s or 0, extent[0]), row.text
        if start_s < reached:
            start_s, _, before = intervals.pop()
            text = f"{before} {text}"
        elif start_s > reached:
            intervals.append((reached, start_s, ""))
        reached = max(row.end_s or 0, reached, round(start_s + _MIN_INTERVAL_S, 6))
        intervals.append((start_s, reached, text))
    return intervals + [(reached, extent[1], "")] * (reached < extent[1])


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _unquoted(token: str) -> str:
    return token[1:-1].replace('""', '"')


def _write(transcripts: Sequence[Transcript]) -> str:
    rows = [
        replace(row, speaker=NO_SPEAKER) if row.text.strip() and not row.speaker else row
        for row in transcripts[0].utterances
    ]
    end_s = round(max(max(row.end_s or 0, row.start_s or 0) for row in rows) + _MIN_INTERVAL_S, 6)
    tiers = list(_tiers(rows, (0, end_s), 0, is_long=True))
    return (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
        f"xmin = 0 \nxmax = {end_s} \ntiers? <exists> \nsize = {len(tiers)} \nitem []: \n"
    ) + "".join(tiers)


TEXTGRID = Format(
    "textgrid",
    (".textgrid",),
    lambda source: bool(_HEADER.match(source.text)),
    _parse,
    _write,
    needs_times=True,
)
