"""Score a network on held-out windows while it trains."""

from collections.abc import Sequence
from statistics import fmean

import torch

from whoagain.cluster.spectral import spectral_clusters
from whoagain.lab.metrics import Score, score
from whoagain.lab.sampling import Window, batch_by_length
from whoagain.lab.text.loss import speaker_loss, true_speakers
from whoagain.lab.text.trainer import Trainer

_BATCH_TOKENS = 2000


@torch.no_grad()
def validate(trainer: Trainer, windows: Sequence[Window]) -> float:
    """What the recipe selects by, signed so that higher is better."""
    network, recipe = trainer.network.eval(), trainer.recipe
    losses, total = [], Score()
    for batch in batch_by_length([[window] for window in windows], recipe, _BATCH_TOKENS):
        scores, speakers = network.head(trainer.embed(batch)), true_speakers(batch, trainer.device)
        losses += [speaker_loss(scores, speakers, recipe).item()] * len(batch)
        if recipe.select_by == "accuracy":
            for index, truth in enumerate(speakers.cpu().numpy()):
                if "speaker_logits" in scores:
                    labels = scores["speaker_logits"][index].argmax(-1).cpu().numpy()
                else:
                    same = scores["pair_logits"][index].sigmoid().cpu().numpy()
                    labels = spectral_clusters(same, truth.max() + 1)
                total += score(truth, labels)
    return total.accuracy if recipe.select_by == "accuracy" else -fmean(losses)
