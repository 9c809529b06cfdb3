"""Turn a Whisper checkpoint in Transformers' layout into CTranslate2's, without either's converter.

That converter needs torch and Transformers. The weights only have to be renamed, the attention's
projections joined, and the matrices rounded to int8.
"""

import json
import math
import shutil
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from whoagain.errors import InputError

_Spec = Any  # CTranslate2 has no type information
_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_TIME_STEP_S = 0.02


def convert(checkpoint: Path, weights: Sequence[str], tokenizer: Path, target: Path) -> None:
    """Fill the empty folder `target` with all that `faster_whisper.WhisperModel` opens.

    `weights` names the checkpoint's safetensors files.
    """
    try:
        spec = _spec(checkpoint, _Weights(checkpoint / name for name in weights), tokenizer)
        spec.validate()
    except (LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(checkpoint, f"not a Whisper checkpoint, or damaged: {cause}") from error
    spec.optimize("int8_float32")
    spec.save(str(target))
    shutil.copyfile(tokenizer, target / "tokenizer.json")
    mel_bins = spec.encoder.conv1.weight.shape[1]
    (target / "preprocessor_config.json").write_text(json.dumps({"feature_size": mel_bins}))


def _spec(checkpoint: Path, weights: "_Weights", tokenizer: Path) -> _Spec:
    from ctranslate2.specs import WhisperSpec  # imports torch, if that happens to be installed

    config = json.loads((checkpoint / "config.json").read_bytes())
    if (generation := checkpoint / "generation_config.json").is_file():
        config |= json.loads(generation.read_bytes())
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], config["encoder_attention_heads"], layers, heads)
    _fill_encoder(spec.encoder, weights)
    _fill_decoder(spec.decoder, weights)

    tokens = _vocabulary(tokenizer, len(spec.decoder.embeddings.weight))
    spec.register_vocabulary(tokens)
    languages = range(tokens.index("<|startoftranscript|>") + 1, tokens.index("<|translate|>"))
    spec.config.lang_ids = list(languages)
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    # Word times come from these heads. A distilled model may list its teacher's, which it lacks.
    named = config.get("alignment_heads")
    fits = named and all(layer < layers and head < heads for layer, head in named)
    later_half = list(product(range(layers // 2, layers), range(heads)))
    spec.config.alignment_heads = named if fits else later_half
    return spec


def _vocabulary(tokenizer: Path, size: int) -> list[str]:
    try:
        numbers = Tokenizer.from_file(str(tokenizer)).get_vocab()
    except Exception as error:  # the library raises no narrower class
        raise InputError(tokenizer, "not a tokenizer, or damaged") from error
    tokens = sorted(numbers, key=numbers.__getitem__)[:size]
    # Older tokenizers leave out the timestamps, which end the vocabulary.
    return tokens + [f"<|{n * _TIME_STEP_S:.2f}|>" for n in range(size - len(tokens))]


class _Weights:
    """The tensors of some safetensors files, each read when it is asked for.

    The safetensors library reads bfloat16 only into torch.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._places: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        for path in paths:
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                if not 0 < length < path.stat().st_size:
                    raise ValueError(f"{path.name} is not a safetensors file")
                header = json.loads(file.read(length))
            for name, entry in header.items():
                self._places[name.removeprefix("model.")] = path, 8 + length, entry

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> NDArray[Any]:
        path, start, entry = self._places[name]
        shape, offset = entry["shape"], start + entry["data_offsets"][0]
        values = np.fromfile(path, _DTYPES[entry["dtype"]], math.prod(shape), offset=offset)
        if len(values) < math.prod(shape):
            raise ValueError(f"{path.name} is truncated")
        if entry["dtype"] == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        # Matrices wait in half precision, as Whisper was trained, which halves the peak memory.
        return values.reshape(shape).astype(np.float16 if len(shape) > 1 else np.float32)


def _fill_encoder(spec: _Spec, weights: _Weights) -> None:
    _fill(spec.conv1, weights, "encoder.conv1")
    _fill(spec.conv2, weights, "encoder.conv2")
    _fill_stack(spec, weights, "encoder")


def _fill_decoder(spec: _Spec, weights: _Weights) -> None:
    spec.embeddings.weight = weights["decoder.embed_tokens.weight"]
    is_tied = "proj_out.weight" not in weights
    spec.projection.weight = spec.embeddings.weight if is_tied else weights["proj_out.weight"]
    _fill_stack(spec, weights, "decoder")
    for number, layer in enumerate(spec.layer):
        name = f"decoder.layers.{number}.encoder_attn"
        _fill_attention(layer.attention, weights, name, ("q", "kv"))


def _fill_stack(spec: _Spec, weights: _Weights, stack: str) -> None:
    """What the encoder and the decoder have alike."""
    spec.position_encodings.encodings = weights[f"{stack}.embed_positions.weight"]
    _fill_norm(spec.layer_norm, weights, f"{stack}.layer_norm")
    for number, layer in enumerate(spec.layer):
        name = f"{stack}.layers.{number}"
        _fill_attention(layer.self_attention, weights, f"{name}.self_attn", ("qkv",))
        _fill(layer.ffn.linear_0, weights, f"{name}.fc1")
        _fill(layer.ffn.linear_1, weights, f"{name}.fc2")
        _fill_norm(layer.ffn.layer_norm, weights, f"{name}.final_layer_norm")


def _fill_attention(spec: _Spec, weights: _Weights, name: str, joined: tuple[str, ...]) -> None:
    """`joined` says which of the query, key and value projections share each matrix."""
    no_bias = np.zeros_like(weights[f"{name}.q_proj.bias"])
    for linear, parts in zip(spec.linear, joined, strict=False):
        linear.weight = np.concatenate([weights[f"{name}.{part}_proj.weight"] for part in parts])
        linear.bias = np.concatenate(
            [no_bias if part == "k" else weights[f"{name}.{part}_proj.bias"] for part in parts]
        )
    _fill(spec.linear[-1], weights, f"{name}.out_proj")
    _fill_norm(spec.layer_norm, weights, f"{name}_layer_norm")


def _fill(spec: _Spec, weights: _Weights, name: str) -> None:
    spec.weight, spec.bias = weights[f"{name}.weight"], weights[f"{name}.bias"]


def _fill_norm(spec: _Spec, weights: _Weights, name: str) -> None:
    spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
