"""Cluster the embeddings of a whole archive into callers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.clustering.linkage import (
    LinkConstraints,
    PairScores,
    average_linkage,
    linkage_along,
    runs,
)
from whoagain.clustering.neighbours import NeighbourIndex
from whoagain.parameters import LINKAGE
from whoagain.records import Call, Embedding
from whoagain.scoring.calibration import Calibration, estimate_log_prior
from whoagain.scoring.context_evidence import Agreement, context_signals
from whoagain.scoring.normalisation import NormalisedEmbeddings, Normaliser, fair_sample, stacked

ALL_PAIRS_CALLS = 3000  # in a larger archive, a call is compared only with its neighbours

_RUN_PAIRS = 2048
_SAMPLE_CALLS = 1000


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """All that is known of whether two calls have one caller, as log likelihood ratios.

    `pairs` (2, n) are the only ones that may start a link. Without them, any pair may.
    """

    voices: NormalisedEmbeddings
    calibration: Calibration
    sample: Integers
    context: Mapping[str, PairScores] = field(default_factory=dict)
    constraints: LinkConstraints | None = None
    pairs: Integers | None = None

    def voice(self, rows: Integers, columns: Integers) -> Floats:
        return self.voices[rows].log_ratios(self.voices[columns], self.calibration)

    def total(self, rows: Integers, columns: Integers) -> Floats:
        ratios = self.voice(rows, columns)
        for signal in self.context.values():
            ratios += signal(rows, columns)
        return ratios

    @cached_property
    def pair_totals(self) -> Floats:
        assert self.pairs is not None
        ratios = np.empty(self.pairs.shape[1], np.float32)
        for run in runs(len(ratios), _RUN_PAIRS):
            first, second = self.pairs[:, run]
            voice = self.voices[first].paired_log_ratios(self.voices[second], self.calibration)
            context = (signal(first, second[:, None])[:, 0] for signal in self.context.values())
            ratios[run] = sum(context, voice)
        return ratios

    @cached_property
    def log_prior(self) -> float:
        ratios = self.total(self.sample, self.sample)[np.triu_indices(len(self.sample), 1)]
        return estimate_log_prior(ratios, len(self.voices.vectors))

    def link(self, threshold: float) -> Integers:
        def scores(rows: Integers, columns: Integers) -> Floats:
            margins = self.total(rows, columns) - threshold
            return self.constraints.imposed(margins, rows, columns) if self.constraints else margins

        size, stated = len(self.voices.vectors), self.constraints
        if self.pairs is None:
            return average_linkage(size, scores)
        passed = np.flatnonzero(self.pair_totals > threshold)
        pairs = self.pairs[:, passed[np.argsort(-self.pair_totals[passed], kind="stable")]]
        if not stated:
            return linkage_along(size, scores, pairs, np.arange(0))
        pairs = np.hstack([stated_pairs(stated), pairs])
        return linkage_along(size, scores, pairs, stated_apart(stated))


def cluster_callers(
    embeddings: Sequence[Embedding],
    calibration: Calibration,
    false_link_rate: float,
    calls: Sequence[Call] = (),
    constraints: LinkConstraints | None = None,
) -> tuple[Integers, PairEvidence]:
    """A caller number for each embedding. `calls`, one for each, add their context to the voice."""
    evidence, groups = adapted_evidence(embeddings, calibration)
    signals = context_signals(calls, groups) if calls else {}
    context = {name: _weigh(each, groups, evidence.sample) for name, each in signals.items()}
    evidence = replace(evidence, context=context, constraints=constraints)
    return linked(evidence, groups.max() + 1, false_link_rate), evidence


def adapted_evidence(
    embeddings: Sequence[Embedding],
    calibration: Calibration,
    constraints: LinkConstraints | None = None,
) -> tuple[PairEvidence, Integers]:
    """Adapt the voices to the collection and guess its callers, each in the light of the other."""
    # A caller split in two skews the centre, and two people joined teach that their voices are one.
    # So the guess for centring is loose, and that for whitening is strict.
    sample = fair_sample(np.array([each.vector[0] for each in embeddings]), _SAMPLE_CALLS)
    # Raw cosines join too many strangers in a large archive, so its first look is at a sample.
    is_large = len(embeddings) > ALL_PAIRS_CALLS
    seen = [embeddings[each] for each in sample] if is_large else embeddings
    groups, sure, pairs = near_groups(seen, calibration.near_cosine), None, None
    for rounds_left in reversed(range(LINKAGE.rounds)):
        voices = Normaliser.fitted(seen, groups, sure).applied(embeddings)
        if is_large and pairs is None:
            pairs = near_pairs(voices)
        evidence = PairEvidence(voices, calibration, sample, constraints=constraints, pairs=pairs)
        callers, seen = (groups.max() + 1) * len(embeddings) / len(seen), embeddings
        groups = evidence.link(
            math.log(
                max(callers * LINKAGE.guess_ratio, LINKAGE.few_callers_ratio / max(callers, 2))
            )
        )
        if rounds_left:
            sure = evidence.link(math.log(callers * LINKAGE.sure_ratio))
    return evidence, groups


def linked(evidence: PairEvidence, callers: int, false_link_rate: float) -> Integers:
    """Link the calls, then the groups: a group's pooled voice is clearer than any of its calls."""
    threshold = evidence.calibration.threshold(callers, false_link_rate)
    groups = evidence.link(threshold)
    profiles, pairs = evidence.voices.profiles(groups), evidence.pairs
    if pairs is not None:
        pairs = with_group_pairs(pairs, profiles, groups)
    return replace(evidence, voices=profiles[groups], pairs=pairs).link(threshold)


