"""Named ways to train the text model."""

from dataclasses import dataclass, field, replace
from typing import Literal

Head = Literal["context", "bilinear", "sequence"]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how a network is built and fitted, apart from data and length."""

    name: str
    encoder: str
    head: Head
    # Sizes are drawn evenly from this tuple, so a repeated size is drawn more often.
    window_sizes: tuple[int, ...]
    max_utterance_tokens: int
    max_window_tokens: int
    # Cut windows anew on each pass; otherwise they are fixed segments.
    recut: bool
    # Rewrite some rows in the styles that real files have.
    restyle: bool
    # Fill batches to this many tokens with windows of like length; None batches by corpus weight.
    batch_tokens: int | None
    # Every so many batches lose their row breaks, which the network learns to find again.
    run_on_every: int | None
    alternate_token_types: bool
    freeze_word_embeddings: bool
    dropout: bool
    encoder_learning_rate: float
    head_learning_rate: float
    adam_epsilon: float
    # Warm up, hold, then decay to zero; otherwise a constant rate.
    scheduled: bool
    max_gradient_norm: float | None
    act_weight: float
    # A pair d utterances apart weighs d ** -distance_discount in the loss.
    distance_discount: float
    select_by: Literal["loss", "accuracy"]
    # The rest stay out of `repr`, by which a checkpoint of any release knows its run.
    # Keep this many of the encoder's word pieces, with two bits a value.
    vocabulary: int | None = field(default=None, repr=False)
    # The lowest layers and the embeddings under them stay as they were pretrained.
    frozen_layers: int = field(default=0, repr=False)
    # Start from the shipped English model's head, and learn from that model's answers too.
    distilled: bool = field(default=False, repr=False)


DEFAULT = Recipe(
    name="default",
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    head="context",
    window_sizes=(4, 7, 10, 10, 10, 10, 10, 13, 16, 20, 24, 24),
    max_utterance_tokens=26,
    max_window_tokens=400,
    recut=True,
    restyle=True,
    batch_tokens=1500,
    run_on_every=14,
    alternate_token_types=True,
    freeze_word_embeddings=True,
    dropout=False,
    encoder_learning_rate=1.5e-4,
    head_learning_rate=1e-3,
    adam_epsilon=1e-6,
    scheduled=True,
    max_gradient_norm=1.0,
    act_weight=0.1,
    distance_discount=0.5,
    select_by="loss",
)

# Frozen lower layers keep the languages aligned while the upper ones learn, mostly from English
# (Wu and Dredze, 2019). The vocabulary is what fits in a 40 MB file.
MULTILINGUAL = replace(
    DEFAULT,
    name="multilingual",
    encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    batch_tokens=1000,
    run_on_every=10,
    encoder_learning_rate=2e-4,
    head_learning_rate=3e-4,
    vocabulary=118_000,
    frozen_layers=4,
    distilled=True,
)

# Our method on the paper's task, which has only clean segments of ten turns.
TEN_TURN = replace(DEFAULT, name="ten-turn", window_sizes=(10,), restyle=False, run_on_every=None)

# Sections 3 and 4.3 of the paper, with the act weight that it chose for MRDA.
PAPER = Recipe(
    name="paper",
    encoder="google-bert/bert-base-uncased",
    head="bilinear",
    window_sizes=(10,),
    max_utterance_tokens=512,
    max_window_tokens=512,
    recut=False,
    restyle=False,
    batch_tokens=None,
    run_on_every=None,
    alternate_token_types=False,
    freeze_word_embeddings=False,
    dropout=True,
    encoder_learning_rate=2e-5,
    head_learning_rate=2e-5,
    adam_epsilon=1e-6,
    scheduled=False,
    max_gradient_norm=None,
    act_weight=0.1,
    distance_discount=0.0,
    select_by="accuracy",
)

# Section 4.4: a softmax over speakers in order of appearance replaces the pair scores.
PAPER_BASELINE = replace(PAPER, name="paper-baseline", head="sequence")

RECIPES = {
    recipe.name: recipe for recipe in (DEFAULT, MULTILINGUAL, TEN_TURN, PAPER, PAPER_BASELINE)
}
