"""Objects in memory give what their files give, and come back in their own shape."""

import copy
import io
import json
import pickle
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from faster_whisper import decode_audio
from faster_whisper.transcribe import Segment as WhisperSegment
from faster_whisper.transcribe import TranscriptionInfo, Word
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment
from pyannote.database.util import load_rttm
from scipy.io import wavfile
from support import CALLS, INTERVIEW, INTERVIEW_SPEAKERS, rows_of

import whoagain
from whoagain import InputError, UsageError, Utterance, WhoagainError

WHISPER = INTERVIEW.with_suffix(".json")
ROWS = rows_of(INTERVIEW.read_bytes(), INTERVIEW.name)
BUILTIN = {"voice_model": "builtin"}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def whisper():
    return json.loads(WHISPER.read_text())


@pytest.fixture
def frame():
    return pd.DataFrame(
        [(row.start_s, row.end_s, row.text) for row in ROWS], columns=["start", "end", "text"]
    )


@pytest.fixture
def annotation():
    turns = Annotation("interview")
    for row, speaker in zip(ROWS, INTERVIEW_SPEAKERS, strict=True):
        turns[Segment(row.start_s + 1 / 3000, row.end_s - 1 / 7000)] = f"SPEAKER_{speaker}"
    return turns


@pytest.fixture(scope="module")
def samples():
    return (decode_audio(str(INTERVIEW.with_suffix(".opus"))) * 2**15).astype(np.int16)


def labelled_file(value, **options):
    Path("talk.json").write_text(json.dumps(value))
    return whoagain.label("talk.json", **options)


def as_faster_whisper(whisper):
    for number, each in enumerate(whisper["segments"]):
        words = each["text"].split()
        edges = np.linspace(each["start"], each["end"], len(words) + 1).round(2)
        timed = [Word(*edges[n : n + 2], f" {word}", 0.9) for n, word in enumerate(words)]
        yield WhisperSegment(
            number, 0, each["start"], each["end"], each["text"], [1], -0.2, 1.4, 0.0, timed, 0.0
        )


@pytest.mark.parametrize("part", [lambda whole: whole, lambda whole: whole["segments"]])
def test_dicts_are_split_and_come_back_as_their_file_does(whisper, part):
    value = part(whisper)
    before = copy.deepcopy(value)

    result, from_file = whoagain.label(value), labelled_file(value)

    assert result.utterances == from_file.utterances
    assert len(result.utterances) > len(whisper["segments"])
    assert result.to_dict() == from_file.to_dict() == json.loads(from_file.render())
    assert type(result.to_dict()) is type(value)
    assert value == before


def test_faster_whisper_gives_its_pair_or_its_segments(whisper):
    info = TranscriptionInfo("en", 1.0, 50.0, 50.0, None, None, None)
    from_file = labelled_file([*map(asdict, as_faster_whisper(whisper))])

    pair = whoagain.label((as_faster_whisper(whisper), info))

    assert pair.utterances == from_file.utterances
    assert pair.to_dict() == {"segments": from_file.to_dict(), "language": "en"}
    assert whoagain.label(as_faster_whisper(whisper)).to_dict() == from_file.to_dict()


def test_numpy_numbers_and_tuples_are_plain_values(whisper):
    chunks = [
        {"timestamp": (np.float64(e["start"]), np.array(e["end"])), "text": e["text"]}
        for e in whisper["segments"]
    ]

    assert whoagain.label({"chunks": chunks}).utterances == whoagain.label(WHISPER).utterances


def test_a_list_of_one_conversation_stays_a_list():
    talk = {"id": "a", "utterances": [{"text": row.text} for row in ROWS]}

    assert [each["id"] for each in whoagain.label([talk]).to_dict()] == ["a"]
    assert whoagain.label(talk).to_dict()["id"] == "a"


@pytest.mark.parametrize("mode", ["r", "rb"])
def test_an_open_file_is_read_as_its_format(mode):
    with INTERVIEW.open(mode) as file:
        assert whoagain.label(file) == whoagain.label(INTERVIEW)


def test_what_was_no_json_becomes_whispers_dict():
    segments = whoagain.label(INTERVIEW).to_dict()["segments"]

    assert [each["text"].strip() for each in segments] == [row.text for row in ROWS]
    assert {each["speaker"] for each in segments} == {"Speaker 1", "Speaker 2"}


def test_a_frame_gives_what_its_csv_gives(frame):
    frame.to_csv("table.csv", index=False)
    as_durations = frame.assign(start=pd.to_timedelta(frame.start, "s"))

    result, from_file = whoagain.label(frame), whoagain.label("table.csv")

    assert result == from_file == whoagain.label(as_durations)
    assert [*result.to_pandas().speaker] == [*from_file.to_pandas().speaker]
    assert [*frame.columns] == ["start", "end", "text"]


