"""Read the lines of cues: their words less markup, and the marks and names that open them."""

import html
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whoagain.formats.transcripts.lines import Line, one_line
from whoagain.formats.transcripts.names import find_names
from whoagain.formats.transcripts.times import seconds

_STYLE = r"<(?!v[ .])/?[a-zA-Z][^<>]*>|<\d+:[\d:.]+>|\{\\[^{}]*\}"
_MARKUP = re.compile(rf"{_STYLE}|<v[ .][^<>]*>")
_DASH = r"[-\u2010\u2013\u2014]"
_ARROWS = r"(?:>|&gt;){2,3}"
_LEAD = re.compile(rf"(?:\s|{_STYLE})*(?:(?P<dash>{_DASH}(?![-\d]))|(?P<arrows>{_ARROWS}))?\s*")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]([^<>]*)>")
_MID_LINE_OPENING = re.compile(
    rf"(?<=\S)(?:(?<=[.?!]) (?={_DASH} ?[A-Z])| (?={_ARROWS})|(?<=</v>) ?(?=<v[ .]))"
)
_INLINE_TIME = re.compile(r"<((?:\d{1,4}:)?\d\d:\d\d\.\d{3})>")
_OPENING, _CLOSING = "\x01", "\x02"  # stand for markup, character for character


@dataclass(frozen=True, slots=True)
class Label:
    """Where a speaker's name stands, or would stand: a whole prefix, or a voice tag's name."""

    start: int
    end: int
    name: str | None = None
    is_voice_tag: bool = False


@dataclass(frozen=True, slots=True)
class Word:
    """`start` and `end` are offsets in the file. Tags that open after the word lie past `end`."""

    text: str
    start: int
    end: int
    start_s: float | None


@dataclass(frozen=True, slots=True)
class CueLine:
    line: Line
    words: tuple[Word, ...]
    label: Label
    has_dash: bool
    has_arrows: bool


def split_at_marks(line: Line) -> Iterator[Line]:
    """`- Come. - Yes!` is two lines."""
    cuts = [0, *(edge for cut in _MID_LINE_OPENING.finditer(line.text) for edge in cut.span())]
    for start, end in zip(cuts[::2], [*cuts[1::2], len(line.text)], strict=True):
        yield Line(line.number, line.start + start, line.text[start:end])


def read_lines(lines: Sequence[Line]) -> Iterator[CueLine]:
    leads = [lead for line in lines if (lead := _LEAD.match(line.text))]  # it matches any line
    prefixes = find_names([lead.string[lead.end() :] for lead in leads])
    for line, lead, prefix in zip(lines, leads, prefixes, strict=True):
        skipped = lead.end()
        label = Label(line.start + skipped, line.start + skipped)
        has_dash, has_arrows = bool(lead["dash"]), bool(lead["arrows"])
        if voice := _VOICE.match(line.text, skipped):
            name = one_line(html.unescape(voice[1])) or None
            label = Label(line.start + voice.start(1), line.start + voice.end(1), name, True)
            if inner := _LEAD.match(line.text, voice.end()):
                skipped = inner.end()
                has_dash |= bool(inner["dash"])
                has_arrows |= bool(inner["arrows"])
        elif prefix:
            label = Label(label.start, label.start + prefix.length, prefix.name)
            skipped += prefix.length
        yield CueLine(line, tuple(_words(line, skipped)), label, has_dash, has_arrows)


def _words(line: Line, skipped: int) -> Iterator[Word]:
    def masked(tag: re.Match[str]) -> str:
        return (_CLOSING if tag[0].startswith("</") else _OPENING) * len(tag[0])

    text = " " * skipped + _MARKUP.sub(masked, line.text[skipped:])
    times = deque(_INLINE_TIME.finditer(line.text))
    heard_s = None
    for token in re.finditer(r"\S+", text):
        visible = token.start() + len(token[0]) - len(token[0].lstrip(_OPENING + _CLOSING))
        while times and times[0].end() <= visible:
            heard_s = seconds(times.popleft()[1])
        end = token.start() + len(token[0].rstrip(_OPENING))
        for word in plain(line.text[token.start() : token.end()]).split():
            yield Word(word, line.start + token.start(), line.start + end, heard_s)
            heard_s = None


def plain(text: str) -> str:
    return one_line(html.unescape(_MARKUP.sub("", text)))


def has_word_times(line: Line) -> bool:
    return bool(_INLINE_TIME.search(line.text))
