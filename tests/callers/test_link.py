import csv
import io
import shutil
import wave

import av
import numpy as np
import pytest
from scipy.signal import correlate
from support import CALLS, CAMPLUSPLUS, SHARED, needs_shared, pattern

import whoagain
from whoagain.formats.audio import SAMPLE_RATE_HZ, read_blocks
from whoagain.lab.voice.evaluation import known_calls, link_figures

VOICES = {"fri-1122", "mon-0912", "wed-0847"}, {"mon-1430", "thu-1618"}, {"tue-1005"}


def link(source):
    return whoagain.link(source, voice_model="builtin")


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


@pytest.mark.parametrize(("suffix", "codec"), [("mp3", "mp3"), ("flac", "flac"), ("m4a", "aac")])
def test_other_codecs_decode_to_the_same_sound(tmp_path, suffix, codec):
    samples = np.concatenate(list(read_blocks(CALLS / "mon-0912.wav")))
    with av.open(tmp_path / f"call.{suffix}", "w") as container:
        stream = container.add_stream(codec, 44_100, layout="stereo")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = SAMPLE_RATE_HZ
        container.mux(stream.encode(frame) + stream.encode(None))

    decoded = np.concatenate(list(read_blocks(tmp_path / f"call.{suffix}")))

    at_best_lag = correlate(decoded, samples).max()  # an encoder may add a delay
    assert at_best_lag / np.linalg.norm(decoded) / np.linalg.norm(samples) > 0.95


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


def test_without_the_hub_the_builtin_encoder_goes_on(monkeypatch, caplog):
    monkeypatch.delenv("WHOAGAIN_VOICE_MODEL", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("whoagain.signals.voice.encoders.HUB_FILE", "never-cached.onnx")

    assert whoagain.link(CALLS).voice_model == "builtin"
    assert caplog.text.count("could not be downloaded") == 1


@needs_shared
@pytest.mark.parametrize(
    ("corpus", "model", "least_f1"),
    [("librispeech", "builtin", 0.65), ("librispeech_phone", CAMPLUSPLUS, 0.85)],
)
def test_real_voices_are_linked(corpus, model, least_f1):
    table = SHARED / "data" / "speech" / corpus / "calls.csv"
    known = list(known_calls(table, "test"))
    a_third = sorted({speaker for _, speaker in known})[::3]
    calls, speakers = zip(*(each for each in known if each[1] in a_third), strict=True)

    result = whoagain.link(calls, voice_model=model)

    assert link_figures(result.calls, speakers)["f1"] >= least_f1
