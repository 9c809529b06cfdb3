"""Label a file as a person corrects it, so that what they have already read stays put."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from whoagain.formats.transcripts.document import Document, Parts
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.turns import is_doubtful
from whoagain.records import Utterance
from whoagain.signals.words.cached import cached
from whoagain.signals.words.language import looks_foreign
from whoagain.transcripts.labeller import Labeller
from whoagain.transcripts.result import LabelResult
from whoagain.transcripts.speaker_range import MAX_SPEAKERS
from whoagain.transcripts.speakers import with_rows

_OPENING_ROWS = 5
_FOREIGN = "This does not look like English, so do not trust the labels."


@dataclass(frozen=True)
class Line:
    """A row, or one speaker's part of it. `row` is the number by which `known` corrects it.

    `stated` says that the file or `known` gave the speaker. A sound description has none.
    """

    row: int
    conversation: str
    speaker: str | None
    text: str
    start_s: float | None
    end_s: float | None
    confidence: float | None
    doubtful: bool
    stated: bool


@dataclass(frozen=True)
class Corrected:
    """`unused_name` is what the file's format would call one more speaker."""

    result: LabelResult
    lines: tuple[Line, ...]
    unused_name: str
    warning: str | None


def corrected(labeller: Labeller, file: TranscriptFile) -> Corrected:
    """As `labeller.label_file`, but a made-up name in `known` means whoever had that name.

    Told only that a row is Speaker 2's, the decoder would keep its partition and swap the names.
    So the speaker who gains the row and the one who loses it each keep an early row of their own.
    """
    document, known = file.document, labeller.known
    made_up = [*map(document.speaker_name, range(1, MAX_SPEAKERS + 1))]
    named = {row: name for row, name in known.items() if name not in made_up}
    labeller = replace(labeller, model=cached(labeller.model))
    result = replace(labeller, known=named).label_file(file)
    anchors: dict[int, Utterance] = {}
    if moved := {row: name for row, name in known.items() if row not in named}:
        anchors = dict(_anchors(document, result, moved, known))
        held = {row: str(part.speaker) for row, part in anchors.items()}
        result = replace(labeller, known={**held, **known}).label_file(file)
        # An anchor is still a guess, and must not pass for certain.
        rows = (
            replace(part, confidence=anchors[row].confidence) if row in anchors else part
            for row, _, parts in _numbered(document, result)
            for part in parts
        )
        result = replace(result, transcripts=with_rows(result.transcripts, rows))
    stated = {n for n, row in enumerate(document.rows, 1) if row.speaker and not labeller.relabel}
    lines = tuple(_lines(document, result, stated | known.keys()))
    taken = {line.speaker for line in lines}
    unused = (name for name in map(document.speaker_name, count(1)) if name not in taken)
    guessed = [row.text for row in result.estimated]
    is_foreign = labeller.model.settings.english and looks_foreign(guessed)
    return Corrected(result, lines, next(unused), _FOREIGN if is_foreign else None)


def _anchors(
    document: Document, result: LabelResult, moved: Mapping[int, str], known: Mapping[int, str]
) -> Iterator[tuple[int, Utterance]]:
    """The surest of each affected speaker's opening rows, since people read from the top."""
    affected: set[tuple[str, str | None]] = set()
    present: set[tuple[str, str | None]] = set()
    open_rows = defaultdict[tuple[str, str | None], list[tuple[int, Utterance]]](list)
    for row, talk, parts in _numbered(document, result):
        present |= {(talk, part.speaker) for part in parts}
        if row in moved:
            affected |= {(talk, moved[row]), *((talk, part.speaker) for part in parts)}
        elif len(parts) == 1 and parts[0].speaker and row not in known:
            open_rows[talk, parts[0].speaker].append((row, parts[0]))
    # A newcomer would otherwise be taken for a new name of somebody who is there already.
    joined = {talk for talk, _ in affected - present}
    affected |= {(talk, speaker) for talk, speaker in present if talk in joined}
    for speaker in affected & open_rows.keys():
        yield max(open_rows[speaker][:_OPENING_ROWS], key=lambda pair: pair[1].confidence or 0)


def _numbered(document: Document, result: LabelResult) -> Iterator[tuple[int, str, Parts]]:
    talks = (talk.id for talk in document.transcripts for _ in talk.utterances)
    return zip(count(1), talks, document.parts(result.transcripts))


def _lines(document: Document, result: LabelResult, stated: set[int]) -> Iterator[Line]:
    for row, talk, parts in _numbered(document, result):
        for part in parts:
            said = part.speaker, part.text, part.start_s, part.end_s, part.confidence
            yield Line(row, talk, *said, is_doubtful(part), row in stated)
