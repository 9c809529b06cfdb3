"""Fit the built-in encoder to cepstra with known speakers."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from sklearn.mixture import GaussianMixture

from whoagain.arrays import Floats, Integers
from whoagain.embedding.ivector import IvectorEncoder, TotalVariability, Ubm, describe, frames_of
from whoagain.lab.metrics import numbered

_UBM_FRAMES = 150_000
_SUBSPACE_ROUNDS = 6
_BATCH = 256
_WITHIN_SHRINKAGE = 0.2


def fit_encoder(
    calls: Sequence[Floats], speakers: Sequence[str], components: int = 128, rank: int = 150
) -> IvectorEncoder:
    """`calls` holds the `telephone_mfcc` of each call's speech."""
    random = np.random.default_rng(0)
    # The halves of a call show how one voice varies with what is said.
    pieces = [piece for call in calls for piece in (call, *np.array_split(call, 2))]
    owners = np.repeat(numbered(speakers), 3)
    ubm = _fit_ubm(calls, components, random)
    subspace = _fit_total_variability(pieces, ubm, rank, random)
    descriptions = np.array([describe(piece, ubm, subspace) for piece in pieces])
    return IvectorEncoder(ubm, subspace, *_fit_lda(descriptions, owners))


def _fit_ubm(calls: Sequence[Floats], components: int, random: np.random.Generator) -> Ubm:
    frames = np.concatenate([frames_of(call) for call in calls])
    sample = frames[random.permutation(len(frames))[:_UBM_FRAMES]]
    mixture = GaussianMixture(
        components,
        covariance_type="diag",
        init_params="k-means++",
        tol=0.01,
        reg_covar=1e-2,
        random_state=0,
    ).fit(sample)
    fitted = (mixture.weights_, mixture.means_, mixture.covariances_)
    return Ubm(*(array.astype(np.float32) for array in fitted))


def _fit_total_variability(
    pieces: Sequence[Floats], ubm: Ubm, rank: int, random: np.random.Generator
) -> TotalVariability:
    """Expectation maximisation of the total-variability matrix."""
    statistics = [ubm.statistics(frames_of(piece)) for piece in pieces]
    counts, offsets = (np.array(column) for column in zip(*statistics, strict=True))
    loadings = random.normal(0, 0.02, (*ubm.means.shape, rank))
    for _ in range(_SUBSPACE_ROUNDS):
        subspace = TotalVariability(loadings.astype(np.float32))
        spread = np.zeros((len(loadings), rank, rank))
        pull = np.zeros(loadings.shape)
        total = np.zeros((rank, rank))
        for start in range(0, len(pieces), _BATCH):
            batch = slice(start, start + _BATCH)
            means, covariances = subspace.posterior(counts[batch], offsets[batch])
            moments = covariances + means[:, :, None] * means[:, None, :]
            spread += np.tensordot(counts[batch], moments, (0, 0))
            pull += np.tensordot(offsets[batch], means, (0, 0))
            total += moments.sum(axis=0)
        # Rescaling so that the i-vectors match their prior makes the rounds converge far sooner.
        loadings = pull @ np.linalg.inv(spread) @ np.linalg.cholesky(total / len(pieces))
    return TotalVariability(loadings.astype(np.float32))


def _fit_lda(descriptions: Floats, owners: Integers) -> tuple[Floats, Floats]:
    """Linear discriminant analysis that weighs weak directions down and drops none."""
    centre, scale = descriptions.mean(axis=0), descriptions.std(axis=0)
    standard = (descriptions - centre) / scale
    voices = np.array([standard[owners == owner].mean(axis=0) for owner in np.unique(owners)])
    within = np.cov((standard - voices[owners]).T) + _WITHIN_SHRINKAGE * np.eye(len(centre))
    ratios, directions = eigh(np.cov(standard.T), within)
    projection = directions * np.sqrt(ratios / (1 + ratios)) / scale[:, None]
    return centre.astype(np.float32), projection.astype(np.float32)
