"""The columns of the table that `link` writes and `report` reads: ours, then the user's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whoagain.formats.tables import column_key

if TYPE_CHECKING:  # it imports the audio decoder, which `report` does not need
    from whoagain.linking.result import LinkedCall

COLUMNS = (
    *("call_id", "path", "caller", "probability", "note", "speech_s", "channel"),
    *("maybe_caller", "callback_of", "leg_of", "time", "success", "evidence", "agent"),
    *("number_id", "caller_name", "watch"),
)
_OUR_KEYS = {*map(column_key, COLUMNS)} - {"agent"}


def kept_columns(rows: Sequence[LinkedCall]) -> dict[str, str]:
    """The headings that the user's own columns get, by `column_key`. `agent` is one of ours."""
    headings = dict.fromkeys(heading for row in rows for heading in row.call.columns)
    kept = {column_key(heading): kept_heading(heading) for heading in headings}
    return {key: heading for key, heading in kept.items() if key != "agent"}


def kept_heading(heading: str) -> str:
    return f"kept_{heading}" if column_key(heading) in _OUR_KEYS else heading


def own_cells(row: LinkedCall) -> dict[str, str]:
    """By `column_key`. An agent that the user's table names replaces the one that was found."""
    cells = {column_key(heading): str(cell) for heading, cell in row.call.columns.items()}
    return cells | {"agent": cells.get("agent") or row.agent or ""}
