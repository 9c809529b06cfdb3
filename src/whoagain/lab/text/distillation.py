"""Knowledge distillation (Hinton et al., 2015) from the shipped English network.

True speakers are noisy targets, since the words often cannot tell. A teacher's probabilities and
utterance vectors (Romero et al., 2015) carry more per batch, so a new encoder needs fewer batches.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from whoagain.lab.sampling import Window
from whoagain.lab.text.loss import network_inputs
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.text.tokens import WindowEncoder

_VECTOR_WEIGHT = 3.0
_PAIR_WEIGHT = 2.0
_MOVE_WEIGHT = 0.5
_COUNT_WEIGHT = 0.15
_RIDGE = 1e-3  # per utterance


class Teacher:
    """Teaches the windows of the `english` corpora, which are all that it can read."""

    def __init__(
        self, network: SpeakerNetwork, encoder: WindowEncoder, english: Collection[str]
    ) -> None:
        self._network, self._encoder, self._english = network.eval(), encoder, english
        self._device = next(network.parameters()).device

    @torch.no_grad()
    def initialise(
        self, student: SpeakerNetwork, encoder: WindowEncoder, batches: Iterable[Sequence[Window]]
    ) -> None:
        """Copy the heads, and fit the student's projection to their input by ridge regression."""
        assert student.projection
        assert student.boundary_head
        assert self._network.boundary_head
        student.head.load_state_dict(self._network.head.state_dict())
        student.boundary_head.load_state_dict(self._network.boundary_head.state_dict())
        own, wanted = [], []
        for windows in batches:
            own.append(student.embed(*network_inputs(windows, encoder, self._device)))
            wanted.append(self._embed(windows))
        # The first half of a vector is the mean of its tokens, which is linear in them.
        x, y = (torch.cat([v.flatten(0, 1).chunk(2, 1)[0] for v in each]) for each in (own, wanted))
        centred = x - x.mean(0)
        ridge = _RIDGE * len(x) * torch.eye(x.shape[1], device=self._device)
        weight = torch.linalg.solve(centred.T @ centred + ridge, centred.T @ y).T
        student.projection.load_state_dict({"weight": weight, "bias": (y - x @ weight.T).mean(0)})

    def loss(
        self, windows: Sequence[Window], vectors: Tensor, scores: Mapping[str, Tensor]
    ) -> Tensor | float:
        """How far a student's `vectors` and `scores` are from the teacher's."""
        taught = [index for index, window in enumerate(windows) if window.corpus in self._english]
        if not taught:
            return 0.0
        with torch.no_grad():
            wanted_vectors = self._embed([windows[index] for index in taught])
            wanted = self._network.head(wanted_vectors)

        def classes(name: str) -> Tensor:
            own, theirs = scores[name][taught].flatten(0, -2), wanted[name].flatten(0, -2)
            return cross_entropy(own, theirs.softmax(-1))

        size = vectors.shape[1]
        earlier, later = torch.triu_indices(size, size, offset=1, device=self._device)
        pairs = binary_cross_entropy_with_logits(
            scores["pair_logits"][taught][:, earlier, later],
            wanted["pair_logits"][:, earlier, later].sigmoid(),
        )
        spread = wanted_vectors.flatten(0, 1).var(0).mean()
        return (
            _VECTOR_WEIGHT * mse_loss(vectors[taught], wanted_vectors) / spread
            + _PAIR_WEIGHT * pairs
            + _MOVE_WEIGHT * classes("move_logits")
            + _COUNT_WEIGHT * classes("count_logits")
        ) * (len(taught) / len(windows))

    def _embed(self, windows: Sequence[Window]) -> Tensor:
        return self._network.embed(*network_inputs(windows, self._encoder, self._device))
