"""What an utterance means on its own, by an encoder that was never trained on speakers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from whoagain.lab.text.encoders import load_encoder

if TYPE_CHECKING:
    from whoagain.records import Floats

_BATCH_TEXTS = 64
_MAX_TOKENS = 128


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
