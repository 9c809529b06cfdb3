import os
import re
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import httpx
import pytest
from compatibility.shapes import NAME, TABLE, TOKEN, TWILIO_TOKEN

import whoagain


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Each test works in an empty folder, with no voice model chosen."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL", raising=False)


@pytest.fixture(scope="session")
def linked_store(tmp_path_factory):
    """The example calls, stored by today's code. Copy it before changing it."""
    path = tmp_path_factory.mktemp("linked") / "callers.db"
    whoagain.link(TABLE, store=path, voice_model="builtin")
    return path


@pytest.fixture
def store(linked_store, tmp_path):
    return shutil.copy(linked_store, tmp_path)


@pytest.fixture(scope="session")
def server(linked_store, tmp_path_factory):
    """The ports of one server, which the tests share because it takes seconds to start."""
    folder = tmp_path_factory.mktemp("served")
    log = folder / "log"
    command = [
        *(sys.executable, "-m", "whoagain", "serve", "--store", shutil.copy(linked_store, folder)),
        *("--host", "127.0.0.1", "--port", "0", "--audiosocket", "0", "--allow-host", NAME),
        *("--keep-live", "--max-live-calls", "5", "--channel", "mix", "--mono", "caller"),
        *("--voice-model", "builtin"),
    ]
    tokens = {"WHOAGAIN_TOKEN": TOKEN, "WHOAGAIN_TWILIO_AUTH_TOKEN": TWILIO_TOKEN}
    with log.open("w") as file:
        process = subprocess.Popen(command, env=os.environ | tokens, stderr=file)
    try:
        deadline = time.monotonic() + 120
        # With port 0, the addresses that it prints are the only way to find it.
        while len(ports := dict(re.findall(r"(http://)?127\.0\.0\.1:(\d+)", log.read_text()))) < 2:
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield SimpleNamespace(port=int(ports["http://"]), audiosocket=int(ports[""]))
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def http(server):
    url, headers = f"http://127.0.0.1:{server.port}", {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        yield client
