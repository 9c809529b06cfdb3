"""A browser cannot put a token on a link or on <audio>, so it trades the token for a cookie."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from whoagain.server.access import SESSION_S, Access
from whoagain.server.limits import MAX_OPEN_BODY_BYTES

SIGN_IN_PATH = "/sign-in"
STYLE_PATH = "/sign-in.css"
SESSION_COOKIE = "whoagain_session"

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · whoagain</title>
<link rel="stylesheet" href="/sign-in.css">
<form method="post" action="/sign-in">
  <h1>whoagain</h1>
  <label for="token">The server's token</label>
  <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
  <button>Sign in</button>
  <p role="alert">{fault}</p>
</form>
</html>
"""
_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
form { display: grid; gap: .6rem; max-width: 22rem; margin: 18vh auto; padding: 0 1rem }
input, button { font: inherit; padding: .45rem .6rem }
p { margin: 0; color: light-dark(#b3261e, #f2b8b5) }
"""

router = APIRouter(include_in_schema=False, max_body_size=MAX_OPEN_BODY_BYTES)


@router.get(SIGN_IN_PATH)
async def page() -> HTMLResponse:
    return HTMLResponse(_PAGE.format(fault=""))


@router.get(STYLE_PATH)
async def style() -> Response:
    return Response(_STYLE, media_type="text/css")


@router.post(SIGN_IN_PATH)
async def sign_in(request: Request, token: Annotated[str, Form()] = "") -> Response:
    access: Access = request.app.state.access
    if not access.is_token(token.strip()):
        return HTMLResponse(_PAGE.format(fault="That is not the token."), 401)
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
