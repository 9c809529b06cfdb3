"""One training run, from corpora to a model folder."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from time import monotonic

import torch

from whoagain.errors import InputError, UsageError
from whoagain.lab.corpus import Corpus, segments
from whoagain.lab.evaluation import Scored, score_all
from whoagain.lab.metrics import Score, markdown_table
from whoagain.lab.recipes import DEFAULT, Recipe
from whoagain.lab.sampling import Window, batches, steps_per_epoch
from whoagain.lab.text.distillation import Teacher
from whoagain.lab.text.encoders import from_earlier_run, from_pretrained, from_shipped, save_weights
from whoagain.lab.text.export import export_onnx
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.lab.text.trainer import (
    CHECKPOINT_FILE,
    Trainer,
    resume_or_start,
    save_checkpoint,
    validate,
)
from whoagain.lab.tuning import longer_pieces, tuned, validation_segments
from whoagain.records import Progress
from whoagain.runtime.files import check_writable, write_bytes
from whoagain.text.language import looks_foreign
from whoagain.text.model import (
    NETWORK_FILE,
    SHIPPED_MODEL,
    TOKENIZER_FILE,
    ModelSettings,
    TextModel,
)

_PROJECTION_BATCHES = 40
_CHECKS = 6
_MIN_STEPS_BETWEEN_CHECKS = 100
_CHECK_SEGMENTS = 300
_TUNING_SEGMENTS = 1200
_TUNING_UTTERANCES = 500
_CHECKPOINT_INTERVAL_S = 120
_MAX_FOREIGN_SHARE = 0.1  # of an English corpus's conversations


CARD_FILE = "README.md"

_CARD = """\
# A whoagain text model

It scores whether two utterances of a conversation have one speaker. Use it with
`whoagain label --model`.

Trained from {origin}.

{table}
Figures are for a sample of ten-turn validation segments, with the count of speakers given. The
same data chose the weights, so measure on a test set with `whoagain evaluate`.

