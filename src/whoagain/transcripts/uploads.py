"""A transcript that arrives as bytes and leaves as bytes, and never touches the disk."""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PureWindowsPath

from whoagain.errors import InputError, UsageError
from whoagain.formats.files import TextFile, read_unpacked
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.registry import FORMATS, output_format
from whoagain.records import Transcript

MAX_BYTES = 64 * 2**20
MAX_ROWS = 50_000

_USE_THE_COMMAND = "`whoagain label` takes larger files"


def parse_upload(name: str | None, content: bytes, encoding: str | None = None) -> TranscriptFile:
    # A Windows path knows both separators, and some clients send the whole path.
    path = Path(PureWindowsPath(name or "").name or "transcript")
    if path.suffix.lower() == ".gz":
        content = read_unpacked(BytesIO(content), path, MAX_BYTES + 1)
        path = Path(path.stem)
    if len(content) > MAX_BYTES:
        raise InputError(path, f"it holds over {MAX_BYTES >> 20} MiB; {_USE_THE_COMMAND}")
    file = TranscriptFile.parse(Source(path, content, encoding))
    if len(file.document.rows) > MAX_ROWS:
        raise InputError(path, f"it has over {MAX_ROWS:,} rows; {_USE_THE_COMMAND}")
    return file


def fitting_formats(file: TranscriptFile) -> list[str]:
    """The formats that this file can be converted to."""
    names = []
    for each in FORMATS:
        with suppress(InputError):
            file.check_conversion(each)
            if each.write and not each.is_folder and each is not file.format:
                names.append(each.name)
    return sorted(names)


def as_download(
    file: TranscriptFile, labelled: Sequence[Transcript], to: str | None = None
) -> tuple[str, bytes]:
    """A name that is not the input's, and the content. A file's own format keeps its encoding."""
    chosen = output_format(to) if to else file.format.answers_in or file.format
    output = file.render(labelled, chosen if to else None)
    if isinstance(output, dict):
        raise UsageError(f"{chosen.name} is a folder; `whoagain label` writes it")
    path, is_own = file.source.path, chosen is file.format
    if isinstance(output, str):
        output = TextFile(output, file.encoding_of(output, chosen)).content
    suffix = path.suffix if is_own or not chosen.suffixes else chosen.suffixes[0]
    return f"{path.stem}.labelled{suffix}", output
