"""The built-in voice encoder: i-vectors (Dehak et al., 2011), followed by LDA."""

from __future__ import annotations

import hashlib
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import softmax

from whoagain.arrays import Floats
from whoagain.embedding.features import telephone_mfcc
from whoagain.runtime.files import write_bytes

# Neighbouring frames are far from independent, so each counts as a fraction of an observation.
_FRAME_WEIGHT = 0.3


def frames_of(cepstra: Floats) -> Floats:
    """(frames, 2 * cepstra): the cepstra less the line's constant colouring, and their slopes."""
    padded = np.pad(cepstra, ((2, 2), (0, 0)), mode="edge")
    slopes = (2 * (padded[4:] - padded[:-4]) + padded[3:-1] - padded[1:-3]) / 10
    return np.hstack([cepstra - cepstra.mean(axis=0), slopes])


@dataclass(frozen=True, eq=False)
class Ubm:
    """The universal background model, a diagonal GMM. Its arrays have a row for each component."""

    weights: Floats
    means: Floats
    variances: Floats

    def statistics(self, frames: Floats) -> tuple[Floats, Floats]:
        """Each component's share of the frames, and their summed, standardised offset from it."""
        constants = np.log(self.weights) - 0.5 * (
            np.log(self.variances) + self.means**2 / self.variances
        ).sum(axis=1)
        fits = frames @ (self.means / self.variances).T - 0.5 * frames**2 @ (1 / self.variances).T
        shares = _FRAME_WEIGHT * softmax(fits + constants, axis=1)
        counts = shares.sum(axis=0)
        offsets = (shares.T @ frames - counts[:, None] * self.means) / np.sqrt(self.variances)
        return counts, offsets


@dataclass(frozen=True, eq=False)
class TotalVariability:
    """The directions in which recordings shift the mixture: (components, width, rank)."""

    loadings: Floats

    @cached_property
    def _squares(self) -> Floats:
        return self.loadings.transpose(0, 2, 1) @ self.loadings

    def posterior(self, counts: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """The i-vectors (batch, rank) and their covariances, for a batch of statistics."""
        identity = np.eye(self.loadings.shape[2], dtype=np.float32)
        covariances = np.linalg.inv(identity + np.tensordot(counts, self._squares, 1))
        pulls = np.tensordot(offsets, self.loadings, 2)
        return (covariances @ pulls[:, :, None])[:, :, 0], covariances


def describe(cepstra: Floats, ubm: Ubm, subspace: TotalVariability) -> Floats:
    """The unit i-vector, followed by the mean cepstrum less its loudness."""
    counts, offsets = ubm.statistics(frames_of(cepstra))
    ivector = subspace.posterior(counts[None], offsets[None])[0][0]
    return np.concatenate([ivector / np.linalg.norm(ivector), cepstra[:, 1:].mean(axis=0)])


@dataclass(frozen=True, eq=False)
class IvectorEncoder:
    """`centre` and `projection` map a description to a space where one voice varies little."""

    ubm: Ubm
    subspace: TotalVariability
    centre: Floats
    projection: Floats

    @cached_property
    def stamp(self) -> str:
        return f"builtin:{hashlib.sha256(self.projection.tobytes()).hexdigest()[:16]}"

    def embed(self, speech: Floats) -> Floats:
        return self.embed_cepstra(telephone_mfcc(speech))

    def embed_cepstra(self, cepstra: Floats) -> Floats:
        vector = (describe(cepstra, self.ubm, self.subspace) - self.centre) @ self.projection
        unit: Floats = vector / np.linalg.norm(vector)
        return unit

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            weights=self.ubm.weights,
            means=self.ubm.means,
            variances=self.ubm.variances,
            loadings=self.subspace.loadings.astype(np.float16),
            centre=self.centre,
            projection=self.projection,
        )
        write_bytes(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> IvectorEncoder:
        with np.load(path) as saved:
            return cls(
                Ubm(saved["weights"], saved["means"], saved["variances"]),
                TotalVariability(saved["loadings"].astype(np.float32)),
                saved["centre"],
                saved["projection"],
            )
