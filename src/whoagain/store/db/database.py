"""Open a SQLite file or a PostgreSQL URL, migrate it, and run transactions on it."""

import os
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from json import JSONDecodeError
from pathlib import Path
from threading import Lock
from time import sleep

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    NullPool,
    column,
    create_engine,
    event,
    inspect,
    make_url,
    select,
    table,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.runtime.files import naming_failures
from whoagain.store.db.rewriting import (
    LOCK_NOT_AVAILABLE,
    lock_timeout,
    rewrite_postgresql,
    rewrite_sqlite,
)

_URL_FORM = "postgresql://USER:PASSWORD@HOST/DATABASE"


VERSION_TABLE = "whoagain_version"
VERSIONS = ("1", "2")
MIGRATIONS = Path(__file__).parent / "migrations"

_alembic_in_use = Lock()  # it keeps its context in a global


WAIT_S = 60.0

_RETRY_S = 0.11  # just above the longest pause of SQLite's busy handler
_WRITERS_LOCK = int.from_bytes(b"whoagain")
_MISSING = "there is no store here; `whoagain link --store` makes one"
_LOCKED = "the store is locked by another process; try again when that has finished"
_FULL = "the disk is full; what was stored before is safe, so make room and run this again"
_READ_ONLY = "the store cannot be written to; check its permissions and its folder's"
_NOT_UPGRADED = "the store is of an earlier version; open it once as the owner of its tables"
_NOT_PERMITTED = "this role or this replica may not do that to the store's tables"
_DAMAGED = "the store is damaged; restore it from a backup"
_EMPTY = "the file is empty; restore the store from a backup, or delete the file to start anew"
# By SQLite's result code, or PostgreSQL's SQLSTATE.
_CAUSES: dict[int | str, str] = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "the disk is full or failing; what was stored before is safe",
    sqlite3.SQLITE_NOTADB: "this file is not a whoagain store",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: "the store cannot be opened; check that it is there, and yours",
    LOCK_NOT_AVAILABLE: _LOCKED,
    "53100": _FULL,
    "42501": _NOT_PERMITTED,
    "25006": _NOT_PERMITTED,  # a read-only transaction
}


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


class _TakenError(InputError):
    """Something is where a new store should go."""


@contextmanager
def new_store(location: Location) -> Iterator[Connection]:
    """The first transaction of a store, which comes to be whole or not at all."""
    with ExitStack() as stack:
        if location.file:
            draft = stack.enter_context(_drafted(location.file))
            location = replace(location, url=location.url.set(database=str(draft)))
        engine = _engine(location, WAIT_S)
        stack.callback(engine.dispose)
        with _naming_failures(location.name), engine.begin() as db:
            if location.file:
                db.exec_driver_sql("BEGIN")
            if inspect(db).get_table_names():
                raise _TakenError(location.name, "the database is not empty")
            upgrade(db)
            yield db


class Database:
    """Any number of threads and processes may share one. Writers take turns."""

    def __init__(
        self, where: str | os.PathLike[str], create: bool = False, wait_s: float = WAIT_S
    ) -> None:
        location = locate(where)
        self.name, self.file = location.name, location.file
        is_new = bool(self.file and _prepare(location, self.file, create))
        self._engine = _engine(location, wait_s)
        self._copy: sqlite3.Connection | None = None
        self._lock_timeout = lock_timeout(wait_s)
        try:
            self.created = self._bring_up_to_date(create) or is_new
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()
        if self._copy:
            self._copy.close()

    def reading(self) -> AbstractContextManager[Connection]:
        """The store as it is at one moment."""
        if self.file:
            return self._transaction("BEGIN")
        snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        return self._transaction(f"{snapshot}; {self._lock_timeout}")

    def writing(self) -> AbstractContextManager[Connection]:
        """All of it is stored, or none."""
        if self.file:
            return self._transaction("BEGIN IMMEDIATE")
        return self._transaction(
            f"{self._lock_timeout}; SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
        )

    def give_way(self) -> None:
        """Between the writes of a long job. SQLite has no queue: those who wait only try again."""
        if self.file:
            sleep(_RETRY_S)

    def scrub(self, patience_s: float) -> str | None:
        """Rewrite the files, so that they keep nothing deleted; or else say what prevents it."""
        with _naming_failures(self.name), self._engine.connect() as db:
            return (rewrite_sqlite if self.file else rewrite_postgresql)(db, patience_s)

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        with _naming_failures(self.name), self._engine.begin() as db:
            db.exec_driver_sql(opening)
            yield db

    def _bring_up_to_date(self, create: bool) -> bool:
        with self.reading() as db:
            version = version_of(db, self.name)
            if self.file and _is_cut_short(db, self.file):
                raise InputError(self.name, _DAMAGED)
        if version == VERSIONS[-1]:
            return False
        if version is None and not create:
            raise InputError(self.name, _MISSING)
        try:
            with self.writing() as db:
                is_new = version_of(db, self.name) is None
                if is_new and self.file:
                    with naming_failures(self.file):
                        self.file.chmod(0o600)
                upgrade(db)
        except InputError as error:
            if version is None or error.cause not in (_READ_ONLY, _NOT_PERMITTED):
                raise
            if not self.file:
                raise InputError(self.name, _NOT_UPGRADED) from None
            self._read_upgraded_copy()
            return False
        return is_new

    def _read_upgraded_copy(self) -> None:
        """Of a file that cannot be written to. The copy is in memory, and refuses writes too."""
        address = f"file:/{secrets.token_hex(8)}?vfs=memdb"
        self._copy = sqlite3.connect(address, uri=True, check_same_thread=False)
        with _naming_failures(self.name), self._engine.connect() as db:
            db.exec_driver_sql("VACUUM INTO ?", (address,))
        self._engine = _sqlite(address, WAIT_S)
        with self.writing() as db:
            upgrade(db)
        self._engine = _sqlite(f"{address}&mode=ro", WAIT_S)


