"""A pretrained encoder, pooling by utterance, and one of three heads that score speakers.

Each head takes (batch, utterances, width) and gives a dictionary that holds some of:

pair_logits: (batch, utterances, utterances), symmetric log odds of "same speaker"
count_logits: (batch, MAX_COUNT), for one speaker, two, and so on
move_logits: (batch, utterances, HISTORIES, MOVES), who speaks next (see `clustering.hmm`)
profiles: (batch, utterances, width), near for one speaker however far apart in a conversation
precisions: (batch, utterances), how much each of those says
speaker_logits: (batch, utterances, MAX_COUNT), over speakers in order of appearance
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from whoagain.clustering.hmm import HISTORIES, HISTORY_CHANGES, MOVES
from whoagain.lab.recipes import Recipe
from whoagain.text.tokens import PADDING

MAX_COUNT = 10
_MAX_DISTANCE = 24
_STATE_WIDTH = 256
_PAIR_WIDTH = 96
_TRIANGLE_WIDTH = 32
_PROFILE_WIDTH = 48


_CERTAIN_LOG_ODDS = 10.0
_TAKES_ADDITIVE_MASK = ("bert", "roberta", "xlm-roberta")


class BilinearHead(nn.Module):
    """Equation 3 of the paper."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, width) / width)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, vectors: Tensor) -> dict[str, Tensor]:
        logits = vectors @ self.weight @ vectors.transpose(1, 2) + self.bias
        return {"pair_logits": _mirror_upper_triangle(logits[..., None])[..., 0]}


class SequenceHead(nn.Module):
    """The paper's baseline, which names each utterance's speaker directly."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.classify = nn.Linear(width, MAX_COUNT)

    def forward(self, vectors: Tensor) -> dict[str, Tensor]:
        return {"speaker_logits": self.classify(vectors)}


class ContextHead(nn.Module):
    """Read the window in order, score each pair, then let the pairs correct one another."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, _STATE_WIDTH), nn.GELU())
        self.read = nn.GRU(
            _STATE_WIDTH, _STATE_WIDTH // 2, num_layers=2, batch_first=True, bidirectional=True
        )
        self.earlier = nn.Linear(_STATE_WIDTH, 2 * _PAIR_WIDTH)
        self.later = nn.Linear(_STATE_WIDTH, 2 * _PAIR_WIDTH)
        self.distance = nn.Embedding(_MAX_DISTANCE, _PAIR_WIDTH)
        nn.init.normal_(self.distance.weight, std=0.3)
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH))
        self.triangles = nn.Sequential(_Triangle(), _Triangle())
        self.score = nn.Sequential(nn.LayerNorm(_PAIR_WIDTH), nn.GELU(), nn.Linear(_PAIR_WIDTH, 1))
        self.count = nn.Sequential(
            nn.Linear(_STATE_WIDTH + 3, 128), nn.GELU(), nn.Linear(128, MAX_COUNT)
        )
        recent_width = (HISTORY_CHANGES + 1) * _PAIR_WIDTH
        self.move = _perceptron(recent_width, 128, HISTORIES * MOVES)
        self.profile = _perceptron(width + _STATE_WIDTH, _STATE_WIDTH, _PROFILE_WIDTH + 1)

    def forward(self, vectors: Tensor) -> dict[str, Tensor]:
        narrow = self.narrow(vectors)
        states = narrow + self.read(narrow)[0]
        earlier = self.earlier(states)[:, :, None].chunk(2, dim=-1)
        later = self.later(states)[:, None, :].chunk(2, dim=-1)
        distances = _offsets(vectors).abs()
        pairs = earlier[0] + later[0] + earlier[1] * later[1]
        pairs = self.mix(pairs + self.distance(distances.clamp(max=_MAX_DISTANCE - 1)))
        pairs = self.triangles(_mirror_upper_triangle(pairs))
        logits = self.score(pairs)[..., 0]
        profiles = self.profile(torch.cat([vectors, states], dim=-1))
        return {
            "pair_logits": logits,
            "count_logits": self._count(states, logits, distances),
            "move_logits": self._moves(pairs),
            "profiles": profiles[..., 1:],
            "precisions": nn.functional.softplus(profiles[..., 0]),
        }

    def _moves(self, pairs: Tensor) -> Tensor:
        back = torch.arange(1, HISTORY_CHANGES + 2, device=pairs.device)
        picks = (_offsets(pairs)[:, None, :] == -back[:, None]).to(pairs.dtype)
        logits: Tensor = self.move((picks @ pairs).flatten(2))
        return logits.reshape(pairs.shape[0], -1, HISTORIES, MOVES)

    def _count(self, states: Tensor, pair_logits: Tensor, distances: Tensor) -> Tensor:
        same = (pair_logits.detach().sigmoid() * (distances > 0)).float()
        # A speaker with n utterances adds 1/n for each of them, so this sum is a soft count.
        soft_count = (1 / (1 + same.sum(2))).sum(1)
        size = torch.ones_like(same[:, 0]).sum(1)
        summary = torch.stack([soft_count, soft_count.log(), size.log()], dim=1)
        logits: Tensor = self.count(torch.cat([states.mean(1), summary], dim=1))
        return logits


class _Triangle(nn.Module):
    """Update pair (i, j) from every (i, k) and (j, k), since "same speaker" is transitive."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_PAIR_WIDTH)
        self.edge = nn.Sequential(nn.Linear(_PAIR_WIDTH, 4 * _TRIANGLE_WIDTH), nn.GLU())
        self.path_norm = nn.LayerNorm(_TRIANGLE_WIDTH)
        self.update = nn.Sequential(
            nn.Linear(_PAIR_WIDTH + _TRIANGLE_WIDTH, _PAIR_WIDTH),
            nn.GELU(),
            nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH),
        )

    def forward(self, pairs: Tensor) -> Tensor:
        normed = self.norm(pairs)
        left, right = self.edge(normed).permute(0, 3, 1, 2).chunk(2, dim=1)
        paths = (left @ right).permute(0, 2, 3, 1)
        paths = self.path_norm(paths + paths.transpose(1, 2))
        change: Tensor = self.update(torch.cat([normed, paths], dim=-1))
        return pairs + change


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(inputs), nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs)
    )


def _offsets(batch: Tensor) -> Tensor:
    """(utterances, utterances): column index less row index."""
    positions = torch.arange(batch.shape[1], device=batch.device)
    return positions[None, :] - positions[:, None]


def _mirror_upper_triangle(pairs: Tensor) -> Tensor:
    return torch.where((_offsets(pairs) >= 0)[..., None], pairs, pairs.transpose(1, 2))


HEADS = {"context": ContextHead, "bilinear": BilinearHead, "sequence": SequenceHead}


class SpeakerNetwork(nn.Module):
    """Inputs are those of `EncodedWindow`, with a batch dimension in front."""

    def __init__(
        self, encoder: PreTrainedModel, recipe: Recipe, acts: Mapping[str, Sequence[str]]
    ) -> None:
        super().__init__()
        width = 2 * encoder.config.hidden_size
        self.encoder = encoder
        # From the encoder's states to the ones that a teacher's heads were trained on.
        self.projection = nn.Linear(width // 2, width // 2) if recipe.distilled else None
        if self.projection:
            nn.init.eye_(self.projection.weight)
            nn.init.zeros_(self.projection.bias)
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
        if recipe.frozen_layers:
            encoder.get_submodule("embeddings").requires_grad_(False)
            for layer in range(recipe.frozen_layers):
                encoder.get_submodule(f"encoder.layer.{layer}").requires_grad_(False)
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
        return self.projection(states) if self.projection else states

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
