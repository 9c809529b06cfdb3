"""Smaller claims than who is who in a whole file: where turns change, or speakers by scene."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from whoagain.records import Utterance
from whoagain.signals.timing import gap_s

_SCENE_GAP_S = 8.0
_MIN_SCENE_UTTERANCES = 6
_MAX_SCENE_UTTERANCES = 14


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
        index for index, pair in enumerate(pairwise(labelled), 1) if gap_s(*pair) >= _SCENE_GAP_S
    ]
    for start, end in pairwise([0, *silences, len(labelled)]):
        while end - start > _MAX_SCENE_UTTERANCES:
            last = min(start + _MAX_SCENE_UTTERANCES, end - _MIN_SCENE_UTTERANCES)
            cuts = range(start + _MIN_SCENE_UTTERANCES, last + 1)
            cut = max(cuts, key=lambda index: labelled[index].change_probability or 0.0)
            yield slice(start, cut)
            start = cut
        yield slice(start, end)
