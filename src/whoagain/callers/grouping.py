"""Group voiceprints by caller."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from whoagain.cluster.link import PairScores, average_linkage, membership
from whoagain.evidence.prior import estimate_log_prior
from whoagain.signals.voice.comparison import Calibration, Collection, fair_sample, stacked

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers, Voiceprint

_ROUNDS = 3
_SAMPLE_CALLS = 1000
_STRANGER_QUANTILE = 0.25
_WAY_TO_IDENTICAL = 0.6


def group_voices(prints: Sequence[Voiceprint], calibration: Calibration) -> tuple[Integers, Floats]:
    """A caller number for each print, and the probability that it is right."""
    groups = near_groups(prints, calibration.near_cosine)
    for _ in range(_ROUNDS):
        log_odds = _log_odds(Collection.adapted(prints, groups), calibration)
        groups = average_linkage(len(prints), log_odds)
    return groups, membership(groups, log_odds)


def near_groups(prints: Sequence[Voiceprint], cosine: float) -> Integers:
    """A first guess at the callers, from raw cosines."""
    raw = stacked(prints)
    sample = raw[fair_sample(raw[:, 0], _SAMPLE_CALLS)]
    strangers = float(np.quantile(sample @ sample.T, _STRANGER_QUANTILE))
    # On some lines everybody sounds alike. But if even the low scores are near, it is one caller.
    if strangers < cosine:
        cosine = max(cosine, strangers + _WAY_TO_IDENTICAL * (1 - strangers))
    return average_linkage(len(raw), lambda rows, columns: raw[rows] @ raw[columns].T - cosine)


def _log_odds(collection: Collection, calibration: Calibration) -> PairScores:
    size = len(collection.vectors)
    sample = fair_sample(collection.shortness, _SAMPLE_CALLS)
    ratios = collection.log_ratios(sample, sample, calibration)[np.triu_indices(len(sample), 1)]
    log_prior = estimate_log_prior(ratios, size)
    return lambda rows, columns: collection.log_ratios(rows, columns, calibration) + log_prior
