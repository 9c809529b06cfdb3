"""What the words, the timing and the sound of one conversation say together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from whoagain.cluster.turns import STAY
from whoagain.signals.timing import timing_log_ratios
from whoagain.transcripts.scoring import ConversationScores

if TYPE_CHECKING:
    from whoagain.records import Floats, Utterance
    from whoagain.transcripts.sound import Sound


@dataclass(frozen=True, eq=False)
class Evidence:
    """log_odds: the band for "same speaker"; timing: each gap's log ratio for a change."""

    texts: list[str]
    scores: ConversationScores
    log_odds: Floats
    timing: Floats
    sound: Sound | None = None

    @classmethod
    def gather(
        cls,
        rows: Sequence[Utterance],
        scores: ConversationScores,
        use_timing: bool,
        sound: Sound | None = None,
    ) -> Evidence:
        log_odds = scores.log_odds()
        timing: Floats = np.zeros(len(rows))
        if use_timing:
            by_sound = sound.change_log_ratios() if sound else 0
            timing = timing_log_ratios(rows, expit(by_sound - log_odds[:, 0]))
        log_odds[:, 0] -= timing
        return cls([row.text for row in rows], scores, log_odds, timing, sound)

    def pair_weights(self) -> Floats:
        """A far pair's score mostly repeats those of the pairs between, so it counts for less."""
        weights: Floats = self.log_odds / np.arange(1, self.log_odds.shape[1] + 1)
        return weights

    def moves(self) -> Floats:
        moves = self.scores.moves()
        moves[:, :, STAY] *= np.exp(-self.timing)[:, None]
        return moves
