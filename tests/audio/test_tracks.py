"""Containers with several audio tracks, made of the SYNTHETIC example voices."""

from dataclasses import dataclass
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from av.stream import Disposition
from signals import silence, sound

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks, write_wav
from whoagain.audio.frontend import scan
from whoagain.errors import InputError

VOICES = [sound(name)[: 5 * SAMPLE_RATE_HZ] for name in ("mon-0912", "mon-1430", "tue-1005")]
ANN, BOB, CAT = (
    np.concatenate([silence(5 * n), own, silence(10 - 5 * n)]) for n, own in enumerate(VOICES)
)


@dataclass
class Track:
    samples: np.ndarray
    codec: str = "flac"
    rate_hz: int = SAMPLE_RATE_HZ
    start_s: int = 0
    tags: dict | None = None
    disposition: int = 0


def container(path, *tracks):
    tracks = [each if isinstance(each, Track) else Track(each) for each in tracks]
    with av.open(path, "w") as file:
        frames = {}
        for each in tracks:
            samples = np.atleast_2d(each.samples).astype(np.float32)
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(samples)]
            stream = file.add_stream(each.codec, each.rate_hz, layout=layout)
            stream.metadata.update(each.tags or {})
            stream.disposition = each.disposition
            frame = frames[stream] = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.time_base = SAMPLE_RATE_HZ, Fraction(1, SAMPLE_RATE_HZ)
            frame.pts = each.start_s * SAMPLE_RATE_HZ
        for stream, frame in frames.items():
            file.mux(stream.encode(frame) + stream.encode(None))
    return path


def heard(path):
    """For each channel, the initials of those who are heard on it: each has their own 5 s."""
    middles = (slice((5 * n + 1) * SAMPLE_RATE_HZ, (5 * n + 4) * SAMPLE_RATE_HZ) for n in range(3))
    parts = dict(zip("abc", middles, strict=True))
    return [
        "".join(name for name, part in parts.items() if abs(channel[part]).max(initial=0) > 0.02)
        for channel in np.hstack([*read_blocks(path)])
    ]


FILM = np.array([0 * ANN, 0 * ANN, ANN, *[0 * ANN] * 3])
LAYOUTS = {
    "a track each": ([ANN, BOB, CAT], ["a", "b", "c"]),
    "own rates, starts and lengths": (
        [Track(VOICES[0], "libopus", 48_000), Track(VOICES[1], "pcm_s16le", 8000, start_s=5)],
        ["a", "b"],
    ),
    "a stereo track": ([np.array([ANN, CAT]), np.array([BOB, -BOB])], ["ac", "b"]),
    "a silent track": ([0 * ANN, ANN + BOB], ["ab"]),
    "stereo beside silence": ([np.array([ANN, BOB]), 0 * ANN], ["a", "b"]),
    "a mix first": ([Track(ANN + 0.5 * BOB, "aac", 44_100), ANN, BOB], ["a", "b"]),
    "a mix first and last": ([ANN + BOB, ANN, BOB, ANN + BOB], ["a", "b"]),
    "a mix and one of its parts": ([ANN + BOB, ANN], ["ab"]),
    "a mix with more than its parts": ([ANN + BOB + CAT, ANN, BOB], ["abc"]),
    "two codecs": ([Track(ANN + BOB, "aac", 44_100), Track(ANN + BOB, "ac3", 48_000)], ["ab"]),
    "microphones that hear each other": ([ANN + 0.1 * BOB, BOB + 0.1 * ANN], ["ab", "ab"]),
    "a dub": (
        [
            Track(BOB, tags={"language": "fra"}),
            Track(ANN, tags={"language": "eng"}, disposition=Disposition.default),
        ],
        ["a"],
    ),
    "one language": ([Track(each, tags={"language": "eng"}) for each in (ANN, BOB)], ["a", "b"]),
    "a description": ([ANN, Track(BOB, disposition=Disposition.visual_impaired)], ["a"]),
    "a commentary": ([Track(BOB, tags={"title": "Director's Commentary"}), ANN], ["a"]),
    "surround sound": ([FILM, BOB], ["", "", "a", "", "", ""]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_partys_track_is_a_channel(layout, tmp_path):
    tracks, channels = LAYOUTS[layout]

    assert heard(container(tmp_path / "talk.mkv", *tracks)) == channels


def test_tracks_are_scanned_and_played_as_channels(tmp_path):
    path = container(tmp_path / "talk.mp4", Track(ANN, "aac"), Track(BOB, "aac"))

    ann, bob = scan(path).speech
    write_wav(path, 2, played := BytesIO())

    assert min(ann[:156].mean(), bob[156:312].mean()) > 0.6
    assert ann[170:].sum() + bob[:140].sum() == 0
    (tmp_path / "played.wav").write_bytes(played.getvalue())
    assert heard(tmp_path / "played.wav") == ["b"]


def test_a_party_may_join_minutes_late(tmp_path):
    path = container(tmp_path / "talk.mkv", ANN, Track(VOICES[1], start_s=200))

    late = np.hstack([block[1] for block in read_blocks(path)])

    assert np.corrcoef(late[200 * SAMPLE_RATE_HZ :], VOICES[1])[0, 1] > 0.99


def test_a_track_that_cannot_be_decoded_is_left_out(tmp_path, caplog):
    path = container(tmp_path / "talk.mkv", Track(CAT, "ac3", 48_000), ANN, BOB)
    path.write_bytes(path.read_bytes().replace(b"A_AC3", b"A_XYZ"))

    assert heard(path) == heard(path) == ["a", "b"]
    assert caplog.text.count("talk.mkv: track 1 is left out") == 1

    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_WXYZ"))
    with pytest.raises(InputError, match=r"talk\.mkv: not audio"):
        heard(path)
