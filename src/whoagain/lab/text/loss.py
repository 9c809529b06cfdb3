"""What the network is asked to get right in one batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from whoagain.lab.recipes import Recipe
from whoagain.lab.sampling import Window
from whoagain.lab.text.heads import MAX_COUNT
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.signals.words.tokens import PADDING, WindowEncoder

_COUNT_WEIGHT = 0.05
_NO_ACT = -100


def network_inputs(
    windows: Sequence[Window], encoder: WindowEncoder, device: torch.device
) -> list[Tensor]:
    """Token ids, owners and spans of a batch, padded to its longest."""
    encoded = [
        encoder.encode([encoder.tokenize(row.text) for row in window.utterances])
        for window in windows
    ]

    def stacked(arrays: list[np.ndarray], fill: int) -> Tensor:
        batch = np.full((len(arrays), *np.max([array.shape for array in arrays], axis=0)), fill)
        for slot, array in zip(batch, arrays, strict=True):
            slot[..., : array.shape[-1]] = array
        return torch.from_numpy(batch).to(device)

    return [
        stacked([window.token_ids for window in encoded], encoder.layout.sep_id),
        stacked([window.owners for window in encoded], PADDING),
        stacked([window.spans for window in encoded], PADDING),
    ]


def true_speakers(windows: Sequence[Window], device: torch.device) -> Tensor:
    """(batch, utterances): speakers numbered from 0 in order of appearance."""
    rows = []
    for window in windows:
        numbers: dict[str | None, int] = {}
        rows.append([numbers.setdefault(row.speaker, len(numbers)) for row in window.utterances])
    return torch.tensor(rows, device=device)


def speaker_loss(scores: dict[str, Tensor], speakers: Tensor, recipe: Recipe) -> Tensor:
    classes = speakers.clamp(max=MAX_COUNT - 1)
    if "speaker_logits" in scores:
        return cross_entropy(scores["speaker_logits"].float().flatten(0, 1), classes.flatten())

    size = speakers.shape[1]
    earlier, later = torch.triu_indices(size, size, offset=1, device=speakers.device)
    same = (speakers[:, earlier] == speakers[:, later]).float()
    weights = (later - earlier).float() ** -recipe.distance_discount
    logits = scores["pair_logits"][:, earlier, later].float()
    loss = binary_cross_entropy_with_logits(logits, same, weights / weights.mean())
    if "count_logits" in scores:
        loss = loss + _COUNT_WEIGHT * cross_entropy(scores["count_logits"].float(), classes.amax(1))
    return loss


def act_loss(network: SpeakerNetwork, vectors: Tensor, windows: Sequence[Window]) -> Tensor:
    """Equation 5 of the paper, averaged over the batch; utterances without an act add nothing."""
    total = torch.zeros((), device=vectors.device)
    for (corpus, acts), head in zip(network.acts.items(), network.act_heads, strict=True):
        numbers: dict[str | None, int] = {act: number for number, act in enumerate(acts)}
        members = [index for index, window in enumerate(windows) if window.corpus == corpus]
        if members:
            rows = [row for index in members for row in windows[index].utterances]
            targets = torch.tensor([numbers.get(row.act, _NO_ACT) for row in rows])
            logits = head(vectors[members].flatten(0, 1)).float()
            total = total + cross_entropy(
                logits, targets.to(logits.device), ignore_index=_NO_ACT, reduction="sum"
            )
    return total / (vectors.shape[0] * vectors.shape[1])
