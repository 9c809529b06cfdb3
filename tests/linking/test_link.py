import csv
import io
import shutil
import wave

import numpy as np
import pytest
from signals import sound, write
from support import CALLS, CAMPLUSPLUS, SHARED, needs_shared, pattern

import whoagain
from whoagain.lab.voice.evaluation import known_calls, link_figures

VOICES = {"fri-1122", "mon-0912", "wed-0847"}, {"mon-1430", "thu-1618"}, {"tue-1005"}


def link(source, **options):
    return whoagain.link(source, voice_model="builtin", **options)


def groups(result):
    return {frozenset(call.id for call in calls) for calls in result.callers.values()}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(CALLS, tmp_path / "calls")


@pytest.mark.parametrize("model", ["builtin", pytest.param(CAMPLUSPLUS, marks=needs_shared)])
def test_the_example_calls_are_grouped_by_voice(model):
    assert groups(whoagain.link(CALLS, voice_model=model)) == set(map(frozenset, VOICES))


def test_the_order_of_the_calls_does_not_matter():
    files = sorted(CALLS.iterdir())

    assert groups(link(files)) == groups(link(files[::-1]))


def test_one_call_is_one_caller():
    assert [row.caller for row in link([CALLS / "mon-0912.wav"]).calls] == ["caller-0001"]


def test_bad_recordings_get_a_note_and_stop_nothing(folder):
    (folder / "empty.wav").touch()
    (folder / "junk.mp3").write_bytes(b"not a sound" * 50)
    (folder / "cut.wav").write_bytes((CALLS / "mon-0912.wav").read_bytes()[:20_000])
    with wave.open(str(folder / "silent.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(80_000))

    result = link(folder)

    notes = {row.call.id: (row.note.split(":")[0], row.failed) for row in result.calls if row.note}
    assert notes == {
        "empty": ("the file is empty", True),
        "junk": ("not audio, or damaged", True),
        "cut": ("truncated", True),
        "silent": ("no speech", False),
    }
    assert groups(result) == set(map(frozenset, VOICES))


def test_an_archive_of_nothing_but_bad_files_still_has_its_rows(tmp_path):
    assert [row.failed for row in link([tmp_path / "gone.wav", tmp_path]).calls] == [True, True]


def test_a_table_as_a_spreadsheet_saves_it(folder):
    table = folder / "calls.csv"
    table.write_bytes(
        "Calls of May\r\n\r\nCall ID;File Path;Consent\r\n=1+1;mon-0912.wav;Yes\r\n;;\r\n"
        "b;wed-0847.wav;NO\r\nc;fri-1122.wav;y\r\nd;mon-1430.wav;1\r\n".encode("utf-8-sig")
    )

    rows = list(csv.DictReader(io.StringIO(link(table).render())))

    assert [row["call_id"] for row in rows] == ["'=1+1", "b", "c", "d"]
    assert pattern(row["caller"] for row in rows) == "ABAC"
    assert (rows[1]["caller"], rows[1]["note"]) == ("", "no consent")


def test_the_result_never_replaces_a_recording(folder):
    with pytest.raises(whoagain.UsageError, match="is an input"):
        link(folder).save(folder / "mon-0912.wav")


def test_transfers_are_not_repeats_and_call_backs_are_flagged(folder, run):
    table = folder / "calls.csv"
    table.write_text(
        "id,path,time,duration,linkedid,success\n"
        "a,mon-1430.wav,2025-05-01 09:00:00,60,1,\n"
        "a,mon-1430.wav,2025-05-01 09:01:00,30,1,no\n"
        "b,thu-1618.wav,2025-05-01 09:05:00,60,2,yes\n"
        "c,mon-0912.wav,2025-05-01 09:06:00,60,3,no\n"
        "d,wed-0847.wav,2025-05-01 09:07:00,60,4,yes\n"
        "e,fri-1122.wav,2025-05-03 09:07:00,60,5,yes\n"
        "f,tue-1005.wav,2025-05-03 09:08:00,60,6,yes\n"
    )

    linked = run("link", table, "--voice-model", "builtin", "-o", folder / "callers.csv")
    reported = run("report", folder / "callers.csv")

    rows = list(csv.DictReader((folder / "callers.csv").open()))
    assert pattern(row["caller"] for row in rows) == "AAABBBC"
    assert [row["leg_of"] for row in rows] == ["", "a", "", "", "c", "", ""]
    assert [row["callback_of"] for row in rows] == ["", "", "a", "", "", "", ""]
    assert "5 calls in 7 rows, 3 callers, 2 repeat callers with 4 calls" in linked.err
    assert (reported.code, reported.err) == (0, "")


def test_a_call_may_be_a_folder_of_turns(tmp_path):
    for name in ("mon-1430", "thu-1618", "tue-1005"):
        for number, turn in enumerate(np.array_split(sound(name), 3)):
            write(tmp_path / name / f"turn{number}.wav", turn)

    assert groups(link(tmp_path, turn_folders=True)) == set(map(frozenset, VOICES[1:]))


def test_the_papers_method_gives_the_same_kind_of_rows(run):
    outcome = run("link", CALLS, "--method", "paper", "--paper-linkage", "half")

    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    assert outcome.code == 0
    assert pattern(row["caller"] for row in rows) == "ABCDEF"  # too few for four deviations
    assert all(5 < float(row["speech_s"]) < 13 for row in rows)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--false-link-rate", 5), "such as 0.01 for 1%"),
        (("--channel", "agent"), "left, right"),
        (("--paper-canonical", 0.5), "need --method paper"),
    ],
)
def test_senseless_options_are_wrong_usage(run, arguments, cause):
    outcome = run("link", CALLS, *arguments)

    assert outcome.code == 2
    assert cause in outcome.err


