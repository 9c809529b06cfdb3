"""Tell a store from any other database, and bring an old one up to date."""

from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, column, inspect, select, table

from whoagain.errors import InputError

VERSION_TABLE = "whoagain_version"
VERSIONS = ("1",)
MIGRATIONS = Path(__file__).parent / "migrations"

_alembic_in_use = Lock()  # it keeps its context in a global


def version_of(db: Connection, name: str) -> str | None:
    """None for an empty database."""
    tables = inspect(db).get_table_names()
    if not tables:
        return None
    if VERSION_TABLE not in tables:
        raise InputError(name, "this database holds other tables, and is not a whoagain store")
    version = str(db.scalar(select(table(VERSION_TABLE, column("version_num")))))
    if version not in VERSIONS:
        raise InputError(
            name,
            f"the store is of version {version}, and this whoagain reads up to version "
            f"{VERSIONS[-1]}; upgrade whoagain",
        )
    return version


def upgrade(db: Connection, version: str = "head") -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _alembic_in_use:
        command.upgrade(config, version)
