"""The commands around a store, on the example calls."""

import json
import shutil

import pytest
from signals import silence, write
from support import CALLS, pattern

import whoagain
from whoagain.parameters import REVIEW
from whoagain.store.db.rows import mark_changed
from whoagain.store.store import Store


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    file = tmp_path_factory.mktemp("linked") / "calls.db"
    whoagain.link(CALLS, store=file, voice_model="builtin")
    with Store(file) as store:
        assert pattern(row.caller for row in store.calls()) == "AABBCA"
        store.name("caller-0001", "Ann")
    return file


@pytest.fixture
def file(linked, tmp_path):
    return shutil.copy(linked, tmp_path / "calls.db")


@pytest.fixture
def command(run, file):
    """Its answer, or its complaint."""

    def command(*arguments, code=0, **options):
        outcome = run(*arguments, "--store", file, **options)
        assert outcome.code == code, outcome.err
        return outcome.err if code else outcome.out

    return command


def test_policy_makes_a_store_only_when_it_is_set(run, tmp_path):
    store = ("--store", tmp_path / "new" / "calls.db")
    for looking in (("store", "policy"), ("callers", "list"), ("forget", "Ann"), ("report",)):
        outcome = run(*looking, *store)
        assert (outcome.code, "no store here" in outcome.err) == (1, True)

    run("store", "policy", "--retention-days", 90, "--lawful-basis", "consent", *store)
    assert run("store", "policy", "--hold", *store).out.splitlines() == [
        "retention: calls and voiceprints are erased 90 days after the call",
        "lawful basis: consent",
        "legal hold: yes, so nothing is erased",
        "agents' voiceprints: not kept",
    ]
    assert run("store", "policy", "--retention-days", 99_999, *store).code == 2


def test_a_table_with_an_old_call_and_a_refusal(command, tmp_path):
    table = tmp_path / "calls.csv"
    table.write_text(
        f"path,time,consent\n{CALLS}/tue-1005.wav,2001-03-04 10:05,yes\n"
        f"{CALLS}/mon-1430.wav,,no\n{CALLS}/thu-1618.wav,,yes\n"
    )
    assert command("link", table).count("no consent") == 1
    assert "would erase 1 call" in command("store", "policy", "--retention-days", 7300, code=2)
    command("store", "policy", "--retention-days", 7300, "--yes")

    assert command("link", CALLS).count("past the retention period") == 1
    assert [each["calls"] for each in json.loads(command("callers", "list", "--json"))] == [3, 1]
    actions = [each["action"] for each in json.loads(command("store", "audit", "--json"))]
    assert actions == ["import", "name", "withdraw", "policy", "expire"]


def test_identify(command, tmp_path):
    found = json.loads(command("identify", CALLS / "mon-0912.wav", "--json"))
    assert (found["answer"], found["name"], len(found["history"])) == ("known", "Ann", 3)
    assert len(found["runners_up"]) == 2

    assert command("identify", write(tmp_path / "quiet.wav", silence(1))) == "unsure: no speech\n"
    assert "absent.wav" in command("identify", tmp_path / "absent.wav", code=1)
    assert "false-link rate" in command("identify", "a.wav", "--false-link-rate", 2, code=2)


def test_corrections(command, monkeypatch):
    monkeypatch.setattr(REVIEW, "beyond_doubt", 1.01)  # the example calls leave no doubt
    assert "mon-1430.wav" in command("callers", "doubts")
    assert "caller-0002: 3 calls" in command("callers", "merge", "caller-0002", "caller-0003")
    assert "formerly also caller-0003" in command("callers", "show", "caller-0003")
    assert "caller-0004: 1 call" in command("callers", "split", "Ann", "@1")
    command("callers", "undo")
    assert "split (undone)" in command("callers", "decisions")
    assert "caller-0001  Ann   3" in command("callers", "list")

    assert len(command("callers", "different", "mon-1430", "thu-1618").splitlines()) == 2
    assert "(Ann)" in command("callers", "same", "mon-1430", "mon-0912")
    assert "mon-1430" in command("callers", "show", "Ann")
    assert "no caller 'Bo'" in command("callers", "show", "Bo", code=1)
    assert "no call 'sun'" in command("callers", "same", "sun", "@1", code=1)
    assert "needs two callers" in command("callers", "merge", "Ann", "caller-0001", code=2)


def test_a_name_stays_text(command):
    assert "\x1b" not in command("callers", "name", "Ann", "\x1b[2J") + command("callers", "list")
    assert "is no caller id" in command("callers", "name", "caller-0001", "caller-7", code=2)


def test_report_and_export_never_overwrite_the_store(command, file, tmp_path):
    assert "Repeat callers" in command("report", "--exclude", "Ann")
    for overwriting in (("report",), ("link", CALLS), ("callers", "export", "Ann")):
        command(*overwriting, "-o", file, code=2)

    export = tmp_path / "ann.json"
    command("callers", "export", "Ann", "-o", export)
    assert export.stat().st_mode & 0o777 == 0o600
    assert len(json.loads(export.read_text())["calls"]) == 3
    assert '"vector"' not in export.read_text()


def test_forget(command):
    assert "add --yes" in command("forget", "Ann", code=2)
    assert "erased: 3 calls, 3 voiceprints" in command("forget", "Ann", "--yes")
    assert "has been erased" in command("callers", "show", "caller-0001", code=1)
    assert command("link", CALLS).count("forgotten") == 3
    assert "Ann" not in command("store", "audit")


def test_forget_finds_a_call_that_a_killed_import_left_unlinked(command, file):
    with Store(file) as store, store.database.writing() as db:
        db.exec_driver_sql("UPDATE calls SET caller = NULL WHERE id = 2")
        mark_changed(db, link_due=True)

    assert "erased: 3 calls" in command("forget", "Ann", "--yes")


def test_a_change_of_options_is_announced(run, file):
    def link(*options):
        return run("link", CALLS, "--store", file, *options).err

    assert "linked anew" not in link()
    link("--false-link-rate", 0.01, "--voice-only")
    assert "linked anew" not in link()
    assert "was linked with --false-link-rate 0.01 --voice-only" in link("--false-link-rate", 0.02)


def test_reembed_with_the_same_encoder_changes_nothing(command):
    before = command("callers", "show", "Ann")
    command("store", "reembed", "--voice-model", "builtin")

    assert command("callers", "show", "Ann") == before
    assert "absent.onnx" in command("store", "reembed", "--voice-model", "absent.onnx", code=1)
