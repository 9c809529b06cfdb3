"""Read a user's file with clear errors, and write one so that nothing is ever lost."""

import gzip
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from charset_normalizer import from_bytes

from whoagain.errors import InputError, UsageError
from whoagain.runtime.paths import Url

MAX_TEXT_BYTES = 256 * 2**20

# What transcripts and tables are saved in. The detector's full list has rarities, such as
# EBCDIC, that win on short files.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
]


@dataclass(frozen=True)
class TextFile:
    """A file's text, with the encoding that turns it back into the same bytes."""

    text: str
    encoding: str = "utf-8"

    @property
    def content(self) -> bytes:
        return self.text.encode(self.encoding, errors="backslashreplace")


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turn an error of the operating system into one that names `path`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(path, cause[:1].lower() + cause[1:]) from error


def read_bytes(path: Path) -> bytes:
    """Read a transcript or a table, through gzip if its name ends in `.gz`."""
    with naming_failures(path), path.open("rb") as file:
        return within_limit(read_unpacked(file, path, MAX_TEXT_BYTES + 1), path)


def read_unpacked(file: BinaryIO, source: Path, size: int) -> bytes:
    """At most `size` bytes, so that a small archive cannot fill the memory."""
    plain = gzip.GzipFile(fileobj=file) if source.suffix.lower() == ".gz" else file
    try:
        return plain.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(source, "the gzip data is truncated or damaged") from error


def within_limit(content: bytes, source: Path) -> bytes:
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(source, f"larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    return content


def decode_text(content: bytes, source: Path, encoding: str | None = None) -> TextFile:
    if encoding is None:
        matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.6)
        # They come best first, but bytes are hardly ever valid UTF-8 by accident.
        match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
        if match is None:
            raise InputError(source, "not a text file (if it is one, name its --encoding)")
        encoding = "utf-8" if match.encoding == "ascii" else match.encoding
    try:
        text = content.decode(encoding)
    except LookupError as error:
        raise UsageError(f"unknown encoding {encoding!r}") from error
    except UnicodeError as error:
        raise InputError(source, f"not text in the encoding {encoding}") from error
    if "\0" in text:
        raise InputError(source, "not a text file (if it is one, name its --encoding)")
    if not text.lstrip("\ufeff").strip():
        raise InputError(source, "the file is empty")
    return TextFile(text, encoding)


def write_text(path: Path, file: TextFile) -> None:
    content = file.content
    write_bytes(path, gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)


def write_bytes(path: Path, content: bytes, private: bool = False) -> None:
    """Replace `path` whole or not at all. A `private` file is its owner's alone."""
    with naming_failures(path):
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a device or a pipe cannot be replaced, only written to
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".whoagain-{secrets.token_hex(6)}.tmp")
        try:
            draft.touch(0o600 if private else 0o666, exist_ok=False)
            with draft.open("wb") as file:
                if target.exists() and not private:
                    draft.chmod(target.stat().st_mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Fail now if `path` cannot be written, not after the work is done."""
    if path.is_dir():
        raise InputError(path, "is a directory")
    if path.is_file() or not path.exists():
        with naming_failures(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()


def refuse_to_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raise if an output is one of the inputs, under any of its names."""
    taken = {_identity(path) for path in inputs} - {None}
    for output in outputs:
        if _identity(output) in taken:
            raise UsageError(f"{output} is an input; write the result somewhere else")


def _identity(path: Path) -> tuple[int, int] | None:
    if isinstance(path, Url):  # nothing is written there, but a `file:` URL is a local file too
        return _identity(Path("/", *path.parts[1:])) if path.parts[0] == "file:" else None
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, in name order, less the hidden ones."""
    with naming_failures(folder):
        files = files_matching(folder, "**/*")
    return [file for file in files if not any(p[0] == "." for p in file.relative_to(folder).parts)]


def files_matching(folder: Path, pattern: str) -> list[Path]:
    if isinstance(folder, Url):
        return sorted(folder.files(pattern))
    return sorted(path for path in folder.glob(pattern) if not path.is_dir())
