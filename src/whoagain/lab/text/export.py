"""Save a network for ONNX Runtime."""

import logging
import warnings
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import whoagain.runtime.onnx  # noqa: F401  (turns telemetry off before the import below)
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.runtime.files import write_bytes
from whoagain.text.tokens import WindowEncoder

_INPUT_AXES = {
    "token_ids": {1: "tokens"},
    "owners": {1: "tokens"},
    "spans": {1: "utterances", 2: "longest"},
}
_NOT_QUANTIZED = ("/head/", "/projection/")


def export_onnx(
    network: SpeakerNetwork, encoder: WindowEncoder, path: Path, *, quantize: bool = True
) -> None:
    """Write a network that takes one window of any size, with int8 weights in its encoder."""
    network = deepcopy(network).cpu().eval()
    network.encoder.set_attn_implementation("eager")
    window = encoder.encode([encoder.tokenize(text) for text in ("Is it on?", "Yes.", "Good.")])
    example = tuple(torch.from_numpy(getattr(window, name))[None] for name in _INPUT_AXES)
    outputs = list(network(*example))
    axes = _INPUT_AXES | {name: {1: "utterances"} for name in outputs if name != "count_logits"}
    axes["pair_logits"] = {1: "utterances", 2: "utterances"}
    if "boundary_logits" in axes:
        axes["boundary_logits"] = {1: "tokens"}

    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exported = Path(scratch, "network.onnx")
        # The newer exporter unrolls a GRU to the length of the example.
        torch.onnx.export(
            network,
            example,
            exported,
            input_names=list(_INPUT_AXES),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        if quantize:
            _quantize(exported)
        write_bytes(path, exported.read_bytes())


def _quantize(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = onnx.load(path)
    head = [node.name for node in model.graph.node if node.name.startswith(_NOT_QUANTIZED)]
    logging.disable(logging.WARNING)  # it advises a preprocessing step on every call
    try:
        # Seven-bit weights, because eight overflow on x86 processors without VNNI.
        quantize_dynamic(
            model,
            path,
            op_types_to_quantize=["MatMul", "Gather"],
            nodes_to_exclude=head,
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
    finally:
        logging.disable(logging.NOTSET)
