"""Fit the settings that go with a trained network, on validation data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from whoagain.arrays import Floats
from whoagain.clustering.spectral import laplacian_eigenvalues
from whoagain.diarization.confidence import CERTAIN, FITTED_UTTERANCES
from whoagain.lab.corpus import Corpus, segments
from whoagain.lab.evaluation import Scored
from whoagain.lab.metrics import is_right
from whoagain.records import Transcript
from whoagain.text.model import ModelSettings

SEGMENT_UTTERANCES = 10

# Confidence must hold for a short scene and for an hour, so it is fitted on pieces of each size.
_LONGER_SIZES = (24, 60, FITTED_UTTERANCES)
_NAMED_SHARE = 0.05
_THRESHOLDS = np.linspace(0, 1.2, 241)


def validation_segments(corpora: Sequence[Corpus], total: int) -> dict[str, list[Transcript]]:
    """About `total` ten-turn segments by corpus, shared out as the training windows are."""
    weights = sum(corpus.weight for corpus in corpora)
    return {
        corpus.name: _spread(_pieces(corpus, SEGMENT_UTTERANCES), total * corpus.weight / weights)
        for corpus in corpora
    }


def longer_pieces(corpora: Sequence[Corpus], utterances_each: int) -> Iterator[Transcript]:
    for corpus in corpora:
        for size in _LONGER_SIZES:
            pieces = _pieces(corpus, size)
            yield from _spread(pieces, utterances_each / len(pieces[0].utterances))


def tuned(
    settings: ModelSettings, short: Sequence[Scored], long: Sequence[Scored]
) -> ModelSettings:
    return replace(
        settings,
        eigenvalue_threshold=best_eigenvalue_threshold(short),
        confidence_weights=_confidence_weights([*short, *long]),
    )


def best_eigenvalue_threshold(scored: Sequence[Scored]) -> float:
    """The one that counts speakers exactly most often (section 3.2 of the paper)."""
    exact = np.zeros(len(_THRESHOLDS))
    for each in scored:
        eigenvalues = laplacian_eigenvalues(each.scores.windows[0].same)
        exact += np.searchsorted(eigenvalues, _THRESHOLDS).clip(1) == each.count
    best = _THRESHOLDS[exact == exact.max()]
    return round(float(best[len(best) // 2]), 3)


def _confidence_weights(scored: Sequence[Scored]) -> dict[str, list[float]]:
    examples, random = defaultdict(list), np.random.default_rng(0)
    for each in scored:
        named = random.random(len(each.truth)) < _NAMED_SHARE
        answers = [(each.decoded(given), np.ones_like(named)) for given in (True, False)]
        for decoded, rows in (*answers, (each.decoded_with_names(named), ~named)):
            right = is_right(each.truth, decoded.labels)
            examples[decoded.decoder].append((decoded.features[rows], right[rows]))
    examples.pop(CERTAIN, None)
    return {
        decoder: _logistic_weights(*map(np.concatenate, zip(*own, strict=True)))
        for decoder, own in examples.items()
    }


def _logistic_weights(features: Floats, right: NDArray[np.bool_]) -> list[float]:
    # One right and one wrong copy of a row keep the fit defined when every label is right.
    fit = LogisticRegression(fit_intercept=False, max_iter=1000)
    fit.fit(np.concatenate([features, features[[0, 0]]]), np.append(right, [True, False]))
    return [round(float(weight), 3) for weight in fit.coef_[0]]


def _pieces(corpus: Corpus, size: int) -> list[Transcript]:
    return segments(corpus.valid, size) or list(corpus.valid)


def _spread(pieces: list[Transcript], about: float) -> list[Transcript]:
    wanted = min(max(round(about), 1), len(pieces))
    return [pieces[index * len(pieces) // wanted] for index in range(wanted)]
