"""The task of finding where utterances start in text without punctuation or line breaks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from whoagain.lab.sampling import Window
from whoagain.signals.words.tokens import RUN_ON_TOKENS, WindowEncoder

_INSIDE, _NEW_UTTERANCE, _NEW_SPEAKER = range(3)
_UNKNOWN = -100
_MAX_PIECES = 16


def run_on_batch(
    windows: Sequence[Window], encoder: WindowEncoder, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Token ids and their classes, both (pieces, tokens): the windows end to end, cut evenly."""
    tokens, classes = [encoder.layout.cls_id], [_INSIDE]  # never empty
    for window in windows:
        previous = None
        for row in window.utterances:
            own = [token for word in encoder.tokenize_run_on(row.text.split()) for token in word]
            if own:
                opening = _NEW_UTTERANCE if row.speaker == previous else _NEW_SPEAKER
                classes += [opening if previous else _UNKNOWN] + [_INSIDE] * (len(own) - 1)
                tokens += own
                previous = row.speaker
    size = min(RUN_ON_TOKENS, len(tokens))
    kept = min(len(tokens) // size, _MAX_PIECES) * size
    pieces = np.reshape(tokens[:kept], (-1, size))
    token_ids = np.array([encoder.encode_run_on(piece).token_ids for piece in pieces])
    targets = np.reshape(classes[:kept], (-1, size))
    targets = np.pad(targets, ((0, 0), (1, 1)), constant_values=_UNKNOWN)
    return torch.from_numpy(token_ids).to(device), torch.from_numpy(targets).to(device)


def run_on_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return cross_entropy(logits.float().flatten(0, 1), targets.flatten(), ignore_index=_UNKNOWN)
