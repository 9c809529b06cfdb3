"""Group voiceprints by caller, over the whole archive at once."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from whoagain.cluster.link import average_linkage
from whoagain.evidence.prior import estimate_log_prior
from whoagain.signals.context import context_signals
from whoagain.signals.voice.comparison import Calibration, Collection, fair_sample, stacked

if TYPE_CHECKING:
    from whoagain.cluster.constraints import Constraints
    from whoagain.cluster.link import PairScores
    from whoagain.evidence.agreement import Agreement
    from whoagain.records import Call, Floats, Integers, Voiceprint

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
    """All that is known of whether two calls have one caller, as log likelihood ratios."""

    voices: Collection
    calibration: Calibration
    sample: Integers
    context: Mapping[str, PairScores] = field(default_factory=dict)
    constraints: Constraints | None = None

    def voice(self, rows: Integers, columns: Integers) -> Floats:
        return self.voices[rows].log_ratios(self.voices[columns], self.calibration)

    def total(self, rows: Integers, columns: Integers) -> Floats:
        ratios = self.voice(rows, columns)
        for signal in self.context.values():
            ratios += signal(rows, columns)
        return ratios

    @cached_property
    def log_prior(self) -> float:
        ratios = self.total(self.sample, self.sample)[np.triu_indices(len(self.sample), 1)]
        return estimate_log_prior(ratios, len(self.voices.vectors))

    def link(self, threshold: float) -> Integers:
        def scores(rows: Integers, columns: Integers) -> Floats:
            margins = self.total(rows, columns) - threshold
            return self.constraints.imposed(margins, rows, columns) if self.constraints else margins

        return average_linkage(len(self.voices.vectors), scores)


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
    groups, sure = near_groups(prints, calibration.near_cosine), None
    sample = fair_sample(np.array([each.vector[0] for each in prints]), _SAMPLE_CALLS)
    for rounds_left in reversed(range(_ROUNDS)):
        evidence = Evidence(Collection.adapted(prints, groups, sure), calibration, sample)
        callers = groups.max() + 1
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
    pooled = replace(evidence, voices=evidence.voices.profiles(groups)[groups])
    return pooled.link(threshold)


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
