"""The one door to ONNX Runtime, and the threads that share its work."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from whoagain.errors import InputError
from whoagain.formats.files import naming_failures

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime

Session = Any  # onnxruntime has no type information


def open_session(path: Path) -> Session:
    """A session that runs on the calling thread alone: whole inputs are what run in parallel."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    with naming_failures(path):
        path.open("rb").close()
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base class
        raise InputError(path, "not an ONNX model, or damaged") from error


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def threads(jobs: int | None) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(jobs or usable_cores())
    try:
        with threadpool_limits(1):  # whole inputs are the parallel work
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
