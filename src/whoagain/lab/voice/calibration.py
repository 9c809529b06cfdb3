"""Fit the map from scores to likelihood ratios, on collections of every size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from whoagain.arrays import Floats
from whoagain.lab.metrics import false_links, numbered
from whoagain.linking.callers import adapted_evidence, linked, near_groups
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration
from whoagain.scoring.normalisation import NormalisedEmbeddings, Normaliser

Normalise = Callable[[Sequence[Embedding]], NormalisedEmbeddings]

# (most speakers in a collection, collections drawn from each corpus)
_DRAWS = ((2, 200), (4, 80), (8, 30), (20, 12), (50, 8), (200, 4))
_TAIL_DRAWS = ((8, 20), (20, 15), (50, 8), (200, 2))
_TAILS = (0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1)
_SHORTENED_SHARE = 0.15
# Read speech is tidier than real calls, so some collections get noise added to their embeddings.
_BLURRED_SHARE = 0.5
_MAX_BLUR = 0.6
_MIN_BLURRED_CALLS = 20  # fewer cannot reveal the blur, and would only learn to link strangers


@dataclass(frozen=True)
class KnownCall:
    """`shortened` is an embedding of a few seconds of the same call."""

    speaker: str
    whole: Embedding
    shortened: Embedding


def fit_calibration(
    corpora: Sequence[Sequence[KnownCall]], near_cosine: float, is_weak: bool = False
) -> Calibration:
    """The encoder must not have been fitted on these speakers.

    The first pass normalises scores on callers guessed from raw cosines. An encoder that `is_weak`
    gets a second, as linking normalises them: its wrong guesses raise the scores of strangers.
    """
    random = np.random.default_rng(0)

    def rounded(line: Floats) -> Calibration:
        a, b, c, d, e, f = (round(float(weight), 2) for weight in line)
        return Calibration(near_cosine, (a, b, c), (d, e, f), _TAILS[0])

    def by_cosine(embeddings: Sequence[Embedding]) -> NormalisedEmbeddings:
        groups = near_groups(embeddings, near_cosine)
        return Normaliser.fitted(embeddings, groups).applied(embeddings)

    line = _fit_line(corpora, by_cosine, random)
    if is_weak:
        first = rounded(line)
        second = _fit_line(corpora, lambda each: adapted_evidence(each, first)[0].voices, random)
        line = (line + second) / 2  # undamped, the passes swing between too bold and too wary
    return _with_tail(rounded(line), corpora, 0.5 if is_weak else 1.0, random)


def _fit_line(
    corpora: Sequence[Sequence[KnownCall]], normalise: Normalise, random: np.random.Generator
) -> Floats:
    tables = []
    for speakers, draws in _DRAWS:
        collections = [
            _pairs(calls, normalise, random)
            for corpus in corpora
            for calls in _draw(corpus, speakers, draws, random)
        ]
        features, same = (np.concatenate(part) for part in zip(*collections, strict=True))
        # Each size of collection has its own prior, and the same say in the fit.
        ones = np.ones(len(same))
        tables.append((features, same, ones * logit(same.mean()), ones / same.sum()))
    return _regress(*(np.concatenate(part) for part in zip(*tables, strict=True)))


def _with_tail(
    calibration: Calibration,
    corpora: Sequence[Sequence[KnownCall]],
    share: float,
    random: np.random.Generator,
) -> Calibration:
    """The lightest tail with which that `share` of the corpora keep to the rate asked for.

    Under a weak encoder, some have voices that pass any threshold, and must not set it for all.
    """
    made = np.zeros((len(corpora), len(_TAILS)))
    for rates, corpus in zip(made, corpora, strict=True):
        drawn = [
            calls for size, draws in _TAIL_DRAWS for calls in _draw(corpus, size, draws, random)
        ]
        callers = sum(len({call.speaker for call in calls}) for calls in drawn)
        rates += np.sum([_false_links(calls, calibration) for calls in drawn], axis=0) / callers
    within = (made <= DEFAULT_FALSE_LINK_RATE).mean(axis=0) >= share
    return replace(calibration, tail=_TAILS[within.argmax() if within.any() else -1])


def _false_links(calls: Sequence[KnownCall], calibration: Calibration) -> list[int]:
    """With each of the tails."""
    true = numbered(call.speaker for call in calls)
    evidence, groups = adapted_evidence([call.whole for call in calls], calibration)
    tried = (replace(evidence, calibration=replace(calibration, tail=tail)) for tail in _TAILS)
    return [
        false_links(true, linked(each, groups.max() + 1, DEFAULT_FALSE_LINK_RATE)) for each in tried
    ]


def _draw(
    corpus: Sequence[KnownCall], speakers: int, draws: int, random: np.random.Generator
) -> Iterator[list[KnownCall]]:
    names = sorted({call.speaker for call in corpus})
    for _ in range(draws):
        chosen = set(random.permutation(names)[: random.integers(speakers // 2, speakers + 1)])
        calls = [call for call in corpus if call.speaker in chosen]
        size = min(len(calls), round(random.uniform(1.5, 4) * len(chosen)))
        yield [calls[index] for index in random.permutation(len(calls))[:size]]


def _pairs(
    calls: list[KnownCall], normalise: Normalise, random: np.random.Generator
) -> tuple[Floats, Floats]:
    embeddings = [c.shortened if random.random() < _SHORTENED_SHARE else c.whole for c in calls]
    if len(calls) >= _MIN_BLURRED_CALLS and random.random() < _BLURRED_SHARE:
        level = random.uniform(0, _MAX_BLUR)
        embeddings = [_blurred(each, level, random) for each in embeddings]
    collection = normalise(embeddings)
    first, second = np.triu_indices(len(calls), 1)
    scores = (collection.vectors @ collection.vectors.T)[first, second]
    duration_term = collection.duration_term[first] + collection.duration_term[second]
    terms = np.column_stack(np.broadcast_arrays(1.0, duration_term, collection.size_term))
    speakers = numbered(call.speaker for call in calls)
    same = (speakers[first] == speakers[second]).astype(float)
    return np.hstack([terms, terms * scores[:, None]]), same


def _blurred(embedding: Embedding, level: float, random: np.random.Generator) -> Embedding:
    width = len(embedding.vector)
    vector = embedding.vector + random.normal(0, level / np.sqrt(width), width)
    return replace(embedding, vector=vector / np.linalg.norm(vector))


def _regress(features: Floats, same: Floats, log_priors: Floats, weights: Floats) -> Floats:
    """Logistic regression with the prior as an offset, so that it fits the ratio alone."""

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = features @ coefficients + log_priors
        total = weights @ (np.logaddexp(0, log_odds) - same * log_odds)
        return float(total), features.T @ (weights * (expit(log_odds) - same))

    fitted: Floats = minimize(loss, np.zeros(features.shape[1]), jac=True).x
    return fitted
