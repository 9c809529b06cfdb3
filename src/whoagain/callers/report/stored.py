"""Read the calls of a store."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from whoagain.callers.report.calls import Leg

if TYPE_CHECKING:
    from whoagain.callers.memory.views import StoredCall


def stored_legs(calls: Iterable["StoredCall"]) -> list[Leg]:
    """Of `Memory.calls`, whose rows name each other by ref."""
    return [
        Leg(
            row.ref,
            row.caller or "",
            row.note,
            row.maybe_caller is not None,
            row.callback_of or "",
            row.leg_of or "",
            row.call.time,
            row.call.success,
        )
        for row in calls
    ]
