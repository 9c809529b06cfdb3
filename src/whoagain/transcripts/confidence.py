"""How likely each label is to be right, once speakers are matched to the true ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, softmax

from whoagain.cluster.band import sums_by_label
from whoagain.cluster.partition import Constraints
from whoagain.transcripts.decoding import pair_weights

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

FEATURES = (
    "constant",
    "local fit",
    "local fit where swaps are unlikely",
    "mean local fit",
    "log of expected wrong turns",
    "swaps are unlikely",
    "log of the speaker's share",
    "log of speakers",
)


def confidence_features(log_odds: Floats, labels: Integers) -> Floats:
    """(utterances, FEATURES).

    A label can fit its neighbours well and still be wrong, because one wrong turn swaps every
    later label. So the doubt of the whole conversation counts too.
    """
    # The extra column is a speaker who is nowhere near.
    support = np.pad(sums_by_label(pair_weights(log_odds), labels), ((0, 0), (0, 1)))
    fit = softmax(support, axis=1)[np.arange(len(labels)), labels]
    wrong_turns = expit(-np.abs(log_odds[1:, 0])).sum()
    steady = 1 / (1 + wrong_turns / 4)
    sizes = np.bincount(labels)
    columns = (
        1.0,
        fit,
        fit * steady,
        fit.mean(),
        np.log1p(min(wrong_turns, 50)),
        steady,
        np.log(sizes[labels] / len(labels)),
        np.log(np.count_nonzero(sizes)),
    )
    return np.column_stack(np.broadcast_arrays(*columns))


def confidences(
    log_odds: Floats, labels: Integers, constraints: Constraints, weights: Sequence[float]
) -> Floats:
    if constraints.most == 1 or constraints.fewest == len(labels):  # only one answer is allowed
        return np.ones(len(labels))
    probabilities: Floats = expit(confidence_features(log_odds, labels) @ np.array(weights))
    return probabilities
