"""Group voiceprints by caller, over the whole archive at once."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from whoagain.callers.candidates import near_pairs, stated_apart, stated_pairs, with_group_pairs
from whoagain.cluster.link import average_linkage, linkage_along, runs
from whoagain.evidence.prior import estimate_log_prior
from whoagain.signals.context import context_signals
from whoagain.signals.voice.comparison import (
    Adaptation,
    Calibration,
    Collection,
    fair_sample,
    stacked,
)

if TYPE_CHECKING:
    from whoagain.cluster.constraints import Constraints
    from whoagain.cluster.link import PairScores
    from whoagain.evidence.agreement import Agreement
    from whoagain.records import Call, Floats, Integers, Voiceprint

ALL_PAIRS_CALLS = 3000  # in a larger archive, a call is compared only with its neighbours

_RUN_PAIRS = 2048
_ROUNDS = 3
# A caller split in two skews the centre, and two people joined teach that their voices are one.
# So the guess for the first purpose is loose, and that for the second is strict.
# Each is the likelihood ratio that a link needs, for every caller that there is.
_GUESS_RATIO = 0.5
_SURE_RATIO = 10
# Divided by the callers. Joining two of very few moves the centre so far that it confirms itself.
_FEW_CALLERS_RATIO = 8
_SAMPLE_CALLS = 1000
_STRANGER_QUANTILE = 0.25
_WAY_TO_IDENTICAL = 0.6


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known of whether two calls have one caller, as log likelihood ratios.

    `pairs` (2, n) are the only ones that may start a link. Without them, any pair may.
    """

    voices: Collection
    calibration: Calibration
    sample: Integers
    context: Mapping[str, PairScores] = field(default_factory=dict)
    constraints: Constraints | None = None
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


def group_voices(
    prints: Sequence[Voiceprint],
    calibration: Calibration,
    false_link_rate: float,
    calls: Sequence[Call] = (),
    constraints: Constraints | None = None,
) -> tuple[Integers, Evidence]:
    """A caller number for each print. `calls`, one a print, add their context to the voice."""
    evidence, groups = adapted_evidence(prints, calibration)
    signals = context_signals(calls, groups) if calls else {}
    context = {name: _weigh(each, groups, evidence.sample) for name, each in signals.items()}
    evidence = replace(evidence, context=context, constraints=constraints)
    return linked(evidence, groups.max() + 1, false_link_rate), evidence


def adapted_evidence(
    prints: Sequence[Voiceprint], calibration: Calibration
) -> tuple[Evidence, Integers]:
    """Adapt the voices to the collection and guess its callers, each in the light of the other."""
    sample = fair_sample(np.array([each.vector[0] for each in prints]), _SAMPLE_CALLS)
    # Raw cosines join too many strangers in a large archive, so its first look is at a sample.
    is_large = len(prints) > ALL_PAIRS_CALLS
    seen = [prints[each] for each in sample] if is_large else prints
    groups, sure, pairs = near_groups(seen, calibration.near_cosine), None, None
    for rounds_left in reversed(range(_ROUNDS)):
        voices = Adaptation.fitted(seen, groups, sure).applied(prints)
        if is_large and pairs is None:
            pairs = near_pairs(voices)
        evidence = Evidence(voices, calibration, sample, pairs=pairs)
        callers, seen = (groups.max() + 1) * len(prints) / len(seen), prints
        groups = evidence.link(
            math.log(max(callers * _GUESS_RATIO, _FEW_CALLERS_RATIO / max(callers, 2)))
        )
        if rounds_left:
            sure = evidence.link(math.log(callers * _SURE_RATIO))
    return evidence, groups


def linked(evidence: Evidence, callers: int, false_link_rate: float) -> Integers:
    """Link the calls, then the groups: a group's pooled voice is clearer than any of its calls."""
    threshold = evidence.calibration.threshold(callers, false_link_rate)
    groups = evidence.link(threshold)
    profiles, pairs = evidence.voices.profiles(groups), evidence.pairs
    if pairs is not None:
        pairs = with_group_pairs(pairs, profiles, groups)
    return replace(evidence, voices=profiles[groups], pairs=pairs).link(threshold)


def near_groups(prints: Sequence[Voiceprint], cosine: float) -> Integers:
    """A first guess at the callers, from raw cosines."""
    raw = stacked(prints)
    sample = raw[fair_sample(raw[:, 0], _SAMPLE_CALLS)]
    strangers = float(np.quantile(sample @ sample.T, _STRANGER_QUANTILE))
    # On some lines everybody sounds alike. But if even the low scores are near, it is one caller.
    if strangers < cosine:
        cosine = max(cosine, strangers + _WAY_TO_IDENTICAL * (1 - strangers))
    return average_linkage(len(raw), lambda rows, columns: raw[rows] @ raw[columns].T - cosine)


def _weigh(signal: Agreement, groups: Integers, sample: Integers) -> PairScores:
    ratios = signal.log_ratios(groups, sample).astype(np.float32)
    return lambda rows, columns: ratios[signal.levels(rows, columns)]
