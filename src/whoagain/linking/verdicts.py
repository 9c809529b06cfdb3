"""Weigh each call's place against every other caller, and against being a caller of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from whoagain.arrays import Flags, Floats, Integers
from whoagain.clustering.linkage import blocks, runs
from whoagain.linking.callers import PairEvidence
from whoagain.parameters import LINKAGE
from whoagain.scoring.decision import NEW, decide
from whoagain.scoring.normalisation import NormalisedEmbeddings

_STATED_LOG_ODDS = 100.0  # what a person has stated is certain
_RUN_CALLS = 128
_COSINE_BINS = 400
_DURATION_STEPS = 20
_STRANGER_STEP = 50  # through the sample, to see what is usual between strangers


@dataclass(frozen=True, slots=True)
class Verdict:
    """`maybe` is a group that a call, alone in its own, may yet belong to.

    `weights` add up to the log odds of the call's link to its group, or to `maybe`.
    """

    group: int
    probability: float | None = None
    maybe: int | None = None
    weights: Mapping[str, float] = field(default_factory=dict)


def verdicts(groups: Integers, evidence: PairEvidence) -> list[Verdict]:
    """A call that fits another caller nearly as well as its own is taken out, and left unsure."""
    found = list(_weigh(groups, evidence))
    torn = (np.bincount(groups)[groups] > 1) & [each.maybe is not None for each in found]
    if not torn.any():
        return found
    groups = np.where(torn, -1 - np.arange(len(groups)), groups)
    return list(_weigh(np.unique(groups, return_inverse=True)[1], evidence, settled=True))


def _weigh(groups: Integers, evidence: PairEvidence, settled: bool = False) -> Iterator[Verdict]:
    sizes = np.bincount(groups)
    members_of = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    voices, calibration, log_prior = evidence.voices, evidence.calibration, evidence.log_prior
    against_own = voices.paired_log_ratios(voices.profiles_of_others(groups), calibration)
    profiles = voices.profiles(groups)
    for rows, rivals, weighed, unlisted in _candidates(groups, evidence, profiles):
        block, own = np.arange(len(rows)), np.searchsorted(rivals, groups[rows])
        others = np.maximum(sizes[rivals] - (groups[rows, None] == rivals), 1)
        # Who has rung often is the likelier to ring again.
        weights: dict[str, Floats] = {"prior": log_prior + np.log(others)}
        weights["voice"] = voices[rows].log_ratios(profiles[rivals], calibration)
        weights["voice"][block, own] = against_own[rows]
        stated = evidence.constraints
        if stated or evidence.context:
            members, in_group = _used_columns(members_of[rivals])
        for name, signal in evidence.context.items():
            pairs = np.where(rows[:, None] == members, 0, signal(rows, members))
            weights[name] = pairs @ in_group.T / others
        log_odds = np.where(weighed, np.sum(list(weights.values()), axis=0), -np.inf)
        alone = sizes[groups[rows]] == 1
        if stated:
            log_odds[stated.apart(rows, members) @ in_group.T > 0] = -np.inf
        log_odds[block[alone], own[alone]] = -np.inf
        if stated:
            pinned = stated.pinned[rows]
            log_odds[pinned], unlisted[pinned] = -np.inf, -np.inf
            log_odds[block[pinned], own[pinned]] = _STATED_LOG_ODDS
        found = decide(log_odds, unlisted, np.where(alone, NEW, own))
        probabilities, best = found.probabilities(found.proposed), found.rivals
        doubted = found.is_unsure & (alone | (not settled))
        shown = {name: each[block, np.where(alone, best, own)] for name, each in weights.items()}
        columns = groups[rows], probabilities, rivals[best], doubted, alone, *shown.values()
        for group, probability, rival, is_doubted, is_alone, *parts in zip(
            *(each.tolist() for each in columns), strict=True
        ):
            named = dict(zip(shown, parts, strict=True)) if is_doubted or not is_alone else {}
            yield Verdict(group, probability, rival if is_doubted else None, named)


def _candidates(
    groups: Integers, evidence: PairEvidence, profiles: NormalisedEmbeddings
) -> Iterator[tuple[Integers, Integers, Flags, Floats]]:
    """Some calls, the groups that they may belong to, and which call is weighed against which.

    The last is each call's log odds of belonging to any of the other groups.
    """
    items = np.arange(len(groups))
    if not evidence.is_large:
        for rows in blocks(items):
            yield rows, np.arange(groups.max() + 1), np.array(True), np.full(len(rows), -np.inf)
        return
    first, second = evidence.pairs[
        :, evidence.pair_totals + evidence.log_prior > LINKAGE.rival_log_odds
    ]
    calls, near = np.concatenate([items, first, second]), np.concatenate([items, second, first])
    rivals_of = csr_array((np.ones(len(calls), bool), (calls, groups[near])))
    unlisted = _unlisted_log_odds(groups, evidence, profiles)
    for run in runs(len(groups), _RUN_CALLS):
        rivals, weighed = _used_columns(rivals_of[run])
        yield items[run], rivals, weighed.toarray(), unlisted[run]


def _unlisted_log_odds(
    groups: Integers, evidence: PairEvidence, profiles: NormalisedEmbeddings
) -> Floats:
    """From the scores that some calls have against all the callers, less the likely rivals'."""
    items = np.arange(len(groups))
    if archive := evidence.archive:
        calls, cosines = max(archive.calls, len(groups)), archive.strangers
        strangers: Integers = np.unique(groups, return_index=True)[1]
    else:
        calls, strangers = len(groups), evidence.sample[::_STRANGER_STEP]
        cosines = evidence.voices.vectors[strangers] @ profiles.vectors.T
        cosines[np.arange(len(strangers)), groups[strangers]] = -1
    counts, edges = np.histogram(cosines, _COSINE_BINS, (-1, 1))
    middles, shares = (edges[1:] + edges[:-1])[counts > 0] / 2, counts[counts > 0] / cosines.size
    duration_term = evidence.voices.duration_term + profiles.duration_term[groups].mean()
    steps = np.linspace(duration_term.min(), duration_term.max(), _DURATION_STEPS)
    intercepts, slopes = evidence.calibration.line(steps[:, None])
    each = np.minimum(evidence.log_prior + intercepts + slopes * middles, LINKAGE.rival_log_odds)
    log_odds: Floats = np.interp(duration_term, steps, logsumexp(each, axis=1, b=shares))
    log_odds += np.log(np.maximum(calls - np.bincount(groups)[groups], 1))
    for signal in evidence.context.values():
        for run in runs(len(groups), _RUN_CALLS * _STRANGER_STEP):
            log_odds[run] += np.median(signal(items[run], strangers), axis=1)
    return log_odds


def _used_columns(matrix: csr_array) -> tuple[Integers, csr_array]:
    """The columns that hold something, and the matrix of those alone."""
    used, places = np.unique(matrix.indices, return_inverse=True)
    return used, csr_array((matrix.data, places, matrix.indptr))
