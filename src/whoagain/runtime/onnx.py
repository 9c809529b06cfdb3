"""ONNX Runtime sessions, on the CPU or a GPU."""

import hashlib
import io
import logging
import os
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, by the import that follows

import numpy as np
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
# CUDA has no kernels for these, so each layer would be copied to the CPU and back.
_INT8_OPERATORS = {"DynamicQuantizeLinear", "ConvInteger", "QLinearConv", "QLinearMatMul"}
_CONVOLUTION = """
    <ir_version: 8, opset_import: ["" : 17]>
    probe (float[1, 1, 3, 3] x) => (float[1, 1, 1, 1] y) { y = Conv(x, x) }
"""
_UNUSABLE = (
    "cuda cannot be used: there is no NVIDIA GPU, it is full, or its driver, CUDA or cuDNN is "
    'missing; for the last two, pip install "onnxruntime-gpu[cuda,cudnn]"'
)

_logger = logging.getLogger(__name__)


def open_session(path: Path, device: Device = "cpu", rewrite: Rewrite | None = None) -> Session:
    """A session that runs on the calling thread alone: whole inputs are what run in parallel.

    An int8 model stays on the CPU, whatever the device.
    `rewrite` names a function of `graphs`. It is only for the CPU, and the file stays as it is.
    """
    if device not in get_args(Device):
        raise UsageError(f"the device is cpu or cuda, not {device!r}")
    if device == "cuda":
        require_cuda()
    with naming_failures(path):
        path.open("rb").close()
    try:
        is_for_gpu = device == "cuda" and not _is_int8(path)
        rewritten = _rewritten(path, rewrite) if rewrite and not is_for_gpu else None
        session = _cpu_session(rewritten or str(path))
    except Exception as error:  # its errors share no narrower base class
        raise InputError(path, "not an ONNX model, or damaged") from error
    if is_for_gpu:
        _move_to_gpu(session)
    elif device == "cuda":
        _say_int8_stays()
    return session


def _cpu_session(model: str | bytes) -> Session:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    return onnxruntime.InferenceSession(model, options, [_CPU], disabled_optimizers=_SLOW_FUSIONS)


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


@cache
def require_cuda() -> None:
    """Load the CUDA libraries, and run a convolution on the GPU, or say why that cannot be done.

    The GPU build lists its provider even where there is no GPU, and looks for cuDNN only when a
    convolution needs it.
    """
    if _CUDA not in onnxruntime.get_available_providers():
        raise WhoagainError(
            "cuda needs an NVIDIA GPU and ONNX Runtime's build for it, which is not installed: "
            'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    from onnx.parser import parse_model

    with redirect_stdout(io.StringIO()):  # it prints what it misses, which would mix with results
        onnxruntime.preload_dlls()
    session = _cpu_session(parse_model(_CONVOLUTION).SerializeToString())
    _move_to_gpu(session)
    try:
        session.run(None, {"x": np.ones((1, 1, 3, 3), np.float32)})
    except Exception as error:
        raise WhoagainError(_UNUSABLE) from error


def _move_to_gpu(session: Session) -> None:
    """Left to itself, ONNX Runtime falls back on the CPU, where the user would wait unawares."""
    onnxruntime.set_default_logger_severity(4)
    session.disable_fallback()
    try:
        session.set_providers([(_CUDA, _CUDA_OPTIONS), _CPU])
    except Exception as error:
        raise WhoagainError(_UNUSABLE) from error
    if _CUDA not in session.get_providers():
        raise WhoagainError(_UNUSABLE)


def _is_int8(path: Path) -> bool:
    from onnx import load

    nodes = load(path, "protobuf", load_external_data=False).graph.node
    return any(node.op_type in _INT8_OPERATORS for node in nodes)


@cache
def _say_int8_stays() -> None:
    _logger.info("int8 models, such as the text model, run on the CPU, whatever the device")
