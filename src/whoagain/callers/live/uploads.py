"""Add a call whose recording is only lent for the moment."""

from whoagain.callers.memory.arrivals import arrivals_of
from whoagain.callers.memory.memory import Memory
from whoagain.callers.memory.views import StoredCall, call_ref
from whoagain.callers.options import LinkOptions
from whoagain.callers.result import LinkedCall
from whoagain.formats.audio import read_blocks
from whoagain.records import Call
from whoagain.store.calls import calls_with, update_rows
from whoagain.store.schema import calls
from whoagain.store.settings import read_settings


def add_upload(memory: Memory, call: Call, options: LinkOptions) -> LinkedCall:
    """The store knows the recording again by its hash, but keeps no path to it."""
    if call.path and call.consent:
        next(read_blocks(call.path), None)  # what is not audio is refused, and leaves no row
        with memory.store.reading() as db:
            (arrival,) = arrivals_of([call], read_settings(db).secret)
            stored = calls_with(db, "recording", [arrival.recording])
        # `add` would take it for a recording that has moved, and lose the true path.
        if same := next((row for row in stored if not row.failed), None):
            return memory.call(call_ref(same.id))
    added = memory.add(call, options=options)
    if not isinstance(added, StoredCall):
        return added
    with memory.store.writing() as db:
        update_rows(db, calls, {int(added.ref.removeprefix("@")): {"path": None}})
    return memory.call(added.ref)