def near_groups(embeddings: Sequence[Embedding], cosine: float) -> Integers:
    """A first guess at the callers, from raw cosines."""
    raw = stacked(embeddings)
    sample = raw[fair_sample(raw[:, 0], _SAMPLE_CALLS)]
    strangers = float(np.quantile(sample @ sample.T, LINKAGE.stranger_quantile))
    # On some lines everybody sounds alike. But if even the low scores are near, it is one caller.
    if strangers < cosine:
        cosine = max(cosine, strangers + LINKAGE.way_to_identical * (1 - strangers))
    return average_linkage(len(raw), lambda rows, columns: raw[rows] @ raw[columns].T - cosine)


def _weigh(signal: Agreement, groups: Integers, sample: Integers) -> PairScores:
    ratios = signal.log_ratios(groups, sample).astype(np.float32)
    return lambda rows, columns: ratios[signal.levels(rows, columns)]


def near_pairs(voices: NormalisedEmbeddings) -> Integers:
    """(2, n): each call with its nearest."""
    found = NeighbourIndex(voices.vectors, cells=True).nearest(
        voices.vectors, LINKAGE.neighbours + 1
    )
    return _distinct(np.arange(len(found))[:, None], found, len(found))


def with_group_pairs(pairs: Integers, profiles: NormalisedEmbeddings, groups: Integers) -> Integers:
    """Also each group with its nearest, as the calls of a frequent caller see only one another."""
    leaders = np.unique(groups, return_index=True)[1]
    repeats = np.flatnonzero(np.bincount(groups) > 1)
    index = NeighbourIndex(profiles.vectors, cells=True)
    found = leaders[index.nearest(profiles.vectors[repeats], LINKAGE.neighbours + 1)]
    first = [pairs[0], np.arange(len(groups)), np.repeat(leaders[repeats], found.shape[1])]
    second = [pairs[1], leaders[groups], found.ravel()]
    return _distinct(np.concatenate(first), np.concatenate(second), len(groups))


def stated_pairs(constraints: LinkConstraints) -> Integers:
    pinned = np.flatnonzero(constraints.pinned)
    return np.array([pinned, constraints.blocks[pinned]])


def stated_apart(constraints: LinkConstraints) -> Integers:
    """One call of each block that must be kept from some other."""
    return np.union1d(constraints.barred.nonzero()[0], np.flatnonzero(constraints.names >= 0))


def _distinct(first: Integers, second: Integers, size: int) -> Integers:
    low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
    codes = np.sort((low * size + high)[low != high])
    return np.array(np.divmod(codes[np.diff(codes, prepend=-1) > 0], size), np.int32)
