"""The one reader of text: plain lines, and the exports of meeting, dictation and video programs.

A row is a line, a wrapped paragraph, or all that stands under a heading. A heading is a name, a
time or both on lines of their own. Word documents are read through here too.
"""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from statistics import median

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import MalformedError, Parts, later_parts
from whoagain.formats.transcripts.leads import INLINE_STAMP, Lead, Name, find_leads
from whoagain.formats.transcripts.spacing import find_words, split_words
from whoagain.formats.transcripts.syntax import (
    Edit,
    Line,
    name_prefix,
    newline_of,
    one_line,
    split_lines,
    spoken_row,
)
from whoagain.formats.transcripts.times import frame_rate, seconds
from whoagain.formats.transcripts.words import stated
from whoagain.records import Transcript, Utterance

_MIN_WRAP_WIDTH = 50
_MAX_UTTERANCE_WORDS = 100
_MAX_TITLE_LINES, _MAX_TITLE_WIDTH = 20, 200

# What Otter, Teams, Meet and noScribe say of themselves, each on a line.
_NOTICE = re.compile(
    r"(?m)^[ \t]*(?:Transcribed (?:by https?://|with noScribe)[^\r\n]*"
    r"|[^\r\n.?!:]{1,60} (?:started|stopped) transcription"
    r"|(?:Meeting|Transcription) ended after [\d:]+[^\r\n]{0,3}"
    r"|This editable transcript was computer generated[^\r\n]*)(?=[ \t]*\r?$)"
)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")  # of a terminal, as whisper.cpp can print them
_BOLD_NAME = re.compile(r"(?m)^((?:[^*\w\n]|\d){0,40})\*\*([^*\r\n]{1,60})\*\*")
_TITLE_FIELD = re.compile(
    r"(?i)date|time|duration|length|location|place|title|topic|subject|project|language|file"
    r"|audio file|recording|participants|attendees|speakers|keywords|transcriber|transcript"
)
_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f][\"'\u201d\u2019]*$")
_UNREAD_TIME = re.compile(
    r"\d[:;.]\d\d[:;.]\d\d|\d ?--?> ?\d|^\{\d+\}\{\d+\}|[|;<{(\[] ?\d+:\d\d|\d:\d\d ?[|;>}]"
)

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Row:
    """Its words stand from `start` to `end` in the file."""

    line: int
    start: int
    end: int
    name: Name | None = None
    times: tuple[str | None, str | None] = (None, None)


@dataclass(frozen=True)
class Export:
    """`spoken` is `text` with blanks in the place of what is markup or a time amid the words."""

    text: str
    spoken: str
    rows: list[_Row]
    transcript: Transcript
    loose_rows: bool

    @classmethod
    def read(cls, source: Source, text: str, titles: Collection[int] = ()) -> "Export":
        """The lines that start at the offsets `titles` are no speech."""
        source.check(len(text), source.limits.characters, "characters")  # it is one conversation
        bare = _BOLD_NAME.sub(r"\1  \2  ", _NOTICE.sub(_blanked, _COLOUR.sub(_blanked, text)))
        leads = find_leads([line for line in split_lines(bare) if line.text.strip()])
        leads = [lead for lead in leads if lead.start or lead.name or lead.line.start not in titles]
        has_headings = _has_headings(leads)
        rows = list(_rows(leads, has_headings))
        if skipped := _title_rows(bare, rows):
            _logger.info("%s: the text above its first turn is taken for a title", source.path)
            del rows[:skipped]
        spoken = INLINE_STAMP.sub(_blanked, bare)
        utterances = tuple(_utterances(bare, spoken, rows))
        _check_understood(rows, utterances)
        # A recogniser's text may come as one block, whose lines are no utterances.
        sizes = [len(split_words(each.text)) for each in utterances]
        is_block = len(rows) == 1 or median(sizes or [0]) > _MAX_UTTERANCE_WORDS
        is_cut_by_time = has_headings and sum(not u.speaker for u in utterances) > len(rows) / 2
        return cls(text, spoken, rows, Transcript(utterances), is_block or is_cut_by_time)

    def edits(self, labelled: Sequence[Parts]) -> Iterator[Edit]:
        newline = newline_of(self.text)
        for row, old, parts in zip(self.rows, self.transcript.utterances, labelled, strict=True):
            if parts[0].speaker not in (None, old.speaker):
                yield self._naming(row, parts[0].speaker or "")
            words = find_words(self.spoken[row.start : row.end]) if parts[1:] else []
            for index, part in later_parts(parts):
                end, start = row.start + words[index - 1].end(), row.start + words[index].start()
                between = self.text[end:start]
                if "\n" in between or "\r" in between:
                    yield Edit(start, start, name_prefix(part.speaker))
                else:  # a time in between stays, and leads the new line
                    blanks = len(between) - len(between.lstrip())
                    yield Edit(end, end + blanks, newline)
                    yield Edit(start, start, name_prefix(part.speaker))

    def _naming(self, row: _Row, speaker: str) -> Edit:
        if (name := row.name) is None:
            return Edit(row.start, row.start, name_prefix(speaker))
        old = self.text[name.start : name.end]
        if name.is_prefix and old == self.spoken[name.start : name.end]:  # there is no markup in it
            gap = old[len(old.rstrip()) :] or " "
            return Edit(name.start, name.end, name_prefix(speaker).rstrip() + gap)
        return Edit(name.start, name.start + len(name.text), one_line(speaker))


