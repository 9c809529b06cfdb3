"""The one rule that turns log odds into known, new or unsure, in `link`, `identify` and live.

Every `probability` that users see is one of its posteriors. A call's is that of where it was put:
with its caller's other calls, or alone as a new caller. A `Candidate`'s is that of the candidate.
An `Identification`'s is that of its answer, or of its first candidate if it is unsure.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax

from whoagain.arrays import Flags, Floats, Integers
from whoagain.parameters import DECISION

Answer = Literal["known", "new", "unsure"]

NEW = -1
"""In place of a candidate's index: a caller who is none of them."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """One row a voice. `posteriors` has a column for each candidate, and a last one for NEW.

    `rivals` is the likeliest candidate other than the `proposed` one.
    """

    proposed: Integers
    posteriors: Floats
    rivals: Integers
    is_unsure: Flags

    def answer(self, row: int) -> Answer:
        return "unsure" if self.is_unsure[row] else "new" if self.proposed[row] == NEW else "known"

    def probabilities(self, of: Integers) -> Floats:
        return self.posteriors[np.arange(len(of)), of]


def decide(
    log_odds: Floats, unlisted: Floats, proposed: Integers, speech_s: float | None = None
) -> Posterior:
    """Accept each proposal, unless another caller is likely too.

    log_odds: (voices, candidates), prior plus log likelihood ratios, each against a new caller
    unlisted: (voices,), the log odds of all the callers who are not among the candidates
    proposed: (voices,), the candidate who passed the false-link threshold, or NEW
    speech_s: given for a voice that is asked about alone. Its answer is acted on at once, so all
        the alternatives together must be unlikely too. With speech enough, a new caller need only
        be the likeliest, or a store of many frequent callers would leave every stranger unsure.
    """
    rows, limit = np.arange(len(proposed)), DECISION.unsure_probability
    every = softmax(np.column_stack([unlisted, log_odds, np.zeros(len(rows))]), axis=1)
    posteriors, others = every[:, 1:], every[:, 1:NEW].copy()
    is_new = proposed == NEW
    others[rows[~is_new], proposed[~is_new]] = 0
    own, rival = posteriors[rows, proposed], others.max(axis=1)
    is_unsure = rival >= limit
    if speech_s is not None:
        is_excused = is_new & (own > rival) & (speech_s >= DECISION.enough_s)
        is_unsure |= (1 - own > limit) & ~is_excused
    return Posterior(proposed, posteriors, others.argmax(axis=1), is_unsure)
