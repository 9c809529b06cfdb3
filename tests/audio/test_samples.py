import pickle

import numpy as np
import pytest
from scipy.io import wavfile
from support import CALLS

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.audio.frontend import scan
from whoagain.audio.samples import Samples
from whoagain.errors import InputError, UsageError

VOICE = next(read_blocks(CALLS / "mon-0912.wav"))[0, : 12 * SAMPLE_RATE_HZ]
PCM = (VOICE * 2**15).astype(np.int16)


def decoded(path):
    return np.hstack([*read_blocks(path)])


@pytest.mark.parametrize(
    "samples",
    [
        PCM,
        PCM / 2**15,
        PCM.astype(np.int32) << 16,
        (PCM // 256 + 128).astype(np.uint8),
        np.column_stack([PCM, PCM[::-1]]),
    ],
    ids=["int16", "float", "int32", "uint8", "stereo"],
)
def test_samples_read_as_their_wav_file_does(samples, tmp_path):
    wavfile.write(tmp_path / "call.wav", 22_050, samples)

    for layout in (samples, samples.T):
        found = decoded(Samples.of(layout, 22_050))
        np.testing.assert_allclose(found, decoded(tmp_path / "call.wav"), atol=1e-5)


@pytest.mark.parametrize("samples", [PCM.tolist(), PCM.astype(np.int32), PCM.astype(float)])
def test_sixteen_bits_in_a_wider_type_keep_their_level(samples):
    assert 0.9 < decoded(Samples.of(samples, SAMPLE_RATE_HZ)).std() / VOICE.std() < 3


def test_they_are_scanned_and_read_again_in_another_process():
    recording = pickle.loads(pickle.dumps(scan(Samples.of(VOICE, 16e3))))

    ((_, speech),) = recording.read(recording.whole_tracks(), SAMPLE_RATE_HZ)

    assert len(speech) > len(VOICE) / 2


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([], "there are none"),
        ([0.0, np.nan], "NaN"),
        (["a"], "floats or integers"),
        (None, "floats or integers"),
        ([[1.0], [1.0, 2.0]], "not an array"),
        (np.zeros((80, 3000)), "shape"),
        (np.zeros((1, 1, 3000)), "shape"),
    ],
)
def test_bad_samples_are_refused(samples, cause):
    with pytest.raises(InputError, match=f"^the samples: .*{cause}"):
        Samples.of(samples, SAMPLE_RATE_HZ)


@pytest.mark.parametrize("rate_hz", [16, 0, -8000, np.nan, None, "16000", 10**7])
def test_a_bad_rate_is_refused(rate_hz):
    with pytest.raises(UsageError, match="the rate of the samples"):
        Samples.of(VOICE, rate_hz)


def test_later_errors_name_the_samples_too():
    with pytest.raises(InputError, match=r"^the samples: it has 2 channels"):
        scan(Samples.of([VOICE, VOICE], SAMPLE_RATE_HZ), 3)
