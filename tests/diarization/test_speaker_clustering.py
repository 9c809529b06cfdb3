"""Telling the voices of one recording apart, on SYNTHETIC vectors."""

import numpy as np
from support import pattern

from whoagain.diarization.speaker_clustering import SegmentEmbeddings, compensate_duration

WIDTH = 64


def heard(random, directions, seconds, duration_term):
    clarity = (seconds / (seconds + 0.7))[:, None]
    noise = random.normal(size=directions.shape) / np.sqrt(WIDTH)
    vectors = clarity * directions + np.sqrt(1 - clarity**2) * noise + (1 - clarity) * duration_term
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_short_phrases_that_sound_alike_are_not_a_speaker():
    random, (*people, duration_term) = np.random.default_rng(0), np.eye(WIDTH)[:3]
    speakers, seconds = np.arange(200) % 2, np.repeat([2.5, 0.3], 100)
    directions = np.array(people)[speakers]
    vectors = heard(random, directions, seconds, duration_term)
    scraps = heard(random, directions[:48], np.full(48, 0.25), duration_term)

    def guess(vectors):
        return SegmentEmbeddings(vectors, seconds, np.zeros(200, int)).guess(1, 8)

    found = guess(compensate_duration(vectors, scraps, vectors[:48]))

    assert guess(vectors).max() > 1
    assert found.max() == 1
    assert pattern(found[:100]) == "AB" * 50
