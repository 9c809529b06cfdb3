"""`whoagain evaluate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import FAILURE, emit, progress, report
from whoagain.errors import InputError

Figures = dict[str, Any]

_HEADINGS = {"accuracy": "ACC", "ari": "ARI", "change_f1": "Change F1", "f1": "Pair F1"}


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
    model: options.Model = None,
    voice_model: options.VoiceModel = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines, not a table.")] = False,
) -> None:
    """Measure `label` or `link` against true speakers."""
    from whoagain.lab.tables import markdown_table

    rows: list[Figures] = []
    failed = False
    for path in sets:
        try:
            if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
                rows.append(_link_figures(path, split, voice_model))
            else:
                rows.extend(_label_figures(path, split, segment, model))
        except InputError as error:
            report(f"error: {error}")
            failed = True
    if as_json:
        emit("".join(f"{json.dumps(row)}\n" for row in rows))
    elif rows:
        emit(markdown_table([_cells(row) for row in rows]))
    if failed:
        raise Exit(FAILURE)


def _label_figures(
    corpus: Path, split: str, segment: int | None, folder: Path | None
) -> Iterator[Figures]:
    from whoagain.lab.corpus import corpus_name, read_split, segments
    from whoagain.lab.evaluation import measure_all
    from whoagain.lab.scored import score_all
    from whoagain.signals.words.model import SHIPPED_MODEL, TextModel

    model = TextModel(folder or SHIPPED_MODEL)
    whole = read_split(corpus, split)
    transcripts = segments(whole, segment) if segment else whole
    if not transcripts:
        raise InputError(corpus, f"no conversation has {segment} utterances")
    with progress(corpus_name(corpus)) as advance:
        scored = score_all(transcripts, model, advance)
    for measurement in measure_all(scored, model.settings):
        yield {"set": corpus_name(corpus), **measurement.figures()}


def _link_figures(table: Path, split: str, voice_model: str | None) -> Figures:
    from whoagain.callers.api import link
    from whoagain.lab.voice.evaluation import known_calls, link_figures

    calls, speakers = zip(*known_calls(table, split), strict=True)
    name = f"{table.resolve().parent.name}/{table.name}"
    with progress(name) as advance:
        result = link(calls, voice_model=voice_model, progress=advance)
    return {"set": name, "voice_model": result.voice_model, **link_figures(result.calls, speakers)}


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
