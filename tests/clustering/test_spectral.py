import numpy as np
import pytest
from support import pattern

from whoagain.clustering.spectral import count_below, laplacian_eigenvalues, spectral_clusters

TRUTH = np.array([0, 1, 0, 2, 2, 1, 0, 1, 2, 0])
SIMILARITY = np.where(TRUTH[:, None] == TRUTH, 1.0, 0.05)


def test_eigenvalues_are_those_of_the_random_walk_laplacian():
    laplacian = np.eye(10) - SIMILARITY / SIMILARITY.sum(axis=1, keepdims=True)

    expected = np.sort(np.linalg.eigvals(laplacian).real)

    assert laplacian_eigenvalues(SIMILARITY) == pytest.approx(expected, abs=1e-9)


def test_clear_groups_are_counted_and_found():
    assert count_below(laplacian_eigenvalues(SIMILARITY), 0.5) == 3
    assert pattern(spectral_clusters(SIMILARITY, 3)) == pattern(TRUTH)
