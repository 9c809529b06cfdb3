"""`whoagain train` and `whoagain evaluate`."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from whoagain.baselines.settings import PaperSettings
from whoagain.cli import options
from whoagain.cli.console import FAILURE, emit, progress, report, require_train_extra
from whoagain.errors import InputError, UsageError
from whoagain.linking.options import LinkOptions

if TYPE_CHECKING:
    from whoagain.lab.evaluation import Measurement, Scored
    from whoagain.text.model import TextModel


Figures = dict[str, Any]

_HEADINGS = {
    "conversations": "N",
    "accuracy": "ACC",
    "word_accuracy": "By word",
    "ari": "ARI",
    "change_f1": "Change F1",
    "count_within_one": "Count ±1",
    "calibration_error": "ECE",
    "change_calibration_error": "Change ECE",
    "f1": "Pair F1",
    "b_cubed_precision": "B³ precision",
    "b_cubed_recall": "B³ recall",
    "false_link_rate": "False links",
    "equal_error_rate": "EER",
}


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
        Literal["default", "multilingual", "ten-turn", "paper", "paper-baseline"],
        Option(help="The recipe."),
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


def evaluate(
    sets: Annotated[
        list[Path],
        Argument(
            metavar="CORPUS|TABLE...",
            help="Transcripts that name their speakers, or a call table with a speaker column.",
        ),
    ],
    split: Annotated[
        Literal["train", "valid", "test"], Option(help="The part to use, where there are splits.")
    ] = "test",
    segment: Annotated[
        int | None,
        Option(metavar="N", min=2, help="Cut into pieces of N utterances; the paper has 10."),
    ] = None,
    method: Annotated[
        Literal["default", "paper"] | None, Option(help="Measure one method. Default: both.")
    ] = None,
    analysis: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the papers' further tables and figures here."),
    ] = None,
    model: options.Model = None,
    voice_model: options.VoiceModel = None,
    voice_only: options.VoiceOnly = False,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines, not a table.")] = False,
) -> None:
    """Measure `label` or `link` against true speakers."""
    from whoagain.formats.calls import is_call_table
    from whoagain.lab.corpus import corpus_name
    from whoagain.lab.evaluation import measure_all, pooled
    from whoagain.text.model import load_model

    text_model = load_model(model)
    methods = [method] if method else ["paper", "default"]
    measured: list[tuple[str, list[Measurement]]] = []
    linked: list[Figures] = []
    failed = False
    for path in sets:
        try:
            if is_call_table(path):
                settings = LinkOptions(voice_model, voice_only=voice_only)
                linked += _link_figures(path, split, methods, settings, analysis)
                continue
            if analysis:
                require_train_extra("--analysis")
                if not segment or segment > text_model.settings.window_utterances:
                    raise UsageError("--analysis is of short segments; add --segment 10")
            scored = _scored(path, split, segment, text_model)
            measured.append((corpus_name(path), [*measure_all(scored, methods)]))
            if analysis:
                _analyse(path, _scored(path, "valid", segment, text_model), scored, analysis)
        except InputError as error:
            report(f"error: {error}")
            failed = True
    if len(measured) > 1:
        measured.append(("all", pooled([own for _, own in measured])))
    labelled = [{"set": name, **each.figures()} for name, own in measured for each in own]
    _show([rows for rows in (labelled, linked) if rows], as_json)
    if failed:
        raise Exit(FAILURE)


def _scored(corpus: Path, split: str, segment: int | None, model: "TextModel") -> "list[Scored]":
    from whoagain.lab.corpus import corpus_name, read_split, segments
    from whoagain.lab.evaluation import score_all

    whole = read_split(corpus, split)
    transcripts = segments(whole, segment) if segment else whole
    if not transcripts:
        raise InputError(corpus, f"no conversation has {segment} utterances")
    with progress(corpus_name(corpus)) as advance:
        return score_all(transcripts, model, advance)


def _analyse(corpus: Path, valid: "list[Scored]", test: "list[Scored]", folder: Path) -> None:
    from whoagain.lab.analysis import write_analysis
    from whoagain.lab.corpus import corpus_name

    if len(valid) < 2:
        raise InputError(corpus, "the analysis needs two validation segments or more")
    report(f"wrote {write_analysis(folder, corpus_name(corpus), valid, test)}")


def _link_figures(
    table: Path, split: str, methods: Sequence[str], settings: LinkOptions, analysis: Path | None
) -> list[Figures]:
    from whoagain.lab.voice.evaluation import known_calls, labels, link_figures, pair_figures
    from whoagain.linking.pipeline import link_calls

    calls, speakers = zip(*known_calls(table, split), strict=True)
    folder = table.resolve().parent.name
    rows, labelled = [], {}
    for method in methods:
        paper = PaperSettings() if method == "paper" else None
        with progress(f"{folder}, {method}") as advance:
            linking = link_calls(calls, replace(settings, paper=paper), advance)
        labelled[method] = labels(linking.rows, speakers)
        rows.append(
            {"set": f"{folder}/{table.name}", "method": method, "voice_model": linking.voice_model}
            | link_figures(linking.rows, speakers)
            | pair_figures(linking, speakers, calibrated=not paper)
        )
    if analysis:
        from whoagain.lab.voice.evaluation import write_cluster_quality

        report(f"wrote {write_cluster_quality(analysis, f'{folder}-{table.stem}', labelled)}")
    return rows


def _show(tables: list[list[Figures]], as_json: bool) -> None:
    from whoagain.lab.metrics import markdown_table

    if as_json:
        emit("".join(f"{json.dumps(row)}\n" for rows in tables for row in rows))
    else:
        emit("\n".join(markdown_table([*map(_cells, rows)]) for rows in tables))


def _cells(figures: Figures) -> dict[str, str]:
    def cell(key: str, value: object) -> str:
        if isinstance(value, float):
            margin = figures.get(f"{key}_margin")
            return f"{value:.3f}" + (f" ±{margin:.3f}" if margin else "")
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else str(value)

    return {
        _HEADINGS.get(key, key.replace("_", " ").capitalize()): cell(key, value)
        for key, value in figures.items()
        if not key.endswith("_margin")
    }
