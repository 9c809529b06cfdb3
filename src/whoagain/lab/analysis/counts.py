"""Table 5: two ways to count speakers from the eigenvalues of a segment's Laplacian."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from whoagain.cluster.spectral import count_below, laplacian_eigenvalues
from whoagain.lab.scored import Scored
from whoagain.lab.tuning import best_eigenvalue_threshold

if TYPE_CHECKING:
    from whoagain.records import Floats, Integers

_HELD_OUT_EVERY = 10
_EPOCHS = 200


def count_table(valid: Sequence[Scored], test: Sequence[Scored]) -> list[dict[str, str]]:
    """Both are fitted on `valid`."""
    threshold = best_eigenvalue_threshold(valid)
    scaler = StandardScaler().fit(_eigenvalues(valid))
    network = _perceptron(scaler.transform(_eigenvalues(valid)), _counts(valid))
    rows = [{"Method": "Spectral gap"}, {"Method": "MLP"}]
    for split, scored in (("valid", valid), ("test", test)):
        eigenvalues = _eigenvalues(scored)
        by_gap = np.array([count_below(each, threshold) for each in eigenvalues])
        by_network = network.predict(scaler.transform(eigenvalues))
        for row, counts in zip(rows, (by_gap, by_network), strict=True):
            errors = np.abs(counts - _counts(scored))
            row[f"Exact, {split}"] = f"{np.mean(errors == 0):.3f}"
            row[f"Within one, {split}"] = f"{np.mean(errors <= 1):.3f}"
    return rows


def _perceptron(features: Floats, counts: Integers) -> MLPClassifier:
    """Fitted on nine tenths, and stopped at the epoch that does best on the rest."""
    held = np.arange(len(counts)) % _HELD_OUT_EVERY == 0
    network = MLPClassifier((64,), random_state=0)
    best, best_accuracy = network, -1.0
    with warnings.catch_warnings(action="ignore"):  # it remarks on small sets
        for _ in range(_EPOCHS):
            network.partial_fit(features[~held], counts[~held], classes=np.unique(counts))
            if (accuracy := network.score(features[held], counts[held])) >= best_accuracy:
                best, best_accuracy = deepcopy(network), accuracy
    return best


def _eigenvalues(scored: Sequence[Scored]) -> Floats:
    return np.array([laplacian_eigenvalues(each.scores.windows[0].same) for each in scored])


def _counts(scored: Sequence[Scored]) -> Integers:
    return np.array([each.count for each in scored])
