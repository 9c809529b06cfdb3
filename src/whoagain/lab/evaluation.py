"""Measure labelling against true speakers, beside the baselines that need no model."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from whoagain.arrays import Floats, Integers
from whoagain.baselines.text_paper import decode_as_paper
from whoagain.clustering.partition import Constraints
from whoagain.diarization.confidence import Decoded
from whoagain.diarization.decoders import decode
from whoagain.diarization.evidence import Evidence
from whoagain.diarization.labels import MAX_SPEAKERS
from whoagain.lab.metrics import (
    Score,
    bootstrap_margins,
    calibration_error,
    is_right,
    numbered,
    score,
)
from whoagain.records import Progress, Transcript, Utterance
from whoagain.text.model import ModelSettings, TextModel
from whoagain.text.windows import ConversationScores, score_conversations

Forecast = tuple[Floats, NDArray[np.bool_]]
"Stated probabilities, and which of the events came true."


Figures = dict[str, str | bool | int | float | None]


@dataclass(frozen=True, eq=False)
class Scored:
    rows: Sequence[Utterance]
    truth: Integers
    scores: ConversationScores
    settings: ModelSettings  # of the model that scored it

    @property
    def count(self) -> int:
        return int(self.truth.max()) + 1

    def constraints(self, count_given: bool) -> Constraints:
        length = len(self.truth)
        fewest, most = (self.count, self.count) if count_given else (1, min(length, MAX_SPEAKERS))
        return Constraints.on_count(length, fewest, most)

    def decoded(self, count_given: bool, timing: bool = False) -> Decoded:
        evidence = Evidence.gather(self.rows, self.scores, timing)
        return decode(evidence, self.constraints(count_given))

    def decoded_with_names(self, named: NDArray[np.bool_]) -> Decoded:
        """With the count given, and the true speakers of the `named` rows."""
        constraints = self.constraints(count_given=True)
        constraints.known[named] = numbered(self.truth[named].tolist())
        return decode(Evidence.gather(self.rows, self.scores, use_timing=False), constraints)

    def judge(self, labels: Integers) -> Score:
        return score(self.truth, labels, np.array([len(row.text.split()) for row in self.rows]))


def score_all(
    transcripts: Sequence[Transcript], model: TextModel, progress: Progress | None = None
) -> list[Scored]:
    texts = [[row.text for row in talk.utterances] for talk in transcripts]
    truths = (numbered(row.speaker for row in talk.utterances) for talk in transcripts)
    return [
        Scored(talk.utterances, truth, scores, model.for_words(own).settings)
        for talk, truth, own, scores in zip(
            transcripts, truths, texts, score_conversations(texts, model, progress), strict=True
        )
    ]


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


def measure_all(scored: Sequence[Scored], methods: Collection[str]) -> Iterator[Measurement]:
    for name, period in (("one speaker", 1), ("alternate", 2)):
        scores = [each.judge(np.arange(len(each.truth)) % period) for each in scored]
        yield Measurement(name, None, scores)
    if "paper" in methods:
        yield from (measure_paper(scored, given) for given in (True, False))
    if "default" in methods:
        yield from (measure_decoder(scored, given) for given in (True, False))
        if any(row.end_s is not None for each in scored for row in each.rows):
            yield measure_decoder(scored, count_given=True, timing=True)


def pooled(by_set: Sequence[Sequence[Measurement]]) -> list[Measurement]:
    """Each method that was measured on every set, over all of them."""
    return [sum(alike[1:], alike[0]) for alike in zip(*by_set, strict=False)]


def measure_paper(scored: Sequence[Scored], count_given: bool) -> Measurement:
    scores = []
    for each in scored:
        constraints, threshold = each.constraints(count_given), each.settings.eigenvalue_threshold
        scores.append(each.judge(decode_as_paper(each.scores, constraints, threshold)))
    return Measurement("paper", count_given, scores)


def measure_decoder(
    scored: Sequence[Scored], count_given: bool, timing: bool = False
) -> Measurement:
    measured = Measurement("default + timing" if timing else "default", count_given, [])
    for each in scored:
        decoded = each.decoded(count_given, timing)
        confidences = decoded.confidences(each.settings.confidence_weights)
        measured.scores.append(each.judge(decoded.labels))
        measured.speakers.append((confidences, is_right(each.truth, decoded.labels)))
        measured.changes.append((decoded.changes[1:], np.diff(each.truth) != 0))
    return measured


def _calibration_error(forecasts: Sequence[Forecast]) -> float | None:
    if not forecasts:
        return None
    return calibration_error(*map(np.concatenate, zip(*forecasts, strict=True)))
