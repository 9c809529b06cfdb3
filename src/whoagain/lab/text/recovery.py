"""Read the weights back from an exported network, so that the shipped model can go on learning."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

_REPEATED_SCOPE = re.compile(r"/(\w+)/(?=\1\.\d)")  # /head/mix/mix.1 is head.mix.1


def exported_weights(path: Path) -> dict[str, Tensor]:
    """By their names in PyTorch. What was rounded to int8 stays rounded."""
    graph = onnx.load(path).graph
    stored = _dequantized({each.name: numpy_helper.to_array(each) for each in graph.initializer})
    weights = {name: value for name, value in stored.items() if name.endswith(("weight", "bias"))}
    for node in graph.node:
        if node.op_type.startswith("MatMul") and node.input[1] in stored:
            # The exporter transposes these and drops their names; the node keeps its module's.
            scopes = _REPEATED_SCOPE.sub("/", node.name).split("/")[1:-1]
            weights[".".join([*scopes, "weight"])] = stored[node.input[1]].T
    for layer, node in enumerate(node for node in graph.node if node.op_type == "GRU"):
        weights |= _gru_weights(layer, *(stored[name] for name in node.input[1:4]))
    return {name: torch.tensor(value) for name, value in weights.items()}


def _dequantized(stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each quantized array is listed under its own name and the one that it had before."""
    floats = dict(stored)
    for name, value in stored.items():
        if (stem := name.removesuffix("_quantized")) != name:
            steps = value.astype(np.float32) - stored[f"{stem}_zero_point"]
            floats[name] = floats[stem] = steps * stored[f"{stem}_scale"]
    return floats


def _gru_weights(
    layer: int, inputs: np.ndarray, states: np.ndarray, biases: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    for name, both in zip(names, (inputs, states, *np.split(biases, 2, axis=1)), strict=True):
        for suffix, gates in zip(("", "_reverse"), both, strict=True):
            update, reset, new = np.split(gates, 3)  # PyTorch has the reset gate first
            yield f"head.read.{name}_l{layer}{suffix}", np.concatenate([reset, update, new])
