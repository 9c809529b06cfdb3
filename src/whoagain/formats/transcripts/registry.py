"""Every transcript format. A new one is a file beside this one, and an entry in `FORMATS`."""

from pathlib import Path

from whoagain.errors import InputError, UsageError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.chat import CHAT
from whoagain.formats.transcripts.corpora import CONVOKIT, NATIVE, SEGLST
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.docx import DOCX
from whoagain.formats.transcripts.elan import ELAN
from whoagain.formats.transcripts.hosted import HOSTED
from whoagain.formats.transcripts.html import HTML
from whoagain.formats.transcripts.nist import CTM, RTTM, STM
from whoagain.formats.transcripts.plain import PLAIN, TURNS
from whoagain.formats.transcripts.subtitles import ASS, SRT, VTT
from whoagain.formats.transcripts.table import CSV, TSV, XLSX
from whoagain.formats.transcripts.textgrid import TEXTGRID
from whoagain.formats.transcripts.whisper import SEGMENT_LIST, WHISPER, WHISPER_CPP, WHISPER_TSV

# In the order in which they are asked whether a file is theirs.
FORMATS = (
    *(DOCX, XLSX, VTT, ASS, TEXTGRID, CHAT, ELAN),
    *(*HOSTED, NATIVE, SEGLST, WHISPER_CPP, SEGMENT_LIST, WHISPER),
    *(WHISPER_TSV, CSV, TSV, PLAIN, SRT, RTTM, CTM, STM),
    *(TURNS, HTML, CONVOKIT),
)

# Read as plain text, these would get speakers on their markup.
_UNSUPPORTED_SUFFIXES = {
    *(".sbv", ".sub", ".smi", ".ttml", ".dfxp", ".xml", ".html", ".htm"),
    *(".rtf", ".pdf", ".doc", ".odt", ".xls", ".ods", ".zip"),
}


def recognise(source: Source) -> Format:
    """By content. The name decides only if no format claims it: a damaged SRT is no plain text."""
    if (suffix := Path(_name(source.path)).suffix) in _UNSUPPORTED_SUFFIXES:
        raise InputError(source.path, f"{suffix} is not supported; save it as text, SRT or CSV")
    named = format_of(source.path)
    if named is DOCX and not source.is_zip:
        raise InputError(source.path, "not a Word document, or one with a password")
    for each in FORMATS:
        # A table's cell may hold a cue, and subtitles may hold anything.
        is_outranked = named in {SRT: (CSV, TSV), PLAIN: (SRT,)}.get(each, ())
        if not is_outranked and each.recognises(source):
            return named if each is XLSX and named is DOCX else each
    if source.json_values or named in (NATIVE, SEGLST, WHISPER):
        raise InputError(source.path, "not the JSON of any known kind of transcript")
    if named is XLSX:
        raise InputError(source.path, "not an Excel workbook, or damaged")
    return named if named and named.parse else CSV if source.columns else PLAIN


def format_of(path: Path) -> Format | None:
    """The format that a file's name promises."""
    fitting = [(len(s), each) for each in FORMATS for s in each.suffixes if _name(path).endswith(s)]
    return max(fitting, key=lambda pair: pair[0])[1] if fitting else None


def is_transcript(path: Path) -> bool:
    found = format_of(path)
    return found is not None and found.parse is not None


def output_format(name: str) -> Format:
    """The format that `--to` names, by its name or its suffix."""
    key = name.strip().lstrip(".").lower()
    for each in FORMATS:
        if each.write and (key == each.name or f".{key}" in each.suffixes):
            return each
    names = ", ".join(sorted(each.name for each in FORMATS if each.write))
    raise UsageError(f"cannot write {name!r}; the formats are {names}")


def _name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")