def _blanked(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _has_headings(leads: list[Lead]) -> bool:
    """Whether headings are the file's style, and not just one `MAN:` on a line."""
    led = [lead for lead in leads if lead.start or lead.name]
    headings = [lead for lead in led if not lead.words]
    top = leads[:_MAX_TITLE_LINES]
    return bool(headings) and headings[0] in top and (len(headings) > 1 or headings[0] is led[0])


def _rows(leads: list[Lead], has_headings: bool) -> Iterator[_Row]:
    wrapped = _is_wrapped([lead.line for lead in leads])
    row, heading, is_headed, last_number = None, None, False, 0
    for lead in leads:
        if lead.start or lead.name:
            heading, is_headed = _completed(heading, lead), is_headed or not lead.words
        if not lead.words:
            continue
        end = lead.words_at + len(lead.words)
        goes_on = (has_headings and is_headed) or (wrapped and lead.line.number == last_number + 1)
        if row and goes_on and not heading:
            row = replace(row, end=end)
        else:
            yield from [row] if row else []
            own = heading or lead
            row = _Row(own.line.number, lead.words_at, end, own.name, (own.start, own.end))
        heading, last_number = None, lead.line.number
    yield from [row] if row else []


def _completed(heading: Lead | None, lead: Lead) -> Lead:
    """A time and a name on two lines are one heading."""
    if heading is None or (heading.start and lead.start):
        return lead
    timed = lead if lead.start else heading
    return replace(heading, start=timed.start, end=timed.end, name=lead.name or heading.name)


def _is_wrapped(lines: list[Line]) -> bool:
    """Whether the lines of paragraphs were broken only because the next word did not fit."""
    inner = [pair for pair in pairwise(lines) if pair[1].number == pair[0].number + 1]
    width = max((len(line.text) for line in lines), default=0)
    full = sum(
        len(line.text) + 1 + len(below.text.split()[0]) > 0.9 * width
        and not line.text.rstrip().endswith((".", "?", "!"))
        for line, below in inner
    )
    has_paragraphs = len(inner) < len(lines) - 1
    return has_paragraphs and width >= _MIN_WRAP_WIDTH and full > 0.6 * len(inner)


def _title_rows(text: str, rows: list[_Row]) -> int:
    """How many rows above the first turn are a title, a date or a list of those present.

    Only where turns can be told from them: by their times, or as all have a name.
    """
    uses = Counter(row.name.text for row in rows if row.name)

    def is_title(row: _Row) -> bool:
        words = text[row.start : row.end]
        if row.name:
            return uses[row.name.text] == 1 and bool(_TITLE_FIELD.fullmatch(row.name.text))
        is_short = len(words) <= _MAX_TITLE_WIDTH
        return is_short and not row.times[0] and not _SENTENCE_END.search(words)

    count = len([*takewhile(is_title, rows[:_MAX_TITLE_LINES])])
    turns = rows[count:]
    if not count or len(turns) < 2:
        return 0
    is_apart = turns[0].line > rows[count - 1].line + 1 or rows[count - 1].name
    return count if turns[0].times[0] or (is_apart and all(row.name for row in turns)) else 0


def _utterances(bare: str, spoken: str, rows: list[_Row]) -> Iterator[Utterance]:
    """A time after the words, as f4transkript has it, ends the row and starts the next."""
    rate, reached = frame_rate(time for row in rows for time in row.times if time), None
    for row in rows:
        stamps = [*INLINE_STAMP.finditer(bare, row.start, row.end)]
        closing = next((s[1] or s[2] for s in stamps[-1:] if s.end() == row.end), None)
        opening = next((s[1] or s[2] for s in stamps[:1] if s.start() == row.start), None)
        times = row.times[0] or opening or reached, row.times[1] or closing
        start_s, end_s = (seconds(time, frames_per_s=rate) for time in times)
        speaker = stated(row.name.text) if row.name else None
        yield spoken_row(one_line(spoken[row.start : row.end]), speaker, start_s, end_s)
        reached = closing


def _check_understood(rows: list[_Row], utterances: Sequence[Utterance]) -> None:
    """Better no answer than speakers on a layout's own lines."""
    texts = [each.text for each in utterances]
    unread = [row for row, text in zip(rows, texts, strict=True) if _UNREAD_TIME.search(text)]
    if len(unread) >= max(len(rows) / 3, 2):
        raise MalformedError(
            f"line {unread[0].line}: its times are in a layout that is not understood; put each "
            "before its words, as in [0:01:02] Name: words"
        )
    sample = "".join("".join(texts[:1000])[:100_000].split())
    if len(sample) > 50 and len(re.findall(r"[!-@\[-`{-~]", sample)) > 0.7 * len(sample):
        raise MalformedError("it is mostly digits and signs, and no known kind of transcript")
