"""A real uvicorn on loopback, in a thread of the test's process."""

import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import Thread
from time import sleep

import httpx
import pytest
from support import CALLS

import whoagain
from whoagain.server.access import Access
from whoagain.server.app import LOOPBACK, create_app, listen, server_for, url_of
from whoagain.server.state import Service
from whoagain.store.store import Store


@dataclass
class Running:
    url: str
    client: httpx.Client
    store: Store | None
    audiosocket: tuple[str, int]


@contextmanager
def running(store=None, token=None, names=(), twilio_token=None, **settings):
    with ExitStack() as stack:
        opened = stack.enter_context(Store(store, create=True)) if store else None
        listener, asterisk = (stack.enter_context(listen(LOOPBACK, 0)) for _ in range(2))
        access = Access(LOOPBACK, names, token, twilio_token)
        server = server_for(create_app(Service(opened, **settings), access, asterisk))
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        while not server.started:
            assert thread.is_alive()
            sleep(0.01)
        url = url_of(listener)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)
        yield Running(url, stack.enter_context(client), opened, asterisk.getsockname())


@pytest.fixture
def serve(monkeypatch):
    """`serve(store, token=...)` starts a server that stops with the test."""
    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL", raising=False)
    with ExitStack() as stack:
        yield lambda *store, **settings: stack.enter_context(running(*store, **settings))


@pytest.fixture(scope="session")
def linked_examples(tmp_path_factory):
    path = tmp_path_factory.mktemp("linked") / "callers.db"
    whoagain.link(CALLS, store=path, voice_model="builtin", jobs=1)
    return path


@pytest.fixture
def store(linked_examples, tmp_path):
    """The test's own store of the six example calls."""
    return shutil.copy(linked_examples, tmp_path / "callers.db")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """A test fails if a script does, or if the page asks for anything but its own server."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(60_000)

    def visit(server, path="/", reviewer="Ann"):
        def check(request):
            if not request.url.removeprefix("blob:").startswith((server.url, "data:")):
                faults.append(request.url)

        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", check)
        page.on("dialog", lambda question: question.accept())
        if reviewer:
            page.add_init_script(f"localStorage.reviewer = {reviewer!r}")
        page.goto(server.url + path)
        return page

    yield visit
    context.close()
    assert not faults
