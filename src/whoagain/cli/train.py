"""`whoagain train`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from whoagain.cli.console import progress, report, require_train_extra
from whoagain.errors import UsageError


def train(
    corpora: Annotated[
        list[Path],
        Argument(
            metavar="CORPUS...",
            help="Transcripts that name their speakers: a file, a folder of them, or a folder "
            "with train and valid splits.",
        ),
    ],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The model folder to make.")
    ],
    preset: Annotated[
        Literal["default", "ten-turn", "paper", "paper-baseline"], Option(help="The recipe.")
    ] = "default",
    encoder: Annotated[
        str | None,
        Option(metavar="NAME|DIR", help="A BERT-style encoder. Default: the preset's."),
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="DIR|shipped", help="Fine-tune an earlier run's model, or ours."),
    ] = None,
    epochs: Annotated[float, Option(metavar="N", min=0, help="Passes over the data.")] = 3,
    steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Batches to learn from, in place of --epochs.")
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="W,W,...", help="Each corpus's share. Default: the root of its size."),
    ] = None,
    act_weight: Annotated[
        float | None,
        Option(metavar="X", min=0, help="Weight of the dialogue-act loss. Default: 0.1."),
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(metavar="X", min=0, help="The encoder's; the head's keeps in proportion."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="For every random choice.")] = 0,
    device: Annotated[Literal["cpu", "cuda"], Option(help="Where to train.")] = "cpu",
) -> None:
    """Train a text model. Run the same command again to resume it."""
    require_train_extra("training")
    if encoder and start_from:
        raise UsageError("--from brings its own encoder, so leave out --encoder")
    from whoagain.lab.corpus import load_corpora
    from whoagain.lab.recipes import RECIPES
    from whoagain.text.model import SHIPPED_MODEL

    recipe = RECIPES[preset]
    scale = 1 if learning_rate is None else learning_rate / recipe.encoder_learning_rate
    recipe = replace(
        recipe,
        encoder=encoder or recipe.encoder,
        act_weight=recipe.act_weight if act_weight is None else act_weight,
        encoder_learning_rate=scale * recipe.encoder_learning_rate,
        head_learning_rate=scale * recipe.head_learning_rate,
    )
    loaded = load_corpora(corpora, _numbers(weights) if weights else None)

    from whoagain.lab.text import run

    origin = SHIPPED_MODEL if start_from == "shipped" else Path(start_from) if start_from else None
    with progress("steps") as advance:
        run.train(loaded, run.Plan(recipe, epochs, steps, seed, origin, device), output, advance)
    report(f"wrote {output}; use it with: whoagain label --model {output} INPUT")


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[,;:\s]+", text.strip())]
    except ValueError:
        raise UsageError(f"--weights must be numbers such as 3,1,1, not {text!r}") from None
