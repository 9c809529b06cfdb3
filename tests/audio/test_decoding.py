import gc
import struct
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
import pytest
from scipy.signal import correlate
from signals import seconds, sound, tone, write

from whoagain.audio.decoding import BLOCK_SAMPLES, SAMPLE_RATE_HZ, read_blocks, turns_of
from whoagain.runtime.unnamed import Unnamed

SPEECH = seconds(sound("mon-0912"), 0, 3)


def likeness(decoded, original=SPEECH):
    at_best_lag = correlate(decoded, original).max()  # an encoder may add a delay
    return at_best_lag / np.linalg.norm(decoded) / np.linalg.norm(original)


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate_hz"),
    [
        ("call.wav", None, "pcm_mulaw", 8000),
        ("call.WAV", "wav", "pcm_alaw", 8000),
        ("call.ulaw", "mulaw", "pcm_mulaw", 8000),
        ("call.pcm", "mulaw", "pcm_mulaw", 8000),
        ("call.alaw", "alaw", "pcm_alaw", 8000),
        ("call.raw", "s16le", "pcm_s16le", 8000),
        ("call.sln16", "s16le", "pcm_s16le", 16_000),
        ("call.g722", "g722", "g722", 16_000),
        ("renamed.ulaw", "wav", "pcm_s16le", 22_050),
        ("call.mp3", None, "mp3", 44_100),
        ("call.m4a", None, "aac", 44_100),
        ("call.opus", None, "libopus", 48_000),
        ("call.flac", None, "flac", 16_000),
    ],
)
def test_telephone_files_decode_to_the_same_sound(tmp_path, name, container, codec, rate_hz):
    path = write(tmp_path / name, SPEECH, codec=codec, rate_hz=rate_hz, container=container)

    assert likeness(sound(path)) > 0.95
    with SpooledTemporaryFile() as upload:
        upload.write(path.read_bytes())
        assert np.array_equal(
            *(next(read_blocks(p)) for p in (path, Unnamed.of(upload, path.suffix)))
        )


@pytest.mark.parametrize(
    ("name", "header", "frame"),
    [("call.amr", b"#!AMR\n", b"\x3c" + bytes(31)), ("call.gsm", b"", b"\xd0" + bytes(32))],
)
def test_a_second_of_blank_frames_lasts_a_second(tmp_path, name, header, frame):
    (tmp_path / name).write_bytes(header + 50 * frame)

    assert len(sound(tmp_path / name)) == SAMPLE_RATE_HZ


def test_asterisks_gsm_wav_may_end_in_a_padding_byte(tmp_path):
    layout = struct.pack("<HHIIHHHH", 49, 1, 8000, 1625, 65, 0, 2, 320)
    data = bytes(25 * 65 + 1)
    chunks = b"WAVEfmt " + struct.pack("<I", 20) + layout + b"data" + struct.pack("<I", len(data))
    size = struct.pack("<I", len(chunks) + len(data))
    (tmp_path / "call.WAV").write_bytes(b"RIFF" + size + chunks + data)

    assert len(sound(tmp_path / "call.WAV")) == SAMPLE_RATE_HZ


def test_amr_may_have_frames_that_stand_for_silence(tmp_path):
    speech, comfort_noise, no_data = b"\x3c" + bytes(31), b"\x44" + bytes(5), b"\x7c"
    (tmp_path / "call.amr").write_bytes(b"#!AMR\n" + 50 * (speech + comfort_noise + no_data))

    assert len(sound(tmp_path / "call.amr")) >= SAMPLE_RATE_HZ


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads as Linux does")
def test_decoding_leaves_no_threads(tmp_path):
    path, threads = write(tmp_path / "call.wav", SPEECH), Path("/proc/self/task")
    gc.disable()
    try:
        before = {*threads.iterdir()}
        for _ in range(5):
            sound(path)

        assert {*threads.iterdir()} <= before
    finally:
        gc.enable()


def test_sphere(tmp_path):
    header = (
        "NIST_1A\n   1024\nchannel_count -i 1\nsample_rate -i 16000\nsample_n_bytes -i 2\n"
        f"sample_count -i {len(SPEECH)}\nsample_byte_format -s2 10\nend_head\n"
    )
    samples = (SPEECH * 32767).astype(">i2").tobytes()
    (tmp_path / "call.sph").write_bytes(header.encode().ljust(1024) + samples)

    assert likeness(sound(tmp_path / "call.sph")) > 0.99


def test_mixmonitors_raw_stereo_is_told_from_mono(tmp_path):
    other = seconds(sound("mon-1430"), 0, 3)
    path = write(tmp_path / "call.raw", SPEECH, other, container="s16le")

    left, right = next(read_blocks(path))

    assert min(likeness(left), likeness(right, other)) > 0.99


def test_only_the_telephone_band_is_kept(tmp_path):
    path = write(tmp_path / "wide.wav", SPEECH + tone(3, 6000), rate_hz=SAMPLE_RATE_HZ)

    assert likeness(sound(path)) > 0.99


def test_a_long_recording_comes_whole_in_blocks(tmp_path):
    path = write(tmp_path / "long.wav", tone(65, 440))

    lengths = [block.shape[1] for block in read_blocks(path)]

    assert lengths[:2] == [BLOCK_SAMPLES] * 2
    assert sum(lengths) == 65 * SAMPLE_RATE_HZ


def test_turns_are_in_the_order_of_their_numbers(tmp_path):
    for name in ("t10.wav", "t2.wav", "t1.wav", "notes.txt"):
        (tmp_path / name).touch()

    assert [turn.stem for turn in turns_of(tmp_path)] == ["t1", "t2", "t10"]
