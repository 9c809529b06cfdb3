"""Where a store is: a SQLite file, or a PostgreSQL URL."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from whoagain.errors import UsageError, WhoagainError

_URL_FORM = "postgresql://USER:PASSWORD@HOST/DATABASE"


@dataclass(frozen=True)
class Location:
    """`name` is safe to print. `file` is None for PostgreSQL."""

    name: str
    url: URL = field(repr=False)
    file: Path | None = None


def locate(store: str | os.PathLike[str]) -> Location:
    text = os.fspath(store).removeprefix("sqlite:///")
    if not text.strip():
        raise UsageError("the store needs the name of a file, or a URL")
    # A `Path` made of a URL has lost one of its slashes.
    if "://" not in text and not text.lower().startswith(("postgres:", "postgresql:")):
        file = Path(text).expanduser()
        return Location(text, URL.create("sqlite", database=str(file.absolute())), file)
    # No message repeats the text: where it cannot be parsed, any part may be the password.
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise UsageError(f"the store's URL cannot be read; its form is {_URL_FORM}") from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise UsageError(f"a store is a file, or a URL of the form {_URL_FORM}")
    if text.count("@") > 1:
        raise UsageError("in the store's URL, write an @ in the user or the password as %40")
    if not find_spec("psycopg"):
        raise WhoagainError(
            'a PostgreSQL store needs the postgres extra: in a checkout, pip install ".[postgres]"'
        )
    shown = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    return Location(shown.render_as_string(), url.set(drivername="postgresql+psycopg"))
