"""Telling the voices of one recording apart, on SYNTHETIC vectors."""

import numpy as np
import pytest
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


def clustered(directions, seconds, fewest=1, most=8):
    vectors = embedded(np.random.default_rng(0), np.array(directions), np.array(seconds), 0)
    found = SegmentEmbeddings(vectors, np.array(seconds), np.zeros(len(seconds), int), SAME_VOICE)
    return found.cluster(fewest, most)


ANN, OTHER, ODD = np.eye(WIDTH)[:3]
BOB = 0.6 * ANN + 0.8 * OTHER


def test_a_count_is_met_by_giving_up_an_odd_sound_and_not_by_merging_two_people():
    voices, seconds = [ANN, BOB] * 30 + [ODD] * 4, [2.5] * 64

    assert pattern(clustered(voices, seconds)) == "AB" * 30 + "C" * 4
    assert pattern(clustered(voices, seconds, most=2)[:60]) == "AB" * 30


def test_scattered_laughs_are_no_speaker_but_as_much_speech_in_one_turn_is():
    scattered = [ANN, OTHER, ANN, OTHER, ODD] * 10
    together = sorted(scattered, key=lambda voice: voice is ODD)

    def count(voices):
        return clustered(voices, [0.9 if voice is ODD else 2.5 for voice in voices]).max() + 1

    assert (count(scattered), count(together)) == (2, 3)


@pytest.mark.parametrize(
    ("cosine", "counts", "is_doubtful"),
    [(0, (1, 8), False), (0.8, (1, 8), True), (0.8, (3, 3), False), (1, (1, 8), False)],
)
def test_the_count_is_in_doubt_where_two_voices_are_nearly_one(cosine, counts, is_doubtful):
    alike = cosine * ANN + np.sqrt(1 - cosine**2) * OTHER
    seconds = np.full(90, 2.5)
    vectors = embedded(np.random.default_rng(0), np.array([ANN, alike, ODD] * 30), seconds, 0)
    found = SegmentEmbeddings(vectors, seconds, np.zeros(90, int), SAME_VOICE)

    doubt = found.count_doubt(found.cluster(*counts), *counts)

    assert doubt > 0.25 if is_doubtful else doubt < 0.1
