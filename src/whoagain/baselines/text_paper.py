"""The text paper's decoder, stitched over windows so that it takes any length."""

import numpy as np

from whoagain.arrays import Integers
from whoagain.clustering.partition import Constraints
from whoagain.clustering.spectral import count_below, laplacian_eigenvalues, spectral_clusters
from whoagain.records import UNKNOWN
from whoagain.text.windows import ConversationScores


def decode_as_paper(
    scores: ConversationScores, constraints: Constraints, eigenvalue_threshold: float
) -> Integers:
    """Cluster each window alone, then name its clusters by their overlap with the one before."""
    labels = np.full(scores.length, UNKNOWN)
    # One window of many need not hold every speaker.
    fewest = constraints.fewest if len(scores.windows) == 1 else min(constraints.fewest, 2)
    for start, window in scores.windows.items():
        count = count_below(laplacian_eigenvalues(window.same), eigenvalue_threshold)
        clusters = spectral_clusters(window.same, min(max(count, fewest), constraints.most))
        covered = labels[start : start + len(clusters)]
        names = _match(clusters, covered, min(constraints.most, labels.max() + 2 + clusters.max()))
        np.copyto(covered, names[clusters], where=covered == UNKNOWN)
    return labels


def _match(clusters: Integers, labels: Integers, speakers: int) -> Integers:
    from scipy.optimize import linear_sum_assignment  # slow to import

    # A cluster that overlaps nobody takes the lowest free number.
    overlap = np.tile(-np.arange(speakers) / (1000 * speakers), (clusters.max() + 1, 1))
    np.add.at(overlap, (clusters[labels != UNKNOWN], labels[labels != UNKNOWN]), 1)
    names: Integers = linear_sum_assignment(overlap, maximize=True)[1]
    return names
