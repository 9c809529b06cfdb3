"""Subtitle cues: their times, their words less markup, and the marks of their speakers.

Subtitle libraries rewrite what they read and drop cues with loose times, so cues are located here
and left where they are.
"""

import html
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from whoagain.formats.transcripts.document import MalformedError
from whoagain.formats.transcripts.spacing import gaps, split_words
from whoagain.formats.transcripts.syntax import (
    Line,
    find_names,
    first_lines,
    is_spoken,
    one_line,
    split_lines,
    spoken_row,
)
from whoagain.formats.transcripts.times import seconds
from whoagain.formats.transcripts.words import TimedWord, stated, with_word_times
from whoagain.records import Utterance

_TIME = r"(?:\d{1,4}:){0,2}\d{1,6}(?:[.,]\d{1,9})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(?:\s.*)?")
_BROKEN_TIMING = re.compile(r"\s*-?\d+:[\d:.,]+\s*-+>.*")
_CUT_OFF_TIMING = re.compile(r"\d+(?::[\d:.,]*(?: -{0,2})?)?")
_VTT_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_LINES_TO_SNIFF = 30


# Only the tags that players know. `<inaudible>` and `<i think>` are a transcriber's.
_TAG = (
    r"<(?i:/?(?:[bcisuvp]|font|ruby|r[tp]|lang|span|br|em|strong|su[bp]|big|small)(?:\.[^\s<>]*)?"
    r"(?:\s+[\w-]+\s*=[^<>]*)?\s*/?|lang\s+[\w-]+)>"
)
_STYLE = rf"(?!<v[ .]){_TAG}|<\d+:[\d:.]+>|\{{\\[^{{}}]*\}}"
_NOTE = re.compile(r"<[^<>]*>")
_HIGHLIGHT = re.compile(r"(?i)<(u|b|font)\b[^<>]*>[^<]*(?:<(?!/\1>)[^<]*){0,4}</\1>")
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


_MAX_WORD_S = 0.6  # inline times give only starts, so a longer wait is a pause


@dataclass(frozen=True, slots=True)
class Cue:
    start_s: float
    end_s: float
    lines: tuple[Line, ...]


def has_cues(text: str) -> bool:
    lines = first_lines(text)[:_LINES_TO_SNIFF]
    return any(":" in line.text and _TIMING.fullmatch(line.text) for line in lines)


def find_cues(text: str, *, has_cue_ids: bool) -> list[Cue]:
    """`has_cue_ids`: any text may stand above a cue's times, as in WebVTT, not only a counter."""
    blocks: list[tuple[re.Match[str], list[Line]]] = []
    for line in split_lines(text):
        if timing := _TIMING.fullmatch(line.text):
            if blocks:
                _drop_identifier(blocks[-1][1], has_cue_ids)
            blocks.append((timing, []))
        elif _BROKEN_TIMING.fullmatch(line.text):
            raise MalformedError(f"line {line.number}: a cue's times are damaged or cut off")
        elif blocks:
            blocks[-1][1].append(line)
    if not blocks:
        raise MalformedError("it holds no subtitle cues")
    _check_ending(blocks[-1][1])
    return [
        Cue(seconds(timing[1]) or 0.0, seconds(timing[2]) or 0.0, _payload(lines, has_cue_ids))
        for timing, lines in blocks
    ]


def _drop_identifier(lines: list[Line], has_cue_ids: bool) -> None:
    """The last line before a cue's times may be its counter or id, not the last cue's text."""
    if len(lines) > 1 and lines[-1].text.strip():
        after_gap = not lines[-2].text.strip()
        if lines[-1].text.strip().isdigit() or (has_cue_ids and after_gap):
            lines.pop()


def _check_ending(lines: list[Line]) -> None:
    if not lines:
        raise MalformedError("truncated: it ends in a cue's times")
    blanks = [index for index, line in enumerate(lines) if not line.text]
    tail = lines[blanks[-1] + 1 :] if blanks and blanks[-1] > 0 else []
    if tail and all(_CUT_OFF_TIMING.fullmatch(line.text.strip()) for line in tail):
        raise MalformedError(f"truncated: the cue at line {tail[0].number} is cut off")


def _payload(lines: list[Line], has_blocks: bool) -> tuple[Line, ...]:
    kept, after_gap = [], False
    for line in lines:
        if has_blocks and after_gap and _VTT_BLOCK.match(line.text):
            break
        after_gap = not line.text.strip()
        if not after_gap:
            kept.append(line)
    return tuple(kept)


@dataclass(frozen=True, slots=True)
class Label:
    """Where a speaker's name stands, or would stand: a whole prefix, or a voice tag's name."""

    start: int
    end: int
    name: str | None = None
    is_voice_tag: bool = False


@dataclass(frozen=True, slots=True)
class Word:
    """`start` and `end` are offsets in the file. Tags that open after the word lie past `end`.

    `gap` is the blank before it, which a script may do without.
    """

    text: str
    start: int
    end: int
    start_s: float | None
    gap: str
    is_highlighted: bool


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
            name = stated(one_line(html.unescape(voice[1])))
            label = Label(line.start + voice.start(1), line.start + voice.end(1), name, True)
            if inner := _LEAD.match(line.text, voice.end()):
                skipped = inner.end()
                has_dash |= bool(inner["dash"])
                has_arrows |= bool(inner["arrows"])
        elif prefix:
            label = Label(label.start, label.start + prefix.length, stated(prefix.name))
            skipped += prefix.length
        yield CueLine(line, tuple(_words(line, skipped)), label, has_dash, has_arrows)


