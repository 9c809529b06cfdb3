"""Candidate generation: the pairs of calls that are worth scoring. Each function gives (2, n)."""

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.clustering.linkage import CentroidLinkage, distinct_pairs
from whoagain.clustering.neighbours import nearest
from whoagain.parameters import LINKAGE


def voice_pairs(vectors: Floats) -> Integers:
    """Each call with its nearest."""
    return _with_nearest(np.arange(len(vectors)), nearest(vectors, vectors, LINKAGE.neighbours + 1))


def group_pairs(linkage: CentroidLinkage) -> Integers:
    """Each repeat caller with the groups nearest to their pooled voice.

    The calls of a frequent caller have only one another for neighbours, and a poor call may be
    near to none of them.
    """
    leaders, vectors, sizes = linkage.leaders()
    found = nearest(vectors, vectors[sizes > 1], LINKAGE.neighbours + 1)
    return _with_nearest(leaders[sizes > 1], leaders[found])


def key_pairs(keys: Integers, tie_breaks: Floats) -> Integers:
    """Each call with the next few that have its key, such as an uncommon number."""
    order = np.lexsort((tie_breaks, keys))
    order = order[keys[order] >= 0]
    steps = (np.array([order[:-n], order[n:]]) for n in range(1, LINKAGE.neighbours + 1))
    return np.hstack([pairs[:, keys[pairs[0]] == keys[pairs[1]]] for pairs in steps])


def _with_nearest(items: Integers, found: Integers) -> Integers:
    pairs = np.array([np.repeat(items, found.shape[1]), found.ravel()], np.int32)
    return distinct_pairs(pairs, int(pairs.max(initial=0)) + 1)
