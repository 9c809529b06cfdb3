"""From pair scores to a speaker number for each utterance."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from whoagain.cluster.band import earlier_items
from whoagain.cluster.expected_ari import best_expected_ari
from whoagain.cluster.partition import Constraints, partition
from whoagain.transcripts.scoring import ConversationScores

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

# A far pair's score mostly repeats the scores of the pairs between, so it counts for less.
_DISTANCE_DISCOUNT = 1.0
_COUNT_QUANTILE = 0.5


def decode(scores: ConversationScores, log_odds: Floats, constraints: Constraints) -> Integers:
    constraints = _with_estimated_count(scores, constraints)
    if len(scores.windows) == 1:
        same = expit(log_odds) * (earlier_items(*log_odds.shape) >= 0)
        return best_expected_ari(same, constraints)
    return partition(pair_weights(log_odds), constraints)


def pair_weights(log_odds: Floats) -> Floats:
    weights: Floats = log_odds / np.arange(1, log_odds.shape[1] + 1) ** _DISTANCE_DISCOUNT
    return weights


def _with_estimated_count(scores: ConversationScores, constraints: Constraints) -> Constraints:
    counts = [window.counts for window in scores.windows.values() if window.counts is not None]
    if not counts:
        return constraints
    median = 1 + int(np.searchsorted(np.mean(counts, axis=0).cumsum(), _COUNT_QUANTILE))
    count = min(max(median, constraints.fewest), constraints.most)
    return replace(constraints, fewest=count, most=count)
