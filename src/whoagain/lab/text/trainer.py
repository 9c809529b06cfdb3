"""One optimiser step after another, with validation and a checkpoint that survives a kill."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from whoagain.clustering.spectral import spectral_clusters
from whoagain.errors import InputError
from whoagain.lab.metrics import Score, score
from whoagain.lab.recipes import Recipe
from whoagain.lab.sampling import Window, batch_by_length
from whoagain.lab.text.distillation import Teacher
from whoagain.lab.text.encoders import read_tensors, under, write_tensors
from whoagain.lab.text.loss import (
    act_loss,
    network_inputs,
    run_on_batch,
    run_on_loss,
    speaker_loss,
    true_speakers,
    whole_file_loss,
)
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.text.tokens import WindowEncoder

_MAX_WARMUP_STEPS = 100
_DECAY_SHARE = 0.6
_RUN_ON_WEIGHT = 2.0


_BATCH_TOKENS = 2000


CHECKPOINT_FILE = "checkpoint.safetensors"


class Trainer:
    """Fits a network to batches, on the device that the network is on."""

    def __init__(
        self,
        network: SpeakerNetwork,
        encoder: WindowEncoder,
        recipe: Recipe,
        teacher: Teacher | None = None,
    ) -> None:
        self.network = network
        self.encoder = encoder
        self.recipe = recipe
        self.teacher = teacher
        self.device = next(network.parameters()).device
        self.bfloat16 = has_fast_bfloat16(self.device)
        if self.bfloat16 and self.device.type == "cpu":
            network.encoder.set_attn_implementation("eager")  # the fused one is slower there
        self._rates = (recipe.encoder_learning_rate, recipe.head_learning_rate)
        pretrained = [weight for weight in network.encoder.parameters() if weight.requires_grad]
        new = [
            weight for name, weight in network.named_parameters() if not name.startswith("encoder.")
        ]
        self._weights = pretrained + new
        self._optimizer = torch.optim.AdamW(
            [{"params": pretrained}, {"params": new}],
            eps=recipe.adam_epsilon,
            weight_decay=0.0,
            fused=True,
        )

    def step(self, windows: Sequence[Window], done: int, total: int) -> float:
        """Learn from one batch, after `done` of `total` steps, and return its loss."""
        self.network.train()
        scale = rate_scale(done, total) if self.recipe.scheduled else 1.0
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * scale
        every = self.recipe.run_on_every
        is_run_on = every and done % every == every - 1
        loss = self._run_on_loss(windows) if is_run_on else self._speaker_loss(windows)
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        if self.recipe.max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(self._weights, self.recipe.max_gradient_norm)
        self._optimizer.step()
        return loss.item()

    def embed(self, windows: Sequence[Window]) -> Tensor:
        with self._low_precision():
            vectors = self.network.embed(*network_inputs(windows, self.encoder, self.device))
        return vectors.float()

    def _speaker_loss(self, windows: Sequence[Window]) -> Tensor:
        vectors = self.embed(windows)
        scores = self.network.head(vectors)
        return (
            speaker_loss(scores, true_speakers(windows, self.device), self.recipe)
            + self.recipe.act_weight * act_loss(self.network, vectors, windows)
            + whole_file_loss(scores, windows)
            + (self.teacher.loss(windows, vectors, scores) if self.teacher else 0.0)
        )

    def _run_on_loss(self, windows: Sequence[Window]) -> Tensor:
        assert self.network.boundary_head
        token_ids, targets = run_on_batch(windows, self.encoder, self.device)
        with self._low_precision():
            states = self.network.read(token_ids, torch.zeros_like(token_ids))
        return _RUN_ON_WEIGHT * run_on_loss(self.network.boundary_head(states.float()), targets)

    def _low_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def state(self) -> dict[str, Tensor]:
        """Weights and optimiser moments as plain tensors, so that no pickle is needed."""
        tensors = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        for index, moments in self._optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.network.load_state_dict(under("network", tensors))
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in under("optimizer", tensors).items():
            index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})


def rate_scale(done: int, total: int) -> float:
    """Warm up, hold, then fall in a line to zero."""
    warmup = min(_MAX_WARMUP_STEPS, total / 10)
    return min((done + 1) / warmup, 1.0, (total - done) / (_DECAY_SHARE * total))


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support bfloat16 is emulated, which is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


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


@dataclass
class RunState:
    """`history` has the steps done and the validation score, higher being better, at each check."""

    fingerprint: str
    steps_done: int = 0
    history: list[tuple[int, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def save_checkpoint(folder: Path, state: RunState, trainer: Trainer) -> None:
    tensors = trainer.state() | {
        f"best.{name}": value for name, value in state.best_weights.items()
    }
    about = {
        "fingerprint": state.fingerprint,
        "steps_done": str(state.steps_done),
        "history": json.dumps(state.history),
    }
    write_tensors(folder / CHECKPOINT_FILE, tensors, about)


def resume_or_start(folder: Path, fingerprint: str, trainer: Trainer) -> RunState:
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return RunState(fingerprint)
    tensors, about = read_tensors(path, "delete it to start again")
    if about["fingerprint"] != fingerprint:
        raise InputError(folder, "it holds an unfinished run with other data or options")
    trainer.restore(tensors)
    history = [(steps, score) for steps, score in json.loads(about["history"])]
    return RunState(fingerprint, int(about["steps_done"]), history, under("best", tensors))
