import json
from random import Random

import pytest
from huggingface_hub import snapshot_download

from whoagain.text.model import SHIPPED_MODEL

ASKS = ("Where do you live?", "How old is it?", "What did you see?", "When will you go?")
ANSWERS = ("In Leeds.", "About ten years.", "Nothing much.", "Some time in May.")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """SYNTHETIC talks in which one speaker only asks and the other only answers."""
    folder, random = tmp_path_factory.mktemp("talks"), Random(0)

    def row():
        speaker, texts = random.choice([("asker", ASKS), ("teller", ANSWERS)])
        return {"speaker": speaker, "text": random.choice(texts), "act": speaker}

    for split, talks in (("train", 20), ("valid", 2), ("test", 3)):
        lines = (json.dumps({"utterances": [row() for _ in range(30)]}) for _ in range(talks))
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def from_hub():
    def folder(name):
        try:
            return snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        except OSError:
            pytest.skip(f"needs {name} from Hugging Face")

    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A BERT with random weights, small enough to train in seconds."""
    import torch
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64}
    BertModel(BertConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)).save_pretrained(
        folder
    )
    PreTrainedTokenizerFast(
        tokenizer_file=str(SHIPPED_MODEL / "tokenizer.json"),
        cls_token="[CLS]",
        sep_token="[SEP]",
        pad_token="[PAD]",
    ).save_pretrained(folder)
    return folder
