"""Evidence of a change of speaker from the gap before an utterance."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from whoagain.evidence.self_taught import self_taught_log_ratios

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Utterance

_GAP_EDGES_S = (-1.1, -0.45, -0.005, 0.005, 0.25, 0.6, 1.5)
# Only a long overlap means the same in every file: nobody talks over themselves.
_EXPECTED_LOG_RATIOS = (2.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
# Two sentences of one cue have no times between them, and most often one speaker.
_SAME_CUE = len(_EXPECTED_LOG_RATIOS)
_SAME_CUE_LOG_RATIO = -2.0
_SPREAD = 0.8


def timing_log_ratios(rows: Sequence[Utterance], changes: Floats) -> Floats:
    """(utterances,). `changes` has the probability of a change by the words alone."""
    gaps = np.array([np.nan, *(gap_s(*pair) for pair in pairwise(rows))])
    ratios = np.zeros(len(rows))
    if np.isnan(gaps).all():
        return ratios
    same_cue = _continues_cue(rows)
    kinds = np.where(same_cue, _SAME_CUE, np.digitize(gaps, _GAP_EDGES_S))
    told = same_cue | np.isfinite(gaps)
    expected = (*_EXPECTED_LOG_RATIOS, _SAME_CUE_LOG_RATIO)
    chances = changes[told].clip(0.01, 0.99)
    ratios[told] = self_taught_log_ratios(chances, kinds[told], expected, _SPREAD)
    return ratios


def _continues_cue(rows: Sequence[Utterance]) -> Flags:
    """A cue that was cut up has its start on the first piece and its end on the last.

    Rows that never had times lack both, and are no cue.
    """
    continues, opened = np.zeros(len(rows), bool), None
    for index, row in enumerate(rows):
        if row.start_s is not None:
            opened = index
        if row.end_s is not None:
            if opened is not None:
                continues[opened + 1 : index + 1] = True
            opened = None
    return continues


def gap_s(earlier: Utterance, later: Utterance) -> float:
    """Negative where they overlap, and NaN where a time is missing."""
    if earlier.end_s is None or later.start_s is None:
        return np.nan
    return later.start_s - earlier.end_s
