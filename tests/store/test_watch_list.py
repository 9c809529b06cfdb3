"""The watch list, kept columns and `identify` for many, on the SYNTHETIC example calls."""

import csv
import json
import shutil

import pytest
from store.test_store import add, files_of, filled, voice  # noqa: F401
from support import CALLS

import whoagain
from whoagain import Call, WhoagainError
from whoagain.live import stored_answer
from whoagain.store.identification import Candidate, Identification, with_flags
from whoagain.store.store import Policy

REASON = "refund fraud, case 4711"


def rows(text):
    return [*csv.DictReader(text.splitlines())]


def test_a_flag_follows_a_merge_and_its_undoing(filled):  # noqa: F811
    one, other = (filled.call(name).caller for name in ("a1", "b1"))
    filled.watch(other, REASON)
    assert [filled.identify(voice(name)).watch for name in ("a9", "b9")] == [None, REASON]

    filled.merge(one, other)
    assert filled.caller(one).watch == filled.call("a1").watch == REASON
    assert [each.caller for each in filled.flags()] == [one]

    filled.undo()
    assert [filled.caller(each).watch for each in (one, other)] == [None, REASON]
    assert stored_answer(filled, "b1").found.watch == REASON
    assert (filled.unwatch(other), filled.unwatch(other)) == (True, False)
    assert filled.identify(voice("b9")).watch is None


def test_erasure_takes_the_reason_and_the_kept_columns(filled, request):  # noqa: F811
    filled.add(Call("a8", None, columns={"site": "Ulverston"}), voice("a8"))
    caller = filled.call("a8").caller
    filled.watch(caller, "an earlier reason")
    filled.watch(caller, REASON)
    assert [each["reason"] for each in filled.export(caller)["watch_list"]] == [REASON]
    assert b"Ulverston" in files_of(filled, request)

    filled.forget(caller)

    held = files_of(filled, request)
    assert not any(each in held for each in (REASON.encode(), b"earlier reason", b"Ulverston"))
    assert filled.flags() == []
    assert [e.detail for e in filled.audit_log() if e.action == "watch"] == [{"caller": caller}] * 2


def test_a_legal_hold_keeps_the_reason(filled):  # noqa: F811
    caller = filled.call("a1").caller
    filled.set_policy(Policy(legal_hold=True))
    filled.watch(caller, REASON)
    for change in (lambda: filled.unwatch(caller), lambda: filled.watch(caller, "another")):
        with pytest.raises(WhoagainError, match="legal hold"):
            change()
    assert filled.caller(caller).watch == REASON


@pytest.mark.parametrize(("probability", "watch"), [(0.4, REASON), (0.1, None)])
def test_an_unsure_answer_is_flagged_only_for_a_likely_candidate(probability, watch):
    candidates = (Candidate("a", None, 0.5, {}), Candidate("b", None, probability, {}))
    found = with_flags(Identification("unsure", 0.5, candidates=candidates), {"b": REASON})
    assert (found.watch, found.candidates[1].watch) == (watch, REASON)


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    shutil.copytree(CALLS, folder / "calls")
    header, *lines = CALLS.with_suffix(".csv").read_text().splitlines()
    own = (f"{line},{'=ab'[n % 3]},{'Jo' * (n > 0)},n{n}" for n, line in enumerate(lines))
    (folder / "calls.csv").write_text("\n".join([f"{header},Queue,Agent,note", *own]))
    keep, store = ["queue", "agent", "note"], folder / "calls.db"
    result = whoagain.link(folder / "calls.csv", store=store, voice_model="builtin", keep=keep)
    with whoagain.open_store(store) as opened:
        opened.name("caller-0001", "Ann Lee")
        opened.watch("Ann Lee", REASON)
    return folder, result


@pytest.fixture
def stored(linked, run, tmp_path, monkeypatch):
    monkeypatch.chdir(linked[0])
    path = shutil.copy("calls.db", tmp_path)
    return lambda *arguments: run(*arguments, "--store", path)


