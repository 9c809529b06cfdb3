"""Fit an encoder's calibration, on collections of every size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from whoagain.arrays import Floats, Integers
from whoagain.lab.metrics import false_links, numbered, pair_counts
from whoagain.linking.callers import adapted_evidence, cluster_callers
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration, size_term

# (most speakers in a collection, collections drawn from each corpus)
_LINE_DRAWS = ((2, 200), (4, 100), (8, 50), (20, 20), (50, 10), (200, 5), (1000, 3))
_TAIL_DRAWS = ((4, 20), (30, 6))
# Where two move together, the threshold among about sixteen callers stays.
_STEPS = (
    {"margin": 0.5},
    {"location": 0.03},
    {"centring": 0.13, "location": 0.03},
    {"scale": 0.006, "location": -0.04},
)
_MIN_GAIN = 0.005  # and two standard errors, or the search would fit noise
_EXCESS_COST = 5  # in F1, of false links beyond the rate asked for
_SHORTENED_SHARE = 0.15


@dataclass(frozen=True)
class KnownCall:
    """`shortened` is an embedding of a few seconds of the same call."""

    speaker: str
    session: str
    whole: Embedding
    shortened: Embedding


def fit_calibration(corpora: Sequence[Sequence[KnownCall]], start: Calibration) -> Calibration:
    """The encoder must not have been fitted on these speakers."""
    tail = _tail(corpora, start, np.random.default_rng(0))
    return _with_line(tail, corpora, np.random.default_rng(0))


def _tail(
    corpora: Sequence[Sequence[KnownCall]], best: Calibration, random: np.random.Generator
) -> Calibration:
    """Coordinate ascent to the tail that links best within the rate."""
    sets = [[*_draw(corpus, *draws, random)] for corpus in corpora for draws in _TAIL_DRAWS]
    sets += [[[*corpus]] for corpus in corpora]

    @cache
    def merits(calibration: Calibration) -> Floats:
        return np.array([_merit(collections, calibration) for collections in sets])

    for step, sign in product(_STEPS, (1, -1)):
        while True:
            moved = {key: round(getattr(best, key) + sign * by, 3) for key, by in step.items()}
            if (tried := replace(best, **moved)).scale <= 0:
                break
            gains = merits(tried) - merits(best)
            if gains.mean() < max(_MIN_GAIN, 2 * gains.std() / math.sqrt(len(gains))):
                break
            best = tried
    return best


def _merit(collections: Sequence[Sequence[KnownCall]], calibration: Calibration) -> float:
    """Of all the collections together, since a small one has too few pairs to judge by."""
    true, found = list[str](), list[str]()
    for number, calls in enumerate(collections):
        embeddings = [call.whole for call in calls]
        groups = cluster_callers(embeddings, calibration, DEFAULT_FALSE_LINK_RATE)[0]
        true += (f"{number} {call.speaker}" for call in calls)
        found += (f"{number} {group}" for group in groups)
    labels = numbered(true), numbered(found)
    excess = max(false_links(*labels) / len(set(true)) - DEFAULT_FALSE_LINK_RATE, 0)
    return pair_counts(*labels).f1 - _EXCESS_COST * excess


def _with_line(
    calibration: Calibration, corpora: Sequence[Sequence[KnownCall]], random: np.random.Generator
) -> Calibration:
    tables, corpora = [], [*filter(None, map(_across_sessions, corpora))] or corpora
    for speakers, draws in _LINE_DRAWS:
        for corpus in corpora:
            drawn = [
                _trials(each, calibration, random)
                for each in _draw(corpus, speakers, draws, random)
            ]
            features, same, offsets, others = map(np.concatenate, zip(*drawn, strict=True))
            if same.any() and not same.all():
                # Each corpus and size has its own prior, and the same say in the fit.
                log_priors = logit(same @ others / others.sum()) + np.log(others)
                tables.append(
                    (features, same, offsets + log_priors, np.ones(len(same)) / same.sum())
                )
    line = _regress(*map(np.concatenate, zip(*tables, strict=True)))
    a, b, c, d, e, f = (round(float(weight), 2) for weight in line)
    return replace(calibration, intercept=(a, b, c), slope=(d, e, f))


def _across_sessions(corpus: Sequence[KnownCall]) -> list[KnownCall]:
    """One call a session, if anybody has several. Real callers ring on different days."""
    calls = [*{(call.speaker, call.session): call for call in corpus}.values()]
    return calls if len(calls) > len({call.speaker for call in calls}) else []


def _speakers(calls: Sequence[KnownCall]) -> Integers:
    return numbered(call.speaker for call in calls)


def _draw(
    corpus: Sequence[KnownCall], speakers: int, draws: int, random: np.random.Generator
) -> Iterator[list[KnownCall]]:
    names = sorted({call.speaker for call in corpus})
    for _ in range(draws):
        chosen = set(random.permutation(names)[: random.integers(speakers // 2, speakers + 1)])
        calls = [call for call in corpus if call.speaker in chosen]
        size = min(len(calls), round(random.uniform(1.5, 4) * len(chosen)))
        yield [calls[index] for index in random.permutation(len(calls))[:size]]


def _trials(
    calls: list[KnownCall], calibration: Calibration, random: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each call against each speaker's other calls.

    A trial has the line's features, its truth, the rest of its log ratio, and a number of calls.
    """
    embeddings = [c.shortened if random.random() < _SHORTENED_SHARE else c.whole for c in calls]
    evidence, true = adapted_evidence(embeddings, calibration)[0], _speakers(calls)
    # The guessed number of callers would give away whether two calls have one.
    voices, adapted = evidence.voices, replace(evidence.calibration, callers=true.max() + 1)
    profiles, own = voices.profiles(true), voices.profiles_of_others(true)
    same = true[:, None] == np.arange(true.max() + 1)
    cosines = voices.vectors @ profiles.vectors.T
    cosines[same] = (voices.vectors * own.vectors).sum(axis=1)
    duration_term = voices.duration_term[:, None] + profiles.duration_term
    duration_term[same] = voices.duration_term + own.duration_term
    others = np.bincount(true) - same
    tried = others > 0
    terms = np.column_stack(
        np.broadcast_arrays(1.0, duration_term[tried], size_term(adapted.callers))
    )
    features = np.hstack([terms, terms * adapted.significance(cosines[tried])[:, None]])
    return features, same[tried] * 1.0, np.full(len(terms), np.log(adapted.callers)), others[tried]


def _regress(features: Floats, same: Floats, log_priors: Floats, weights: Floats) -> Floats:
    """Logistic regression with the prior as an offset, so that it fits the ratio alone."""

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = features @ coefficients + log_priors
        total = weights @ (np.logaddexp(0, log_odds) - same * log_odds)
        return float(total), features.T @ (weights * (expit(log_odds) - same))

    fitted: Floats = minimize(loss, np.zeros(features.shape[1]), jac=True).x
    return fitted
