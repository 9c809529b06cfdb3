"""Telling the voices of one recording apart, on SYNTHETIC vectors."""

import numpy as np
from support import pattern

from whoagain.diarization.speaker_clustering import SegmentEmbeddings, compensate_duration
from whoagain.parameters import NEURAL_ENCODER

WIDTH = 64
SAME_VOICE = NEURAL_ENCODER.same_voice


def embedded(random, directions, seconds, drift):
    reliability = (seconds / (seconds + 0.7))[:, None]
    noise = random.normal(size=directions.shape) / np.sqrt(WIDTH)
    vectors = (
        reliability * directions + np.sqrt(1 - reliability**2) * noise + (1 - reliability) * drift
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_short_segments_that_sound_alike_are_not_a_speaker():
    random, (*people, drift) = np.random.default_rng(0), np.eye(WIDTH)[:3]
    speakers, seconds = np.arange(200) % 2, np.repeat([2.5, 0.3], 100)
    directions = np.array(people)[speakers]
    vectors = embedded(random, directions, seconds, drift)
    crops = embedded(random, directions[:48], np.full(48, 0.25), drift)

    def guess(vectors):
        return SegmentEmbeddings(vectors, seconds, np.zeros(200, int), SAME_VOICE).cluster(1, 8)

    found = guess(compensate_duration(vectors, crops, vectors[:48]))

    assert guess(vectors).max() > 1
    assert found.max() == 1
    assert pattern(found[:100]) == "AB" * 50
