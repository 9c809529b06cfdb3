"""Load a pretrained encoder, the shipped network or an earlier run's. None is ever unpickled."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from onnx import numpy_helper
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tokenizers import Tokenizer
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)

from whoagain.arrays import Floats
from whoagain.errors import InputError, UsageError
from whoagain.lab.recipes import DEFAULT, Recipe
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.lab.text.vocabulary import QuantizedEmbedding, pruned
from whoagain.runtime.files import write_bytes
from whoagain.text.model import (
    MULTILINGUAL_MODEL,
    NETWORK_FILE,
    SHIPPED_MODEL,
    ModelSettings,
    load_tokenizer,
)
from whoagain.text.tokens import Layout, WindowEncoder

WEIGHTS_FILE = "weights.safetensors"

Acts = Mapping[str, Sequence[str]]


_REPEATED_SCOPE = re.compile(r"/(\w+)/(?=\1\.\d)")  # /head/mix/mix.1 is head.mix.1


_BATCH_TEXTS = 64
_MAX_TOKENS = 128


def load_encoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerFast]:
    """A BERT-style encoder, by its name on Hugging Face or its folder."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype="float32"
        )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(name, f"the encoder cannot be loaded: {cause}") from error
    if not isinstance(tokenizer, PreTrainedTokenizerFast) or None in (
        tokenizer.cls_token_id,
        tokenizer.sep_token_id,
    ):
        raise InputError(name, "not a BERT-style encoder: it has no [CLS] or [SEP] token")
    return model, tokenizer


def from_pretrained(recipe: Recipe, acts: Acts) -> tuple[SpeakerNetwork, WindowEncoder]:
    model, tokenizer = load_encoder(recipe.encoder)
    layout = Layout(
        tokenizer.cls_token_id,
        tokenizer.sep_token_id,
        recipe.max_utterance_tokens,
        min(recipe.max_window_tokens, model.config.max_position_embeddings),
    )
    own_copy = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    if recipe.vocabulary:
        own_copy, rows = pruned(own_copy, recipe.vocabulary)
        table = model.get_input_embeddings().get_parameter("weight")
        model.set_input_embeddings(QuantizedEmbedding.fit(table[rows]))
        model.config.vocab_size = len(rows)
    return SpeakerNetwork(model, recipe, acts), WindowEncoder(own_copy, layout)


def from_shipped(recipe: Recipe, acts: Acts) -> tuple[SpeakerNetwork, WindowEncoder]:
    """The package has room for the exported network alone, so its weights are read from that."""
    if recipe.head != DEFAULT.head:
        raise UsageError(f"the shipped model was trained with another preset than {recipe.name}")
    network, encoder = from_pretrained(recipe, acts)
    folder = MULTILINGUAL_MODEL if recipe.distilled else SHIPPED_MODEL
    shipped = exported_weights(folder / NETWORK_FILE)
    # What is frozen never learnt, so the encoder's own weights are the same ones, unrounded.
    learnt = {
        name: shipped[name]
        for name, weight in network.named_parameters()
        if weight.requires_grad and not name.startswith(("act_heads.", "encoder.pooler."))
    }
    network.load_state_dict(learnt, strict=False)
    return network, encoder


def from_earlier_run(
    folder: Path, recipe: Recipe, acts: Acts
) -> tuple[SpeakerNetwork, WindowEncoder]:
    """The encoder and the head go on learning, as does the act head of a corpus seen before."""
    layout = ModelSettings.load(folder).layout
    tensors, about = read_tensors(folder / WEIGHTS_FILE, "--from needs it")
    projection = under("projection", tensors)
    if about["head"] != recipe.head or (recipe.distilled and not projection):
        raise UsageError(f"{folder} was trained with another preset than {recipe.name}")

    model: PreTrainedModel = AutoModel.from_config(
        AutoConfig.for_model(**json.loads(about["config"]))
    )
    if "codes" in (words := under("encoder.embeddings.word_embeddings", tensors)):
        model.set_input_embeddings(QuantizedEmbedding(**words))
    network = SpeakerNetwork(model, replace(recipe, distilled=bool(projection)), acts)
    if network.projection:
        network.projection.load_state_dict(projection)
    network.encoder.load_state_dict(under("encoder", tensors))
    network.head.load_state_dict(under("head", tensors))
    if network.boundary_head and (boundaries := under("boundary_head", tensors)):
        network.boundary_head.load_state_dict(boundaries)
    earlier = list(json.loads(about["acts"]).values())
    for labels, head in zip(network.acts.values(), network.act_heads, strict=True):
        if labels in earlier:
            head.load_state_dict(under(f"act_heads.{earlier.index(labels)}", tensors))
    return network, WindowEncoder(load_tokenizer(folder), layout)


def save_weights(network: SpeakerNetwork, recipe: Recipe, folder: Path) -> None:
    about = {
        "head": recipe.head,
        "config": network.encoder.config.to_json_string(use_diff=False),
        "acts": json.dumps(network.acts),
    }
    write_tensors(folder / WEIGHTS_FILE, network.state_dict(), about)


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


@torch.no_grad()
def embed_alone(texts: Sequence[str], encoder: str) -> Floats:
    """(texts, width): unit vectors, pooled by mean and maximum as the paper's network does."""
    model, tokenizer = load_encoder(encoder)
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    vectors = {}
    for start in range(0, len(distinct), _BATCH_TEXTS):
        batch = distinct[start : start + _BATCH_TEXTS]
        inputs = tokenizer(
            batch, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        states = model(**inputs).last_hidden_state
        for text, own, mask in zip(batch, states, inputs["attention_mask"].bool(), strict=True):
            vectors[text] = torch.cat([own[mask].mean(0), own[mask].amax(0)])
    return torch.nn.functional.normalize(torch.stack([vectors[text] for text in texts])).numpy()


def write_tensors(path: Path, tensors: Mapping[str, Tensor], about: dict[str, str]) -> None:
    write_bytes(path, save(dict(tensors), about))


def read_tensors(path: Path, remedy: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors, and what the writer said about them. `remedy` ends the error."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata()
    except (OSError, SafetensorError) as error:
        raise InputError(path, f"missing or damaged; {remedy}") from error


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors named `prefix.NAME`, by NAME."""
    return {
        name.removeprefix(f"{prefix}."): value
        for name, value in tensors.items()
        if name.startswith(f"{prefix}.")
    }