The terms of the encoder and of the corpora may apply to these weights, which can retain words of
the training text.
"""


_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """`steps` overrides `epochs`. `start_from` is the model folder of an earlier run."""

    recipe: Recipe
    epochs: float = 3
    steps: int | None = None
    seed: int = 0
    start_from: Path | None = None
    device: str = "cpu"


def train(
    corpora: Sequence[Corpus], plan: Plan, folder: Path, progress: Progress | None = None
) -> None:
    """Write a model to `folder`, going on from its checkpoint if the same run was cut short."""
    _check(corpora, plan, folder)
    torch.manual_seed(plan.seed)
    acts = {corpus.name: corpus.acts for corpus in corpora}
    if plan.start_from == SHIPPED_MODEL:
        network, encoder = from_shipped(plan.recipe, acts)
    elif plan.start_from:
        network, encoder = from_earlier_run(plan.start_from, plan.recipe, acts)
    else:
        network, encoder = from_pretrained(plan.recipe, acts)
    teacher = _teacher(network, corpora, plan)
    trainer = Trainer(network.to(plan.device), encoder, plan.recipe, teacher)
    if teacher and not plan.start_from:
        first = islice(batches(_english(corpora), plan.recipe, plan.seed), _PROJECTION_BATCHES)
        teacher.initialise(network, encoder, first)
    steps = plan.steps or max(1, round(plan.epochs * steps_per_epoch(corpora, plan.recipe)))

    _fit(trainer, corpora, plan, steps, folder, progress)
    _logger.info("exporting, and tuning on the validation data")
    _write_model(trainer, corpora, plan, steps, folder)
    (folder / CHECKPOINT_FILE).unlink()


def _teacher(student: SpeakerNetwork, corpora: Sequence[Corpus], plan: Plan) -> Teacher | None:
    english = {corpus.name for corpus in _english(corpora)}
    if not (plan.recipe.distilled and english):
        return None
    network, encoder = from_shipped(DEFAULT, {})
    if (width := network.encoder.config.hidden_size) != student.encoder.config.hidden_size:
        raise UsageError(f"this preset needs an encoder that is {width} wide, like its teacher")
    return Teacher(network.to(plan.device), encoder, english)


def _english(corpora: Sequence[Corpus]) -> list[Corpus]:
    def foreign_share(corpus: Corpus) -> float:
        return fmean(looks_foreign(row.text for row in talk.utterances) for talk in corpus.train)

    return [corpus for corpus in corpora if foreign_share(corpus) <= _MAX_FOREIGN_SHARE]


def fingerprint(corpora: Sequence[Corpus], plan: Plan) -> str:
    """Tells runs apart. Length and device are left out, so that they can change on resuming."""
    digest = hashlib.sha256(repr((plan.recipe, plan.seed, plan.start_from)).encode())
    for corpus in corpora:
        rows = [(row.speaker, row.text) for talk in corpus.train for row in talk.utterances]
        digest.update(repr((corpus.weight, corpus.acts, rows)).encode())
    return digest.hexdigest()


def _check(corpora: Sequence[Corpus], plan: Plan, folder: Path) -> None:
    if plan.device != "cpu" and not torch.cuda.is_available():
        raise UsageError("--device cuda: this PyTorch finds no CUDA device")
    size = plan.recipe.window_sizes[0]
    for corpus in corpora:
        if not plan.recipe.recut and not segments(corpus.train, size):
            raise InputError(corpus.name, f"this preset needs conversations of {size} utterances")
    visible = folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir())
    if visible and not (folder / CHECKPOINT_FILE).exists():
        raise UsageError(f"{folder} is not empty; give a new folder for the model")
    check_writable(folder / CHECKPOINT_FILE)


def _fit(
    trainer: Trainer,
    corpora: Sequence[Corpus],
    plan: Plan,
    steps: int,
    folder: Path,
    progress: Progress | None,
) -> None:
    """Leave the network with the weights that did best on validation."""
    state = resume_or_start(folder, fingerprint(corpora, plan), trainer)
    if state.steps_done:
        _logger.info("resuming after step %d of %d", state.steps_done, steps)
    held_out = [
        Window(name, number, piece.utterances)
        for name, pieces in validation_segments(corpora, _CHECK_SEGMENTS).items()
        for number, piece in enumerate(pieces)
    ]
    check_every = max(-(-steps // _CHECKS), _MIN_STEPS_BETWEEN_CHECKS)
    saved_at = monotonic()
    for batch in islice(batches(corpora, plan.recipe, plan.seed), state.steps_done, steps):
        torch.manual_seed(hash((plan.seed, state.steps_done)))  # the same dropout on resuming
        trainer.step(batch, state.steps_done, steps)
        state.steps_done += 1
        is_check = state.steps_done % check_every == 0 or state.steps_done == steps
        if is_check:
            result = validate(trainer, held_out)
            _logger.info(
                "step %d: validation %s %.4f", state.steps_done, plan.recipe.select_by, abs(result)
            )
            if all(result > earlier for _, earlier in state.history):
                weights = trainer.network.state_dict()
                state.best_weights = {name: value.clone() for name, value in weights.items()}
            state.history.append((state.steps_done, result))
        if is_check or monotonic() - saved_at > _CHECKPOINT_INTERVAL_S:
            save_checkpoint(folder, state, trainer)
            saved_at = monotonic()
        if progress:
            progress(state.steps_done, steps)
    if state.best_weights:
        trainer.network.load_state_dict(state.best_weights)


def _write_model(
    trainer: Trainer, corpora: Sequence[Corpus], plan: Plan, steps: int, folder: Path
) -> None:
    save_weights(trainer.network, plan.recipe, folder)
    export_onnx(trainer.network, trainer.encoder, folder / NETWORK_FILE)
    write_bytes(folder / TOKENIZER_FILE, trainer.encoder.tokenizer.to_str().encode())
    window = max(plan.recipe.window_sizes)
    # Only a multilingual encoder is distilled, and it stays so when it learns from English.
    english = not trainer.network.projection and len(_english(corpora)) == len(corpora)
    untuned = ModelSettings(trainer.encoder.layout, window, english)
    model = TextModel(folder, untuned)
    short = {
        name: score_all(pieces, model)
        for name, pieces in validation_segments(corpora, _TUNING_SEGMENTS).items()
    }
    long = score_all(list(longer_pieces(corpora, _TUNING_UTTERANCES)), model)
    origin = plan.start_from.resolve().name if plan.start_from else plan.recipe.encoder
    write_card(
        folder,
        f"`{origin}`, {plan.recipe.name} preset, {steps:,} steps, seed {plan.seed}",
        corpora,
        short,
    )
    # Written last: until it exists, the folder does not open as a model.
    tuned(untuned, [each for scored in short.values() for each in scored], long).save(folder)


def write_card(
    folder: Path, origin: str, corpora: Sequence[Corpus], valid: Mapping[str, Sequence[Scored]]
) -> None:
    total_weight = sum(corpus.weight for corpus in corpora)
    rows = []
    for corpus in corpora:
        measured = sum(
            (each.judge(each.decoded(True).labels) for each in valid[corpus.name]), Score()
        )
        rows.append(
            {
                "Corpus": corpus.name,
                "Training utterances": f"{sum(len(talk.utterances) for talk in corpus.train):,}",
                "Share": f"{corpus.weight / total_weight:.0%}",
                "Segments": str(measured.conversations),
                "ACC": f"{measured.accuracy:.3f}",
                "ARI": f"{measured.ari:.3f}",
            }
        )
    card = _CARD.format(origin=origin, table=markdown_table(rows))
    write_bytes(folder / CARD_FILE, card.encode())