def test_a_frame_comes_back_with_its_own_rows_index_and_columns(frame):
    expected = [row.speaker for row in whoagain.label(frame, speakers=2).utterances]
    calls = pd.concat([frame.assign(call_id=call, expected=expected) for call in (7, 8)])
    given = calls.sample(frac=1, random_state=0).assign(confidence=0.5).set_index("call_id")

    back = whoagain.label(given, speakers=2).to_pandas()

    pd.testing.assert_frame_equal(back[given.columns], given)
    assert [*back.speaker] == [*given.expected]
    assert back.speaker_confidence.between(0.5, 1).all()


def test_a_frames_own_speakers_are_completed(frame):
    frame["Who"] = [1, 2] + [None] * (len(frame) - 2)
    frame.loc[len(frame)] = None

    back = whoagain.label(frame.rename(columns={"text": "Said"}), columns={"text": "Said"})

    assert {*back.to_pandas().Who[:-1]} == {"1", "2"}
    assert back.to_pandas().iloc[-1].isna().all()


def test_dicts_with_columns_are_a_table():
    rows = [{"Said": row.text, "page": 3} for row in ROWS]

    back = whoagain.label(rows, columns={"text": "Said"}, speakers=2).to_dict()

    assert [row | {"speaker": own["speaker"]} for row, own in zip(rows, back, strict=True)] == back
    assert {row["speaker"] for row in back} == {"Speaker 1", "Speaker 2"}


@given(st.lists(st.text(',;|\t"\r\n=a\u00e9 ').map("a{}a".format), min_size=1, max_size=4))
def test_no_cell_upsets_a_frame(texts):
    result = whoagain.label(pd.DataFrame({"text": texts}), speakers=1)

    assert [row.text for row in result.utterances] == texts
    assert [*result.to_pandas().speaker] == ["Speaker 1"] * len(texts)


def test_a_cell_does_not_pass_for_a_heading():
    with pytest.raises(InputError, match='the DataFrame: no column is named "text"'):
        whoagain.label(pd.DataFrame({"kind": ["message"] * 3, "xyz": ["Hi.", "Hello.", "Bye."]}))


def test_a_result_can_be_saved(frame):
    result = whoagain.label(frame)
    result.save("labelled.csv")

    assert [*pd.read_csv("labelled.csv").speaker] == [*result.to_pandas().speaker]


def test_a_diarization_in_memory_is_its_rttm(annotation):
    Path("other.rttm").write_text(annotation.to_rttm())
    turns = annotation.itertracks(yield_label=True)
    table = pd.DataFrame([{"start": s.start, "end": s.end, "speaker": who} for s, _, who in turns])

    from_file = whoagain.label(WHISPER, diarization="other.rttm")

    for each in (annotation, SimpleNamespace(speaker_diarization=annotation), table):
        assert whoagain.label(WHISPER, diarization=each) == from_file
    assert sorted(from_file.transcripts[0].speakers) == annotation.labels()


def test_samples_are_their_wav(whisper, samples):
    wavfile.write("talk.wav", 16_000, samples)

    from_file = whoagain.label(whisper, audio="talk.wav", **BUILTIN)

    assert whoagain.label(whisper, audio=wavfile.read("talk.wav"), **BUILTIN) == from_file
    assert from_file != whoagain.label(whisper)


def test_turns_go_to_pandas_pyannote_and_label(samples):
    result = whoagain.diarize({"waveform": samples[None], "sample_rate": 16_000}, **BUILTIN)
    result.save("turns.rttm")

    (saved,) = load_rttm("turns.rttm").values()

    assert result.to_annotation().to_rttm() == saved.to_rttm()
    assert result.to_pandas(exclusive=True).to_dict("records") == [
        {"start": turn.start_s, "end": turn.end_s, "speaker": turn.speaker}
        for turn in result.exclusive_turns
    ]
    assert whoagain.label(WHISPER, diarization=result).transcripts[0].speakers == result.speakers
    assert f"{len(result.turns)} turns, 2 speakers" in result._repr_html_()


