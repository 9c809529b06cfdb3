"""What only a whole subtitle file tells: repeated cues, the meaning of dashes, lasting names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from whoagain.formats.transcripts.cues import Cue, CuePart, cue_parts
from whoagain.formats.transcripts.words import TimedWord, with_word_times

_MIN_LABELS_TO_CARRY = 4
_DASHES = ("-", "\u2010", "\u2013", "\u2014")

_Parts = list[CuePart]
"""Those of one cue."""


def read_cues(cues: Sequence[Cue]) -> list[CuePart]:
    parts = cue_parts(cues)
    runs = list(_highlight_runs([list(own) for _, own in groupby(parts, lambda part: part.cue)]))
    if any(len({_highlight(cue) for cue in run} - {None}) > 1 for run in runs):
        parts = [part for run in runs for part in _merged(run)]
    return _carry_names_forward(_read_dashes(parts))


def _highlight_runs(cues: list[_Parts]) -> Iterator[list[_Parts]]:
    """Whisper's `--highlight_words` shows a sentence once for each word, and bare in the pauses.

    A sentence that is really said again starts again at its first word.
    """
    run: list[_Parts] = []
    reached = -1
    for cue in cues:
        words, place = _texts(cue), _highlight(cue)
        goes_on = reached < (sum(map(len, words)) - 1 if place is None else place)
        has_moved = place is not None or (run and _highlight(run[-1]) is not None)
        if run and not (words == _texts(run[0]) and goes_on and has_moved):
            yield run
            run, reached = [], -1
        run.append(cue)
        reached = reached if place is None else place
    yield from [run] if run else []


def _texts(cue: _Parts) -> list[list[str]]:
    return [[word.text for word in part.words] for part in cue]


def _highlight(cue: _Parts) -> int | None:
    """The index of the last highlighted word."""
    words = (word for part in cue for word in part.words)
    return max((n for n, word in enumerate(words) if word.is_highlighted), default=None)


def _merged(run: list[_Parts]) -> Iterator[CuePart]:
    """Each word once, at the times of the cue that first highlights it."""
    starts, ends, first = {}, {}, 0
    for cue in run:
        if (last := _highlight(cue)) is not None:
            lit = [word.is_highlighted for part in cue for word in part.words].index(True)
            starts[max(first, lit)], ends[last] = cue[0].utterance.start_s, cue[-1].utterance.end_s
            first = last + 1
    first = 0
    for part, *repeats in zip(*run, strict=True):
        timed = [
            TimedWord(word.text, starts.get(index), ends.get(index))
            for index, word in enumerate(part.words, first)
        ]
        # whisperX puts blanks between Chinese characters, but only where it highlights one.
        text = min((each.utterance.text for each in (part, *repeats)), key=len)
        row = replace(part.utterance, text=text)
        if repeats:
            # Of two speakers in a cue, each has the time of their own words.
            start_s = starts.get(first) if first else None
            end_s = None if part is run[0][-1] else ends.get(first + len(timed) - 1)
            end_s = end_s or repeats[-1].utterance.end_s
            row = with_word_times(replace(row, start_s=start_s or row.start_s, end_s=end_s), timed)
        yield replace(part, utterance=row, repeats=tuple(repeats))
        first += len(timed)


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
        and not any(part.label.end > part.label.start and not part.label.name for part in spoken)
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
