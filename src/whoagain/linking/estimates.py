"""What a run of `link` believes of its own errors, and why it may have missed many repeats."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from scipy.special import expit

from whoagain.embedding.models import BUILTIN
from whoagain.linking.callers import rate_for_group
from whoagain.linking.result import LinkedCall
from whoagain.parameters import DECISION, LINKAGE

_MIN_CALLERS = 10  # among fewer, the errors are too few for a rate
_LOW_RECALL = 0.85
_MANY_CALLERS = 500

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate:
    """False links a caller, and the share of repeat calls that are joined to their caller."""

    false_link_rate: float
    recall: float

    @classmethod
    def of(cls, rows: Sequence[LinkedCall], asked_rate: float) -> "Estimate":
        """From rows that have a probability, one for each call.

        The false links are as many as the strangers who would pass the thresholds, unless the
        links that were made leave less doubt than that.
        """
        sizes = Counter(row.caller for row in rows)
        links = doubt = missed = 0.0
        for row in rows:
            if row.evidence and not row.maybe_caller:
                # n calls make n - 1 links. A lone row is linked to calls in a store.
                share = 1 - 1 / sizes[row.caller] or 1
                links += share
                doubt += share * expit(-sum(row.evidence.values()))
            else:
                missed += 1 - (row.probability or 0)
        passing = fmean(rate_for_group(asked_rate, size) for size in sizes.values())
        false_link_rate = min(passing, doubt / len(sizes))
        false_links = false_link_rate * len(sizes)
        found = links - false_links
        # Where links crowd at the threshold, more lie under it than the probabilities allow for.
        missed = max(missed, LINKAGE.missed_a_doubt * (doubt - false_links))
        # With half a link more, an archive without repeats has missed none.
        return cls(float(false_link_rate), float((found + 0.5) / (found + missed + 0.5)))


def report_estimate(rows: Sequence[LinkedCall], asked_rate: float, voice_model: str) -> None:
    judged = [row for row in rows if row.probability is not None and not row.leg_of]
    if len({row.caller for row in judged}) < _MIN_CALLERS:
        return
    estimate = Estimate.of(judged, asked_rate)
    _logger.info(
        "estimated false-link rate: %.3f (%g was asked); estimated recall of repeat calls: %.0f%%",
        *(estimate.false_link_rate, asked_rate, 100 * estimate.recall),
    )
    if estimate.recall < _LOW_RECALL:
        _logger.info("recall is low because %s", "; ".join(_causes(judged, voice_model)))


def _causes(rows: Sequence[LinkedCall], voice_model: str) -> Iterator[str]:
    if voice_model == BUILTIN:
        yield "the built-in encoder is weaker than CAM++"
    if (speech_s := median(row.speech_s or 0 for row in rows)) < DECISION.enough_s:
        yield f"half of the calls have {speech_s:.1f} s of speech or less"
    if (callers := len({row.caller for row in rows})) >= _MANY_CALLERS:
        yield f"among {callers:,} callers many strangers sound alike"
    if not any("number" in row.evidence for row in rows):
        yield "no phone numbers were weighed"
    yield "weak matches are left unlinked (a higher --false-link-rate links more)"
