"""Telling the voices of one recording apart, on SYNTHETIC vectors."""

import numpy as np
from support import pattern

from whoagain.signals.voice.voices import Voices, without_shortness

WIDTH = 64


def heard(random, directions, seconds, shortness):
    clarity = (seconds / (seconds + 0.7))[:, None]
    noise = random.normal(size=directions.shape) / np.sqrt(WIDTH)
    vectors = clarity * directions + np.sqrt(1 - clarity**2) * noise + (1 - clarity) * shortness
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_short_phrases_that_sound_alike_are_not_a_speaker():
    random, (*people, shortness) = np.random.default_rng(0), np.eye(WIDTH)[:3]
    speakers, seconds = np.arange(200) % 2, np.repeat([2.5, 0.3], 100)
    directions = np.array(people)[speakers]
    vectors = heard(random, directions, seconds, shortness)
    scraps = heard(random, directions[:48], np.full(48, 0.25), shortness)

    def guess(vectors):
        return Voices(vectors, seconds, np.zeros(200, int)).guess(1, 8)

    found = guess(without_shortness(vectors, scraps, vectors[:48]))

    assert guess(vectors).max() > 1
    assert found.max() == 1
    assert pattern(found[:100]) == "AB" * 50
