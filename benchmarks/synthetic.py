"""SYNTHETIC archives of any size, with the spread within and between real speakers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whoagain.records import Call, Embedding

if TYPE_CHECKING:
    from whoagain.arrays import Floats, Integers

# The share of callers with k calls falls as k to this power, so three in four ring once.
TAIL_POWER = 2.5
MOST_CALLS = 300
BLOCK = 10_000
# In the languages of `commonvoice`'s train speakers: the part of a voice's variance that strangers
# of one language share, as their mean product over that of one speaker's calls, after centring.
ALIKE_PERCENTS = "6 7 7 8 8 8 10 11 11 11 12 13 13 14 15 15 15 17 18 20 20 21 26 32 33"
ALIKE_SHARES = np.array(ALIKE_PERCENTS.split(), float) / 100
KEPT_NUMBER_SHARE = 0.7  # of callers; each call of the others is from a new number
SHARED_NUMBER_SHARE = 0.1  # of callers, whose number is also somebody else's, as in a home


@dataclass(frozen=True)
class Population:
    """A caller is `mean` plus normal noise times `between`; a call adds noise times `within`.

    `strays` and `speech_s` are of real calls: some lie much further from their speaker than others.
    """

    mean: Floats
    between: Floats
    within: Floats
    strays: Floats
    speech_s: Floats

    @classmethod
    def fitted(cls, embeddings: list[Embedding], speakers: Integers):
        """A few hundred speakers leave many directions empty, unless the estimate is shrunk."""
        from sklearn.covariance import ledoit_wolf_shrinkage

        vectors, counts = (
            np.array([each.vector for each in embeddings], float),
            np.bincount(speakers),
        )
        means = np.array([vectors[speakers == who].mean(axis=0) for who in range(len(counts))])
        repeated, sizes = counts[speakers] > 1, counts[speakers][counts[speakers] > 1]
        strays = (vectors - means[speakers])[repeated] * np.sqrt(sizes / (sizes - 1))[:, None]
        within = strays.T @ strays / len(strays)
        between = np.cov(means.T) - within * np.mean(1 / counts)
        lengths = np.linalg.norm(strays, axis=1)
        return cls(
            means.mean(axis=0),
            _root(between, ledoit_wolf_shrinkage(means)),
            _root(within, ledoit_wolf_shrinkage(strays)),
            lengths / np.sqrt(np.mean(lengths**2)),
            np.array([each.speech_s for each in embeddings])[repeated],
        )

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path):
        return cls(**np.load(path))

    def voices(self, count: int, random: np.random.Generator) -> Floats:
        voices = random.standard_normal((count, len(self.mean)), np.float32) @ self.between
        voices += self.mean
        return voices

    def calls(self, voices: Floats, callers: Integers, random: np.random.Generator):
        embeddings = []
        for start in range(0, len(callers), BLOCK):
            own = voices[callers[start : start + BLOCK]]
            like = random.integers(len(self.strays), size=len(own))
            noise = random.standard_normal(own.shape, np.float32) @ self.within
            vectors = (own + noise * self.strays[like, None]).astype(np.float32)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            lengths = self.speech_s[like].tolist()
            embeddings += [
                Embedding(v, "synthetic", s) for v, s in zip(vectors, lengths, strict=True)
            ]
        return embeddings

    def alike_voices(self, count: int, random: np.random.Generator) -> Floats:
        """In groups that share part of their voice. The spread of all of them stays the same."""
        voices, centres = self.voices(count, random), self.voices(len(ALIKE_SHARES), random)
        kinds = random.integers(len(centres), size=count)
        for kind, (centre, share) in enumerate(zip(centres, ALIKE_SHARES, strict=True)):
            own = np.sqrt(1 - share) * (voices[kinds == kind] - self.mean)
            voices[kinds == kind] = self.mean + np.sqrt(share) * (centre - self.mean) + own
        return voices

    def archive(
        self, size: int, seed: int = 0, alike: bool = False
    ) -> tuple[list[Embedding], Integers]:
        random = np.random.default_rng(seed)
        callers = long_tail(size, random)
        voices = (self.alike_voices if alike else self.voices)(callers.max() + 1, random)
        return self.calls(voices, callers, random), callers


def calls_with_numbers(callers: Integers, seed: int = 0) -> list[Call]:
    random, count = np.random.default_rng(seed), callers.max() + 1
    shares = random.random(count) < SHARED_NUMBER_SHARE
    own = np.where(shares, random.integers(count, size=count), np.arange(count))
    keeps = random.random(count) < KEPT_NUMBER_SHARE
    numbers = np.where(keeps[callers], own[callers], count + np.arange(len(callers)))
    return [Call("", None, number=str(number)) for number in numbers.tolist()]


def long_tail(size: int, random: np.random.Generator) -> Integers:
    """The caller of each of `size` calls."""
    counts = np.arange(1, MOST_CALLS + 1)
    chances = counts**-TAIL_POWER
    drawn = random.choice(counts, size, p=chances / chances.sum())
    return random.permutation(np.repeat(np.arange(size), drawn)[:size])


def _root(covariance: Floats, shrinkage: float) -> Floats:
    variances, directions = np.linalg.eigh(covariance)
    kept = variances.clip(0) * variances.sum() / variances.clip(0).sum()
    shrunk = (1 - shrinkage) * kept + shrinkage * kept.mean()
    return (directions * np.sqrt(shrunk)).T.astype(np.float32)
