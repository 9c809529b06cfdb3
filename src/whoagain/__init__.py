"""Who said each line, and have we heard this caller before?

The names in `__all__` are the whole public API. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from whoagain.errors import InputError, UsageError, WhoagainError
from whoagain.records import Call, Transcript, Utterance

__all__ = [
    "Call",
    "Caller",
    "CallerStore",
    "Candidate",
    "Decision",
    "DiarizeResult",
    "Identification",
    "InputError",
    "LabelResult",
    "LinkResult",
    "LinkedCall",
    "Receipt",
    "Report",
    "StoredCall",
    "Suggestion",
    "Transcript",
    "Turn",
    "UsageError",
    "Utterance",
    "WhoagainError",
    "diarize",
    "identify",
    "label",
    "link",
    "name_speakers",
    "open_store",
    "report",
]

# Loaded on first use, so that `whoagain --help` imports no numerical library.
_LAZY = {
    "LabelResult": "whoagain.diarization.result",
    **dict.fromkeys(("diarize", "label", "name_speakers"), "whoagain.api.speakers"),
    **dict.fromkeys(("identify", "link", "open_store", "report"), "whoagain.api.callers"),
    **dict.fromkeys(("Candidate", "Identification"), "whoagain.store.identification"),
    **dict.fromkeys(("DiarizeResult", "Turn"), "whoagain.diarization.turns"),
    **dict.fromkeys(("Caller", "StoredCall"), "whoagain.store.queries"),
    "Report": "whoagain.reporting.result",
    "Suggestion": "whoagain.diarization.suggestions",
    "CallerStore": "whoagain.store.public",
    "Decision": "whoagain.store.decisions",
    "Receipt": "whoagain.store.privacy",
    **dict.fromkeys(("LinkResult", "LinkedCall"), "whoagain.linking.result"),
}

if TYPE_CHECKING:
    from whoagain.api.callers import identify, link, open_store, report
    from whoagain.api.speakers import diarize, label, name_speakers
    from whoagain.diarization.result import LabelResult
    from whoagain.diarization.suggestions import Suggestion
    from whoagain.diarization.turns import DiarizeResult, Turn
    from whoagain.linking.result import LinkedCall, LinkResult
    from whoagain.reporting.result import Report
    from whoagain.store.decisions import Decision
    from whoagain.store.identification import Candidate, Identification
    from whoagain.store.privacy import Receipt
    from whoagain.store.public import CallerStore
    from whoagain.store.queries import Caller, StoredCall
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
