import re
import socket
from contextlib import ExitStack

import httpx
import pytest
from support import ROOT
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from whoagain.errors import UsageError
from whoagain.server import access, limits
from whoagain.server.access import Access

TOKEN = "a-token-only-for-tests"


def status(server, path="/metrics", method="GET", **headers):
    """As a client with no token."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return httpx.request(method, server.url + path, headers=headers, trust_env=False).status_code


@pytest.mark.parametrize(
    "settings",
    [{"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"names": ("a.example",)}, {"token": ""}],
)
def test_it_will_not_be_reachable_without_a_token(settings):
    with pytest.raises(UsageError, match="WHOAGAIN_TOKEN"):
        Access(**settings)


def test_all_but_health_needs_the_token(serve, store):
    server = serve(store, token=TOKEN)
    paths = {*server.client.get("/openapi.json").json()["paths"], "/", "/openapi.json"}

    assert {path for path in paths if status(server, path) != 401} == {"/health"}
    assert status(server, authorization=f"Bearer {TOKEN}x") == 401
    assert status(server, authorization=f"bearer {TOKEN}") == 200
    with pytest.raises(InvalidStatus, match="401"):
        connect(f"ws{server.url[4:]}/v1/live", proxy=None)


def test_the_manual_lists_every_route(serve):
    paths = serve().client.get("/openapi.json").json()["paths"]
    manual = (ROOT / "docs/service.md").read_text()

    listed = re.findall(r"^\| `(GET|POST|PUT|DELETE) (\S+)`", manual, re.MULTILINE)

    assert {*listed} == {(method.upper(), path) for path in paths for method in paths[path]}


def test_a_browser_signs_in_for_a_cookie_that_expires(serve, monkeypatch):
    server = serve(token=TOKEN)
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        assert browser.get("/", headers={"accept": "text/html"}).headers["location"] == "/sign-in"
        assert browser.post("/sign-in", data={"token": "wrong é"}).status_code == 401
        assert browser.post("/sign-in", data={"token": "x" * 5000}).status_code == 413
        assert not browser.cookies

        cookie = browser.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"]

        assert {"HttpOnly", "SameSite=strict"} <= {*cookie.split("; ")}
        assert TOKEN not in cookie
        assert browser.get("/metrics").status_code == 200
        prolonged = "whoagain_session=9" + browser.cookies["whoagain_session"]
        assert status(server, cookie=prolonged) == 401
        monkeypatch.setattr(access, "time", lambda now=access.time: now() + access.SESSION_S + 1)
        assert browser.get("/metrics").status_code == 401


def test_other_sites_cannot_reach_it(serve, store):
    server = serve(store)

    assert status(server, host="localhost:1", origin="http://localhost:1") == 200
    assert status(server, host="[::1]:8000") == 200
    assert status(server, host="rebound.example") == status(server, host="[") == 421
    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        assert status(server, "/v1/calls", "POST", origin=origin) == 403
    for site in ("cross-site", "same-site"):  # another port of this host is the same site
        assert status(server, sec_fetch_site=site, sec_fetch_dest="audio") == 403
        assert status(server, "/v1/callers", sec_fetch_site=site, sec_fetch_dest="document") == 403
    assert status(server, sec_fetch_site="cross-site", sec_fetch_dest="document") == 200
    assert status(server, x_forwarded_for="127.0.0.2") == 403
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws{server.url[4:]}/v1/live", origin="https://other.example", proxy=None)


def test_it_answers_to_the_name_of_its_proxy(serve):
    client = serve(token=TOKEN, names=("calls.example",)).client

    for headers in ({"host": "Calls.example"}, {"origin": "https://calls.example"}):
        assert client.get("/metrics", headers=headers).status_code == 200


def test_pages_may_load_nothing_from_elsewhere(serve):
    client = serve().client

    assert "default-src 'self';" in client.get("/").headers["content-security-policy"]
    assert client.get("/docs").status_code == 404


def test_a_large_request_is_refused_before_it_is_sent(serve, store):
    url = httpx.URL(serve(store).url)
    head = f"Host: localhost\r\nContent-Length: {limits.MAX_BODY_BYTES + 1}"
    with socket.create_connection((url.host, url.port), 60) as connection:
        connection.sendall(f"POST /v1/identify HTTP/1.1\r\n{head}\r\n\r\n".encode())

        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_large_request_of_unstated_length_is_refused(serve, store, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 1000)
    form = {"content-type": "application/x-www-form-urlencoded"}

    answer = serve(store).client.post("/v1/identify", content=iter([b"a" * 2000]), headers=form)

    assert answer.status_code == 413


@pytest.mark.parametrize(
    "said",
    [
        b"",
        b"GET /health HT",
        b"POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
        b"Content-Type: application/x-www-form-urlencoded\r\n\r\nto",
    ],
    ids=["nothing", "half a line", "half a body"],
)
def test_silent_connections_shut_nobody_out(serve, monkeypatch, said):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 20)
    monkeypatch.setattr(limits, "OPENING_S", 0)
    client = serve(token=TOKEN).client
    with ExitStack() as stack:
        for _ in range(25):
            silent = socket.create_connection((client.base_url.host, client.base_url.port), 60)
            stack.enter_context(silent).sendall(said)

        assert client.get("/health").status_code == 200


def test_strangers_run_out_of_requests_alone(serve, monkeypatch):
    now_s = 0
    monkeypatch.setattr(limits, "STRANGER_RATE", limits.Rate(1, 2))
    monkeypatch.setattr(limits, "monotonic", lambda: now_s)
    server = serve(token=TOKEN)

    assert [status(server) for _ in range(3)] == [401, 401, 429]
    assert server.client.get("/metrics").status_code == 200
    now_s = 1
    assert [status(server) for _ in range(2)] == [401, 429]
