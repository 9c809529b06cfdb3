"""Conversations with true speakers, scored once so that many decoders can be tried on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whoagain.cluster.partition import Constraints
from whoagain.lab.metrics import Score, numbered, score
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.decoded import Decoded
from whoagain.transcripts.decoding import decode
from whoagain.transcripts.evidence import Evidence
from whoagain.transcripts.scoring import ConversationScores, Progress, score_conversations
from whoagain.transcripts.speaker_range import MAX_SPEAKERS

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from whoagain.records import Integers, Transcript, Utterance


@dataclass(frozen=True, eq=False)
class Scored:
    rows: Sequence[Utterance]
    truth: Integers
    scores: ConversationScores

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
    return [
        Scored(talk.utterances, numbered(row.speaker for row in talk.utterances), scores)
        for talk, scores in zip(
            transcripts, score_conversations(texts, model, progress), strict=True
        )
    ]
