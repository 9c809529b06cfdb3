"""A pretrained encoder, pooling by utterance, and a head."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from whoagain.lab.recipes import Recipe
from whoagain.lab.text.heads import HEADS
from whoagain.signals.words.tokens import PADDING

_CERTAIN_LOG_ODDS = 10.0
_TAKES_ADDITIVE_MASK = ("bert", "roberta", "xlm-roberta")


class SpeakerNetwork(nn.Module):
    """Inputs are those of `EncodedWindow`, with a batch dimension in front."""

    def __init__(
        self, encoder: PreTrainedModel, recipe: Recipe, acts: Mapping[str, Sequence[str]]
    ) -> None:
        super().__init__()
        width = 2 * encoder.config.hidden_size
        self.encoder = encoder
        self.head = HEADS[recipe.head](width)
        self.acts = {corpus: list(labels) for corpus, labels in acts.items() if labels}
        # Corpora label acts by different schemes, so each gets a classifier of its own.
        self.act_heads = nn.ModuleList(nn.Linear(width, len(each)) for each in self.acts.values())
        # For each token of run-on text: does an utterance start here, and a new speaker?
        self.boundary_head = nn.Linear(width // 2, 3) if recipe.run_on_every else None
        has_token_types = getattr(encoder.config, "type_vocab_size", 0) >= 2
        self.alternate_token_types = recipe.alternate_token_types and has_token_types
        if recipe.freeze_word_embeddings:
            encoder.get_input_embeddings().requires_grad_(False)
        if not recipe.dropout:
            for module in encoder.modules():
                if isinstance(module, nn.Dropout):
                    module.p = 0.0

    def forward(self, token_ids: Tensor, owners: Tensor, spans: Tensor) -> dict[str, Tensor]:
        states = self.read(token_ids, owners)
        scores: dict[str, Tensor] = self.head(_pool(states, spans))
        if self.boundary_head:
            scores["boundary_logits"] = self.boundary_head(states)
        if "speaker_logits" not in scores:
            return scores
        # The baseline's speakers, put as pairs, so that every model folder is used alike.
        speakers = scores["speaker_logits"].argmax(-1)
        same = speakers[:, :, None] == speakers[:, None, :]
        return {"pair_logits": torch.where(same, _CERTAIN_LOG_ODDS, -_CERTAIN_LOG_ODDS)}

    def embed(self, token_ids: Tensor, owners: Tensor, spans: Tensor) -> Tensor:
        """(batch, utterances, width)."""
        return _pool(self.read(token_ids, owners), spans)

    def read(self, token_ids: Tensor, owners: Tensor) -> Tensor:
        """(batch, tokens, width): the encoder's last layer."""
        inputs = {"input_ids": token_ids}
        if not torch.onnx.is_in_onnx_export():  # an exported network takes one unpadded window
            inputs["attention_mask"] = self._attention_mask(owners)
        if self.alternate_token_types:
            inputs["token_type_ids"] = owners.clamp(min=0) % 2
        states: Tensor = self.encoder(**inputs).last_hidden_state
        return states

    def _attention_mask(self, owners: Tensor) -> Tensor:
        padding = owners == PADDING
        if torch.is_autocast_enabled("cpu") and (
            self.encoder.config.model_type in _TAKES_ADDITIVE_MASK
        ):
            # The encoder's own mask is float32, which widens every attention matrix: a fifth
            # of the training time.
            return padding[:, None, None, :].bfloat16() * -1e4
        return (~padding).long()


def _pool(states: Tensor, spans: Tensor) -> Tensor:
    """The mean and the maximum over each utterance's tokens."""
    real = spans != PADDING
    positions = torch.where(real, spans, spans[:, :, :1])  # repeats leave a maximum as it is
    starts = torch.arange(states.shape[0], device=states.device) * states.shape[1]
    tokens = nn.functional.embedding(positions + starts[:, None, None], states.flatten(0, 1))
    weights = real[..., None].to(tokens.dtype)
    return torch.cat([(tokens * weights).sum(2) / weights.sum(2), tokens.max(2).values], dim=-1)