@contextmanager
def _naming_failures(name: str) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        cause = _CAUSES.get(code or getattr(error.orig, "sqlstate", ""))
        # Only the first line, and no chain: the rest can quote a row.
        raise InputError(name, cause or str(error.orig).partition("\n")[0]) from None
    except JSONDecodeError:
        raise InputError(name, _DAMAGED) from None


def _is_cut_short(db: Connection, file: Path) -> bool:
    """SQLite notices a missing page, but fills up part of one with zeros."""
    page_bytes: int = db.exec_driver_sql("PRAGMA page_size").scalar_one()
    log = Path(f"{file.resolve()}-wal")  # which may hold the page whole
    with naming_failures(file):
        return bool(file.stat().st_size % page_bytes) and not (log.exists() and log.stat().st_size)


def _prepare(location: Location, file: Path, create: bool) -> bool:
    """Whether it made the store. No run leaves an empty file, so one has lost its content."""
    with naming_failures(file):
        if not file.exists():
            if not create:
                raise InputError(file, _MISSING)
            with suppress(_TakenError):  # by another process, just now
                with new_store(location):
                    pass
                return True
        if not file.is_file():
            raise InputError(file, "a store is a file, and this is a folder or a device")
        if (size := file.stat().st_size) < 2:  # SQLite takes one byte for none
            raise InputError(file, _CAUSES[sqlite3.SQLITE_NOTADB] if size else _EMPTY)
    return False


@contextmanager
def _drafted(file: Path) -> Iterator[Path]:
    """A file that takes the name `file` once it is complete, unless that is taken."""
    taken = _TakenError(file, "it exists already, and is not overwritten")
    target = Path(os.path.realpath(file))
    draft = target.with_name(f".whoagain-{secrets.token_hex(6)}.tmp")
    with naming_failures(file):
        logs = [log for end in ("-journal", "-wal") if (log := Path(f"{target}{end}")).exists()]
        if target.exists():
            raise taken
        if logs:  # SQLite would play it into the new store
            raise InputError(logs[0], "its store is gone; put the store back, or delete this file")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600)  # SQLite gives its journal the same mode
        try:
            yield draft
            try:
                target.hardlink_to(draft)  # unlike a rename, it never replaces a file
            except OSError:
                if target.exists():
                    raise taken from None
                draft.rename(target)  # a file system without hard links
        finally:
            draft.unlink(missing_ok=True)


def _engine(location: Location, wait_s: float) -> Engine:
    if location.file:
        uri = Path(location.url.database or "").as_uri()
        # A Windows share has its server where a URI has its host, which SQLite refuses.
        return _sqlite(f"{re.sub('^file://(?!/)', 'file:////', uri)}?mode=rw", wait_s)
    return _postgresql(location)


def _sqlite(address: str, wait_s: float) -> Engine:
    """With a rollback journal by default: a write-ahead log keeps copies of what is erased."""
    engine = create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(address, timeout=wait_s, isolation_level=None, uri=True),
        poolclass=NullPool,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _postgresql(location: Location) -> Engine:
    """With no start-up option and no prepared statement, neither of which PgBouncer passes on."""
    return create_engine(
        location.url,
        connect_args={
            "prepare_threshold": None,
            "connect_timeout": location.url.query.get("connect_timeout", 10),
            "client_encoding": "utf8",
        },
        max_overflow=-1,
        pool_pre_ping=True,
        hide_parameters=True,
    )
