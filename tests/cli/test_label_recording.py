"""`label RECORDING`, with the real Whisper tiny on the SYNTHETIC example interview."""

import json
import os
import shutil
import time
from pathlib import Path

import fsspec
import numpy as np
import pytest
from huggingface_hub import constants
from signals import ringing, seconds, silence, sound, write
from support import INTERVIEW, ROOT, SHARED, needs_shared, pattern

import whoagain
from whoagain.asr import cache, recogniser
from whoagain.batch.planning import plan_jobs
from whoagain.formats.transcripts.registry import FORMATS, output_format
from whoagain.parameters import RECOGNITION

SPEECH = sound(ROOT / "examples" / "interview.opus")
QUESTION, ANSWER = seconds(SPEECH, 0, 4), seconds(SPEECH, 4, 11)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The answer starts 40 s in, after ringing and silence."""
    samples = np.concatenate([QUESTION, *[ringing()] * 4, silence(24), ANSWER])
    return write(tmp_path_factory.mktemp("made") / "talk.m4a", samples, codec="aac", rate_hz=16_000)


@pytest.fixture
def talk(made, tiny_whisper):
    """Its transcription is cached from test to test."""
    return Path(shutil.copy(made, "talk.m4a"))


@pytest.fixture
def heard(monkeypatch):
    """The seconds of each chunk that Whisper is given."""
    lengths_s, transcribe = [], recogniser._segments

    def counted(whisper, samples, language):
        lengths_s.append(len(samples) / 16_000)
        return transcribe(whisper, samples, language)

    monkeypatch.setattr(recogniser, "_segments", counted)
    return lengths_s


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHOAGAIN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_recording_becomes_turns_with_true_times(run, talk):
    outcome = run("label", talk, "--speakers", 2, "--jobs", 1)

    first, second = outcome.out.strip().split("\n\n")
    assert first.startswith("[0:00] Speaker 1: Thanks for coming in.")
    assert second.startswith(("[0:39] Speaker 2: ", "[0:40] Speaker 2: "))
    rows = whoagain.label(talk, speakers=2).utterances
    words = {w: t for row in rows for w, t in zip(row.text.split(), row.word_times_s, strict=True)}
    assert words["garden"] == pytest.approx((43.5, 43.9), abs=0.4)
    assert not any(4.5 < time_s < 39.5 for times_s in words.values() for time_s in times_s)


def test_new_options_and_a_new_file_name_cost_no_second_transcription(run, talk, heard):
    whoagain.label(talk)
    heard.clear()

    options = ("--speakers", 2, "--name", "speaker 2=Bea", "--known", "1=Al", "--language", "en-GB")
    outcome = run("label", talk.rename("other.m4a"), *options, "--review", 2, "-o", "out.json")

    assert "nobody is called speaker 2" in outcome.err  # with Al named, the other is Speaker 1
    segments = json.loads(Path("out.json").read_text())["segments"]
    assert (segments[0]["speaker"], segments[-1]["words"][0]["speaker"]) == ("Al", "Speaker 1")
    assert not heard


def test_every_format_is_written(talk):
    result = whoagain.label(talk, speakers=2, names={"SPEAKER 1": "Zoë"})

    for each in (each for each in FORMATS if each.write):
        result.save(each.name, each.name)
        assert Path(each.name).stat().st_size
    assert "Zoë: Thanks" in Path("srt").read_text()
    assert result.render() == Path("turns").read_text()


def test_a_url_and_a_file_with_no_suffix_are_recordings_too(run, talk):
    fsspec.filesystem("memory").pipe("/recordings/talk.m4a", talk.read_bytes())

    outcomes = [run("label", each) for each in ("memory://recordings/talk.m4a", talk.rename("x"))]

    assert "Thanks for coming in" in outcomes[0].out
    assert outcomes[0].out == outcomes[1].out


def test_a_batch_goes_past_bad_files_and_resumes(run, talk):
    Path("in/more").mkdir(parents=True)
    Path("in/a.mp3").write_bytes(b"no sound")
    write(Path("in/z.wav"), silence(2))
    talk.rename("in/more/talk.M4A")

    first, again = (run("label", "in", "-o", "out", "--jobs", 1) for _ in range(2))
    named = run("label", "in/*/*", "-o", "out", "--name", "Speaker 1=Al")

    assert (first.code, first.err.count("error: in/")) == (1, 2)
    assert "labelled 1 of 3 files" in first.err
    assert "skipped 1 file" in again.err
    assert named.code == 0
    assert "Al: Thanks" in Path("out/more/talk.turns.txt").read_text()


def test_a_store_names_the_speakers_of_a_recording(run, talk):
    options = ("--speakers", 2, "--store", "voices.db", "--name", "Speaker 1=Al")

    outcome = run("label", talk, *options)

    assert "Al: Thanks" in outcome.out
    assert "] caller-000" in outcome.out


def test_a_killed_transcription_goes_on_from_its_last_chunk(talk, own_cache, heard, monkeypatch):
    monkeypatch.setattr(RECOGNITION, "chunk_s", 8)
    keep = cache.Cache.put

    def keep_and_die(*arguments):
        keep(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(cache.Cache, "put", keep_and_die)
        with pytest.raises(KeyboardInterrupt):
            whoagain.label(talk, language="en")

    text = " ".join(row.text for row in whoagain.label(talk, language="English").utterances)
    assert (text.count("Thanks"), text.count("garden")) == (1, 1)
    assert len(heard) == 2
    assert sum(heard) < 14
    [entry] = own_cache.iterdir()
    assert (own_cache.stat().st_mode | entry.stat().st_mode) & 0o077 == 0


def test_the_cache_expires_is_cleared_and_can_be_off(run, own_cache, monkeypatch):
    words = cache.Transcription("en", [{"text": "Hello"}])
    for key in ("old", "new", "cut"):
        cache.Cache().put(key, words)
    cache.Cache(enabled=False).put("unwanted", words)
    (own_cache / "notes.txt").touch()
    (own_cache / "cut.transcription").write_text("{")
    for name in ("old.transcription", "notes.txt"):
        os.utime(own_cache / name, (0, time.time() - (cache.KEPT_DAYS + 1) * 86_400))

    assert [*map(cache.Cache().get, ("old", "new", "cut"))] == [None, words, None]
    cache._sweep.cache_clear()  # as in a later run
    cache.Cache()
    assert run("clear-cache").err.startswith("erased 2 transcriptions")
    assert os.listdir(own_cache) == ["notes.txt"]  # noqa: PTH208
    monkeypatch.setenv("WHOAGAIN_CACHE", "OFF")
    assert not recogniser.Recogniser.of().cache


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: write(path, silence(3)), "it holds no speech"),
        (lambda path: write(path, ringing()), "it holds no speech"),
        (lambda path: path.write_bytes(bytes(range(256)) * 9), "not audio, or damaged"),
        (lambda path: path.touch(), "the file is empty"),
        (lambda path: None, "no such file"),
        pytest.param(
            lambda path: shutil.copy(next(SHARED.glob("data/speech/nonspeech/hold_*")), path),
            "it holds no speech",
            marks=needs_shared,
        ),
    ],
)
def test_a_file_without_speech_gets_one_line_before_any_download(make, cause, run, monkeypatch):
    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", "empty")
    make(Path("a.wav"))

    outcome = run("label", "a.wav", "--asr-model", "maker/model")

    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert outcome.err.startswith(f"error: a.wav: {cause}")
    with pytest.raises(whoagain.InputError, match=cause):
        whoagain.label("a.wav", asr_model="maker/model")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--language", "Klingon"), "no language"),
        (("--language", "yue"), "does not know Cantonese"),
        (("--audio", "talk.m4a"), "is a recording"),
        (("--scope", "scene"), "by words alone"),
        (("-o", "out.m4a"), "cannot tell a format"),
        (("-o", "out.ctm"), "cannot be written"),
        (("--to", "xlsx"), "needs -o"),
        (("-o", "talk.m4a", "--to", "srt"), "is an input"),
    ],
)
def test_wrong_usage_costs_no_transcription(options, cause, run, talk, own_cache, heard):
    outcome = run("label", talk, *options)

    assert (outcome.code, cause in outcome.err, heard) == (2, True, [])


def planned(*names, output="out", to=None):
    Path("in").mkdir()
    for name in names:
        Path("in", name).touch()
    jobs = plan_jobs([Path("in")], Path(output), to and output_format(to))
    return {job.input.name: job.output.name for job in jobs}


def test_a_folder_with_transcripts_stands_for_them_alone(caplog):
    caplog.set_level("INFO", "whoagain")

    assert planned("a.mp4", "a.en.srt", "b.wav") == {"a.en.srt": "a.en.srt"}
    assert 'give "in/**/*.wav"' in caplog.text


def test_results_beside_their_recordings_are_no_inputs():
    jobs = planned("a.wav", "a.srt", "b.mp3", "b.avi", "c.jpg", output="in", to="srt")

    assert jobs == {"a.wav": "a.srt", "b.avi": "b.avi.srt", "b.mp3": "b.mp3.srt"}


@pytest.mark.parametrize("suffix", ["srt", "vtt", "ass", "txt", "csv", "json", "stm", "TextGrid"])
def test_the_speakers_of_a_labelled_transcript_are_renamed(suffix, run):
    run("label", INTERVIEW, "--speakers", 2, "-o", f"old.{suffix}")
    old = whoagain.label(f"old.{suffix}").utterances

    names = ("--name", "speaker 1=Speaker2", "--name", "SPEAKER_2 = Zoë")
    outcome = run("label", f"old.{suffix}", *names, "-o", f"new.{suffix}")

    new = whoagain.label(f"new.{suffix}").utterances
    assert (outcome.code, outcome.err) == (0, "")
    assert {row.speaker for row in new} == {"Speaker2", "Zoë"}
    assert pattern(row.speaker for row in new) == pattern(row.speaker for row in old)


def test_a_batch_of_transcripts_is_renamed_though_it_was_finished(run):
    arguments = ("label", ROOT / "examples" / "subtitles", "-o", "out", "--jobs", 1)
    Path("out").mkdir()
    for name in ("ferry.srt", "library.vtt"):
        Path("out", name).touch()

    run(*arguments, "--name", "speaker 1=Al")

    assert "Al: " in Path("out/ferry.srt").read_text()
    assert "<v Al>" in Path("out/library.vtt").read_text()


@pytest.mark.parametrize("names", [["Jane"], ["Speaker 1="], ["Speaker 1=Al", "speaker 1=Bo"]])
def test_a_name_that_makes_no_sense_is_wrong_usage(names, run):
    assert run("label", INTERVIEW, *(part for name in names for part in ("--name", name))).code == 2