def _words(line: Line, skipped: int) -> Iterator[Word]:
    def masked(tag: re.Match[str]) -> str:
        return (_CLOSING if tag[0].startswith("</") else _OPENING) * len(tag[0])

    text = " " * skipped + _MARKUP.sub(masked, line.text[skipped:])
    times = deque(_INLINE_TIME.finditer(line.text))
    highlights = deque(_HIGHLIGHT.finditer(line.text))
    for token in re.finditer(r"\S+", text):
        for start, end, word, gap in _pieces(token, plain(line.text[slice(*token.span())])):
            own, heard_s = text[start:end], None
            visible = end - len(own.lstrip(_OPENING + _CLOSING))
            while times and times[0].end() <= visible:
                heard_s = seconds(times.popleft()[1])
            while highlights and highlights[0].end() <= visible:
                highlights.popleft()
            is_highlighted = bool(highlights) and highlights[0].start() < visible
            span = line.start + start, line.start + start + len(own.rstrip(_OPENING))
            yield Word(word, *span, heard_s, gap, is_highlighted)


def _pieces(token: re.Match[str], shown: str) -> Iterator[tuple[int, int, str, str]]:
    """The words that show of what stands between two blanks: start, end, text and gap of each."""
    words, edges, position = split_words(shown), [0], 0
    for before, word in pairwise(words):
        position = max(token[0].find(word[0], position + len(before)), position)
        edges.append(max(len(token[0][:position].rstrip(_OPENING)), edges[-1]))
    spans = pairwise(token.start() + edge for edge in [*edges, len(token[0])])
    for (start, end), word, gap in zip(spans, words, gaps(shown), strict=False):
        yield start, end, word, " " * gap


def plain(text: str) -> str:
    return one_line(html.unescape(_MARKUP.sub("", text)))


def has_word_times(line: Line) -> bool:
    return bool(_INLINE_TIME.search(line.text))


@dataclass(frozen=True, slots=True)
class CuePart:
    """What stands in cue number `cue` from one mark to the next: offsets `start` to `end`.

    `repeats` are the same words in the cues that follow, which get the same speakers.
    """

    utterance: Utterance
    cue: int
    label: Label
    words: tuple[Word, ...]
    start: int
    end: int
    fills_cue: bool
    has_dash: bool
    repeats: tuple["CuePart", ...] = ()


def cue_parts(cues: Sequence[Cue]) -> list[CuePart]:
    fresh = [
        [piece for line in lines for piece in split_at_marks(line)]
        for lines in _without_rolling_repeats(cues)
    ]
    read = read_lines([line for lines in fresh for line in lines])
    return [
        part
        for number, (cue, lines) in enumerate(zip(cues, fresh, strict=True))
        for part in _split(number, cue, [next(read) for _ in lines])
    ]


def _without_rolling_repeats(cues: Sequence[Cue]) -> Iterator[tuple[Line, ...]]:
    """YouTube's automatic captions show each line again, on top, in the two cues that follow."""
    rolling = any(has_word_times(line) for cue in cues for line in cue.lines)
    shown = None
    for cue in cues:
        repeated = rolling and any(
            plain(line.text) == shown and not has_word_times(line) for line in cue.lines[:1]
        )
        yield cue.lines[1:] if repeated else cue.lines
        shown = plain(cue.lines[-1].text) if cue.lines else shown


def _split(number: int, cue: Cue, lines: list[CueLine]) -> Iterator[CuePart]:
    opens = [
        index
        for index, line in enumerate(lines)
        if index == 0 or line.has_dash or line.has_arrows or line.label.end > line.label.start
    ]
    # The parts of a cue share its time by their length.
    lengths = [sum(len(word.gap + word.text) for word in line.words) for line in lines]
    seconds_per_character = (cue.end_s - cue.start_s) / max(sum(lengths), 1)
    start_s = cue.start_s
    for first, after in pairwise([*opens, len(lines)]):
        head = lines[first]
        words = tuple(word for line in lines[first:after] for word in line.words)
        end_s = round(start_s + sum(lengths[first:after]) * seconds_per_character, 3)
        end_s = cue.end_s if after == len(lines) else end_s
        text = "".join(word.gap + word.text for word in words)
        row = spoken_row(text, head.label.name, start_s, end_s)
        if not (row.speaker or is_spoken(_NOTE.sub("", text))):
            row = replace(row, spoken=False)
        marked = head.has_arrows or (first > 0 and head.has_dash)
        row = _with_inline_times(replace(row, changes_speaker=marked or None), words)
        span = head.line.start, lines[after - 1].line.end
        yield CuePart(row, number, head.label, words, *span, len(opens) == 1, head.has_dash)
        start_s = end_s


def _with_inline_times(row: Utterance, words: Sequence[Word]) -> Utterance:
    if all(word.start_s is None for word in words):
        return row
    starts = [words[0].start_s or row.start_s, *(word.start_s for word in words[1:]), row.end_s]
    timed = []
    for word, (start_s, next_s) in zip(words, pairwise(starts), strict=True):
        end_s = None if start_s is None or next_s is None else min(next_s, start_s + _MAX_WORD_S)
        timed.append(TimedWord(word.text, start_s, end_s))
    return with_word_times(row, timed)
