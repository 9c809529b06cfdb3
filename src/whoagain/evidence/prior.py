"""The prior odds that two items of a collection match, estimated from the collection."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scipy.special import expit, logit

if TYPE_CHECKING:
    from whoagain.records import Floats

_ROUNDS = 50


def estimate_log_prior(log_ratios: Floats, items: int) -> float:
    """Expectation maximisation over the log likelihood ratios of a fair sample of pairs.

    It starts from, and is pulled towards, the belief that an item has about one match. So the
    prior falls as the collection grows, unless the pairs say otherwise.
    """
    expected = 1 / (items + 1)
    strength = min(items, len(log_ratios)) + 2
    share = expected
    for _ in range(_ROUNDS):
        matches = expit(log_ratios + logit(share)).sum()
        share = (matches + strength * expected) / (len(log_ratios) + strength)
    return float(logit(share))
