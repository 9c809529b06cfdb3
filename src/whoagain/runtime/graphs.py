"""Rewrite ONNX graphs so that a CPU runs them faster. The results differ only by rounding.

ONNX Runtime's best kernels are for two-dimensional convolutions, in a blocked layout of the
channels. So both rewrites give the one-dimensional convolutions a second axis.
"""

from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, load, numpy_helper

_MIN_OPSET = 13
_REPETITION = ("Slice", "Reshape", "Expand", "Unsqueeze")  # from the last to the first
_GATE = ("Sigmoid", "Conv", "Relu", "Conv", "Add")


def rewritten(path: Path, rewrite: Callable[[ModelProto], bool]) -> bytes:
    """Empty if `rewrite` finds nothing to change."""
    model = load(path, "protobuf")
    return bytes(model.SerializeToString()) if rewrite(model) else b""


def with_frames_as_width(model: ModelProto) -> bool:
    """For Silero VAD, whose batch is the frames: each would be a tiny matrix product of its own."""
    graph = _Graph(model)
    for node in graph.old_nodes:
        if graph.is_conv_1d(node):
            wide = graph.add("Transpose", node.input[0], perm=[1, 2, 0])
            planar = graph.conv_2d(node, graph.add("Unsqueeze", wide, graph.constant([0])), 0)
            wide = graph.add("Squeeze", planar, graph.constant([0]))
            graph.add("Transpose", wide, perm=[2, 0, 1], output=node.output[0])
        else:
            graph.nodes.append(node)
    graph.finish()
    return True


def with_segment_masks(model: ModelProto) -> bool:
    """For CAM++ (Wang et al., 2023). Any other network stays as it is.

    Its context-aware mask is constant over a segment of frames, yet is computed for every frame.
    Here it is computed once a segment, and tensors are (batch, channels, 1, frames) throughout.
    """
    graph = _Graph(model)
    masks = {node.output[0]: mask for node in graph.old_nodes if (mask := _mask(graph, node))}
    if not masks or graph.opset < _MIN_OPSET:
        return False
    planar: dict[str, str] = {}

    def planar_of(name: str) -> str:
        return planar.get(name) or graph.add("Unsqueeze", name, graph.constant([2]))

    for node in graph.old_nodes:
        sources = [planar.get(name, "") for name in node.input]
        if node.output[0] in masks:
            local, frames, segment_frames, convs = masks[node.output[0]]
            found = _masked(graph, planar_of(local), planar_of(frames), segment_frames, convs)
        elif graph.is_conv_1d(node):
            found = graph.conv_2d(node, planar_of(node.input[0]), 1)
        elif node.op_type in ("Relu", "BatchNormalization") and sources[0]:
            found = graph.add(node.op_type, sources[0], *node.input[1:], **_attributes(node))
        elif node.op_type == "Concat" and all(sources) and _attributes(node)["axis"] == 1:
            found = graph.add("Concat", *sources, axis=1)
        else:
            graph.nodes.append(node)
            continue
        planar[node.output[0]] = found
        graph.add("Squeeze", found, graph.constant([2]), output=node.output[0])
    graph.finish()
    return True


def _mask(graph: "_Graph", node: NodeProto) -> tuple[str, str, int, list[NodeProto]] | None:
    """Matches local * sigmoid(conv(relu(conv(mean(frames) + segment_means(frames)))))."""
    gate = graph.chain(node.input[1], _GATE) if node.op_type == "Mul" else None
    if not gate:
        return None
    mean = graph.chain(gate[-1].input[0], ["ReduceMean"])
    pooling = graph.chain(gate[-1].input[1], [*_REPETITION, "AveragePool"])
    if not (mean and pooling):
        return None
    pool, pooled, convs = _attributes(pooling[-1]), pooling[-1].input[0], [gate[3], gate[1]]
    # Older releases of PyTorch pad by nothing before they pool.
    if (pad := graph.chain(pooled, ["Pad"])) and graph.is_zero(pad[0].input[1]):
        pooled = pad[0].input[0]
    is_cam = (
        pooled == mean[0].input[0]
        and _attributes(mean[0]).get("axes") in ([-1], [2])
        and pool.get("strides") == pool["kernel_shape"]
        and pool.get("ceil_mode")
        and not any(pool.get("pads", ()))
        and all(graph.is_conv_1d(each) and graph.shape(each.input[1])[2] == 1 for each in convs)
    )
    return (node.input[0], pooled, pool["strides"][0], convs) if is_cam else None


