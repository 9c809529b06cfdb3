"""Take a person's corrections in such a way that the names they have already read stay put.

Told only that a row is Speaker 2's, the decoder would keep its partition and swap the names. So the
speaker who gains the row and the one who loses it each keep an early row of their own: an anchor.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from whoagain.diarization.labels import with_rows
from whoagain.formats.transcripts.document import Document, Parts
from whoagain.parameters import REVIEW
from whoagain.records import Transcript, Utterance


def choose_anchors(
    document: Document, labelled: Sequence[Transcript], moved: Mapping[int, str]
) -> dict[int, Utterance]:
    """By row: the surest of each affected speaker's opening rows, since people read from the top.

    `labelled` is the answer before the rows of `moved` were given to those speakers.
    """
    affected: set[tuple[str, str]] = set()
    present: set[tuple[str, str]] = set()
    open_rows = defaultdict[tuple[str, str], list[tuple[int, Utterance]]](list)
    for (row, talk, parts), stated in zip(numbered(document, labelled), document.rows, strict=True):
        speakers = [(talk, part.speaker.casefold()) for part in parts if part.speaker]
        present.update(speakers)
        if row in moved:
            affected.update(speakers, [(talk, moved[row].strip().casefold())])
        elif len(speakers) == 1 and stated.speaker is None:
            open_rows[speakers[0]].append((row, parts[0]))
    # A newcomer would otherwise be taken for a new name of somebody who is there already.
    joined = {talk for talk, _ in affected - present}
    affected |= {(talk, speaker) for talk, speaker in present if talk in joined}
    return dict(
        max(open_rows[speaker][: REVIEW.opening_rows], key=lambda pair: pair[1].confidence or 0)
        for speaker in affected & open_rows.keys()
    )


def with_anchor_confidences(
    document: Document, labelled: Sequence[Transcript], anchors: Mapping[int, Utterance]
) -> tuple[Transcript, ...]:
    """An anchor is still a guess, and must not pass for certain."""
    rows = (
        replace(part, confidence=anchors[row].confidence) if row in anchors else part
        for row, _, parts in numbered(document, labelled)
        for part in parts
    )
    return with_rows(labelled, rows)


def numbered(
    document: Document, labelled: Sequence[Transcript]
) -> Iterator[tuple[int, str, Parts]]:
    """Each row's number from 1, its conversation and its labelled parts."""
    talks = (talk.id for talk in document.transcripts for _ in talk.utterances)
    return zip(count(1), talks, document.parts(labelled))
