"""Keyed hashes by which a call is known again, and an erased one is kept out.

No migration can compute them anew, so a change to what is hashed would let erased calls back in.
"""

import hashlib
import hmac
import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from whoagain.audio.decoding import turns_of
from whoagain.audio.pair import Pair
from whoagain.errors import InputError
from whoagain.formats.directions import beside
from whoagain.formats.zones import MAX_OFFSET
from whoagain.linking.calls import audio_of, paths_of
from whoagain.parameters import LEGS
from whoagain.records import Call
from whoagain.runtime.paths import real_name
from whoagain.store.db.rows import batches, public_call
from whoagain.store.db.schema import storable, suppressions

# Samples of a file, so that going over a large archive again does not read all of it.
_BLOCKS = 16
_BLOCK_BYTES = 16_384
_BARE_HEADER_BYTES = 1000  # files this small are alike without being one call
# A hash matches only exactly, so a time that is roughly known is hashed as the period it lies in.
_PERIOD_S = 600
_PERIOD_ACROSS_ZONES_S = 6 * 3600


def keyed_hash(secret: str, *parts: object) -> str:
    message = json.dumps(parts, default=str).encode()
    return hmac.digest(secret.encode(), message, "sha256")[:16].hex()


def content_hash(secret: str, path: Path | None) -> str | None:
    """The same wherever the file is moved or copied. None if there is nothing to read."""
    digest, total = hashlib.sha256(), 0
    try:
        for part in path.files if isinstance(path, Pair) else turns_of(path) if path else ():
            if not part.is_file():
                return None
            size = part.stat().st_size
            total += size
            with part.open("rb") as file:
                for start in range(0, size, max(size // _BLOCKS, _BLOCK_BYTES)):
                    file.seek(start)
                    digest.update(file.read(_BLOCK_BYTES))
    except (OSError, ValueError, InputError):
        return None
    if total < _BARE_HEADER_BYTES:
        return None
    return keyed_hash(secret, "recording", total, digest.hexdigest())


def hashes_of(secret: str, call: Call, key: str, recording: str | None) -> set[str]:
    """Any one of these is enough to know the call. An id alone is not, as ids repeat."""
    hashes = {key, recording} if recording else {key}
    # As given too, since the first release hashed a URL with its credentials.
    return hashes.union(*(_of_names(secret, each) for each in {call, public_call(call)}))


def _of_names(secret: str, call: Call) -> set[str]:
    hashes = set()
    if call.time:
        # One system writes a moment in UTC, and the next in its own zone or with none.
        moment_s = call.time.timestamp()
        clocks = (call.time.replace(tzinfo=None), datetime.fromtimestamp(moment_s))
        for moment in (moment_s, *(each.isoformat() for each in clocks)):
            hashes.add(keyed_hash(secret, "call", storable(call.id), moment))
    return hashes | {keyed_hash(secret, "path", real_name(path)) for path in paths_of(call)}


def clock_error_s(across_zones: bool) -> float:
    """Between a live call and its record. Beside a time with a zone, one without may be in any."""
    return float(LEGS.same_call_within_s + MAX_OFFSET.seconds * across_zones)


def periods_of(secret: str, call: Call) -> set[str]:
    """Of a call with no recording, such as a live one, which only its id and time can identify."""
    if call.path or not call.time:
        return set()
    moment_s, zoned = call.time.timestamp(), bool(call.time.tzinfo)
    return {
        keyed_hash(secret, "period", storable(call.id), zoned, size, int(moment_s // size))
        for size in (_PERIOD_S, _PERIOD_ACROSS_ZONES_S)
    }


def periods_near(secret: str, call: Call) -> set[str]:
    """One of these is among the `periods_of` the same call, as another clock timed it."""
    if not call.time:
        return set()
    moment_s, zoned, found = call.time.timestamp(), bool(call.time.tzinfo), set()
    for across_zones, size in ((False, _PERIOD_S), (True, _PERIOD_ACROSS_ZONES_S)):
        error_s = clock_error_s(across_zones)
        found |= {
            keyed_hash(secret, "period", storable(call.id), zoned != across_zones, size, period)
            for period in range(
                int((moment_s - error_s) // size), int((moment_s + error_s) // size) + 1
            )
        }
    return found


def as_stored(secret: str, call: Call, recording: str | None) -> Call | None:
    """A stored call with its directions, if it was read from them. None if its files changed."""
    if content_hash(secret, call.path) == recording:
        return call
    whole = replace(call, directions=beside([call.path]).get(call.path)) if call.path else call
    return (
        whole if whole.directions and content_hash(secret, audio_of(whole)) == recording else None
    )


def suppressed(db: Connection, hashes: Iterable[str]) -> dict[str, str]:
    """The reason for each of the hashes that is barred."""
    return {
        row.mark: row.reason
        for batch in batches(hashes)
        for row in db.execute(select(suppressions).where(suppressions.c.mark.in_(batch)))
    }


def suppress(db: Connection, hashes: set[str], reason: str) -> None:
    if new := hashes - suppressed(db, hashes).keys():
        db.execute(insert(suppressions), [{"mark": mark, "reason": reason} for mark in sorted(new)])


def lift(db: Connection, hashes: set[str]) -> int:
    return sum(
        db.execute(delete(suppressions).where(suppressions.c.mark.in_(batch))).rowcount
        for batch in batches(hashes)
    )
