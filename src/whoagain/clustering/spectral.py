"""Spectral clustering and its count of clusters, as in section 3.2 of the text paper."""

import warnings

import numpy as np

from whoagain.arrays import Floats, Integers

_MIN_SIMILARITY = 1e-6  # keeps the graph connected


def laplacian_eigenvalues(similarity: Floats) -> Floats:
    """Those of the random-walk Laplacian, ascending. The symmetric one has the same."""
    graph = _graph(similarity)
    scale = graph.sum(axis=1) ** -0.5
    return np.linalg.eigvalsh(np.eye(len(graph)) - scale[:, None] * graph * scale)


def count_below(eigenvalues: Floats, threshold: float) -> int:
    return max(1, int((eigenvalues < threshold).sum()))


def spectral_clusters(similarity: Floats, count: int) -> Integers:
    """Discretising may leave a cluster empty, so fewer than `count` can come back."""
    from sklearn.cluster import spectral_clustering  # slow to import

    if count == 1 or count >= len(similarity):
        return np.arange(len(similarity)) % count
    with warnings.catch_warnings(action="ignore"):  # it remarks on solvers for tiny graphs
        labels: Integers = spectral_clustering(
            _graph(similarity), n_clusters=count, assign_labels="discretize", random_state=0
        )
    return labels


def _graph(similarity: Floats) -> Floats:
    graph = np.maximum(similarity, _MIN_SIMILARITY, dtype=float)
    np.fill_diagonal(graph, 1.0)
    return graph
