"""ONNX Runtime sessions, on the CPU or a GPU."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, by the import that follows

import onnxruntime

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.runtime.files import naming_failures, sha256_of, write_bytes

Session = Any  # onnxruntime has no type information
Device = Literal["cpu", "cuda"]
Rewrite = Literal["with_frames_as_width", "with_segment_masks"]

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# By default cuDNN times every algorithm for each new shape, and no two inputs are as long.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}
_SLOW_FUSIONS = ["SkipLayerNormFusion"]  # three times as slow as its parts


def open_session(path: Path, device: Device = "cpu", rewrite: Rewrite | None = None) -> Session:
    """A session that runs on the calling thread alone: whole inputs are what run in parallel.

    `rewrite` names a function of `graphs`. It is only for the CPU, and the file stays as it is.
    """
    if device not in get_args(Device):
        raise UsageError(f"the device is cpu or cuda, not {device!r}")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    with naming_failures(path):
        path.open("rb").close()
    try:
        rewritten = _rewritten(path, rewrite) if rewrite and device == "cpu" else None
        session = onnxruntime.InferenceSession(
            rewritten or str(path), options, [_CPU], disabled_optimizers=_SLOW_FUSIONS
        )
    except Exception as error:  # its errors share no narrower base class
        raise InputError(path, "not an ONNX model, or damaged") from error
    if device == "cuda":
        _move_to_gpu(session)
    return session


def _rewritten(path: Path, rewrite: Rewrite) -> bytes:
    """Empty if nothing is to be gained. It is cached, since importing onnx takes half a second."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    cached = Path(HF_ASSETS_CACHE, "whoagain", "graphs", sha256_of(path))
    # The checksum covers the code too, so a copy from another release is made anew.
    checksum = hashlib.sha256(Path(__file__).with_name("graphs.py").read_bytes())
    with suppress(OSError), cached.open("rb") as file:
        stated, content, found = file.read(checksum.digest_size), file.read(), checksum.copy()
        found.update(content)
        if found.digest() == stated:
            return content
    from whoagain.runtime import graphs

    content = graphs.rewritten(path, getattr(graphs, rewrite))
    checksum.update(content)
    with suppress(InputError):  # a home that cannot be written only makes each start slower
        write_bytes(cached, checksum.digest() + content, private=True)
    return content


def require_cuda() -> None:
    if _CUDA not in onnxruntime.get_available_providers():
        raise WhoagainError(
            "cuda needs an NVIDIA GPU and ONNX Runtime's build for it, which is not installed: "
            "pip uninstall onnxruntime && pip install onnxruntime-gpu"
        )


def _move_to_gpu(session: Session) -> None:
    """Left to itself, ONNX Runtime falls back on the CPU, where the user would wait unawares."""
    require_cuda()
    unusable = WhoagainError(
        "cuda cannot be used: there is no NVIDIA GPU, it is full, or its driver, CUDA or cuDNN "
        "is missing"
    )
    onnxruntime.set_default_logger_severity(4)
    session.disable_fallback()
    try:
        session.set_providers([(_CUDA, _CUDA_OPTIONS), _CPU])
    except Exception as error:
        raise unusable from error
    if _CUDA not in session.get_providers():
        raise unusable
