"""A call, from what a telephone system says of it in text."""

from datetime import datetime
from pathlib import Path
from uuid import uuid4

from whoagain.cells import yes_or_no
from whoagain.errors import UsageError
from whoagain.formats.phones import parse_numbers
from whoagain.records import Call

MAX_DETAIL_CHARACTERS = 200


def described_call(
    call_id: str | None, number: str | None = None, consent: str | None = None
) -> Call:
    """It begins now. As in a call table, a `consent` that is given but blank is a refusal."""
    for name, text in (("call_id", call_id), ("number", number), ("consent", consent)):
        if text and (len(text) > MAX_DETAIL_CHARACTERS or not text.isprintable()):
            raise UsageError(f"{name} is at most {MAX_DETAIL_CHARACTERS} printable characters")
    try:
        consented = consent is None or bool(yes_or_no(consent))
    except ValueError as error:
        raise UsageError(f"consent {error}") from None
    return Call(
        call_id or str(uuid4()),
        None,
        consented,
        time=datetime.now().astimezone().replace(microsecond=0),
        number=parse_numbers({1: number or ""}, Path("number")).get(1),
    )
