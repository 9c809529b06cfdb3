"""The state of a run in one file, replaced whole, so that a kill at any moment can be resumed."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from whoagain.errors import InputError
from whoagain.lab.text.tensors import read_tensors, under, write_tensors
from whoagain.lab.text.trainer import Trainer

CHECKPOINT_FILE = "checkpoint.safetensors"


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
