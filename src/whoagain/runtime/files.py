"""Read a user's file with clear errors, and write one so that nothing is ever lost."""

import gzip
import hashlib
import logging
import os
import re
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from charset_normalizer import CharsetMatch, from_bytes

from whoagain.errors import InputError, UsageError
from whoagain.runtime.paths import Url

MAX_TEXT_BYTES = 256 * 2**20

# Decoding with "surrogateescape" gives these for the bytes that it cannot read.
STRAY_BYTE = re.compile("[\udc80-\udcff]")
_OTHER_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # from an escape in JSON

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextFile:
    """A file's text, with the encoding that turns it back into the same bytes."""

    text: str
    encoding: str = "utf-8"

    @property
    def content(self) -> bytes:
        text = _OTHER_SURROGATE.sub(lambda match: f"\\u{ord(match[0]):x}", self.text)
        return text.encode(self.encoding, errors="surrogateescape")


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


def decode_text(
    content: bytes, source: Path, encoding: str | None = None, errors: str = "strict"
) -> TextFile:
    chosen = encoding or _guess(content)
    try:
        text = content.decode(chosen, errors) if chosen else "\0"
    except LookupError as error:
        raise UsageError(f"unknown encoding {encoding!r}") from error
    except UnicodeError as error:
        raise InputError(source, f"not text in the encoding {chosen}") from error
    if not chosen or "\0" in text:
        raise InputError(source, "not a text file (if it is one, name its --encoding)")
    if not text.lstrip("\ufeff").strip():
        raise InputError(source, "the file is empty")
    if not (encoding or chosen.startswith("utf")):
        _logger.warning("%s: read as %s, a guess; if it is wrong, give --encoding", source, chosen)
    return TextFile(text, chosen)


def _guess(content: bytes) -> str | None:
    matches = from_bytes(content, threshold=0.6)

    def rank(match: CharsetMatch) -> tuple[bool, bool]:
        """They come best first. But bytes are hardly ever valid UTF-8 by accident, and a tie
        should go to the commonest code page, not to the first in the alphabet."""
        ties = (match.chaos, match.coherence) == (matches[0].chaos, matches[0].coherence)
        return match.encoding != "utf_8", not (ties and "cp1252" in match.could_be_from_charset)

    best = min(matches, key=rank, default=None)
    return best.encoding.replace("ascii", "utf-8") if best else None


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


def sha256_of(path: Path) -> str:
    with naming_failures(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
