"""A rewritten graph gives what the file's own does."""

from importlib.metadata import distribution

import numpy as np
import onnx
import pytest
from huggingface_hub import constants
from signals import sound
from support import CAMPLUSPLUS, needs_shared

from whoagain.audio.vad import framed
from whoagain.runtime import graphs
from whoagain.runtime.onnx import open_session

SILERO = distribution("faster-whisper").locate_file("faster_whisper/assets/silero_vad_v6.onnx")

# One layer of a SYNTHETIC CAM++, with 16 channels and segments of four frames.
LAYER = """
<ir_version: 8, opset_import: ["" : 13]>
layer (float[1, 16, T] x) => (float[1, 32, T] y)
<int64[6] pads = {0, 0, PAD, 0, 0, 0}, int64[1] last = {-1}, int64[4] four = {1, 1, 1, 4},
 int64[3] flat = {0, 0, -1}, int64[1] zero = {0}>
{
    before = Conv(x, w0)
    frames = Relu(before)
    local = Conv<pads = [2, 2], dilations = [2]>(frames, w1)
    mean = ReduceMean<axes = [-1]>(frames)
    padded = Pad(frames, pads)
    pooled = AveragePool<kernel_shape = [4], strides = [4], ceil_mode = 1>(padded)
    column = Unsqueeze(pooled, last)
    wide = Expand(column, four)
    long = Reshape(wide, flat)
    shape = Shape(frames)
    length = Gather(shape, last)
    segments = Slice(long, zero, length, last)
    context = Add(mean, segments)
    hidden = Conv(context, w2)
    active = Relu(hidden)
    logits = Conv(active, w3)
    mask = Sigmoid(logits)
    masked = Mul(local, mask)
    y = Concat<axis = 1>(frames, masked)
}
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def layer(path, pad=0):
    model, random = (
        onnx.parser.parse_model(LAYER.replace("PAD", str(pad))),
        np.random.default_rng(0),
    )
    for number, width in enumerate((1, 3, 1, 1)):
        weight = random.normal(0, 0.3, (16, 16, width)).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{number}"))
    onnx.save(model, path)
    return path


def assert_same(path, rewrite, inputs):
    plain, fast = open_session(path), open_session(path, rewrite=rewrite)
    for each in inputs:
        assert fast.run(None, each)[0] == pytest.approx(plain.run(None, each)[0], abs=1e-4)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("pad", "is_rewritten"), [(0, True), (1, False)])
def test_a_masked_layer_at_any_length(tmp_path, pad, is_rewritten):
    path = layer(tmp_path / "layer.onnx", pad)

    assert bool(graphs.rewritten(path, graphs.with_segment_masks)) == is_rewritten
    assert_same(path, "with_segment_masks", ({"x": noise(1, 16, n)} for n in range(2, 14)))


@needs_shared
def test_campplusplus(cache):
    lengths = (20, 199, 200, 201, 555)
    assert_same(CAMPLUSPLUS, "with_segment_masks", ({"x": noise(1, n, 80)} for n in lengths))
    (copy,) = cache.glob("*/graphs/*")
    assert copy.stat().st_size > CAMPLUSPLUS.stat().st_size / 2


def test_silero():
    frames, state = np.pad(framed(sound("mon-0912")), ((0, 0), (64, 0))), noise(1, 1, 128) * 0
    inputs = ({"input": frames[:n], "h": state, "c": state} for n in (1, 2, 102, None))
    assert_same(SILERO, "with_frames_as_width", inputs)


def test_a_damaged_or_unwritable_cache_changes_nothing(tmp_path, cache, monkeypatch):
    path, inputs = layer(tmp_path / "layer.onnx"), [{"x": noise(1, 16, 9)}]
    open_session(path, rewrite="with_segment_masks")
    (copy,) = cache.glob("*/graphs/*")
    whole = copy.read_bytes()
    copy.write_bytes(whole[:-200] + bytes(200))

    assert_same(path, "with_segment_masks", inputs)
    assert copy.read_bytes() == whole
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(path / "not a folder"))
    assert_same(path, "with_segment_masks", inputs)
