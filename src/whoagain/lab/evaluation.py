"""Measure labelling against true speakers, beside the baselines that need no model."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from whoagain.lab.metrics import Score, bootstrap_margins, calibration_error, is_right
from whoagain.lab.scored import Scored
from whoagain.signals.words.model import ModelSettings
from whoagain.transcripts.paper import decode_as_paper

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from whoagain.records import Floats

    Forecast = tuple[Floats, NDArray[np.bool_]]
    """Stated probabilities, and which of the events came true."""

Figures = dict[str, str | bool | int | float | None]


@dataclass(frozen=True)
class Measurement:
    """One method on one set. Each list has an entry for each conversation."""

    method: str
    count_given: bool | None
    scores: list[Score]
    speakers: list[Forecast] = field(default_factory=list)
    changes: list[Forecast] = field(default_factory=list)

    def __add__(self, other: Measurement) -> Measurement:
        return Measurement(
            self.method,
            self.count_given,
            self.scores + other.scores,
            self.speakers + other.speakers,
            self.changes + other.changes,
        )

    @property
    def total(self) -> Score:
        return sum(self.scores, Score())

    def figures(self) -> Figures:
        total = self.total
        accuracy_margin, ari_margin = bootstrap_margins(self.scores)
        return {
            "method": self.method,
            "count_given": self.count_given,
            "conversations": total.conversations,
            "accuracy": total.accuracy,
            "accuracy_margin": accuracy_margin,
            "word_accuracy": total.word_accuracy,
            "ari": total.ari,
            "ari_margin": ari_margin,
            "change_f1": total.change_f1,
            "count_exact": total.count_exact,
            "count_within_one": total.count_within_one,
            "count_error": total.count_error,
            "calibration_error": _calibration_error(self.speakers),
            "change_calibration_error": _calibration_error(self.changes),
        }


def measure_all(
    scored: Sequence[Scored], settings: ModelSettings, methods: Collection[str]
) -> Iterator[Measurement]:
    for name, period in (("one speaker", 1), ("alternate", 2)):
        scores = [each.judge(np.arange(len(each.truth)) % period) for each in scored]
        yield Measurement(name, None, scores)
    if "paper" in methods:
        yield from (measure_paper(scored, settings, given) for given in (True, False))
    if "default" in methods:
        yield from (measure_decoder(scored, settings, given) for given in (True, False))
        if any(row.end_s is not None for each in scored for row in each.rows):
            yield measure_decoder(scored, settings, count_given=True, timing=True)


def pooled(by_set: Sequence[Sequence[Measurement]]) -> list[Measurement]:
    """Each method that was measured on every set, over all of them."""
    return [sum(alike[1:], alike[0]) for alike in zip(*by_set, strict=False)]


def measure_paper(
    scored: Sequence[Scored], settings: ModelSettings, count_given: bool
) -> Measurement:
    threshold = settings.eigenvalue_threshold
    scores = [
        each.judge(decode_as_paper(each.scores, each.constraints(count_given), threshold))
        for each in scored
    ]
    return Measurement("paper", count_given, scores)


def measure_decoder(
    scored: Sequence[Scored], settings: ModelSettings, count_given: bool, timing: bool = False
) -> Measurement:
    measured = Measurement("default + timing" if timing else "default", count_given, [])
    for each in scored:
        decoded = each.decoded(count_given, timing)
        confidences = decoded.confidences(settings.confidence_weights)
        measured.scores.append(each.judge(decoded.labels))
        measured.speakers.append((confidences, is_right(each.truth, decoded.labels)))
        measured.changes.append((decoded.changes[1:], np.diff(each.truth) != 0))
    return measured


def _calibration_error(forecasts: Sequence[Forecast]) -> float | None:
    if not forecasts:
        return None
    return calibration_error(*map(np.concatenate, zip(*forecasts, strict=True)))
