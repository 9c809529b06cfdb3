"""Who said each line, and have we heard this caller before?

The names in `__all__` are the whole public API. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.records import Call, Transcript, Utterance

__all__ = [
    "Call",
    "Identification",
    "InputError",
    "LabelResult",
    "LinkResult",
    "LinkedCall",
    "Transcript",
    "UsageError",
    "Utterance",
    "WhoagainError",
    "identify",
    "label",
    "link",
    "name_speakers",
]

# Loaded on first use, so that `whoagain --help` imports no numerical library.
_LAZY = {
    "label": "whoagain.transcripts.api",
    "LabelResult": "whoagain.transcripts.result",
    **dict.fromkeys(("identify", "link"), "whoagain.callers.api"),
    "name_speakers": "whoagain.callers.naming",
    "Identification": "whoagain.callers.memory.index",
    **dict.fromkeys(("LinkResult", "LinkedCall"), "whoagain.callers.result"),
}

if TYPE_CHECKING:
    from whoagain.callers.api import identify, link
    from whoagain.callers.memory.index import Identification
    from whoagain.callers.naming import name_speakers
    from whoagain.callers.result import LinkedCall, LinkResult
    from whoagain.transcripts.api import label
    from whoagain.transcripts.result import LabelResult
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
