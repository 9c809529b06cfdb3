import io
import logging
import os
import shutil
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from whoagain.cli import main

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_UNTIMED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_UNTIMED)
settings.register_profile("long", max_examples=600, **_UNTIMED)  # --hypothesis-profile=long
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _small_recogniser_and_own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHOAGAIN_ASR_MODEL", "tiny")
        patch.setenv("WHOAGAIN_CACHE", str(tmp_path_factory.mktemp("transcriptions")))
        yield


@pytest.fixture(scope="session")
def tiny_whisper():
    """Its converted folder."""
    from whoagain.asr.models import AsrModel
    from whoagain.runtime.hub import DownloadError

    try:
        return AsrModel.named("tiny").fetch()
    except DownloadError:
        pytest.skip("needs openai/whisper-tiny from Hugging Face")


@pytest.fixture(scope="session")
def english_model(tmp_path_factory):
    """A model folder that a user trained on English."""
    from whoagain.text.model import SHIPPED_MODEL

    return shutil.copytree(SHIPPED_MODEL, tmp_path_factory.mktemp("english") / "model")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def run(capfd, monkeypatch):
    """Run the command in this process, as the shell would."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["whoagain", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code, *capfd.readouterr())

    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL", raising=False)
    yield run
    logging.getLogger("whoagain").handlers.clear()
