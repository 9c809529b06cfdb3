"""What a store knows about itself."""

from dataclasses import dataclass, field, fields
from time import time

from sqlalchemy import Connection, delete, insert, select

from whoagain.store.schema import settings

HOUR_S = 3600
DAY_S = 24 * HOUR_S


@dataclass(frozen=True)
class Settings:
    """`secret` keys the hashes. `encoder` is the stamp of the voiceprints in use.

    `voice_model` finds that encoder again: a path, `builtin`, or nothing for the default.
    `revision` rises with every change to calls or callers, and `era` with every link or erasure.
    `link_due` and `scrub_due` are work that the next run finishes if this one is killed.
    """

    secret: str = field(repr=False)
    encoder: str | None = None
    voice_model: str | None = None
    false_link_rate: float | None = None
    voice_only: bool = False
    retention_days: int | None = None
    lawful_basis: str | None = None
    legal_hold: bool = False
    revision: int = 0
    era: int = 0
    link_due: bool = False
    scrub_due: bool = False

    @property
    def oldest_allowed_s(self) -> float | None:
        """It moves by the hour, since each erasure rewrites the database."""
        if self.retention_days is None:
            return None
        return (time() // HOUR_S + 1) * HOUR_S - self.retention_days * DAY_S


def read_settings(db: Connection) -> Settings:
    known = {each.name for each in fields(Settings)}
    return Settings(
        **{name: value for name, value in db.execute(select(settings)) if name in known}
    )


def write_settings(db: Connection, **values: object) -> None:
    db.execute(delete(settings).where(settings.c.name.in_(values)))
    if rows := [{"name": name, "value": v} for name, v in values.items() if v is not None]:
        db.execute(insert(settings), rows)


def mark_changed(db: Connection, new_era: bool = False, **values: object) -> None:
    before = read_settings(db)
    write_settings(db, revision=before.revision + 1, era=before.era + new_era, **values)
