"""Load a pretrained encoder, the shipped network or an earlier run's. None is ever unpickled."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import transformers
from tokenizers import Tokenizer
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)

from whoagain.errors import InputError, UsageError
from whoagain.lab.recipes import DEFAULT, Recipe
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.lab.text.recovery import exported_weights
from whoagain.lab.text.tensors import read_tensors, under, write_tensors
from whoagain.signals.words.model import NETWORK_FILE, SHIPPED_MODEL, ModelSettings, load_tokenizer
from whoagain.signals.words.tokens import Layout, WindowEncoder

WEIGHTS_FILE = "weights.safetensors"

Acts = Mapping[str, Sequence[str]]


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
    return SpeakerNetwork(model, recipe, acts), WindowEncoder(own_copy, layout)


def from_shipped(recipe: Recipe, acts: Acts) -> tuple[SpeakerNetwork, WindowEncoder]:
    """The package has room for the exported network alone, so its weights are read from that."""
    if recipe.head != DEFAULT.head:
        raise UsageError(f"the shipped model was trained with another preset than {recipe.name}")
    network, encoder = from_pretrained(recipe, acts)
    shipped = exported_weights(SHIPPED_MODEL / NETWORK_FILE)
    # Word embeddings never learn, so the encoder's own are the same ones, unrounded.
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
    if about["head"] != recipe.head:
        raise UsageError(f"{folder} was trained with another preset than {recipe.name}")

    model: PreTrainedModel = AutoModel.from_config(
        AutoConfig.for_model(**json.loads(about["config"]))
    )
    network = SpeakerNetwork(model, recipe, acts)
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
