import numpy as np
import onnx
import onnxruntime
import pytest
from support import CALLS, INTERVIEW

import whoagain
from whoagain.asr import recogniser
from whoagain.runtime import onnx as sessions
from whoagain.text.model import NETWORK_FILE, SHIPPED_MODEL

pytestmark = [
    pytest.mark.skipif(
        "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="it may have a GPU"
    ),
    pytest.mark.filterwarnings("ignore:Specified provider"),
]


@pytest.mark.parametrize(
    "command", [("label", INTERVIEW), ("link", CALLS, "--voice-model", "builtin")]
)
def test_cuda_is_refused_where_there_is_none(run, command):
    outcome = run(*command, "--device", "cuda")

    assert (outcome.code, outcome.out) == (1, "")
    assert 'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"' in outcome.err


def test_a_refused_device_leaves_no_store(run, tmp_path):
    outcome = run("link", CALLS, "--device", "cuda", "--store", tmp_path / "callers.db")
    with pytest.raises(whoagain.WhoagainError, match="onnxruntime-gpu"):
        whoagain.link(CALLS, device="cuda", store=tmp_path / "callers.db")

    assert (outcome.code, list(tmp_path.iterdir())) == (1, [])


def test_the_gpu_build_without_a_gpu_is_refused_and_prints_nothing(run, monkeypatch):
    """That build lists the provider anywhere, and prints the libraries that it cannot load."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load"))

    outcome = run("label", INTERVIEW, "--device", "cuda")

    assert (outcome.code, outcome.out) == (1, "")
    assert "there is no NVIDIA GPU" in outcome.err


def test_the_convolution_that_tries_a_gpu_is_a_sound_model():
    model = onnx.parser.parse_model(sessions._CONVOLUTION).SerializeToString()

    (y,) = sessions._cpu_session(model).run(None, {"x": np.ones((1, 1, 3, 3), np.float32)})

    assert y.item() == 9


def test_only_a_float_model_is_sent_to_the_gpu(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(sessions, "require_cuda", lambda: None)
    sessions._say_int8_stays.cache_clear()
    caplog.set_level("INFO", "whoagain")
    onnx.save(onnx.parser.parse_model(sessions._CONVOLUTION), tmp_path / "float.onnx")

    int8 = sessions.open_session(SHIPPED_MODEL / NETWORK_FILE, "cuda")
    with pytest.raises(whoagain.WhoagainError, match="no NVIDIA GPU"):
        sessions.open_session(tmp_path / "float.onnx", "cuda")

    assert int8.get_providers() == ["CPUExecutionProvider"]
    assert "run on the CPU" in caplog.text


def test_whisper_names_the_cublas_that_it_lacks(monkeypatch, tmp_path):
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(recogniser, "_CUBLAS_FILE", "libcublas-that-no-machine-has.so")

    with pytest.raises(whoagain.WhoagainError, match="pip install nvidia-cublas-cu12"):
        recogniser._load(tmp_path, "cuda", 1)


def test_an_unknown_device_is_wrong_usage():
    with pytest.raises(whoagain.UsageError, match="cpu or cuda"):
        whoagain.label(INTERVIEW, device="gpu")
