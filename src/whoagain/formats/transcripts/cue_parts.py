"""Split cues into what one speaker says, and read the labels that they already carry."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from whoagain.formats.transcripts.cues import Cue
from whoagain.formats.transcripts.lines import Line, one_line
from whoagain.formats.transcripts.names import find_names
from whoagain.formats.transcripts.sounds import is_spoken
from whoagain.records import Utterance

_STYLE = r"<(?!v[ .])/?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}"
_MARKUP = re.compile(rf"{_STYLE}|<v[ .][^<>]*>")
_LEAD = re.compile(
    rf"(?:\s|{_STYLE})*(?:(?P<dash>[-\u2013\u2014](?![-\d]))|(?P<arrows>(?:>|&gt;){{2}}))?\s*"
)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]([^<>]*)>")
_INLINE_TIME = re.compile(r"<\d[\d:.]+><c")
_MIN_LABELS_TO_CARRY = 4


@dataclass(frozen=True, slots=True)
class Label:
    """Where a speaker's name stands, or would stand: a whole prefix, or a voice tag's name."""

    start: int
    end: int
    name: str | None = None
    is_voice_tag: bool = False


@dataclass(frozen=True, slots=True)
class CuePart:
    """One speaker's lines of a cue, from offset `start` to `end` of the file."""

    utterance: Utterance
    label: Label
    start: int
    end: int
    fills_cue: bool


@dataclass(frozen=True, slots=True)
class _ReadLine:
    line: Line
    words: str
    label: Label
    has_dash: bool
    has_arrows: bool


def cue_parts(cues: Sequence[Cue]) -> list[CuePart]:
    fresh = list(_without_rolling_repeats(cues))
    read = iter(_read_lines([line for lines in fresh for line in lines]))
    parts = [
        part
        for cue, lines in zip(cues, fresh, strict=True)
        for part in _split(cue, [next(read) for _ in lines])
    ]
    return _carry_names_forward(parts)


def _without_rolling_repeats(cues: Sequence[Cue]) -> Iterator[tuple[Line, ...]]:
    """YouTube's automatic captions show each line again, on top, in the two cues that follow."""
    rolling = any(_INLINE_TIME.search(line.text) for cue in cues for line in cue.lines)
    shown = None
    for cue in cues:
        first = cue.lines[0].text if cue.lines else ""
        repeated = rolling and _plain(first) == shown and not _INLINE_TIME.search(first)
        yield cue.lines[1:] if repeated else cue.lines
        shown = _plain(cue.lines[-1].text) if cue.lines else shown


def _read_lines(lines: list[Line]) -> Iterator[_ReadLine]:
    leads = [lead for line in lines if (lead := _LEAD.match(line.text))]  # it matches any line
    prefixes = find_names([lead.string[lead.end() :] for lead in leads])
    for line, lead, prefix in zip(lines, leads, prefixes, strict=True):
        skipped = lead.end()
        label = Label(line.start + skipped, line.start + skipped)
        if voice := _VOICE.match(line.text, skipped):
            name = one_line(html.unescape(voice[1])) or None
            label = Label(line.start + voice.start(1), line.start + voice.end(1), name, True)
        elif prefix:
            label = Label(label.start, label.start + prefix.length, prefix.name)
            skipped += prefix.length
        words = _plain(line.text[skipped:])
        has_dash = bool(lead["dash"]) or bool(voice and words.startswith("- "))
        yield _ReadLine(line, words, label, has_dash, bool(lead["arrows"]))


def _split(cue: Cue, lines: list[_ReadLine]) -> Iterator[CuePart]:
    opens = [
        index
        for index, line in enumerate(lines)
        if index == 0 or line.has_dash or line.has_arrows or line.label.name
    ]
    # The parts of a cue share its time by their length.
    lengths = [len(line.words) + 1 for line in lines]
    seconds_per_character = (cue.end_s - cue.start_s) / max(sum(lengths), 1)
    start_s = cue.start_s
    for first, after in pairwise([*opens, len(lines)]):
        head = lines[first]
        words = one_line(" ".join(line.words for line in lines[first:after]))
        end_s = round(start_s + sum(lengths[first:after]) * seconds_per_character, 3)
        utterance = Utterance(
            words,
            head.label.name,
            start_s,
            cue.end_s if after == len(lines) else end_s,
            spoken=head.label.name is not None or is_spoken(words),
            changes_speaker=head.has_arrows or (first > 0 and head.has_dash),
        )
        yield CuePart(
            utterance, head.label, head.line.start, lines[after - 1].line.end, len(opens) == 1
        )
        start_s = end_s


def _carry_names_forward(parts: list[CuePart]) -> list[CuePart]:
    """Some files name a speaker only at each change, so the name holds until the next one."""
    spoken = [part for part in parts if part.utterance.spoken]
    names = [part.label.name for part in spoken if part.label.name]
    only_at_changes = (
        len(names) >= _MIN_LABELS_TO_CARRY
        and spoken[0].label.name is not None
        and all(earlier != later for earlier, later in pairwise(names))
        and not any(part.label.is_voice_tag for part in spoken)
        and not any(part.utterance.changes_speaker and not part.label.name for part in spoken)
    )
    if not only_at_changes:
        return parts
    carried, speaker = [], None
    for part in parts:
        speaker = part.label.name or speaker
        named = replace(part, utterance=replace(part.utterance, speaker=speaker))
        carried.append(named if part.utterance.spoken else part)
    return carried


def _plain(text: str) -> str:
    return one_line(html.unescape(_MARKUP.sub("", text)))
