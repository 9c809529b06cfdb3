"""`whoagain evaluate`."""

import json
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
            measured.append(
                (corpus_name(path), [*measure_all(scored, text_model.settings, methods)])
            )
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
    from whoagain.api import run_method
    from whoagain.lab.voice.evaluation import known_calls, labels, link_figures, pair_figures

    calls, speakers = zip(*known_calls(table, split), strict=True)
    folder = table.resolve().parent.name
    rows, labelled = [], {}
    for method in methods:
        paper = PaperSettings() if method == "paper" else None
        with progress(f"{folder}, {method}") as advance:
            linking = run_method(calls, replace(settings, paper=paper), advance)
        labelled[method] = labels(linking.rows, speakers)
        rows.append(
            {"set": f"{folder}/{table.name}", "method": method, "voice_model": linking.voice_model}
            | link_figures(linking.rows, speakers)
            | pair_figures(linking, speakers, calibrated=not paper)
        )
    if analysis:
        from whoagain.lab.voice.cluster_quality import write_cluster_quality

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
