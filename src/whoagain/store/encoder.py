"""A store has one voice encoder. Find it again, and keep any other out."""

import os
from pathlib import Path

from sqlalchemy import Connection, exists, select

from whoagain.embedding.models import BUILTIN, VoiceModel, calibration_for, load_voice_model
from whoagain.errors import WhoagainError
from whoagain.runtime import hub
from whoagain.scoring.calibration import Calibration
from whoagain.store.db.rows import Settings, read_settings, write_settings
from whoagain.store.db.schema import voiceprints

Choice = str | os.PathLike[str] | None


def chosen(choice: Choice, settings: Settings | None = None) -> str | None:
    """The user's choice, or else the store's own if that is still to be found."""
    if given := choice or os.environ.get("WHOAGAIN_VOICE_MODEL"):
        return os.fspath(given)
    own = settings and settings.voice_model
    return own if own and (own == BUILTIN or Path(own).is_file()) else None


def load(choice: str | None) -> tuple[VoiceModel, str | None]:
    """The model, and what will find it again from any folder."""
    model = load_voice_model(choice or _default())
    return model, BUILTIN if model.name == BUILTIN else choice and str(Path(choice).absolute())


def _default() -> Path:
    """Elsewhere the built-in encoder stands in for one run, but a store would keep it for good."""
    try:
        return hub.fetch(hub.VOICE)
    except hub.DownloadError as error:
        raise WhoagainError(
            f"{error}. A store keeps its encoder, so it takes the weaker built-in one only with "
            "--voice-model builtin"
        ) from error


def calibration_of(settings: Settings) -> Calibration:
    return calibration_for(settings.voice_model)


def check_encoder(settings: Settings, stamp: str) -> None:
    if settings.encoder not in (None, stamp):
        raise WhoagainError(
            f"the store's voiceprints were made by {settings.voice_model or 'CAM++'} "
            f"({settings.encoder}) and cannot be compared with those of {stamp}; give that model "
            "as --voice-model, or change with `whoagain store reembed`"
        )


def adopt(db: Connection, stamp: str, voice_model: str | None) -> None:
    """A store with no voiceprint takes any encoder."""
    settings = read_settings(db)
    if db.scalar(select(exists(voiceprints))):
        check_encoder(settings, stamp)
    if (settings.encoder, settings.voice_model) != (stamp, voice_model):
        write_settings(db, encoder=stamp, voice_model=voice_model)
