"""Tell the agent from the caller, or the interviewer from the guest, by their English words."""

import re
from collections.abc import Sequence

from whoagain.parameters import NAMES
from whoagain.records import Transcript, Utterance

_SERVING = re.compile(
    r"\b(?:(?:can|may|could) (?:i|we) (?:help|assist)|(?:can|may) i (?:do|book) for you"
    r"|thank(?:s| you) for (?:calling|contacting|holding|waiting|using|choosing)"
    r"|anything else (?:i|we|that i|you need|for you|today)|would you like (?:me )?to (?:book|make)"
    r"|(?:can|may|could) i (?:get|have|take) your|(?:what is|what's|provide|confirm) your (?:\w+ )?"
    r"(?:name|number|address|date of birth)"
    r"|your (?:\w+ )?(?:reference|confirmation|booking) number)",
    re.IGNORECASE,
)
_ASKING = re.compile(
    r"\b(?:i(?:'m| am) (?:calling|ringing|looking for)|i(?:'d| would) like|i (?:need|want)"
    r"|(?:can|could) you (?:please )?(?:help|book|tell me|find)"
    r"|my (?:\w+ )?(?:account|order|card|bill|booking|reservation|password))\b",
    re.IGNORECASE,
)


def two_party_roles(rows: Sequence[Utterance]) -> dict[str, Utterance]:
    """Each role with a line of its speaker that shows it. Empty unless the roles are clear."""
    speakers = Transcript(tuple(rows)).speakers
    if len(speakers) != 2:
        return {}
    first, second = ([row for row in rows if row.speaker == each] for each in speakers)
    orders = ((first, second), (second, first))
    found = (test(*order) for test in (_service, _interview) for order in orders)
    return next(filter(None, found), {})


def _service(agent: Sequence[Utterance], caller: Sequence[Utterance]) -> dict[str, Utterance]:
    serving, asking = _saying(agent, _SERVING), _saying(caller, _ASKING)
    against = len(_saying(caller, _SERVING))
    if len(serving) <= 2 * against or len(serving) + bool(asking) < NAMES.min_service_lines:
        return {}
    return {"Agent": serving[0], "Caller": (asking or caller)[0]}


def _interview(host: Sequence[Utterance], guest: Sequence[Utterance]) -> dict[str, Utterance]:
    asked, asked_back = ([row for row in rows if _is_question(row)] for rows in (host, guest))
    host_words, guest_words = (sum(len(row.text.split()) for row in rows) for rows in (host, guest))
    is_clear = (
        len(asked) >= max(NAMES.min_questions, NAMES.question_ratio * len(asked_back))
        and len(asked) >= NAMES.question_share * len(host)
        and guest_words >= NAMES.answer_ratio * host_words
    )
    longest = max(guest, key=lambda row: len(row.text))
    return {"Interviewer": asked[0], "Guest": longest} if is_clear else {}


def _saying(rows: Sequence[Utterance], pattern: re.Pattern[str]) -> list[Utterance]:
    return [row for row in rows if pattern.search(row.text.replace("\u2019", "'"))]


def _is_question(row: Utterance) -> bool:
    """Not "Really?" or "Oh, did you?"."""
    return "?" in row.text and len(row.text.split()) > 3
