"""Shrink a multilingual encoder's word embeddings, which outweigh its layers four to one."""

from __future__ import annotations

import json
import math
from collections import Counter

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn

from whoagain.errors import UsageError

_CENTROIDS = 256  # so that a code is one byte
_SLICE_WIDTH = 4
_FITTED_ROWS = 15_000


def pruned(tokenizer: Tokenizer, size: int) -> tuple[Tokenizer, list[int]]:
    """A lower-case tokenizer of `size` pieces, and the old id of each.

    It keeps the single characters and the commonest longer pieces. A unigram tokenizer spells the
    other words with those, so it needs no retraining.
    """
    saved = json.loads(tokenizer.to_str())
    if saved["model"]["type"] != "Unigram":
        raise UsageError("this preset needs an encoder with a unigram tokenizer, as XLM-R has")
    # Special tokens come first, then pieces by falling probability. A German noun is known only
    # with its capital, so a piece takes the embedding of its commonest spelling.
    old_ids: dict[str, int] = {}
    chances = Counter[str]()
    for old_id, (piece, log_chance) in enumerate(saved["model"]["vocab"]):
        if log_chance or old_id < size:  # the mask token stands last, and is of no use
            old_ids.setdefault(piece.lower(), old_id)
            chances.update({piece.lower(): math.exp(log_chance)})
    # A special token's chance is 1, and the sort is stable, so those keep their ids.
    kept = sorted(chances.most_common(), key=lambda each: len(each[0]) > 1 and each[1] < 1)[:size]
    saved["model"]["vocab"] = [[piece, round(math.log(chance), 3)] for piece, chance in kept]
    saved["added_tokens"] = [token for token in saved["added_tokens"] if token["id"] < size]
    smaller: Tokenizer = Tokenizer.from_str(json.dumps(saved))
    smaller.normalizer = normalizers.Sequence([smaller.normalizer, normalizers.Lowercase()])
    return smaller, [old_ids[piece] for piece, _ in kept]


class QuantizedEmbedding(nn.Module):
    """A frozen table under product quantization (Jégou et al., 2011), at two bits a value.

    codes: (pieces, slices), the centroid of each slice of a row
    centroids: (slices * 256, slice width)
    """

    codes: Tensor
    centroids: Tensor

    def __init__(self, codes: Tensor, centroids: Tensor) -> None:
        super().__init__()
        self.register_buffer("codes", codes)
        self.register_buffer("centroids", centroids)

    @classmethod
    def fit(cls, table: Tensor) -> QuantizedEmbedding:
        codes, centroids = [], []
        for part in torch.split(table.detach(), _SLICE_WIDTH, dim=1):
            rows = part.contiguous().numpy()
            sample = rows[:: -(-len(rows) // _FITTED_ROWS)]
            own, _ = kmeans(sample, sample[np.linspace(0, len(sample) - 1, _CENTROIDS, dtype=int)])
            codes.append(vq(rows, own)[0].astype(np.uint8))
            centroids.append(np.resize(own, (_CENTROIDS, _SLICE_WIDTH)))  # some may be dropped
        return cls(torch.from_numpy(np.stack(codes, 1)), torch.from_numpy(np.vstack(centroids)))

    def forward(self, token_ids: Tensor) -> Tensor:
        firsts = torch.arange(0, len(self.centroids), _CENTROIDS, device=token_ids.device)
        return self.centroids[self.codes[token_ids].long() + firsts].flatten(2)
