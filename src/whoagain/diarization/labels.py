"""Between the names that people use and the numbers that decoders use."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, pairwise

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.clustering.partition import Constraints
from whoagain.diarization.confidence import Decoded
from whoagain.diarization.evidence import gap_s
from whoagain.errors import InputError, UsageError
from whoagain.formats.transcripts.document import Document, all_rows
from whoagain.parameters import SCENES
from whoagain.records import UNKNOWN, Transcript, Utterance

MAX_SPEAKERS = 1000

# What programs call a speaker whose name they do not know.
ANONYMOUS = re.compile(
    r"(channel \d+ )?((speaker|spk?|s|channel|ch|caller)?[ _-]?\d+"
    r"|((speaker|channel|caller)[ _-]?|(spk|ch)[ _-])?[a-z])",
    re.IGNORECASE,
)

_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:(?:-|\u2013|\.\.|to)\s*(\d{1,9})\s*)?")


_MARKS = {True: 1, False: -1, None: 0}


@dataclass(frozen=True)
class SpeakerRange:
    fewest: int = 1
    most: int = MAX_SPEAKERS

    def __post_init__(self) -> None:
        if not (1 <= self.fewest <= MAX_SPEAKERS and 1 <= self.most <= MAX_SPEAKERS):
            raise UsageError(f"the number of speakers must be from 1 to {MAX_SPEAKERS}")
        if self.fewest > self.most:
            raise UsageError(f"the range of speakers {self.fewest}-{self.most} runs backwards")

    @classmethod
    def of(cls, speakers: int | tuple[int, int] | str | None) -> SpeakerRange:
        """From `3`, `(2, 4)`, `"3"` or `"2-4"`; None allows any number."""
        if speakers is None:
            return cls()
        text = "-".join(map(str, speakers)) if isinstance(speakers, tuple | list) else str(speakers)
        if match := _RANGE.fullmatch(text):
            return cls(int(match[1]), int(match[2] or match[1]))
        raise UsageError(
            f"speakers must be a count such as 2 or a range such as 2-4, not {speakers!r}"
        )


def stated_names(rows: Sequence[Utterance]) -> tuple[str, ...]:
    """`JANE` and `Jane` are one speaker, under the spelling that comes first."""
    names: dict[str, str] = {}
    for name in Transcript(tuple(rows)).speakers:
        names.setdefault(name.casefold(), name)
    return tuple(names.values())


def restated(document: Document, known: Mapping[int, str], relabel: bool, source: str) -> Document:
    """The document with the speakers to keep: `known` ones, and its own unless `relabel`."""
    rows = document.rows
    if relabel:
        rows = [replace(row, speaker=None, confidence=None) for row in rows]
    spellings = {name.casefold(): name for name in stated_names(rows)}
    for number, given in known.items():
        if not isinstance(number, int) or not (name := str(given or "").strip()):
            raise UsageError(f"known needs a row number and a name, not {number!r}: {given!r}")
        if not 1 <= number <= len(rows):
            raise InputError(source, f"it has no row {number}; its rows are 1 to {len(rows)}")
        row = rows[number - 1]
        if not (row.spoken or row.text.strip()):
            raise InputError(source, f"row {number} has no words, so it can have no speaker")
        name = spellings.setdefault(name.casefold(), name)
        rows[number - 1] = replace(row, speaker=name, confidence=None, spoken=True)
    return replace(document, transcripts=with_rows(document.transcripts, rows))


def renamed(transcripts: Sequence[Transcript], names: Mapping[str, str]) -> tuple[Transcript, ...]:
    """Two speakers that get one name become one."""
    if not all(name.strip() for name in names.values()):
        raise UsageError("a speaker's new name cannot be empty")
    rows = (
        replace(row, speaker=name.strip()) if (name := names.get(row.speaker or "")) else row
        for row in all_rows(transcripts)
    )
    return with_rows(transcripts, rows)


def with_rows(
    transcripts: Sequence[Transcript], rows: Iterable[Utterance]
) -> tuple[Transcript, ...]:
    """The conversations with `rows` in place of their own, one for one."""
    remaining = iter(rows)
    return tuple(
        replace(each, utterances=tuple(islice(remaining, len(each.utterances))))
        for each in transcripts
    )


def constraints_of(rows: Sequence[Utterance], speakers: SpeakerRange) -> Constraints:
    numbers = {name.casefold(): number for number, name in enumerate(stated_names(rows))}
    known = np.array(
        [UNKNOWN if row.speaker is None else numbers[row.speaker.casefold()] for row in rows]
    )
    possible = min(len(numbers) + int((known == UNKNOWN).sum()), max(MAX_SPEAKERS, len(numbers)))
    return Constraints(
        max(speakers.fewest, len(numbers)),
        max(min(speakers.most, possible), len(numbers)),
        known,
        np.array([0, *(_MARKS[row.changes_speaker] for row in rows[1:])]),
    )


def with_speakers(
    rows: Sequence[Utterance],
    decoded: Decoded,
    confidences: Floats,
    name: Callable[[int], str],
    suggested: Mapping[int, str],
) -> list[Utterance]:
    """`name` makes the name of the first new speaker that has none `suggested`, and so on."""
    names = _names(decoded.labels, stated_names(rows), name, suggested)
    labelled = []
    for index, row in enumerate(rows):
        change = round(min(float(decoded.changes[index]), 1.0), 3) if index else None
        if row.speaker is None:
            confidence = round(float(confidences[index]), 3)
            row = replace(row, speaker=names[decoded.labels[index]], confidence=confidence)
        labelled.append(replace(as_stated(row), change_probability=change))
    return labelled


def as_stated(row: Utterance) -> Utterance:
    return row if row.confidence is not None else replace(row, confidence=1.0)


def _names(
    labels: Integers,
    stated: tuple[str, ...],
    name: Callable[[int], str],
    suggested: Mapping[int, str],
) -> dict[int, str]:
    """Stated names come first; the other speakers are numbered as they appear."""
    taken = {each.casefold() for each in stated}
    names = {label: each for label, each in suggested.items() if each.casefold() not in taken}
    names.update(enumerate(stated))
    taken.update(each.casefold() for each in names.values())
    unused = (each for each in map(name, count(1)) if each.casefold() not in taken)
    for label in labels.tolist():
        if label not in names:
            names[label] = next(unused)
    return names


def as_turns(stated: Sequence[Utterance], labelled: Sequence[Utterance]) -> Iterator[Utterance]:
    """Each turn gets a name of its own. Its confidence is that it starts or goes on there."""
    turn, name = 0, None
    for before, row in zip(stated, labelled, strict=True):
        change = 1.0 if row.change_probability is None else row.change_probability
        if change > 0.5 or name is None:
            turn += 1
            name = f"Turn {turn}"
        if before.speaker is None:
            yield replace(row, speaker=name, confidence=round(max(change, 1 - change), 3))
        else:
            name = before.speaker
            yield row


def scenes(labelled: Sequence[Utterance]) -> Iterator[slice]:
    """Cut at long silences, and then at the surest changes of speaker until all are short."""
    silences = [
        index for index, pair in enumerate(pairwise(labelled), 1) if gap_s(*pair) >= SCENES.gap_s
    ]
    for start, end in pairwise([0, *silences, len(labelled)]):
        while end - start > SCENES.max_utterances:
            last = min(start + SCENES.max_utterances, end - SCENES.min_utterances)
            cuts = range(start + SCENES.min_utterances, last + 1)
            cut = max(cuts, key=lambda index: labelled[index].change_probability or 0.0)
            yield slice(start, cut)
            start = cut
        yield slice(start, end)
