"""Voice vectors from an ONNX speaker model exported in sherpa-onnx's convention."""

import math
from pathlib import Path

import numpy as np
import soxr

from whoagain.arrays import Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.embedding.features import FBANK_BINS, PCM_SCALE, fbank
from whoagain.errors import InputError
from whoagain.runtime.files import sha256_of
from whoagain.runtime.onnx import Device, open_session

_FRAMEWORKS = ("3d-speaker", "wespeaker")
_MAX_PIECE_FRAMES = 2000  # bounds memory; these models are trained on a few seconds anyway


class NeuralEncoder:
    """CAM++ or one of its kin. Safe to share between threads."""

    def __init__(self, path: Path, device: Device = "cpu") -> None:
        self._session = open_session(path, device, "with_segment_masks")
        settings = self._session.get_modelmeta().custom_metadata_map
        inputs = self._session.get_inputs()
        if settings.get("framework") not in _FRAMEWORKS or inputs[0].shape[2:] != [FBANK_BINS]:
            raise InputError(
                path, "not a 3D-Speaker or WeSpeaker model with sherpa-onnx's metadata"
            )
        self._input = inputs[0].name
        self._rate_hz = int(settings.get("sample_rate", SAMPLE_RATE_HZ))
        self._scale = 1 if settings.get("normalize_samples", "1") == "1" else PCM_SCALE
        self._remove_mean = settings.get("feature_normalize_type") == "global-mean"
        self.stamp = f"onnx:{sha256_of(path)[:16]}"

    def embed(self, speech: Floats) -> Floats:
        runs = (self._session.run(None, {self._input: each[None]}) for each in self.pieces(speech))
        vector: Floats = np.mean([outputs[0].ravel() for outputs in runs], axis=0)
        return vector / np.linalg.norm(vector)

    def pieces(self, speech: Floats) -> list[Floats]:
        """The network's inputs, each (frames, FBANK_BINS)."""
        if self._rate_hz != SAMPLE_RATE_HZ:
            speech = soxr.resample(speech, SAMPLE_RATE_HZ, self._rate_hz)
        features = fbank(speech * self._scale, self._rate_hz)
        pieces = np.array_split(features, math.ceil(len(features) / _MAX_PIECE_FRAMES))
        return [each - each.mean(axis=0) for each in pieces] if self._remove_mean else pieces
