"""Kaldi's spectral features, one row every 10 ms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import kaldi_native_fbank as kaldi
import numpy as np

from whoagain.formats.audio import SAMPLE_RATE_HZ

if TYPE_CHECKING:
    from whoagain.records import Floats

PCM_SCALE = 32768
FBANK_BINS = 80


def fbank(samples: Floats, rate_hz: int) -> Floats:
    """(frames, FBANK_BINS) log mel energies, with the settings of sherpa-onnx's speaker models."""
    options = kaldi.FbankOptions()
    options.frame_opts.samp_freq = rate_hz
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = FBANK_BINS
    options.mel_opts.high_freq = -400
    return _frames(kaldi.OnlineFbank(options), samples, rate_hz)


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
    return _frames(kaldi.OnlineMfcc(options), samples * PCM_SCALE, SAMPLE_RATE_HZ)


def _frames(extractor: Any, samples: Floats, rate_hz: int) -> Floats:
    extractor.accept_waveform(rate_hz, samples.tolist())
    extractor.input_finished()
    rows = [extractor.get_frame(index) for index in range(extractor.num_frames_ready)]
    return np.array(rows, np.float32)
