"""A real uvicorn on loopback, in a thread of the test's process."""

import shutil
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import Thread
from time import sleep

import httpx
import pytest
import uvicorn
from support import CALLS

import whoagain
from whoagain.callers.memory.memory import Memory
from whoagain.server.app import create_app
from whoagain.server.state import Service


@dataclass
class Running:
    url: str
    client: httpx.Client
    memory: Memory | None


@contextmanager
def running(store=None, token=None):
    with ExitStack() as stack:
        memory = stack.enter_context(Memory(store, create=True)) if store else None
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(create_app(Service(memory)), log_config=None))
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        while not server.started:
            assert thread.is_alive()
            sleep(0.01)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)
        yield Running(url, stack.enter_context(client), memory)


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