def test_link_keeps_columns_and_says_who_is_watched(stored):
    done = stored("link", "calls.csv", "--keep", "QUEUE", "--keep", "agent", "--keep", "note")
    found = rows(done.out)
    assert [*found[0]][-3:] == ["watch", "Queue", "kept_note"]
    assert [(row["Queue"], row["agent"], row["kept_note"], row["note"]) for row in found[:2]] == [
        ("'=", "", "n0", ""),
        ("a", "Jo", "n1", ""),
    ]
    assert [(row["caller_name"], row["watch"]) for row in found if row["watch"]] == [
        ("Ann Lee", REASON)
    ] * 3
    assert found[0]["number_id"] == found[5]["number_id"] != found[1]["number_id"]
    assert "4960" not in done.out
    assert f"wed-0847 may be by a caller on the watch list: {REASON}" in done.err
    assert "no column is named 'site'" in stored("link", "calls.csv", "--keep", "site").err
    assert stored("link", "calls", "--keep", "site").code == 2


def test_a_store_and_its_table_give_the_same_figures(stored, linked):
    by = ["queue", "agent", "note"]
    flags = [part for each in by for part in ("--by", each)]
    from_store = json.loads(stored("report", "--json", "--within", "2d", *flags).out)
    from_table = whoagain.report(linked[1], within="2d", by=by).figures
    for name in ("summary", "repeat_contact", "by_queue", "by_agent", "by_note", "months"):
        assert from_store[name] == from_table[name]
    assert [(row["queue"], row["calls"], row["called_back"]) for row in from_store["by_queue"]] == [
        ("=", 2, 1),
        ("a", 1, 0),
        ("b", 1, 0),
    ]
    assert from_store["repeat_contact"]["missed_by_number"] == 1
    assert from_store["frequent_callers"][0]["name"] == from_store["watch_list"][0]["name"]
    assert from_store["watch_list"][0]["name"] == "Ann Lee"


def test_identify_gives_a_row_for_each_call_and_goes_on(stored, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    done = stored("identify", "calls", tmp_path / "bad.wav")
    found = rows(done.out)
    assert (done.code, len(found), found[-1]["answer"]) == (1, 7, "unsure")
    assert "bad.wav" in done.err
    assert {row["call_id"] for row in found if row["watch"] == REASON} == {
        *("mon-0912", "wed-0847", "fri-1122")
    }
    entries = [e for e in json.loads(stored("store", "audit", "--json").out) if "answer" in str(e)]
    assert (len(entries), sum("watch" in str(each) for each in entries)) == (6, 3)


def test_identify_takes_a_table_and_respects_its_consent(stored, linked, tmp_path):
    lines = (
        f"{CALLS / name}.wav,{consent}" for name, consent in (("tue-1005", 0), ("wed-0847", 1))
    )
    (table := tmp_path / "new.csv").write_text("\n".join(["path,consent", *lines]))
    found = json.loads(stored("identify", table, "--json").out)
    assert [(each["note"], each["name"]) for each in found] == [
        ("no consent", None),
        ("", "Ann Lee"),
    ]
    assert stored("identify", table, "-o", table).code == 2
    answers = whoagain.identify(table, store=linked[0] / "calls.db")
    assert [(each.call.path.stem, each.watch) for each in answers] == [
        ("tue-1005", None),
        ("wed-0847", REASON),
    ]


def test_one_call_gets_its_answer_in_words(stored, tmp_path):
    (tmp_path / "turns").mkdir()
    shutil.copy(CALLS / "wed-0847.wav", tmp_path / "turns")
    for source in (["calls/wed-0847.wav"], [tmp_path / "turns", "--turn-folders"]):
        first, second, *_ = stored("identify", *source).out.splitlines()
        assert first.startswith("known: caller-0001 (Ann Lee)")
        assert second.startswith(f"on the watch list: {REASON}")


def test_the_commands_keep_the_list(stored):
    assert stored("callers", "watch", "caller-0002", " ").code == 2
    assert stored("callers", "watch", "caller-0002", "abusive\x1b[2J").code == 0
    assert stored("callers", "unwatch", "ann lee").code == 0
    listed = stored("callers", "watched").out
    assert ("caller-0002" in listed, "caller-0001" in listed, "\x1b" in listed) == (
        True,
        False,
        False,
    )
    assert "on the watch list: abusive" in stored("callers", "show", "caller-0002").out
