"""A person's corrections. Each moves one line, and the stretch around it that shared its mistake.

Decoding everything again would be slow, and could swap labels that the person has already read.
A wrong label mostly comes of a wrong turn, which swaps two speakers until the next wrong turn. So a
correction looks to either side for that turn, with the probabilities that the decoder gave.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from math import log

import numpy as np
from scipy.special import softmax

from whoagain.diarization.labels import as_stated
from whoagain.formats.transcripts.document import Document, Parts
from whoagain.formats.transcripts.edited import regrouped, with_parts
from whoagain.parameters import REVIEW
from whoagain.records import Transcript, Utterance


def spread(lines: Sequence[Utterance], index: int, speaker: str) -> dict[int, str]:
    """The new speakers of the other lines, by index, once line `index` proves to be `speaker`'s.

    A line with a confidence of 1, or none, is never changed or passed. Nor is a line with no
    `change_probability` tied to the one before it, since it opens a conversation.
    """
    was = lines[index].speaker
    if was is None or was == speaker:
        return {}
    swap = {was: speaker, speaker: was}
    stretch = (*_stretch(lines, index, -1, swap), *_stretch(lines, index, 1, swap))
    return {at: swap[name] for at in stretch if (name := lines[at].speaker or "") in swap}


def _stretch(
    lines: Sequence[Utterance], index: int, step: int, swap: Mapping[str, str]
) -> list[int]:
    """The lines on one side of `index` that probably lie before the wrong turn."""
    passed: list[int] = []
    log_odds, cost = [], 0.0  # of the stretch ending at `index`, and at each line passed
    last = lines[index]
    for at in range(index + step, len(lines) if step > 0 else -1, step):
        line = lines[at]
        if line.speaker is None:
            continue
        change = (line if step > 0 else last).change_probability
        if change is None:
            log_odds.append(-cost)
            break
        swapped = swap.get(last.speaker or "", last.speaker)
        gain = (swapped != line.speaker) - (last.speaker != line.speaker)
        log_odds.append(gain * _log_odds(change) - cost)
        if line.confidence in (None, 1) or len(passed) == REVIEW.reach:
            break
        if line.speaker in swap:
            cost += REVIEW.line_cost + REVIEW.confidence_weight * max(_log_odds(line.confidence), 0)
        passed.append(at)
        last = line
    else:
        log_odds.append(-cost)
    reaches = 1 - softmax(np.array(log_odds)).cumsum()
    return passed[: np.count_nonzero(reaches > REVIEW.spread_probability)]


def _log_odds(probability: float | None) -> float:
    bounded = min(max(probability or 0, REVIEW.min_probability), 1 - REVIEW.min_probability)
    return log(bounded / (1 - bounded))


def corrected(
    stated: Document, labelled: Sequence[Transcript], moved: Container[int], spreads: bool
) -> tuple[Transcript, ...]:
    """`labelled`, with the `moved` rows as they are `stated`, and their stretches if `spreads`."""
    rows, by_row = stated.rows, [*stated.parts(labelled)]
    owners = [place for place, parts in enumerate(by_row) for _ in parts]
    lines = [
        replace(part, confidence=1.0) if row.speaker else part
        for row, parts in zip(rows, by_row, strict=True)
        for part in parts
    ]
    for index, place in enumerate(owners):
        if spreads and place + 1 in moved:
            name = str(rows[place].speaker)
            for at, speaker in {**spread(lines, index, name), index: name}.items():
                lines[at] = replace(lines[at], speaker=speaker)
    remaining = iter(lines)
    for place, (row, parts) in enumerate(zip(rows, by_row, strict=True)):
        own = [*islice(remaining, len(parts))]
        if place + 1 in moved:
            by_row[place] = [replace(as_stated(row), change_probability=own[0].change_probability)]
        elif row.speaker is None:
            by_row[place] = regrouped(row, own)
    return with_parts(stated, by_row)


def numbered(
    document: Document, labelled: Sequence[Transcript]
) -> Iterator[tuple[int, str, Parts]]:
    """Each row's number from 1, its conversation and its labelled parts."""
    talks = (talk.id for talk in document.transcripts for _ in talk.utterances)
    return zip(count(1), talks, document.parts(labelled))
