"""Who may use the server: its names, its token, browser sessions and Twilio's signature."""

import hmac
import secrets
from base64 import b64encode
from dataclasses import dataclass, field
from ipaddress import ip_address
from time import time
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from whoagain.errors import UsageError
from whoagain.server.limits import MAX_OPEN_BODY_BYTES
from whoagain.server.pages import render

TOKEN_VARIABLE = "WHOAGAIN_TOKEN"
TWILIO_VARIABLE = "WHOAGAIN_TWILIO_AUTH_TOKEN"
MIN_TOKEN_CHARACTERS = 16
SESSION_S = 12 * 3600


SIGN_IN_PATH = "/sign-in"
STYLE_PATH = "/sign-in.css"
SESSION_COOKIE = "whoagain_session"

_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
form { display: grid; gap: .6rem; max-width: 22rem; margin: 18vh auto; padding: 0 1rem }
input, button { font: inherit; padding: .45rem .6rem }
p { margin: 0; color: light-dark(#b3261e, #f2b8b5) }
"""

sign_in = APIRouter(include_in_schema=False, max_body_size=MAX_OPEN_BODY_BYTES)


@dataclass(frozen=True)
class Access:
    """`host` is listened on. `names` are what else the server is called, as by a proxy."""

    host: str = "127.0.0.1"
    names: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    twilio_token: str | None = field(default=None, repr=False)
    _session_key: bytes = field(default_factory=secrets.token_bytes, init=False, repr=False)

    def __post_init__(self) -> None:
        advice = f"set {TOKEN_VARIABLE}, for example to what `openssl rand -hex 24` prints"
        if self.token is None:
            if self.names or not _is_loopback(self.host):
                raise UsageError(f"a server that other machines can reach needs a token: {advice}")
        elif len(self.token) < MIN_TOKEN_CHARACTERS or not self.token.isascii():
            raise UsageError(
                f"the token needs at least {MIN_TOKEN_CHARACTERS} ASCII characters: {advice}"
            )
        for name in self.names:
            if not name or set(name) & set("/:* "):
                raise UsageError(f"a host is a bare name such as calls.example.com, not {name!r}")

    def answers_to(self, name: str | None) -> bool:
        """Another site can point its own name at this machine, but it cannot own an address."""
        own = {each.lower() for each in ("localhost", self.host, *self.names)}
        return name is not None and (name in own or _is_address(name))

    def is_token(self, offered: str) -> bool:
        return self.token is not None and _equal(offered, self.token)

    def session(self, expiry: str | None = None) -> str:
        """For a cookie, which other ports of this host also receive: so never the token itself."""
        expiry = expiry or str(int(time()) + SESSION_S)
        signature = hmac.digest(self._session_key, expiry.encode(errors="replace"), "sha256")
        return f"{expiry}.{signature.hex()}"

    def is_session(self, offered: str) -> bool:
        expiry = offered.partition(".")[0]
        return _equal(offered, self.session(expiry or "0")) and time() < int(expiry)

    def is_from_twilio(self, signature: str, host: str, path: str) -> bool:
        """Twilio signs the URL in the TwiML, at times with a final slash. A proxy may hide it."""
        if not self.twilio_token:
            return False
        key = self.twilio_token.encode()
        urls = (f"wss://{name}{path}{end}" for name in (host, *self.names) for end in ("", "/"))
        digests = (hmac.digest(key, url.encode(), "sha1") for url in urls)
        return any(_equal(signature, b64encode(digest).decode()) for digest in digests)


def _equal(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode(errors="replace"))


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


@sign_in.get(SIGN_IN_PATH)
async def sign_in_page() -> HTMLResponse:
    return render("sign_in.html", refused=False)


@sign_in.get(STYLE_PATH)
async def sign_in_style() -> Response:
    return Response(_STYLE, media_type="text/css")


@sign_in.post(SIGN_IN_PATH)
async def check_token(request: Request, token: Annotated[str, Form()] = "") -> Response:
    access: Access = request.app.state.access
    if not access.is_token(token.strip()):
        return render("sign_in.html", 401, refused=True)
    response = RedirectResponse("/", 303)
    response.set_cookie(
        SESSION_COOKIE,
        access.session(),
        max_age=SESSION_S,
        httponly=True,
        samesite="strict",
        secure=request.headers.get("origin", "").startswith("https:"),  # whatever a proxy says
    )
    return response
