"""Weigh each call's place against every other caller, and against being a caller of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from whoagain.cluster.link import blocks

if TYPE_CHECKING:
    from whoagain.callers.grouping import Evidence
    from whoagain.records import Floats, Integers

_UNSURE_PROBABILITY = 1 / 3  # of a caller that the call was not given


@dataclass(frozen=True)
class Verdict:
    """`maybe` is a group that a call, alone in its own, may yet belong to.

    `weights` add up to the log odds of the call's link to its group, or to `maybe`.
    """

    group: int
    probability: float | None = None
    maybe: int | None = None
    weights: Mapping[str, float] = field(default_factory=dict)


def verdicts(groups: Integers, evidence: Evidence) -> list[Verdict]:
    """A call that fits another caller nearly as well as its own is taken out, and left unsure."""
    found = list(_weigh(groups, evidence))
    torn = (np.bincount(groups)[groups] > 1) & [each.maybe is not None for each in found]
    if not torn.any():
        return found
    groups = np.where(torn, -1 - np.arange(len(groups)), groups)
    return list(_weigh(np.unique(groups, return_inverse=True)[1], evidence, settled=True))


def _weigh(groups: Integers, evidence: Evidence, settled: bool = False) -> Iterator[Verdict]:
    items, sizes = np.arange(len(groups)), np.bincount(groups)
    in_group = csr_array((np.ones(len(groups), np.float32), (items, groups)))
    voices, calibration, log_prior = evidence.voices, evidence.calibration, evidence.log_prior
    profiles = voices.profiles(groups)
    against_own = voices.paired_log_ratios(voices.profiles_of_others(groups), calibration)
    for rows in blocks(items):
        block, own = np.arange(len(rows)), groups[rows]
        others = np.maximum(sizes - (own[:, None] == np.arange(len(sizes))), 1)
        # Who has rung often is the likelier to ring again.
        weights: dict[str, Floats] = {"prior": log_prior + np.log(others)}
        weights["voice"] = voices[rows].log_ratios(profiles, calibration)
        weights["voice"][block, own] = against_own[rows]
        for name, signal in evidence.context.items():
            pairs = signal(rows, items)
            pairs[block, rows] = 0
            weights[name] = pairs @ in_group / others
        log_odds = np.sum(list(weights.values()), axis=0)
        alone = sizes[own] == 1
        if stated := evidence.constraints:
            log_odds[stated.apart(rows, items) @ in_group > 0] = -np.inf
        log_odds[block[alone], own[alone]] = -np.inf
        chances = softmax(np.column_stack([log_odds, np.zeros(len(rows))]), axis=1)
        if stated:
            pinned = stated.pinned[rows]
            chances[pinned] = 0
            chances[block[pinned], own[pinned]] = 1
        probabilities = chances[block, np.where(alone, -1, own)]
        chances[block, own] = 0
        for row, rival in enumerate(chances[:, :-1].argmax(axis=1).tolist()):
            doubted = chances[row, rival] >= _UNSURE_PROBABILITY and (alone[row] or not settled)
            maybe = rival if doubted else None
            shown = maybe if alone[row] else own[row]
            parts = {} if shown is None else {n: float(w[row, shown]) for n, w in weights.items()}
            yield Verdict(int(own[row]), float(probabilities[row]), maybe, parts)
