"""A file behind an fsspec URL, such as `s3://calls/a.wav`, as a path that can only be read."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from shutil import copyfileobj
from time import time
from typing import IO, TYPE_CHECKING, Any, Self

from whoagain.errors import UsageError
from whoagain.runtime.credentials import without_credentials

_SCHEME = re.compile(r"[a-z][a-z0-9]+:")  # a single letter is a drive
# Stands for the empty name between two slashes, which `Path` would drop. No text holds it.
_EMPTY = "\ufdd0"
_MODIFIED = ("mtime", "LastModified", "last_modified")

if TYPE_CHECKING:
    LocalPath = Path
else:
    LocalPath = type(Path())  # Python 3.11 cannot subclass `Path` itself


def located(given: str | os.PathLike[str]) -> Path:
    """A path, or a `Url` if that is what the user gave, even after a folder was put before it.

    No other path is ever fetched, whatever it looks like.
    """
    path = given if isinstance(given, Path) else Path(given)
    starts = [n for n, part in enumerate(path.parts[:-1]) if _SCHEME.fullmatch(part)]
    if not starts or os.path.lexists(Path(*path.parts[: starts[-1] + 1])):
        return path
    if isinstance(given, str) and starts == [0] and path.parts[0] != "file:":
        return Url(path.parts[0], *_names(given.partition(":")[2]))
    return Url(*path.parts[starts[-1] :])


def _names(text: str) -> list[str]:
    """To a web server or a bucket, `a//b` is not `a/b`. A query may also end in a slash."""
    text = text.lstrip("/") if "?" in text else text.strip("/")
    return [name or _EMPTY for name in text.split("/")] if text else []


def local(given: str | os.PathLike[str]) -> Path:
    if isinstance(path := located(given), Url):
        raise UsageError(f"results are written to a path, not to the URL {path}")
    return path


def real_name(path: Path) -> str:
    """The same for a file under any of its names, and from any working directory.

    Stores hold hashes of it, so a URL's doubled slashes stay as the first release had them: single.
    """
    if isinstance(path, Url):
        return str(Url(*(part for part in path.parts if part != _EMPTY)))
    return os.path.realpath(path)


def public_path(path: Path) -> Path:
    """As it may be stored."""
    return located(without_credentials(str(path))) if isinstance(path, Url) else path


def is_other_file(path: Path, than: Path) -> bool:
    """Whether there is a file at `path` that is not the one at `than`."""
    if not (path.exists() if isinstance(path, Url) else os.access(path, os.F_OK)):
        return False
    if isinstance(path, Url) or isinstance(than, Url):
        return real_name(public_path(path)) != real_name(public_path(than))
    return not path.samefile(than)


class Url(LocalPath):
    """Its parents and its children are URLs too. Failures are the usual `OSError`s."""

    def __str__(self) -> str:
        if not (self.parts and _SCHEME.fullmatch(self.parts[0])):
            return "/".join(self.parts).replace(_EMPTY, "")  # a name, from `relative_to`
        scheme, *names = self.parts
        return f"{scheme}//{'/' * (scheme == 'file:')}{'/'.join(names)}".replace(_EMPTY, "")

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    def open(self, mode: str = "rb", *_: Any, **__: Any) -> Any:
        if mode != "rb":
            raise PermissionError(errno.EROFS, "a URL is only read")
        with self._system() as (system, name):
            return system.open(name, "rb")

    def fetch(self, copy: IO[bytes]) -> None:
        with self._system() as (system, name), system.open(name, "rb") as file:
            copyfileobj(file, copy)
        copy.flush()

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        with self._system() as (system, name):
            found = system.info(name)
        kind = stat.S_IFDIR if found["type"] == "directory" else stat.S_IFREG
        modified = next(filter(None, map(found.get, _MODIFIED)), None)
        modified = modified.timestamp() if isinstance(modified, datetime) else modified
        modified_s = modified if isinstance(modified, int | float) else time()
        fields = (kind, 0, 0, 1, 0, 0, found["size"] or 0, *[int(modified_s)] * 3)
        return os.stat_result(fields, {"st_mtime_ns": int(modified_s * 1e9)})

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._mode())

    def is_dir(self) -> bool:
        return stat.S_ISDIR(self._mode())

    def is_file(self) -> bool:
        return stat.S_ISREG(self._mode())

    def files(self, pattern: str) -> list[Self]:
        with self._system() as (system, name):
            found = system.glob(f"{name}/{pattern}", detail=True)
        names = (key for key, each in found.items() if each["type"] != "directory")
        return [self.joinpath(*_names(each.removeprefix(name))) for each in names]

    def _mode(self) -> int:
        try:
            return self.stat().st_mode
        except OSError:
            return 0  # reading it will say why

    @contextmanager
    def _system(self) -> Iterator[tuple[Any, str]]:
        from fsspec import url_to_fs

        try:
            system, name = url_to_fs(str(self))
            # Programs that join a folder and a name also double a slash by mistake.
            if _EMPTY in self.parts and not system.exists(name):
                system, name = url_to_fs(real_name(self))
            yield system, name
        except FileNotFoundError as error:
            raise FileNotFoundError(errno.ENOENT, "not found, or out of reach") from error
        except Exception as error:  # each kind of store has errors of its own
            cause = without_credentials(str(error)) or type(error).__name__
            raise OSError(errno.EIO, cause) from error
