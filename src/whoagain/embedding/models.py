"""Choose the voice encoder: the hub's, the user's own, or the built-in one."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from whoagain.arrays import Floats
from whoagain.embedding.ivector import IvectorEncoder
from whoagain.embedding.neural import NeuralEncoder
from whoagain.errors import WhoagainError
from whoagain.parameters import BUILTIN_ENCODER, NEURAL_ENCODER, Section
from whoagain.runtime import hub
from whoagain.runtime.onnx import Device, require_cuda
from whoagain.scoring.calibration import Calibration

BUILTIN = "builtin"
SHIPPED_FOLDER = Path(__file__).parent / "shipped"

_logger = logging.getLogger(__name__)


class VoiceEncoder(Protocol):
    @property
    def stamp(self) -> str:
        """Names these very weights."""

    def embed(self, speech: Floats) -> Floats:
        """A unit vector for mono speech at 16 kHz."""


@dataclass(frozen=True)
class VoiceModel:
    """Another process that is sent one loads it once, from `source`."""

    source: str
    encoder: VoiceEncoder
    calibration: Calibration
    device: Device = "cpu"

    @property
    def name(self) -> str:
        return Path(self.source).name

    @property
    def parameters(self) -> Section:
        return _kind(self.source)[1]

    def on(self, device: Device) -> VoiceModel:
        return (
            self if device == self.device else _load_once(self.source, self.encoder.stamp, device)
        )

    def __reduce__(self) -> tuple[object, tuple[str, str, Device]]:
        return _load_once, (self.source, self.encoder.stamp, self.device)


def load_voice_model(
    choice: str | os.PathLike[str] | None = None, device: Device = "cpu"
) -> VoiceModel:
    """`choice` is an ONNX file or BUILTIN. None means WHOAGAIN_VOICE_MODEL, or else CAM++."""
    choice = choice or os.environ.get("WHOAGAIN_VOICE_MODEL") or _download() or BUILTIN
    if is_builtin(choice):
        if device == "cuda":
            require_cuda()
            _logger.info("the built-in voice encoder runs on the CPU, whatever the device")
        encoder = IvectorEncoder.load(SHIPPED_FOLDER / "ivector.npz")
        return VoiceModel(BUILTIN, encoder, calibration_for(BUILTIN), device)
    source = str(Path(choice).absolute())
    return VoiceModel(source, NeuralEncoder(Path(choice), device), calibration_for(source), device)


def is_builtin(choice: object) -> bool:
    return isinstance(choice, str) and choice.casefold() in (BUILTIN, "built-in")


def calibration_for(source: str | None) -> Calibration:
    """Without the model itself, so that a store can be curated where that is not installed."""
    return Calibration.load(SHIPPED_FOLDER / _kind(source)[0])


def _kind(source: str | None) -> tuple[str, Section]:
    """The calibration file and the parameters that go with a kind of encoder."""
    return (
        ("ivector.json", BUILTIN_ENCODER) if source == BUILTIN else ("neural.json", NEURAL_ENCODER)
    )


@lru_cache(maxsize=4)
def _load_once(source: str, stamp: str, device: Device) -> VoiceModel:
    """Another machine may keep the model elsewhere, but it must have these very weights."""
    is_here = source == BUILTIN or Path(source).is_file()
    elsewhere = os.environ.get("WHOAGAIN_VOICE_MODEL") or Path(source).name == hub.VOICE.name
    model = load_voice_model(source if is_here else None, device) if is_here or elsewhere else None
    if model is None or model.encoder.stamp != stamp:
        raise WhoagainError(
            f"a worker does not have the voice model {source}; put a copy at that path, or name "
            "one in the worker's WHOAGAIN_VOICE_MODEL"
        )
    return model


def _download() -> Path | None:
    try:
        return hub.fetch(hub.VOICE)
    except hub.DownloadError as error:
        _logger.warning(
            "%s. For now the built-in voice encoder is used. On telephone lines it finds about "
            "45%% of the pairs of calls by one caller, where CAM++ finds 90%%.",
            error,
        )
        return None
