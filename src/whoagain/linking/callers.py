"""Cluster the embeddings of a whole archive into callers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.clustering import neighbours
from whoagain.clustering.linkage import (
    CentroidLinkage,
    LinkConstraints,
    PairScores,
    average_linkage,
    distinct_pairs,
    products,
    runs,
)
from whoagain.linking.candidates import group_pairs, key_pairs, voice_pairs
from whoagain.parameters import LINKAGE, RELINKING
from whoagain.records import Call, Embedding
from whoagain.scoring.calibration import Calibration, estimate_log_prior, fair_sample
from whoagain.scoring.context_evidence import Agreement, context_signals
from whoagain.scoring.normalisation import NormalisedEmbeddings, Normaliser, stacked
from whoagain.scoring.search import CallerSearch

_RUN_PAIRS = 65_536
_SAMPLE_CALLS = 1000
_REPEAT_CALLS = 6000
_STRANGER_CALLS = 250


@dataclass(frozen=True, eq=False)
class Adaptation:
    """What the `calls` of a linked archive teach, so that a few can be linked as if among all.

    `context` has each signal's log ratios by level. `strangers` are cosines of their calls.
    """

    calls: int
    normaliser: Normaliser
    calibration: Calibration
    context: Mapping[str, Floats]
    log_prior: float
    strangers: Floats


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """All that is known of whether two calls have one caller, as log likelihood ratios.

    `calibration` is adapted to these voices, and `pairs` (2, n) are the candidates for a link.
    If the calls are only part of an `archive`, that stands for the rest.
    """

    voices: NormalisedEmbeddings
    calibration: Calibration
    sample: Integers
    pairs: Integers
    context: Mapping[str, PairScores] = field(default_factory=dict)
    constraints: LinkConstraints | None = None
    archive: Adaptation | None = None

    @property
    def is_large(self) -> bool:
        return bool(self.archive) or len(self.voices.vectors) > neighbours.EXACT_ITEMS

    def total(self, rows: Integers, columns: Integers) -> Floats:
        ratios = self.voices[rows].log_ratios(self.voices[columns], self.calibration)
        for signal in self.context.values():
            ratios += signal(rows, columns)
        return ratios

    @cached_property
    def pair_totals(self) -> Floats:
        intercepts, slopes = self.calibration.line(
            self.voices.duration_term[self.pairs].sum(axis=0)
        )
        voice = intercepts + slopes * products(self.voices.vectors, self.pairs)
        return voice + self._pair_context(self.pairs)

    @cached_property
    def log_prior(self) -> float:
        return (
            self.archive.log_prior if self.archive else self.prior_among(len(self.voices.vectors))
        )

    def prior_among(self, calls: int) -> float:
        ratios = self.total(self.sample, self.sample)[np.triu_indices(len(self.sample), 1)]
        return estimate_log_prior(ratios, calls)

    def linkage(self) -> CentroidLinkage:
        linkage = CentroidLinkage(
            self.voices.vectors,
            1 / self.voices.duration_term,
            self.voices.cohort.divisors,
            self.constraints,
        )
        self._connect(linkage, self.pairs)
        return linkage

    def merged(
        self, linkage: CentroidLinkage, rates: Iterable[float], pooled_passes: int = 0
    ) -> Integers:
        """The groups at these false-link `rates`, by the ratio of two groups' sizes.

        In each of the `pooled_passes`, the groups look for neighbours of their own.
        """
        thresholds = np.array([*map(self.calibration.threshold, rates)])
        linkage.merge(thresholds, LINKAGE.pooled_cost)
        for _ in range(pooled_passes):
            self._connect(linkage, group_pairs(linkage))
            if not linkage.merge(thresholds, LINKAGE.pooled_cost):
                break
        return linkage.groups

    def _connect(self, linkage: CentroidLinkage, pairs: Integers) -> None:
        # A cosine that is higher by `scale` is e times rarer among strangers: a log ratio of 1.
        linkage.connect(pairs, self.calibration.scale * self._pair_context(pairs))

    def _pair_context(self, pairs: Integers) -> Floats:
        ratios = np.zeros(pairs.shape[1], np.float32)
        for signal in self.context.values():
            for run in runs(len(ratios), _RUN_PAIRS):
                ratios[run] += signal(pairs[0, run], pairs[1, run, None])[:, 0]
        return ratios


def cluster_callers(
    embeddings: Sequence[Embedding],
    calibration: Calibration,
    false_link_rate: float,
    calls: Sequence[Call] = (),
    constraints: LinkConstraints | None = None,
    archive: Adaptation | None = None,
) -> tuple[Integers, PairEvidence]:
    """A caller number for each embedding. `calls`, one for each, add their context to the voice.

    The scoring adapts to these embeddings, unless they are part of an `archive`.
    """
    if archive:
        voices, sample = archive.normaliser.applied(embeddings), np.arange(len(embeddings))
        pairs = voice_pairs(voices.vectors)
        evidence = PairEvidence(voices, archive.calibration, sample, pairs, archive=archive)
        guess = _guesses(evidence)[1] if calls else sample
    else:
        evidence, guess = adapted_evidence(embeddings, calibration)
    signals = context_signals(calls, guess) if calls else {}
    context = {
        name: _scores(each, archive.context.get(name, np.array([0, *each.expected])))
        if archive
        else _scores(each, each.log_ratios(guess, evidence.sample))
        for name, each in signals.items()
    }
    keys = (each.keys for each in signals.values() if each.keys is not None)
    shared = [key_pairs(each, evidence.voices.vectors[:, 0]) for each in keys]
    pairs = distinct_pairs(np.hstack([evidence.pairs, *shared]), len(embeddings))
    evidence = replace(evidence, pairs=pairs, context=context, constraints=constraints)
    return linked(evidence, false_link_rate), evidence


def adaptation(
    embeddings: Sequence[Embedding],
    groups: Integers,
    search: CallerSearch,
    shipped: Calibration,
    calls_of: Callable[[Integers], Mapping[int, Call]],
) -> Adaptation | None:
    """Of an archive that is linked into `groups`, and that `search` has adapted to.

    `calls_of` gives the context of some embeddings. With a single caller there is no answer.
    """
    normaliser, calibration = search.normaliser, search.calibration
    fair = fair_sample(np.array([each.vector[0] for each in embeddings]), _SAMPLE_CALLS)
    # A link adapts to a looser guess than the callers that it ends with, whose pieces would pass
    # for close strangers and raise the threshold. So one more round is run, where that is quick.
    if len(embeddings) <= RELINKING.readapted_calls:
        voices = normaliser.applied(embeddings)
        sure, groups = _guesses(
            PairEvidence(voices, calibration, fair, voice_pairs(voices.vectors))
        )
        normaliser = Normaliser.fitted(embeddings, groups, sure)
        voices = normaliser.applied(embeddings)
        calibration = shipped.adapted(voices.vectors, groups, voices.profiles(groups).vectors)
    repeats = np.flatnonzero(np.bincount(groups) > 1)
    repeats = repeats[:: np.isin(groups, repeats).sum() // _REPEAT_CALLS + 1]
    calls = calls_of(np.union1d(fair, np.flatnonzero(np.isin(groups, repeats))))
    items = np.array([*calls], int)
    groups, fair = groups[items], np.flatnonzero(np.isin(items, fair))
    some = fair[:: len(fair) // _STRANGER_CALLS + 1]
    if not (apart := groups[some, None] != groups[some]).any():
        return None
    signals = context_signals([*calls.values()], groups)
    ratios = {name: each.log_ratios(groups, fair) for name, each in signals.items()}
    context = {name: _scores(each, ratios[name]) for name, each in signals.items()}
    voices = normaliser.applied([embeddings[each] for each in items])
    evidence = PairEvidence(voices, calibration, fair, np.empty((2, 0), int), context)
    strangers = (voices.vectors[some] @ voices.vectors[some].T)[apart]
    log_prior = evidence.prior_among(len(embeddings))
    return Adaptation(len(embeddings), normaliser, calibration, ratios, log_prior, strangers)


def linked(evidence: PairEvidence, false_link_rate: float) -> Integers:
    rates = (rate_for_group(false_link_rate, n + 1) for n in range(LINKAGE.frequent_calls))
    return evidence.merged(evidence.linkage(), rates, LINKAGE.pooled_passes)


def rate_for_group(false_link_rate: float, calls: int) -> float:
    """Who has rung often is the likelier to ring again, so a large group asks less of a small."""
    return float(false_link_rate * min(calls, LINKAGE.frequent_calls) ** LINKAGE.frequent_power)


def adapted_evidence(
    embeddings: Sequence[Embedding],
    calibration: Calibration,
    constraints: LinkConstraints | None = None,
) -> tuple[PairEvidence, Integers]:
    """Adapt the voices and the calibration, and guess the callers, by turns."""
    sample = fair_sample(np.array([each.vector[0] for each in embeddings]), _SAMPLE_CALLS)
    # Raw cosines join too many strangers in a large archive, so its first look is at a sample.
    is_large = len(embeddings) > neighbours.EXACT_ITEMS
    seen = [embeddings[each] for each in sample] if is_large else embeddings
    groups, sure, pairs = near_groups(seen, calibration.near_cosine), None, None
    for _ in range(LINKAGE.rounds):
        voices = Normaliser.fitted(seen, groups, sure).applied(embeddings)
        if pairs is None or not is_large:
            pairs = voice_pairs(voices.vectors)
        if sure is None:  # the first look may leave a caller in pieces, which pass for strangers
            adapted = calibration.among((groups.max() + 1) * len(embeddings) / len(seen))
        else:
            adapted = calibration.adapted(voices.vectors, groups, voices.profiles(groups).vectors)
        evidence, seen = PairEvidence(voices, adapted, sample, pairs, {}, constraints), embeddings
        sure, groups = _guesses(evidence)
    return evidence, groups


def _guesses(evidence: PairEvidence) -> tuple[Integers, Integers]:
    """A strict guess at the callers, and a loose one.

    A caller split in two skews the centre and passes for a close stranger, while two people joined
    teach the whitening that their voices are one.
    """
    linkage, callers = evidence.linkage(), max(evidence.calibration.callers, 2)
    loose = min(LINKAGE.guess_rate, LINKAGE.few_callers_rate * callers**2)
    passes = 0 if evidence.is_large else LINKAGE.pooled_passes
    return evidence.merged(linkage, [LINKAGE.sure_rate]), evidence.merged(linkage, [loose], passes)


def near_groups(embeddings: Sequence[Embedding], cosine: float) -> Integers:
    """A first guess at the callers, from raw cosines."""
    raw = stacked(embeddings)
    sample = raw[fair_sample(raw[:, 0], _SAMPLE_CALLS)]
    strangers = float(np.quantile(sample @ sample.T, LINKAGE.stranger_quantile))
    # On some lines everybody sounds alike, and on others nobody. But if even the low scores are
    # near, it is one caller.
    if strangers < cosine:
        own = strangers + LINKAGE.way_to_identical * (1 - strangers)
        cosine = max(
            own, cosine + (own - cosine) * len(raw) / (len(raw) + LINKAGE.look_prior_calls)
        )
    return average_linkage(raw, cosine)


def _scores(signal: Agreement, log_ratios: Floats) -> PairScores:
    ratios = log_ratios.astype(np.float32)
    return lambda rows, columns: ratios[signal.levels(rows, columns)]
