import kaldi_native_fbank as kaldi
import numpy as np
import pytest

from whoagain.embedding.features import fbank, fbank_options


@pytest.mark.parametrize("rate_hz", [8000, 16_000])
@pytest.mark.parametrize("length", [512, 16_079, 16_080, 50_000])
def test_fbank_equals_kaldis(rate_hz, length):
    samples = np.random.default_rng(0).normal(0.01, 0.1, length).astype(np.float32)
    samples[1000:2000] = 0
    oracle = kaldi.OnlineFbank(fbank_options(rate_hz))
    oracle.accept_waveform(rate_hz, samples.tolist())
    oracle.input_finished()

    expected = [oracle.get_frame(index) for index in range(oracle.num_frames_ready)]

    np.testing.assert_allclose(fbank(samples, rate_hz), expected, atol=2e-3)
