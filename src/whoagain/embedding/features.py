"""Kaldi's spectral features, one row every 10 ms."""

from functools import cache

import kaldi_native_fbank as kaldi
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from whoagain.arrays import Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ

PCM_SCALE = 32768
FBANK_BINS = 80

_PREEMPHASIS = 0.97
_RUN_FRAMES = 256  # at a time, to stay in the processor's cache


def fbank(samples: Floats, rate_hz: int) -> Floats:
    """(frames, FBANK_BINS) log mel energies, with the settings of sherpa-onnx's speaker models.

    They equal Kaldi's, whose binding takes lists and goes frame by frame, at five times the cost.
    """
    window, filters = _filter_bank(rate_hz)
    size, shift = len(window), rate_hz // 100
    energies = np.empty(((len(samples) + shift // 2) // shift, FBANK_BINS), np.float32)
    padded = np.pad(samples.astype(np.float32), (size // 2 - shift // 2, size), "symmetric")
    every = sliding_window_view(padded, size)[::shift][: len(energies)]
    for first in range(0, len(every), _RUN_FRAMES):
        run = slice(first, first + _RUN_FRAMES)
        frames = every[run] - every[run].mean(axis=1, keepdims=True)
        frames[:, 1:] -= _PREEMPHASIS * frames[:, :-1]  # the window is zero at the first sample
        spectra = rfft(frames * window, 2 * len(filters) - 2)
        energies[run] = (spectra.real**2 + spectra.imag**2) @ filters
    levels: Floats = np.log(np.maximum(energies, np.finfo(np.float32).eps))
    return levels


def fbank_options(rate_hz: int) -> kaldi.FbankOptions:
    options = kaldi.FbankOptions()
    options.frame_opts.samp_freq = rate_hz
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = FBANK_BINS
    options.mel_opts.high_freq = -400
    return options


@cache
def _filter_bank(rate_hz: int) -> tuple[Floats, Floats]:
    """Kaldi's window, and its (frequencies, FBANK_BINS) filters."""
    options = fbank_options(rate_hz)
    window = kaldi.FeatureWindowFunction(options.frame_opts).window
    filters = kaldi.MelBanks(options.mel_opts, options.frame_opts).get_matrix()
    return np.array(window, np.float32), np.array(filters, np.float32).T


def telephone_mfcc(samples: Floats) -> Floats:
    """(frames, 24) cepstra of the band that survives a telephone line."""
    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq = SAMPLE_RATE_HZ
    options.frame_opts.dither = 0
    options.mel_opts.num_bins = 32
    options.mel_opts.low_freq = 80
    options.mel_opts.high_freq = 3700
    options.num_ceps = 24
    options.use_energy = False
    extractor = kaldi.OnlineMfcc(options)
    extractor.accept_waveform(SAMPLE_RATE_HZ, (samples * PCM_SCALE).tolist())
    extractor.input_finished()
    rows = [extractor.get_frame(index) for index in range(extractor.num_frames_ready)]
    return np.array(rows, np.float32)
