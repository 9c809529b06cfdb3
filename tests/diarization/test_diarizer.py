"""The diarizer's own steps, on SYNTHETIC segments and vectors."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import pattern

from whoagain.audio.frontend import Recording, Segment, Track
from whoagain.diarization import diarizer
from whoagain.diarization.diarizer import Diarization, Diarizer
from whoagain.diarization.segmentation import Segmentation
from whoagain.parameters import DIARIZER, NEURAL_ENCODER
from whoagain.records import MIX, Embedding, Utterance

WIDTH = 64
EDGE = DIARIZER.turn_edge_frames
ANN, BOB, DRIFT = np.eye(WIDTH)[:3]


def cut(lengths):
    """A recording that is all speech, and its segments of so many frames each."""
    frames = np.arange(sum(lengths))
    recording = Recording(Path("talk.wav"), (Track(MIX, np.ones(len(frames), bool)),))
    return recording, [Segment(0, each) for each in np.split(frames, np.cumsum(lengths)[:-1])]


class Voices:
    """An extractor for frames of known voices. Short segments are noisy, and all drift one way."""

    model, jobs = SimpleNamespace(device="cpu", parameters=NEURAL_ENCODER), 1

    def __init__(self, voices, lengths, noise=1.0, drift=0.0):
        self._by_frame, self._noise, self._drift = np.repeat(voices, lengths, axis=0), noise, drift

    def segments(self, recording, segments, progress=None):
        random, found = np.random.default_rng(0), []
        for each in segments:
            share = each.seconds / (each.seconds + 0.7)
            vector = share * self._by_frame[each.frames[0]] + (1 - share) * self._drift
            vector += self._noise * random.normal(0, np.sqrt((1 - share**2) / WIDTH), WIDTH)
            found.append(Embedding(vector / np.linalg.norm(vector), "synthetic", each.seconds))
        return found


@pytest.mark.parametrize(
    ("is_clean", "kept"),
    [
        ([True, True, True, True], [(0, 100 - EDGE), (150 + EDGE, 280)]),
        ([True, True, True, False], [(0, 100 - EDGE), (150 + EDGE, 250)]),
        ([False, True, False, True], [(0, 100), (150, 280)]),
    ],
    ids=["less the edges of turns", "less a doubtful segment", "all, if little is clean"],
)
def test_a_speakers_clean_speech(is_clean, kept):
    found = Diarization(*cut([100, 50, 100, 30]), np.array([0, 1, 0, 0]), np.array(is_clean))

    assert found.clean_speech(0).frames.tolist() == [n for run in kept for n in range(*run)]


def test_a_segment_between_two_voices_goes_with_its_neighbours_and_is_not_clean(monkeypatch):
    nearer_bob, nearer_ann = 0.49 * ANN + 0.51 * BOB, 0.51 * ANN + 0.49 * BOB
    voices = [*[ANN] * 4, nearer_bob, *[ANN] * 4, *[BOB] * 4, nearer_ann, *[BOB] * 4]
    lengths = ([60] * 4 + [10] + [60] * 4) * 2
    recording, segments = cut(lengths)
    monkeypatch.setattr(diarizer, "segment_audio", lambda *_: Segmentation(segments, None))

    found = Diarizer(Voices(voices, lengths, noise=0)).apply(recording, 2, 2)

    assert pattern(found.labels) == "A" * 9 + "B" * 9
    assert np.flatnonzero(~found.is_clean).tolist() == [4, 13]


def test_short_segments_lose_the_sound_that_all_short_segments_have():
    lengths = [80] * 40 + [9] * 40
    extractor = Voices([ANN, BOB] * 40, lengths, drift=DRIFT)

    short = Diarizer(extractor).embed(*cut(lengths)).vectors[40:]

    assert abs((short @ DRIFT).mean()) < 0.1
    assert (short[::2] @ ANN).mean() > 0.2  # and keep their voice


def test_a_named_row_gets_no_speech_from_beyond_its_times():
    """The row is far too short for its words, and somebody else speaks right after it."""
    recording, _ = cut([250])
    rows = [Utterance("quite a lot of words " * 3, "Ann", 0, 1.6), Utterance("No.", "Bob", 1.6, 8)]

    found = Diarization.of_transcript(recording, rows)

    assert found.turns(0) == ((0, 1.6),)
