"""Measure labelling against true speakers, beside the baselines that need no model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whoagain.lab.metrics import Score, bootstrap_margins, calibration_error, is_right, score
from whoagain.lab.scored import Scored
from whoagain.signals.words.model import ModelSettings
from whoagain.transcripts.confidence import confidences
from whoagain.transcripts.decoding import decode
from whoagain.transcripts.paper import decode_as_paper

if TYPE_CHECKING:
    from whoagain.records import Integers


@dataclass(frozen=True)
class Measurement:
    """One method on one set: a score for each conversation."""

    method: str
    count_given: bool | None
    scores: list[Score]
    calibration_error: float | None = None

    @property
    def total(self) -> Score:
        return sum(self.scores, Score())

    def figures(self) -> dict[str, str | bool | int | float | None]:
        total = self.total
        accuracy_margin, ari_margin = bootstrap_margins(self.scores)
        return {
            "method": self.method,
            "count_given": self.count_given,
            "conversations": total.conversations,
            "accuracy": total.accuracy,
            "accuracy_margin": accuracy_margin,
            "ari": total.ari,
            "ari_margin": ari_margin,
            "change_f1": total.change_f1,
            "count_exact": total.count_exact,
            "count_within_one": total.count_within_one,
            "calibration_error": self.calibration_error,
        }


def measure_all(scored: Sequence[Scored], settings: ModelSettings) -> list[Measurement]:
    lengths = [len(each.truth) for each in scored]
    return [
        _measure("one speaker", None, scored, [np.zeros(length, int) for length in lengths]),
        _measure("alternate", None, scored, [np.arange(length) % 2 for length in lengths]),
        *(measure_paper(scored, given, settings.eigenvalue_threshold) for given in (True, False)),
        *(measure_decoder(scored, given, settings.confidence_weights) for given in (True, False)),
    ]


def measure_paper(scored: Sequence[Scored], count_given: bool, threshold: float) -> Measurement:
    labels = [
        decode_as_paper(each.scores, each.constraints(count_given), threshold) for each in scored
    ]
    return _measure("paper", count_given, scored, labels)


def measure_decoder(
    scored: Sequence[Scored], count_given: bool, confidence_weights: Sequence[float] | None = None
) -> Measurement:
    scores, stated, right = [], [], []
    for each in scored:
        log_odds, constraints = each.scores.log_odds(), each.constraints(count_given)
        labels = decode(each.scores, log_odds, constraints)
        scores.append(score(each.truth, labels))
        if confidence_weights:
            stated.append(confidences(log_odds, labels, constraints, confidence_weights))
            right.append(is_right(each.truth, labels))
    error = calibration_error(np.concatenate(stated), np.concatenate(right)) if stated else None
    return Measurement("default", count_given, scores, error)


def _measure(
    method: str, count_given: bool | None, scored: Sequence[Scored], labels: Sequence[Integers]
) -> Measurement:
    scores = [score(each.truth, own) for each, own in zip(scored, labels, strict=True)]
    return Measurement(method, count_given, scores)
