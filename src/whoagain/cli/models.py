"""`whoagain models` and `whoagain clear-cache`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from typer import Exit, Typer

from whoagain.cli import options
from whoagain.cli.console import FAILURE, columns, counted, emit_lines, report
from whoagain.errors import WhoagainError

if TYPE_CHECKING:
    from whoagain.asr.models import AsrModel

app = Typer(help="Download the models, for a machine that goes offline.", no_args_is_help=True)


class _Model(NamedTuple):
    job: str
    name: str
    find: Callable[[], Path | None]
    fetch: Callable[[], Path]


@app.command()
def fetch(asr_model: options.AsrModel = None) -> None:
    """Download every model that is not on this machine yet."""
    failed = False
    for model in _models(asr_model):
        try:
            emit_lines([f"{model.job}: {model.fetch()}"])
        except WhoagainError as error:
            report(f"error: {error}")
            failed = True
    if failed:
        raise Exit(FAILURE)


@app.command("list")
def list_models(asr_model: options.AsrModel = None) -> None:
    """Show which models are on this machine, and where. It needs no network."""
    from whoagain.asr.models import AsrModel
    from whoagain.runtime import hub

    models = _models(asr_model)
    others = (_recogniser(AsrModel(name)) for name in hub.WHISPER if name != models[-1].name)
    models += [each._replace(job="(not in use)") for each in others if each.find()]
    emit_lines(columns(("job", "model", "size", "path"), map(_row, models)))


def clear_cache() -> None:
    """Erase the transcriptions that `label` has kept. The models stay."""
    from whoagain.asr import cache

    report(f"erased {counted(cache.clear(), 'transcription')} in {cache.folder()}")


def _models(asr_model: str | None) -> list[_Model]:
    """Those that `label RECORDING` would use."""
    from whoagain.asr.models import AsrModel
    from whoagain.embedding.models import is_builtin
    from whoagain.runtime import hub

    files = {"segmentation": hub.SEGMENTATION, "voice": hub.VOICE}
    files = {
        job: file
        for job, file in files.items()
        if not is_builtin(os.environ.get(str(file.variable), ""))
    }
    models = [
        _Model(job, file.repository, partial(hub.cached, file), partial(hub.fetch, file))
        for job, file in files.items()
    ]
    return [*models, _recogniser(AsrModel.named(asr_model))]


def _recogniser(model: "AsrModel") -> _Model:
    return _Model("recognition", str(model.source), model.ready, model.fetch)


def _row(model: _Model) -> tuple[str, str, str, str]:
    try:
        path = model.find()
    except WhoagainError as error:
        return model.job, model.name, "", str(error)
    if path is None:
        return model.job, model.name, "", "not fetched"
    size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    return model.job, model.name, f"{size / 1e6:,.0f} MB", str(path)
