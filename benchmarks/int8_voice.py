"""Make an int8 copy of a voice model, for `--voice-model`. It needs the `train` extra.

    int8_voice.py MODEL.onnx COPY.onnx RECORDING...

The recordings set its ranges, so give a dozen or more from your own line.
"""

import argparse
import logging
from pathlib import Path

import onnx
from dialogues import RATE_HZ, speech_in

from whoagain.embedding.neural import NeuralEncoder

SAMPLE_S = 4


class Samples:
    """The model's inputs, as ONNX Runtime's calibration asks for them."""

    def __init__(self, model, recordings):
        name, encoder = onnx.load(model).graph.input[0].name, NeuralEncoder(model)
        speech = (speech_in(path)[: SAMPLE_S * RATE_HZ] for path in recordings)
        self.inputs = ({name: encoder.pieces(each)[0][None]} for each in speech)

    def get_next(self):
        return next(self.inputs, None)


if __name__ == "__main__":
    from onnxruntime.quantization import QuantType, quantize_static

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("recordings", nargs="+", type=Path)
    options = parser.parse_args()
    if options.copy.exists():
        parser.error(f"{options.copy} exists")
    logging.disable(logging.WARNING)  # it advises a preprocessing step on every call
    quantize_static(
        options.model,
        options.copy,
        Samples(options.model, options.recordings),
        op_types_to_quantize=["Conv", "Add", "Relu"],
        per_channel=True,
        reduce_range=True,  # eight bits overflow on x86 processors without VNNI
        activation_type=QuantType.QUInt8,
    )
