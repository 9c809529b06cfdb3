"""Counting and decoding, on SYNTHETIC scores in which one kind of evidence speaks at a time."""

import numpy as np
import pytest
from scipy.special import logit
from support import pattern

from whoagain.clustering.hmm import HISTORIES
from whoagain.clustering.partition import Constraints
from whoagain.diarization.acoustic_evidence import AcousticEvidence
from whoagain.diarization.decoders import HmmSearch, decode_hmm, decode_with_audio
from whoagain.diarization.evidence import Evidence, estimate_count
from whoagain.parameters import AUDIO_CONFIDENCE, FUSION
from whoagain.text.model import WindowScores
from whoagain.text.windows import ConversationScores

SPEAKERS = np.random.default_rng(0).integers(2, size=80)
TWO = Constraints.on_count(len(SPEAKERS), 2, 2)


def evidence(length=80, same=0.5, counts=None, styles=0, timing=0, acoustic=None):
    """Whatever is not given says nothing."""
    moves = np.tile(np.log([0.5, 0.25, 0.25]), (length, HISTORIES, 1))
    profiles = np.column_stack([np.ones(length), np.zeros(length) + styles])
    window = WindowScores(np.full((length, length), same), counts, moves, profiles)
    scores = ConversationScores(length, {0: window})
    timing = np.zeros(length) + timing
    return Evidence([""] * length, scores, scores.log_odds(), timing, acoustic)


@pytest.mark.parametrize(
    ("length", "same", "chances", "count"),
    [
        (10, 0.9, [0.1, 0.9, 0, 0, 0], 1),
        (10, 0.9, [0.01, 0.99, 0, 0, 0], 2),
        (10, 0.1, [0.6, 0.4, 0, 0, 0], 2),
        (10, 0.1, [0, 0.3, 0.7, 0, 0], 3),
        (40, 0.1, [0, 0.3, 0.7, 0, 0], 2),
        (40, 0.1, [0, 0.02, 0.58, 0.4, 0], 3),
        (40, 0.1, [0, 0.02, 0.38, 0.4, 0.2], 4),
    ],
)
def test_the_count_of_speakers(length, same, chances, count):
    assert estimate_count(evidence(length, same, np.array(chances))) == count


def decoded(**given):
    return pattern(decode_hmm(evidence(**given), TWO).labels)


def test_timing_finds_the_turns_and_profiles_repair_the_swap_after_a_wrong_one():
    timing = np.where(np.roll(SPEAKERS, 1) == SPEAKERS, -4.0, 4.0)
    assert decoded(timing=timing) == pattern(SPEAKERS)

    timing[50] /= -8

    assert decoded(timing=timing) == pattern([*SPEAKERS[:50], *1 - SPEAKERS[50:]])
    assert decoded(timing=timing, styles=2.0 * SPEAKERS) == pattern(SPEAKERS)


class Sound:
    """An acoustic source whose log ratio for each segment's second speaker is given."""

    def __init__(self, leads):
        self._leads = leads

    def log_ratios(self, shares):
        return np.outer(self._leads, [-0.5, 0.5])


def test_beside_audio_the_words_count_at_their_weight():
    """The sound is sure of every utterance but one, which is left to its style."""
    leads = np.where(np.arange(80) == 40, 0, 40.0 * SPEAKERS - 20)
    acoustic = AcousticEvidence([Sound(leads)], SPEAKERS, np.ones(80, bool))

    given = evidence(styles=3.0 * SPEAKERS, acoustic=acoustic)

    features = decode_with_audio(given, acoustic, TWO, True).features[:, 0]
    # Confidence is a line in the log odds, which are capped for the utterances that are sure.
    log_odds = logit(AUDIO_CONFIDENCE.max_posterior) + (
        (features[40] - features[0]) / AUDIO_CONFIDENCE.scale
    )

    by_words = HmmSearch(given, TWO).log_ratios(np.eye(2)[SPEAKERS])[40]
    lead = by_words[SPEAKERS[40]] - by_words[1 - SPEAKERS[40]]

    assert lead > 2
    assert log_odds == pytest.approx(FUSION.word_weight * lead, abs=0.1)


def test_confidence_stops_falling_with_length_and_stays_above_chance():
    def confidence(length, bias):
        decoded = decode_hmm(evidence(length), Constraints.on_count(length, 2, 2))
        return decoded.confidences({"whole_file": [0, 0, 0, 0, 0, -1, bias]}).mean()

    assert confidence(100, 7) > confidence(300, 7) == pytest.approx(confidence(400, 7))
    assert 0.5 < confidence(100, -7) < 0.6
