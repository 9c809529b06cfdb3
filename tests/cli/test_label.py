import gzip
import os
import pty
import shutil
import subprocess
import sys

import pytest
from support import INTERVIEW, rows_of, srt

TALK = srt("Where do you live?", "In Leeds.")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def batch(tmp_path):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    for name in ("a.srt", "deep/b [1] é.SRT"):
        (tmp_path / "in" / name).write_text(TALK)
    (tmp_path / "in" / "film.mp4").write_bytes(b"\0")
    return tmp_path / "in"


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


def test_the_result_goes_to_standard_output_and_the_summary_to_standard_error(run):
    outcome = run("label", "-", stdin=TALK.encode())

    assert outcome.out == srt("Speaker 1: Where do you live?", "Speaker 2: In Leeds.")
    assert outcome.err.startswith("stdin: labelled 2 utterances, 2 speakers")
    assert outcome.code == 0


def test_the_outputs_extension_chooses_the_format(run, tmp_path):
    assert run("label", INTERVIEW, "-o", "out.vtt").code == 0

    assert (tmp_path / "out.vtt").read_text().count("<v Speaker ") == 14


def test_a_files_own_encoding_is_kept(run, tmp_path):
    text = srt("Où est le café?", "À côté.")
    (tmp_path / "in.srt").write_bytes(text.encode("cp1252"))

    run("label", "in.srt", "--speakers", 1, "-o", "out.srt")

    assert (tmp_path / "out.srt").read_bytes().replace(b"Speaker 1: ", b"") == text.encode("cp1252")


def test_review_lists_rows_and_known_names_them(run):
    assert run("label", INTERVIEW, "--review", 3).err.count("\n") == 5

    outcome = run("label", INTERVIEW, "--known", "1=Jane", "--known", "2=Dr. Andy Lee")

    assert {row.speaker for row in rows_of(outcome.out)} == {"Jane", "Dr. Andy Lee"}


def test_a_terminal_gets_coloured_turns_and_no_escape_of_the_users(tmp_path):
    (tmp_path / "in.txt").write_text("Where [bold]do[/] you \x1b]0;live\x07?\nIn Leeds.\n")
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}

    command = [sys.executable, "-m", "whoagain", "label", "in.txt"]
    subprocess.run(command, stdout=theirs, env=environment, check=True)

    shown = os.read(ours, 10_000).decode()
    assert "\x1b[1;36mSpeaker 1" in shown
    assert "[bold]do[/]" in shown
    assert "\x1b]" not in shown


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.srt", None, "no such file"),
        ("empty.srt", b"", "the file is empty"),
        ("binary.txt", bytes(range(256)) * 8, "not a text file"),
        ("cut.srt", TALK[:55].encode(), "cut off"),
        ("cut.json", b'{"segments": [{"text": "Wh', "cut off or invalid"),
        ("cut.txt.gz", gzip.compress(TALK.encode(), mtime=0)[:30], "truncated"),
        ("plain.txt.gz", TALK.encode(), "gzip data is truncated or damaged"),
        ("music.srt", srt("[music]").encode(), "no speech"),
        ("notes.odt", b"PK\x03\x04", "not supported"),
        ("cut.xlsx", b"PK\x03\x04", "not an Excel workbook"),
    ],
)
def test_a_bad_file_gets_one_line_and_exit_1(run, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)

    outcome = run("label", name, "-o", "out.txt")

    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert outcome.err.startswith(f"error: {name}: ")
    assert cause in outcome.err
    assert not (tmp_path / "out.txt").exists()


@pytest.mark.parametrize(
    "options",
    [
        ("--speakers", "0"),
        ("--speakers", "two"),
        ("--to", "pdf"),
        ("--known", "Jane"),
        ("--encoding", "klingon"),
        ("-o", "out.xyz"),
        ("-o", "in.srt"),
    ],
    ids=" ".join,
)
def test_wrong_usage_gets_one_line_and_exit_2(run, tmp_path, options):
    shutil.copy(INTERVIEW, tmp_path / "in.srt")

    outcome = run("label", "in.srt", *options)

    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert (tmp_path / "in.srt").read_bytes() == INTERVIEW.read_bytes()


def test_a_batch_mirrors_its_folder_survives_a_bad_file_and_resumes(run, batch, tmp_path):
    (batch / "bad.srt").touch()

    first = run("label", "in", "-o", "out")
    (batch / "bad.srt").write_text(TALK)
    second = run("label", "in", "-o", "out")

    assert first.code == 1
    assert first.err.endswith("error: in/bad.srt: the file is empty\nlabelled 2 of 3 files\n")
    assert second.code == 0
    assert second.err.startswith("skipped 2 files")
    assert files_in(tmp_path / "out") == ["a.srt", "bad.srt", "deep/b [1] é.SRT"]


def test_a_pattern_selects_and_to_renames(run, batch, tmp_path):
    assert run("label", "in/*.srt", "--to", "rttm", "-o", "out").code == 0

    assert files_in(tmp_path / "out") == ["a.rttm"]


def test_a_folder_is_never_its_own_output(run, batch):
    assert run("label", "in", "-o", "in").code == 2
    assert (batch / "a.srt").read_text() == TALK