def test_without_the_hub_the_builtin_encoder_goes_on(monkeypatch, caplog, tmp_path):
    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    assert whoagain.link(CALLS).voice_model == "builtin"
    assert caplog.text.count("could not be downloaded") == 1


@needs_shared
@pytest.mark.parametrize(
    ("corpus", "model", "least_f1"),
    [("librispeech", "builtin", 0.75), ("librispeech_phone", CAMPLUSPLUS, 0.9)],
)
def test_real_voices_are_linked(corpus, model, least_f1):
    table = SHARED / "data" / "speech" / corpus / "calls.csv"
    known = list(known_calls(table, "test"))
    a_third = sorted({speaker for _, speaker in known})[::3]
    calls, speakers = zip(*(each for each in known if each[1] in a_third), strict=True)

    result = whoagain.link(calls, voice_model=model, voice_only=True)

    assert link_figures(result.calls, speakers)["f1"] >= least_f1


def test_the_papers_method_runs_from_recordings_to_rows():
    result = whoagain.link(CALLS, method="paper")

    assert [row.speech_s > 5 for row in result.calls] == [True] * 6
    assert len(result.callers) == 6  # too few calls for its threshold


@pytest.mark.parametrize("name", ["callers.xlsx", "s3://bucket/callers.csv"])
def test_a_result_is_saved_only_as_a_local_csv(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(whoagain.UsageError, match=name):
        link([]).save(name)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("refusal", ["no", " No ", "FALSE", "0", "", "withdrawn", np.nan, None])
def test_a_refusal_in_any_spelling_keeps_the_voiceprint_out(refusal, tmp_path):
    calls = [whoagain.Call("a", CALLS / "mon-0912.wav", refusal)]
    (row,) = whoagain.link(calls, voice_model="builtin", store=tmp_path / "calls.db").calls

    assert (row.call.consent, row.caller, row.note) == (False, None, "no consent")
    assert whoagain.identify(CALLS / "mon-0912.wav", store=tmp_path / "calls.db").answer == "new"


def test_a_calls_answers_are_read_as_cells():
    call = whoagain.Call("a", None, "Yes", success="failed")

    assert (call.consent, call.success) == (True, False)
    assert whoagain.Call("a", None, 1.0, success=float("nan")).success is None
    with pytest.raises(whoagain.UsageError, match="consent must be yes or no, not 'perhaps'"):
        whoagain.Call("a", None, "perhaps")
