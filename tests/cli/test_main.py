import shutil
import subprocess
import sys

import pytest
from support import CALLS, INTERVIEW

HEAVY = {"numpy", "scipy", "sklearn", "onnxruntime", "torch", "tokenizers", "av"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "whoagain", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


@pytest.mark.parametrize("command", [[], ["label"], ["train"]])
def test_help_imports_no_numerical_library(command):
    assert not imported_by(*command, "--help") & HEAVY


@pytest.mark.parametrize(
    "arguments", [("label", INTERVIEW), ("link", CALLS, "--voice-model", "builtin")]
)
def test_the_main_jobs_need_no_torch(arguments):
    imported = imported_by(*arguments)

    assert "onnxruntime" in imported
    assert not imported & {"torch", "transformers", "sklearn"}


def test_a_job_imports_no_library_of_another(run, tmp_path):
    run("link", CALLS, "--voice-model", "builtin", "-o", tmp_path / "callers.csv")

    assert not imported_by("label", INTERVIEW) & {"av", "jinja2", "sqlalchemy"}
    assert not imported_by("report", tmp_path / "callers.csv") & {"av", "sqlalchemy"}


def test_labelling_text_in_python_imports_no_audio_library():
    code = "import sys, whoagain; whoagain.label; print('av' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_link_writes_the_table_and_a_summary(run, tmp_path, monkeypatch):
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")

    outcome = run("link", CALLS, "-o", tmp_path / "callers.csv")

    lines = (tmp_path / "callers.csv").read_text().splitlines()
    assert lines[0].startswith("call_id,path,caller,probability,note,speech_s,")
    assert len(lines) == 7
    assert outcome.err == "6 calls, 3 callers, 2 repeat callers with 5 calls, 0 skipped\n"
    assert outcome.code == 0


def test_link_reports_a_bad_recording_and_writes_the_rest(run, tmp_path):
    folder = shutil.copytree(CALLS, tmp_path / "calls")
    (folder / "empty.wav").touch()

    outcome = run("link", folder, "--voice-model", "builtin")

    assert (outcome.code, outcome.out.count("caller-")) == (1, 6)
    assert f"error: {folder / 'empty.wav'}: the file is empty\n" in outcome.err


@pytest.mark.parametrize(
    ("source", "cause"),
    [("nowhere", "no such file"), (INTERVIEW, "not a call table"), (CALLS / "mon-0912.wav", "one")],
)
def test_link_explains_a_wrong_source(run, source, cause):
    outcome = run("link", source, "--voice-model", "builtin")

    assert (outcome.code, outcome.err.count("\n"), cause in outcome.err) == (1, 1, True)


def test_evaluate_needs_true_speakers(run):
    outcome = run("evaluate", INTERVIEW)

    assert (outcome.code, "name their speakers" in outcome.err) == (1, True)