def _masked(
    graph: "_Graph", local: str, frames: str, segment_frames: int, convs: list[NodeProto]
) -> str:
    add, constant, segment = graph.add, graph.constant, [1, segment_frames]
    means = add("AveragePool", frames, kernel_shape=segment, strides=segment, ceil_mode=1)
    context = add("Add", add("GlobalAveragePool", frames), means)
    hidden = add("Relu", graph.conv_2d(convs[0], context, 1))
    mask = add("Sigmoid", graph.conv_2d(convs[1], hidden, 1))
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    repeated = add("Resize", mask, "", constant(np.array([1, 1, *segment], np.float32)), **nearest)
    length = add("Gather", add("Shape", local), constant([3]))
    masked = add("Mul", local, add("Slice", repeated, constant([0]), length, constant([3])))
    # A convolution that changes nothing brings it back to the blocked layout, and with it the
    # concatenation and the batch norm that follow.
    channels = graph.shape(convs[1].input[1])[0]
    return add("Conv", masked, constant(np.ones((channels, 1, 1, 1), np.float32)), group=channels)


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


class _Graph:
    """Gathers the new `nodes` of a model, which `finish` puts in place of the old."""

    def __init__(self, model: ModelProto) -> None:
        self._graph, self._numbers = model.graph, count()
        self.opset = max(
            (each.version for each in model.opset_import if not each.domain), default=0
        )
        self.old_nodes = list(model.graph.node)
        self.nodes: list[NodeProto] = []
        self._makers = {name: node for node in self.old_nodes for name in node.output}
        self._weights = {each.name: each for each in model.graph.initializer}

    def chain(self, name: str, kinds: Iterable[str]) -> list[NodeProto] | None:
        """The node that makes a tensor, that of its first input, and so on, if of these kinds."""
        found = []
        for kind in kinds:
            if (node := self._makers.get(name)) is None or node.op_type != kind:
                return None
            found.append(node)
            name = node.input[0] if node.input else ""
        return found

    def shape(self, weight: str) -> list[int]:
        return list(self._weights[weight].dims) if weight in self._weights else []

    def is_conv_1d(self, node: NodeProto) -> bool:
        return node.op_type == "Conv" and len(self.shape(node.input[1])) == 3

    def is_zero(self, name: str) -> bool:
        maker = self.chain(name, ["Constant"])
        tensor = _attributes(maker[0]).get("value") if maker else self._weights.get(name)
        return tensor is not None and not numpy_helper.to_array(tensor).any()

    def add(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"rewritten/{next(self._numbers)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        return self.add("Constant", value=numpy_helper.from_array(array))

    def conv_2d(self, node: NodeProto, source: str, axis: int) -> str:
        """The node's convolution, along that one of the two axes."""

        def widened(values: list[int], other: int) -> list[int]:
            return [each for own in values for each in ((other, own) if axis else (own, other))]

        attributes = _attributes(node)
        for name, other in {"kernel_shape": 1, "strides": 1, "dilations": 1, "pads": 0}.items():
            if name in attributes:
                attributes[name] = widened(attributes[name], other)
        weight = self.add("Unsqueeze", node.input[1], self.constant([3 - axis]))
        return self.add("Conv", source, weight, *node.input[2:], **attributes)

    def finish(self) -> None:
        """Keeps only the nodes that the outputs need."""
        needed, kept = {each.name for each in self._graph.output}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                kept.append(node)
        del self._graph.node[:]
        self._graph.node.extend(reversed(kept))
