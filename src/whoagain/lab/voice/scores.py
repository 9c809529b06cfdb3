"""How well callers agree with the true speakers of the calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers


def b_cubed(true: Integers, predicted: Integers) -> tuple[float, float]:
    """Precision and recall averaged over calls, so that a frequent caller does not rule them."""
    both = _sizes(true * (predicted.max() + 1) + predicted)
    return float(np.mean(both / _sizes(predicted))), float(np.mean(both / _sizes(true)))


def speakers_in_groups(true: Integers, predicted: Integers) -> Integers:
    """How many people each group holds."""
    return np.bincount(np.unique([predicted, true], axis=1)[0])


def false_links(true: Integers, predicted: Integers) -> int:
    """How often a person was put in a group that already had somebody else."""
    return int(np.maximum(speakers_in_groups(true, predicted) - 1, 0).sum())


def is_well_placed(true: Integers, predicted: Integers) -> Flags:
    """The event that `probability` is about.

    A call in a group is right if most of the others are by its speaker; a lone call, if its
    speaker made no other.
    """
    both, sizes = _sizes(true * (predicted.max() + 1) + predicted), _sizes(predicted)
    return np.where(sizes > 1, 2 * (both - 1) >= sizes - 1, _sizes(true) == 1)


def equal_error_rate(scores: Floats, same: Flags) -> float | None:
    if same.all() or not same.any():
        return None
    ranked = same[np.argsort(-scores, kind="stable")]
    missed = 1 - np.cumsum(ranked) / ranked.sum()
    false = np.cumsum(~ranked) / (~ranked).sum()
    return float(np.maximum(missed, false).min())


def log_ratio_cost(log_ratios: Floats, same: Flags) -> float | None:
    """Cllr, in bits: 0 for ratios that are sure and right, 1 for ratios that say nothing."""
    if same.all() or not same.any():
        return None
    costs = np.logaddexp(0, np.where(same, -log_ratios, log_ratios)) / np.log(2)
    return float(costs[same].mean() + costs[~same].mean()) / 2


def _sizes(labels: Integers) -> Integers:
    _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[numbers]
