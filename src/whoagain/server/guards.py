"""What every request and WebSocket passes before a route sees it, or its body is read."""

from contextlib import suppress
from urllib.parse import urlsplit

from fastapi.requests import HTTPConnection
from fastapi.responses import RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whoagain.server import limits
from whoagain.server.access import (
    SESSION_COOKIE,
    SIGN_IN_PATH,
    STYLE_PATH,
    TOKEN_VARIABLE,
    TWILIO_VARIABLE,
    Access,
)
from whoagain.server.responses import refusal
from whoagain.server.routes.twilio import TWILIO_PATH, TWILIO_PATHS

_OPEN_PATHS = ("/health", SIGN_IN_PATH, STYLE_PATH)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; object-src 'none'; "
    "media-src 'self' blob:; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # a cache would outlive `forget`
}


class Guards:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._admitted = limits.Allowances(limits.ADMITTED_RATE)
        self._strangers = limits.Allowances(limits.STRANGER_RATE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refused = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refused or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        if not self._access.answers_to(_host_name(f"//{headers.get('host', '')}")):
            return refusal(421, "the server does not go by this name; see --allow-host")
        if self._is_from_another_site(request):
            return refusal(403, "pages of other sites may not use this server")
        if self._access.token is None and any(name in headers for name in _PROXY_HEADERS):
            return refusal(403, f"behind a proxy the server needs a token: set {TOKEN_VARIABLE}")
        admitted = self._is_admitted(request)
        # Apart, so that strangers cannot use up the allowance of others behind the same proxy.
        allowances = self._admitted if admitted else self._strangers
        if not allowances.take(request.client.host if request.client else ""):
            return refusal(429, "too many requests; wait a second", {"Retry-After": "1"})
        if not admitted and path not in _OPEN_PATHS:
            return _unauthorised(request)
        length = headers.get("content-length", "")
        has_recording = path.startswith(limits.RECORDING_PATHS)
        most = limits.MAX_RECORDING_BYTES if has_recording else limits.MAX_BODY_BYTES
        if length.isdecimal() and int(length) > most:
            return refusal(413, f"a request is at most {most // 2**20} MiB")
        return None

    def _is_from_another_site(self, request: HTTPConnection) -> bool:
        headers = request.headers
        if origin := headers.get("origin"):
            proxied = (f"https://{name}" for name in self._access.names)
            own = (f"http://{headers['host']}", f"https://{headers['host']}", *proxied)
            return origin.lower() not in map(str.lower, own)
        # <audio> and <img> send no Origin. A link to one of the pages does no harm.
        is_link = headers.get("sec-fetch-dest") == "document" and _is_page(request)
        return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link

    def _is_admitted(self, request: HTTPConnection) -> bool:
        access, headers = self._access, request.headers
        if request.scope["path"] in TWILIO_PATHS:
            signature = headers.get("x-twilio-signature", "")
            return access.is_from_twilio(signature, headers["host"], TWILIO_PATH)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return (
            access.token is None
            or (scheme.lower() == "bearer" and access.is_token(token.strip()))
            or access.is_session(request.cookies.get(SESSION_COOKIE, ""))
        )


def _unauthorised(request: HTTPConnection) -> Response:
    if request.scope["path"] in TWILIO_PATHS:
        return refusal(403, f"X-Twilio-Signature does not match the URL and {TWILIO_VARIABLE}")
    if _is_page(request) and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(SIGN_IN_PATH, 303)
    advice = f"send the token as `Authorization: Bearer TOKEN`, or sign in at {SIGN_IN_PATH}"
    return refusal(401, advice, {"WWW-Authenticate": "Bearer"})


def _is_page(request: HTTPConnection) -> bool:
    return request.scope.get("method") == "GET" and not request.scope["path"].startswith("/v1/")


def _host_name(url: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(url).hostname
    return None
