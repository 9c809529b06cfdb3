"""How many people speak, from the count that the network gives for each window."""

import numpy as np
from scipy.special import expit, logit

from whoagain.transcripts.evidence import Evidence

_ONE_VOICE_LOG_RATIO = 2.2  # allows for one pair of voices in ten to pass for one
_MIN_COUNT_CHANCE = 0.1
_CLEAR_CHANGE = 0.8
_MONOLOGUE_CHANGE_RATE = 0.03
_MONOLOGUE_CHANCE = 0.05
_CROWDED_WINDOW = 0.9  # a quantile: the most crowded of all may be a fluke
# Two people who say "yeah" a lot sound like a meeting, and a third speaker who is not there spoils
# a long file. So the more utterances, the surer the network must be of one.
_LENGTHS = (10, 40)
_THIRD_SPEAKER_CHANCES = (0.5, 0.95)


def sounds_like_dialogue(evidence: Evidence) -> bool:
    """False too if the words were not read."""
    return evidence.scores.windows[0].counts is not None and estimate_count(evidence) > 1


def one_voice_probability(evidence: Evidence) -> float:
    """That one person speaks, given that the sound shows only one. The words are the prior."""
    counts = [
        each.counts[0] for each in evidence.scores.windows.values() if each.counts is not None
    ]
    by_words = np.clip(np.mean(counts or 0.5), _MIN_COUNT_CHANCE, 1 - _MIN_COUNT_CHANCE)
    return float(expit(logit(by_words) + _ONE_VOICE_LOG_RATIO))


def estimate_count(evidence: Evidence) -> int:
    """Only speakers who meet in a window are counted, so a large cast comes out too small."""
    counts = np.array([each.counts for each in evidence.scores.windows.values()])
    is_clear_change = expit(-evidence.log_odds[1:, 0]) > _CLEAR_CHANGE
    has_few_changes = is_clear_change.sum() <= _MONOLOGUE_CHANGE_RATE * len(is_clear_change)
    if has_few_changes and counts[:, 0].mean() > _MONOLOGUE_CHANCE:
        return 1
    # The chances of three speakers or more, of four or more, and so on.
    three, *more = np.quantile(1 - counts.cumsum(axis=1)[:, 1:], _CROWDED_WINDOW, axis=0)
    if three < np.interp(evidence.scores.length, _LENGTHS, _THIRD_SPEAKER_CHANCES):
        return 2
    return 3 + sum(int(chance > 0.5) for chance in more)
