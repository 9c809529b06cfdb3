"""`diarize`, on SYNTHETIC conversations."""

import logging
import shutil
from itertools import pairwise

import numpy as np
import pytest
from dialogue import CHAT, Dialogue
from signals import ringing, write
from support import ROOT, pattern

import whoagain
from whoagain import InputError, UsageError
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.diarization import activity
from whoagain.runtime import hub

TALK = Dialogue(CHAT)
BUILTIN = ("--voice-model", "builtin")


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return write(tmp_path_factory.mktemp("talk") / "talk.wav", TALK.mix)


def diarize(source, **options):
    return whoagain.diarize(source, voice_model="builtin", **options)


def at_the_rows(result, rows=TALK.rows):
    middles_s = [(row.start_s + row.end_s) / 2 for row in rows]
    turns = result.exclusive_turns
    return pattern(t.speaker for at_s in middles_s for t in turns if t.start_s <= at_s < t.end_s)


def test_turns_and_talk_time(talk):
    result = diarize(talk)

    true_s = [sum(r.end_s - r.start_s for r in TALK.rows if r.speaker == each) for each in "AB"]
    assert at_the_rows(result) == TALK.speakers
    assert result.speakers == ("Speaker 1", "Speaker 2")
    assert [*result.talk_time_s.values()] == pytest.approx(true_s, abs=1.5)


def test_overlap_is_in_the_turns_and_not_in_the_exclusive_ones():
    overlapping = Dialogue(
        [("AB"[n % 2], f"{text} {text}") for n, (_, text) in enumerate(CHAT[:4])], -1.5
    )

    result = diarize(overlapping.mix, sample_rate=SAMPLE_RATE_HZ, speakers=2)

    assert sum(max(a.end_s - b.start_s, 0) for a, b in pairwise(result.turns)) > 2
    assert all(a.end_s <= b.start_s for a, b in pairwise(result.exclusive_turns))
    assert at_the_rows(result, overlapping.rows) == "ABAB"


def test_a_very_quiet_recording_and_integers_give_the_same_speakers():
    assert at_the_rows(diarize((TALK.mix / 100, SAMPLE_RATE_HZ))) == TALK.speakers
    assert at_the_rows(diarize(((TALK.mix * 2**14).astype("i2"), SAMPLE_RATE_HZ))) == TALK.speakers


def test_one_voice_is_one_speaker_unless_more_are_asked_for():
    alone = (Dialogue([("A", text) for _, text in CHAT[:6]]).mix, SAMPLE_RATE_HZ)

    assert [len(diarize(alone, speakers=count).speakers) for count in (None, 2)] == [1, 2]


def test_what_is_no_recording_is_refused(talk):
    with pytest.raises(UsageError, match="sample_rate"):
        diarize(TALK.mix)
    with pytest.raises(UsageError, match="has its own"):
        diarize(talk, sample_rate=8000)
    with pytest.raises(InputError, match="the samples: it holds no speech"):
        diarize(np.zeros(16_000), sample_rate=16_000)


@pytest.mark.parametrize("why", ["asked", "offline"])
def test_plain_vad_still_answers(talk, monkeypatch, caplog, request, why):
    def offline(_):
        raise hub.DownloadError("no network")

    request.addfinalizer(activity._load_once.cache_clear)
    activity._load_once.cache_clear()
    monkeypatch.setattr(hub, "fetch", offline)
    monkeypatch.setenv("WHOAGAIN_SEGMENTATION_MODEL", "builtin" if why == "asked" else "")

    assert at_the_rows(diarize(talk)) == TALK.speakers
    assert ("Plain VAD is used" in caplog.text) == (why == "offline")


def test_another_network_is_refused_by_name(talk, monkeypatch):
    other = ROOT / "src" / "whoagain" / "text" / "shipped" / "model.onnx"
    monkeypatch.setenv("WHOAGAIN_SEGMENTATION_MODEL", str(other))

    with pytest.raises(InputError, match=r"model\.onnx: not pyannote segmentation"):
        diarize(talk.parent)


@pytest.fixture
def folder(talk, tmp_path):
    for name in ("monday", "tuesday"):
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(talk, tmp_path / "in" / name / "call.wav")
    write(tmp_path / "in" / "ringing.wav", ringing())
    (tmp_path / "in" / "broken.mp3").write_text("not sound")
    (tmp_path / "in" / "notes.txt").write_text("A transcript does not hide the recordings.")
    return tmp_path / "in"


def test_a_folder_survives_bad_files_and_resumes(run, folder, tmp_path):
    first, again = (run("diarize", folder, "-o", tmp_path / "out", *BUILTIN) for _ in range(2))

    assert (first.code, first.err.count("error: ")) == (1, 2)
    assert "ringing.wav: it holds no speech" in first.err
    assert (tmp_path / "out/monday/call.rttm").read_text().startswith("SPEAKER call 1 0.")
    assert "skipped 2 files" in again.err


def test_one_rttm_keeps_recordings_of_one_name_apart(run, folder, tmp_path):
    run("diarize", folder, "-o", tmp_path / "all.rttm", *BUILTIN)

    ids = {line.split()[1] for line in (tmp_path / "all.rttm").read_text().splitlines()}
    assert {each.split("/")[-2] for each in ids} == {"monday", "tuesday"}


def test_a_folder_in_python(folder, caplog):
    caplog.set_level(logging.WARNING)

    assert [path.parent.name for path in diarize(folder)] == ["monday", "tuesday"]
    assert "broken.mp3" in caplog.text


def test_the_command_prints_what_python_renders_and_spares_its_input(run, talk):
    before = talk.read_bytes()

    assert run("diarize", talk, *BUILTIN).out == diarize(talk).render()
    assert run("diarize", talk, "-o", talk, *BUILTIN).code == 2
    assert run("diarize", talk, "-o", talk.with_suffix(".srt"), *BUILTIN).code == 2
    assert talk.read_bytes() == before
