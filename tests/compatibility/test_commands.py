"""A script that uses the commands as they were released."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from compatibility import shapes
from compatibility.shapes import AUDIO, TABLE, begins, has
from support import CALLS, INTERVIEW, INTERVIEW_SPEAKERS, pattern

BUILTIN = ("--voice-model", "builtin")
FORMATS = "srt vtt ass txt turns html csv tsv xlsx jsonl whisper stm rttm seglst textgrid convokit"
LABEL_FIGURES = (
    "set method count_given conversations accuracy accuracy_margin word_accuracy ari ari_margin "
    "change_f1 count_exact count_within_one count_error calibration_error change_calibration_error"
)
LINK_FIGURES = (
    "set method voice_model calls skipped unsure f1 precision recall b_cubed_precision "
    "b_cubed_recall pure_groups false_link_rate calibration_error equal_error_rate cllr"
)
REPORT_TABLES = {
    "summary": "calls callers repeat_callers repeat_rate callbacks unsure skipped extra_legs",
    "cluster-sizes": "calls_by_the_caller callers calls share_of_calls",
    "frequent-callers": "caller calls callbacks success",
    "months": "month calls repeat_calls repeat_rate callbacks success success_low success_high",
    "success-at-least": "counting at_least callers calls success success_low success_high",
    "success-by-size": "counting cluster_size callers calls success success_low success_high",
    "success-tests": "counting cluster_sizes success p",
}


@pytest.fixture
def out(run):
    """What a command prints. It must succeed."""

    def out(*arguments, **keywords):
        outcome = run(*arguments, **keywords)
        assert outcome.code == 0, outcome.err
        return outcome.out

    return out


@pytest.fixture
def stored(out, store):
    return lambda *arguments: out(*arguments, "--store", store)


def column(table, name):
    return [row[name] for row in csv.DictReader(table.splitlines())]


def test_python_m():
    command = [sys.executable, "-m", "whoagain", "--version"]

    assert subprocess.check_output(command, text=True).startswith("whoagain ")


def test_the_module_that_fits_the_voice_files_is_found():
    """It is not run as a command, since it would write into the package."""
    command = [sys.executable, "-c", "import whoagain.lab.voice.shipped"]

    assert subprocess.run(command).returncode == 0


def test_exit_codes(run):
    Path("calls.csv").write_text(f"path\n{CALLS / 'mon-0912.wav'}\nmissing.wav\n")
    partly = run("link", "calls.csv", *BUILTIN)

    assert run("-h").code == run("label", "--help").code == 0
    assert run("label", "missing.srt").code == 1
    assert run("label", INTERVIEW, "--speakers", "0").code == run("label", "--wrong").code == 2
    assert (partly.code, column(partly.out, "caller")) == (1, ["caller-0001", ""])


def test_label(out):
    table = out("label", INTERVIEW, "--to", "csv", "--speakers", 2, "--known", "1=Jane")
    talk = json.loads(out("label", "-", "--to", "jsonl", stdin=INTERVIEW.read_bytes()))

    assert begins(table, "conversation start end speaker confidence text")
    assert pattern(column(table, "speaker")) == INTERVIEW_SPEAKERS
    assert column(table, "speaker")[:2] == ["Jane", "Speaker 1"]
    assert has(talk, "id utterances")
    assert has(talk["utterances"][1], "speaker text start end confidence change_probability")


@pytest.mark.parametrize("to", shapes.names(FORMATS))
def test_label_formats(out, to):
    out("label", INTERVIEW, "--to", to, "-o", "out/")

    assert any(Path("out").iterdir())


def test_label_flags(out):
    Path("talk.csv").write_text("speaker,Said\nOld,Where is Zoë?\nOld,In Leeds.\n", "cp850")
    reading = ("--column", "text=Said", "--encoding", "cp850", "--relabel", "--no-timing")
    running = ("--scope", "turn", "--jobs", 1, "--device", "cpu", "--review", 1)
    hearing = ("--audio", AUDIO, *BUILTIN, "--store", "new.db")

    talk = json.loads(out("label", "talk.csv", *reading, *running, "--to", "jsonl"))
    out("label", INTERVIEW, "--method", "paper", "--output", "other.rttm")
    repaired = out("label", INTERVIEW, "--diarization", "other.rttm", "--to", "csv")
    heard = out("label", INTERVIEW, *hearing, "--to", "csv")

    assert talk["utterances"][0]["text"] == "Where is Zoë?"
    assert talk["utterances"][0]["speaker"] != "Old"
    assert all(column(repaired, "speaker"))
    assert "caller-0001" in column(heard, "speaker")


def test_a_batch_is_redone_only_by_force(out):
    batch = ("label", INTERVIEW.with_name("subtitles"), "-o", "out", "--jobs", 1)
    out(*batch)
    Path("out/ferry.srt").write_text("mine")

    out(*batch)
    assert Path("out/ferry.srt").read_text() == "mine"
    out(*batch, "--force")
    assert "-->" in Path("out/ferry.srt").read_text()


def test_link_and_report(out, stored):
    hearing = ("--channel", "mix", "--mono", "caller", "--jobs", 1, "--device", "cpu")
    reading = ("--encoding", "utf-8", "--date-order", "dmy")

    out("link", TABLE, *BUILTIN, *hearing, "--false-link-rate", 0.02, "-o", "callers.csv")
    out("report", "callers.csv", *reading, "-o", "report.html", "--tables", "all")
    page = stored("report", "--exclude", "caller-0003", "--tables", "fewer")

    table = Path("callers.csv").read_text()
    assert begins(table, shapes.LINK_COLUMNS)
    assert column(table, "caller") == [f"caller-000{n}" for n in (1, 2, 3, 1, 2, 1)]
    assert (column(table, "time")[0], column(table, "success")[0]) == ("2026-03-02T09:12:00", "no")
    assert "<html" in page
    assert "<html" in Path("report.html").read_text("utf-8")
    for name, columns in REPORT_TABLES.items():
        assert begins(Path(f"all/{name}.csv").read_text("utf-8"), columns)
    assert column(Path("fewer/summary.csv").read_text("utf-8"), "callers") == ["2"]


def test_link_flags(out):
    Path("calls/a1").mkdir(parents=True)
    shutil.copy(CALLS / "mon-0912.wav", "calls/a1/1.wav")
    Path("list.csv").write_text("Réf,time\na1,03/04/2026 09:00\n", "cp850")
    reading = ("--column", "call_id=Réf", "--encoding", "cp850", "--date-order", "mdy")
    hearing = ("--agent", CALLS / "tue-1005.wav", "--ignore", CALLS / "mon-1430.wav", *BUILTIN)
    paper = ("--paper-linkage", "half", "--paper-canonical", 0.5, "--paper-background")

    listed = out("link", "list.csv", "--recordings", "calls/{call_id}/", *reading, *hearing)
    turns = out("link", "calls", "--turn-folders", "--voice-only", "--roles", "a.rttm", *BUILTIN)
    baseline = out("link", TABLE, "--method", "paper", *paper, "calls/tue-1005")

    assert column(listed, "time") == ["2026-03-04T09:00:00"]
    assert column(turns, "call_id") == ["a1"]
    assert Path("a.rttm").is_file()
    assert len(column(baseline, "caller")) == 6


def test_the_voice_model_variable(run, monkeypatch):
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "missing.onnx")
    failed = run("link", CALLS)

    assert failed.code == 1
    assert "missing.onnx" in failed.err


def test_identify(stored):
    asked = ("identify", CALLS / "wed-0847.wav", *BUILTIN, "--channel", 1, "--mono", "caller")
    found = json.loads(stored(*asked, "--false-link-rate", 0.02, "--json"))

    assert has(found, shapes.IDENTIFIED)
    assert has(found["runners_up"][0], shapes.RUNNER_UP)
    assert has(found["history"][0], shapes.CALL)
    assert (found["answer"], found["caller"]) == ("known", "caller-0001")
    assert "caller-0001" in stored(*asked)


def test_callers(stored):
    def sizes():
        listed = json.loads(stored("callers", "list", "--json"))
        assert has(listed[0], "caller name calls first last")
        return [each["calls"] for each in listed]

    for decision, expected in [
        (("name", "caller-0001", "Ann"), [3, 2, 1]),
        (("merge", "Ann", "caller-0003"), [4, 2]),
        (("split", "Ann", "calls/tue-1005"), [3, 2, 1]),
        (("same", "@2", "@3"), [3, 3]),
        (("undo",), [3, 2, 1]),
        (("different", "@2", "@5"), [3, 1, 1, 1]),
        (("undo", 5), [3, 2, 1]),
    ]:
        stored("callers", *decision)
        assert sizes() == expected, decision

    decisions = json.loads(stored("callers", "decisions", "--json"))
    stored("callers", "export", "Ann", "--vectors", "-o", "ann.json")
    exported = json.loads(Path("ann.json").read_text())
    assert has(decisions[0], shapes.DECISION)
    assert [each["kind"] for each in decisions] == ["name", "merge", "split", "same", "different"]
    assert has(json.loads(stored("callers", "show", "Ann", "--json")), shapes.CALLER)
    assert has(exported, shapes.EXPORT)
    assert has(exported["voiceprints"][0], "call encoder speech_s vector")
    for command in (("list",), ("show", "Ann"), ("decisions",)):
        assert "Ann" in stored("callers", *command)
    stored("callers", "doubts", "--limit", 1)


def test_policy_erasure_and_audit(run, stored, store):
    stored("store", "policy", "--retention-days", 36500, "--lawful-basis", "consent", "--yes")
    stored("store", "policy", "--hold")
    assert run("forget", "caller-0003", "--yes", "--store", store).code == 1
    assert "consent" in stored("store", "policy", "--no-hold")
    assert run("forget", "caller-0003", "--store", store).code == 2

    receipt = json.loads(stored("forget", "caller-0003", "--yes", "--json"))
    assert has(receipt, shapes.RECEIPT)
    assert column(stored("link", TABLE), "note")[2] == "forgotten"
    assert all(column(stored("link", TABLE, "--readmit"), "caller"))

    stored("store", "reembed", *BUILTIN, "--drop-missing", "--mono", "caller", "--jobs", 1)
    audit = json.loads(stored("store", "audit", "--json"))
    assert has(audit[0], "number time actor action detail")
    assert {"import", "policy", "forget", "readmit"} <= {each["action"] for each in audit}
    assert "forget" in stored("store", "audit")


def test_evaluate(out):
    out("label", INTERVIEW, "-o", "talk.jsonl")
    calls = zip(sorted(CALLS.iterdir()), "AABBCA", strict=True)
    Path("calls.csv").write_text("path,speaker\n" + "".join(f"{p},{s}\n" for p, s in calls))
    options = ("--split", "test", "--method", "default", "--segment", 7, "--voice-only", *BUILTIN)

    lines = out("evaluate", "talk.jsonl", "calls.csv", *options, "--json").splitlines()

    assert has(json.loads(lines[0]), LABEL_FIGURES)
    assert has(json.loads(lines[-1]), LINK_FIGURES)
    assert "|" in out("evaluate", "talk.jsonl")
