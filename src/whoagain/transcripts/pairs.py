"""Decode from the scores of nearby pairs alone: the best there is for a short conversation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit, softmax

from whoagain.cluster.band import earlier_items, sums_by_label
from whoagain.cluster.expected_ari import best_expected_ari
from whoagain.cluster.partition import Constraints, partition
from whoagain.transcripts.decoded import Decoded, clue_table, steadiness
from whoagain.transcripts.evidence import Evidence

if TYPE_CHECKING:
    from whoagain.records import Integers


def decode_pairs(evidence: Evidence, constraints: Constraints) -> Decoded:
    log_odds = evidence.log_odds
    if len(evidence.scores.windows) == 1:
        same = expit(log_odds) * (earlier_items(*log_odds.shape) >= 0)
        labels = best_expected_ari(same, constraints)
    else:
        labels = partition(evidence.pair_weights(), constraints)
    return judged_by_pairs(labels, evidence, constraints)


def judged_by_pairs(labels: Integers, evidence: Evidence, constraints: Constraints) -> Decoded:
    """A label can fit its neighbours and still be wrong: one wrong turn swaps all that follow.

    So the doubt of the whole conversation is among the clues.
    """
    log_odds = evidence.log_odds
    # The extra column is a speaker who is nowhere near.
    support = np.pad(sums_by_label(evidence.pair_weights(), labels), ((0, 0), (0, 1)))
    fit = softmax(support, axis=1)[np.arange(len(labels)), labels]
    wrong_turns = expit(-np.abs(log_odds[1:, 0])).sum()
    steady = steadiness(wrong_turns)
    sizes = np.bincount(labels)
    clues = clue_table(
        logit(fit.clip(0.02, 0.999)),
        fit * steady,
        fit.mean(),
        np.log1p(min(wrong_turns, 50)),
        steady,
        np.log(sizes[labels] / len(labels)),
        np.log(np.count_nonzero(sizes)),
    )
    changes = np.where(constraints.changes, constraints.changes > 0, expit(-log_odds[:, 0]))
    return Decoded("pairs", labels, changes, clues)
