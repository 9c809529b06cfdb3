"""Clusters from compatible pairs: by one link, or by links to half of the members (2.2.2)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.sparse.csgraph import connected_components

from whoagain.callers.paper.likelihood import DEVIATIONS

if TYPE_CHECKING:
    from whoagain.records import Flags, Floats, Integers


def clusters_of(scores: Floats, linkage: Literal["single", "half"]) -> list[Integers]:
    """The members of each cluster, from symmetric standard scores."""
    links = scores > DEVIATIONS
    if linkage == "single":
        labels = connected_components(links, directed=False)[1]
    else:
        labels = _by_half(scores, links)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _by_half(scores: Floats, links: Flags) -> Integers:
    """The strongest links go first, and a refused one is tried again once clusters have grown."""
    pairs = np.argwhere(np.triu(links, 1))
    pairs = pairs[np.argsort(-scores[pairs[:, 0], pairs[:, 1]], kind="stable")]
    labels = np.arange(len(links))
    merged = True
    while merged:
        merged = False
        for one, other in pairs:
            first, second = labels == labels[one], labels == labels[other]
            if not first[other] and _may_merge(links[np.ix_(first, second)]):
                labels[second] = labels[one]
                merged = True
    return labels


def _may_merge(between: Flags) -> bool:
    """Each member of the smaller cluster must link to half of the larger."""
    return any(
        side.shape[0] <= side.shape[1] and side.mean(axis=1).min() >= 0.5
        for side in (between, between.T)
    )
