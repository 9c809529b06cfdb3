"""Evidence about one conversation's lines: the words' scores, timing, and the count of speakers.

`Evidence.gather` joins them with `acoustic_evidence` for the decoders.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from whoagain.arrays import Flags, Floats
from whoagain.clustering.hmm import STAY
from whoagain.parameters import COUNTING, TIMING
from whoagain.records import Utterance
from whoagain.scoring.calibration import self_calibrated_log_ratios
from whoagain.text.windows import ConversationScores

if TYPE_CHECKING:
    from whoagain.diarization.acoustic_evidence import AcousticEvidence


# Two sentences of one cue have no times between them, and most often one speaker.
_SAME_CUE = len(TIMING.expected_log_ratios)


@dataclass(frozen=True, eq=False)
class Evidence:
    """log_odds: the band for "same speaker"; timing: each gap's log ratio for a change."""

    texts: list[str]
    scores: ConversationScores
    log_odds: Floats
    timing: Floats
    acoustic: AcousticEvidence | None = None

    @classmethod
    def gather(
        cls,
        rows: Sequence[Utterance],
        scores: ConversationScores,
        use_timing: bool,
        acoustic: AcousticEvidence | None = None,
    ) -> Evidence:
        log_odds = scores.log_odds()
        timing: Floats = np.zeros(len(rows))
        if use_timing:
            by_audio = acoustic.change_log_ratios() if acoustic else 0
            timing = timing_log_ratios(rows, expit(by_audio - log_odds[:, 0]))
        log_odds[:, 0] -= timing
        return cls([row.text for row in rows], scores, log_odds, timing, acoustic)

    def pair_weights(self) -> Floats:
        """A far pair's score mostly repeats those of the pairs between, so it counts for less."""
        weights: Floats = self.log_odds / np.arange(1, self.log_odds.shape[1] + 1)
        return weights

    def moves(self) -> Floats:
        moves = self.scores.moves()
        moves[:, :, STAY] *= np.exp(-self.timing)[:, None]
        return moves


def timing_log_ratios(rows: Sequence[Utterance], changes: Floats) -> Floats:
    """(utterances,). `changes` has the probability of a change by the words alone."""
    gaps = np.array([np.nan, *(gap_s(*pair) for pair in pairwise(rows))])
    ratios = np.zeros(len(rows))
    if np.isnan(gaps).all():
        return ratios
    same_cue = _continues_cue(rows)
    kinds = np.where(same_cue, _SAME_CUE, np.digitize(gaps, TIMING.gap_edges_s))
    told = same_cue | np.isfinite(gaps)
    expected = (*TIMING.expected_log_ratios, TIMING.same_cue_log_ratio)
    chances = changes[told].clip(0.01, 0.99)
    ratios[told] = self_calibrated_log_ratios(chances, kinds[told], expected, TIMING.spread)
    return ratios


def _continues_cue(rows: Sequence[Utterance]) -> Flags:
    """A cue that was cut up has its start on the first piece and its end on the last.

    Rows that never had times lack both, and are no cue.
    """
    continues, opened = np.zeros(len(rows), bool), None
    for index, row in enumerate(rows):
        if row.start_s is not None:
            opened = index
        if row.end_s is not None:
            if opened is not None:
                continues[opened + 1 : index + 1] = True
            opened = None
    return continues


def gap_s(earlier: Utterance, later: Utterance) -> float:
    """Negative where they overlap, and NaN where a time is missing."""
    if earlier.end_s is None or later.start_s is None:
        return np.nan
    return later.start_s - earlier.end_s


def sounds_like_dialogue(evidence: Evidence) -> bool:
    """False too if the words were not read."""
    return evidence.scores.windows[0].counts is not None and estimate_count(evidence) > 1


def one_voice_probability(evidence: Evidence) -> float:
    """That one person speaks, given that the audio shows only one. The words are the prior."""
    counts = [
        each.counts[0] for each in evidence.scores.windows.values() if each.counts is not None
    ]
    by_words = np.clip(
        np.mean(counts or 0.5), COUNTING.min_count_chance, 1 - COUNTING.min_count_chance
    )
    return float(expit(logit(by_words) + COUNTING.one_voice_log_ratio))


def estimate_count(evidence: Evidence) -> int:
    """Only speakers who meet in a window are counted, so a large cast comes out too small."""
    counts = np.array([each.counts for each in evidence.scores.windows.values()])
    is_clear_change = expit(-evidence.log_odds[1:, 0]) > COUNTING.clear_change
    has_few_changes = is_clear_change.sum() <= COUNTING.monologue_change_rate * len(is_clear_change)
    if has_few_changes and counts[:, 0].mean() > COUNTING.monologue_chance:
        return 1
    # The chances of three speakers or more, of four or more, and so on.
    three, *more = np.quantile(1 - counts.cumsum(axis=1)[:, 1:], COUNTING.crowded_window, axis=0)
    if three < np.interp(evidence.scores.length, COUNTING.lengths, COUNTING.third_speaker_chances):
        return 2
    return 3 + sum(int(chance > 0.5) for chance in more)