def test_a_frame_of_calls_gives_what_its_csv_gives():
    calls = pd.read_csv(CALLS.with_suffix(".csv"), dtype=str).iloc[::-1]
    calls = calls.assign(
        recording=[CALLS.parent / path for path in calls.recording],
        start_time=pd.to_datetime(calls.start_time),
        consent=[True] * 5 + [None],
    )
    calls.to_csv("calls.csv", index=False)

    result = whoagain.link(calls, **BUILTIN)

    assert result == whoagain.link("calls.csv", **BUILTIN)
    back = pickle.loads(pickle.dumps(result)).to_pandas()
    assert [*back.index] == [*calls.index]
    assert [*back.time] == [*calls.start_time]
    assert [*back.probability[:-1]] == [row.probability for row in result.calls[:-1]]
    assert back.note.iloc[-1] == "no consent"
    assert "6 calls" in result._repr_html_()


def test_a_dash_leaves_a_column_unread_as_in_the_commands():
    calls = [{"path": "gone.wav", "success": "perhaps"}]
    linked = whoagain.link(calls, columns={"success": "-"}, **BUILTIN)
    assert linked.calls[0].call.success is None

    rows = pd.DataFrame([{"call_id": "a", "caller": "caller-0001", "success": "perhaps"}])
    assert whoagain.report(rows, columns={"success": "-"}).figures["summary"]["calls"] == 1


def test_a_notebook_shows_the_first_rows_as_text():
    rows = [Utterance("<script>alert(1)</script>", "<b>Jane")] * 100

    shown = whoagain.label(rows)._repr_html_()

    assert "100 utterances, 1 speaker<" in shown
    assert shown.count("&lt;script&gt;") == shown.count("&lt;b&gt;Jane") == 30
    assert "70 more" in shown


LINES = [row.text for row in ROWS]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (None, {}, "source must be a path, .* not NoneType"),
        (b"Hello.", {}, "not bytes"),
        ({"Hello.", "Hi."}, {}, "not set"),
        (np.zeros(16_000), {}, "not numpy.ndarray"),
        (["a.srt", "b.wav"], {}, "one file, not a list"),
        ([INTERVIEW, WHISPER], {}, "one file, not a list"),
        (["Hello.", float("nan")], {}, "utterance 2 must be a string or an Utterance, not float"),
        ([("Jane", "Hello.")], {}, "utterance 1 must be .* not tuple"),
        ({"Jane": "Hello.", "Andy": "Hi."}, {}, "the dict: "),
        ([{"xyz": "Hello."}], {}, "the list: "),
        ({("a", "b"): 1}, {}, "cannot be read as JSON"),
        (io.StringIO(), {}, "empty"),
        (LINES, {"audio": np.zeros(16_000)}, "with their sample_rate"),
        (LINES, {"sample_rate": 16_000}, "goes with audio"),
        (LINES, {"diarization": [(0, 1, "A")]}, "diarization must be a path, .* not list"),
        (LINES, {"diarization": pd.DataFrame({"start": [0]})}, "no column 'speaker'"),
        (WHISPER, {"diarization": Annotation()}, "the diarization: "),
        (LINES, {"names": ["Jane", "Andy"]}, "names must be a dict, not list"),
    ],
)
def test_label_says_what_is_wrong_with_an_object(source, options, cause):
    with pytest.raises(WhoagainError, match=cause):
        whoagain.label(source, **options)


def test_a_line_may_name_a_file():
    assert len(whoagain.label(["Open notes.txt", "I have only notes.csv"]).utterances) == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: whoagain.link({"a": "a.wav"}), "source must be a path, .* not dict"),
        (lambda: whoagain.link(["a.wav", 3]), "call 2 must be a path or a Call, not int"),
        (lambda: whoagain.link(CALLS, store=3), "store must be a path or a URL, not int"),
        (lambda: whoagain.identify(np.zeros(9), store="a.db"), "audio must be a path"),
        (lambda: whoagain.name_speakers({}, audio="a.wav", store="a.db"), "what label returned"),
    ],
)
def test_the_other_functions_refuse_a_wrong_type(call, cause):
    with pytest.raises(UsageError, match=cause):
        call()


def test_pandas_and_pyannote_are_optional():
    program = """if True:
        import sys
        sys.modules.update({"pandas": None, "pyannote": None})
        import whoagain
        result = whoagain.label([{"text": "Where do you live?"}, {"text": "In Leeds."}])
        print(len(result.to_dict()), bool(result._repr_html_()))
        result.to_pandas()
    """

    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert done.stdout == "2 True\n"
    assert "WhoagainError: this needs pandas: pip install pandas" in done.stderr


def test_python_is_told_when_the_words_cannot_tell(caplog):
    whoagain.label(INTERVIEW)
    assert not caplog.records

    whoagain.label(["Yeah.", "Right.", "I think so.", "It is okay."] * 10, speakers=4)
    assert "no better than giving every line to one" in caplog.text
