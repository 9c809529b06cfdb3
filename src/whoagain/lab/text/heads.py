"""Three ways to get from utterance vectors to speakers.

Each head takes (batch, utterances, width) and gives a dictionary that holds some of:

pair_logits: (batch, utterances, utterances), symmetric log odds of "same speaker"
count_logits: (batch, MAX_COUNT), for one speaker, two, and so on
move_logits: (batch, utterances, HISTORIES, MOVES), who speaks next (see `cluster.turns`)
profiles: (batch, utterances, width), near for one speaker however far apart in a conversation
precisions: (batch, utterances), how much each of those says
speaker_logits: (batch, utterances, MAX_COUNT), over speakers in order of appearance
"""

import torch
from torch import Tensor, nn

from whoagain.cluster.turns import HISTORIES, HISTORY_CHANGES, MOVES

MAX_COUNT = 10
_MAX_DISTANCE = 24
_STATE_WIDTH = 256
_PAIR_WIDTH = 96
_TRIANGLE_WIDTH = 32
_PROFILE_WIDTH = 48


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
