"""Split cues where the file marks a new speaker, and read what its marks and names mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from whoagain.formats.transcripts.cue_lines import (
    CueLine,
    Label,
    Word,
    has_word_times,
    plain,
    read_lines,
    split_at_marks,
)
from whoagain.formats.transcripts.cues import Cue
from whoagain.formats.transcripts.lines import Line
from whoagain.formats.transcripts.sounds import spoken_row
from whoagain.formats.transcripts.timed_words import TimedWord, with_word_times
from whoagain.records import Utterance

_MIN_LABELS_TO_CARRY = 4
_DASHES = ("-", "\u2010", "\u2013", "\u2014")
_MAX_WORD_S = 0.6  # inline times give only starts, so a longer wait is a pause


@dataclass(frozen=True, slots=True)
class CuePart:
    """What stands in cue number `cue` from one mark to the next: offsets `start` to `end`."""

    utterance: Utterance
    cue: int
    label: Label
    words: tuple[Word, ...]
    start: int
    end: int
    fills_cue: bool
    has_dash: bool


def cue_parts(cues: Sequence[Cue]) -> list[CuePart]:
    fresh = [
        [piece for line in lines for piece in split_at_marks(line)]
        for lines in _without_rolling_repeats(cues)
    ]
    read = read_lines([line for lines in fresh for line in lines])
    parts = [
        part
        for number, (cue, lines) in enumerate(zip(cues, fresh, strict=True))
        for part in _split(number, cue, [next(read) for _ in lines])
    ]
    return _carry_names_forward(_read_dashes(parts))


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
        if index == 0 or line.has_dash or line.has_arrows or line.label.name
    ]
    # The parts of a cue share its time by their length.
    lengths = [sum(len(word.text) + 1 for word in line.words) for line in lines]
    seconds_per_character = (cue.end_s - cue.start_s) / max(sum(lengths), 1)
    start_s = cue.start_s
    for first, after in pairwise([*opens, len(lines)]):
        head = lines[first]
        words = tuple(word for line in lines[first:after] for word in line.words)
        end_s = round(start_s + sum(lengths[first:after]) * seconds_per_character, 3)
        end_s = cue.end_s if after == len(lines) else end_s
        row = spoken_row(" ".join(word.text for word in words), head.label.name, start_s, end_s)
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


def _read_dashes(parts: list[CuePart]) -> list[CuePart]:
    """What a dash means at the start of a cue that has one speaker depends on the file.

    After a cue that ends in a dash, the same speaker goes on (Scandinavian style). Otherwise, in
    a file with several such cues, every change of speaker has a dash (Russian style). The first
    dash of a cue with two speakers says nothing about the cue before, unless in that style.
    """

    def continues(before: CuePart, part: CuePart) -> bool:
        text = part.utterance.text
        dangling = before.utterance.text.endswith(_DASHES) and before.cue != part.cue
        return part.has_dash and dangling and not text[:1].isupper()

    pairs = list(pairwise(parts))
    lone = sum(part.has_dash and part.fills_cue and not continues(b, part) for b, part in pairs)
    marks_every_change = lone >= max(2, len(parts) / 10)
    read = parts[:1]
    for before, part in pairs:
        mark = part.utterance.changes_speaker
        if continues(before, part):
            mark = False
        elif part.has_dash and (marks_every_change or part.fills_cue):
            mark = True
        if mark and part.cue == before.cue and not before.utterance.spoken:
            mark = None  # it is set against a sound, not against a speaker
        read.append(replace(part, utterance=replace(part.utterance, changes_speaker=mark)))
    return read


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
