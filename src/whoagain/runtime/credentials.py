"""Take the credentials out of URLs, before they are stored."""

import hashlib
import re

# A password may hold any character, but what looks like a port is one.
_USER = re.compile(
    r"(?P<scheme>\b[a-z][a-z0-9]+://?)(?P<user>[^/:?\[\s]*)(?::(?!\d+[/?])\S*?)?@(?![^/\s]*@)"
)
_QUERY = re.compile(r"\?([^\s'\"#]+)")
# The signed URLs of S3, CloudFront, Google Cloud Storage and Azure, and the usual names of keys.
_SECRET = re.compile(
    r"x-amz-.*|x-goog-.*|awsaccesskeyid|googleaccessid|key-pair-id|policy|expires|signature|sig"
    r"|(access|auth|api|security|session)[_-]?(key|token)|(client_)?secret|passw(or)?d|pwd",
    re.IGNORECASE,
)
# These may be all that tells one recording from the next, so a digest takes their place.
_SECRET_OR_ID = re.compile(r"token|auth|jwt", re.IGNORECASE)
_REMOVED = "removed-"


def without_credentials(text: str) -> str:
    """Of a URL, or of an id or a message that was made from one.

    Stores hash the result, so a change here must keep the former result among a call's hashes.
    """
    return _QUERY.sub(_public_query, _USER.sub(_public_user, text))


def _public_user(match: re.Match[str]) -> str:
    """On the web, the user can be a key. Elsewhere it says whose files are meant."""
    return match["scheme"] + ("" if match["scheme"].startswith("http") else f"{match['user']}@")


def _public_query(match: re.Match[str]) -> str:
    kept = []
    for field in match[1].split("&"):
        name, equals, value = field.partition("=")
        if value and _SECRET_OR_ID.fullmatch(name) and not value.startswith(_REMOVED):
            digest = hashlib.sha256(value.encode(errors="backslashreplace")).hexdigest()
            kept.append(f"{name}={_REMOVED}{digest[:16]}")
        elif not (equals and _SECRET.fullmatch(name)):
            kept.append(field)
    return f"?{'&'.join(kept)}" if kept else ""
