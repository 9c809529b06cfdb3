"""Conversations with true speakers, scored once so that many decoders can be tried on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whoagain.cluster.partition import UNKNOWN, Constraints
from whoagain.lab.metrics import numbered
from whoagain.signals.words.model import TextModel
from whoagain.transcripts.scoring import ConversationScores, Progress, score_conversations

if TYPE_CHECKING:
    from whoagain.records import Integers, Transcript


@dataclass(frozen=True, eq=False)
class Scored:
    texts: list[str]
    truth: Integers
    scores: ConversationScores

    @property
    def count(self) -> int:
        return int(self.truth.max()) + 1

    def constraints(self, count_given: bool) -> Constraints:
        fewest, most = (self.count, self.count) if count_given else (1, len(self.truth))
        return Constraints(fewest, most, np.full(len(self.truth), UNKNOWN))


def score_all(
    transcripts: Sequence[Transcript], model: TextModel, progress: Progress | None = None
) -> list[Scored]:
    texts = [[row.text for row in talk.utterances] for talk in transcripts]
    truths = [numbered(row.speaker for row in talk.utterances) for talk in transcripts]
    scores = score_conversations(texts, model, progress)
    return [Scored(*fields) for fields in zip(texts, truths, scores, strict=True)]
