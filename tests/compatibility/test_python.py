"""A program that uses the Python API as it was released."""

import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
from compatibility.shapes import AUDIO, LINK_COLUMNS, TABLE, begins
from support import CALLS, INTERVIEW, INTERVIEW_SPEAKERS, pattern

import whoagain
from whoagain import Call, InputError, Transcript, UsageError, Utterance, WhoagainError

LINES = ["Where do you live?", "In Leeds.", "Since when?", "Since May."]


def speakers(result):
    return [row.speaker for row in result.utterances]


def test_label_a_file():
    result = whoagain.label(INTERVIEW, speakers=2)
    first, second = result.utterances[:2]

    assert isinstance(result, whoagain.LabelResult)
    assert pattern(speakers(result)) == INTERVIEW_SPEAKERS
    assert [(each.id, each.speakers) for each in result.transcripts] == [
        ("interview", ("Speaker 1", "Speaker 2"))
    ]
    assert (first.start_s, first.end_s, first.spoken) == (1.0, 4.6, True)
    assert 0.5 < second.confidence <= 1
    assert 0.5 < second.change_probability <= 1
    assert result.estimated == result.utterances
    assert 1 <= len(doubtful := result.to_check(most=3)) <= 3
    assert all(result.utterances[number - 1] == row for number, row in doubtful.items())

    result.save("talk.vtt")
    result.save(path=Path("talk.out"), to="vtt")
    assert "00:00:01,000 --> 00:00:04,600" in result.render()
    assert result.render(to="vtt").startswith("WEBVTT")
    assert Path("talk.vtt").read_text() == Path("talk.out").read_text() == result.render("vtt")


def test_label_values():
    rows = (
        Utterance("Where do you live?", "Jane", 0.0, 1.0, act="question"),
        Utterance("[door closes]", spoken=False),
        Utterance("In Leeds.", changes_speaker=True, word_times_s=((2.0, 2.2), (2.2, 3.0))),
    )
    kept = whoagain.label(Transcript(rows, "talk"))

    assert speakers(kept) == ["Jane", None, "Speaker 1"]
    assert [row.text for row in kept.estimated] == ["In Leeds."]
    assert "Jane" not in speakers(whoagain.label(rows, relabel=True))
    assert speakers(whoagain.label(LINES, known={1: "Jane"}))[:2] == ["Jane", "Speaker 1"]


@pytest.mark.parametrize(
    "keywords",
    [
        {"speakers": (2, 2), "timing": False, "device": "cpu"},
        {"speakers": "2-2", "scope": "file"},
        {"speakers": 2, "method": "paper"},
    ],
)
def test_label_keywords(keywords):
    assert len(set(speakers(whoagain.label(str(INTERVIEW), **keywords)))) == 2


@pytest.mark.parametrize("scope", ["scene", "turn"])
def test_a_narrower_scope_gives_more_names(scope):
    assert len(set(speakers(whoagain.label(INTERVIEW, speakers=2, scope=scope)))) > 2


def test_label_a_table_and_repair_a_diarization():
    Path("talk.csv").write_text("Said\nWhere is Zoë?\nIn Leeds.\n", "cp850")
    whoagain.label(INTERVIEW, speakers=2).save("other.rttm")

    table = whoagain.label("talk.csv", columns={"text": "Said"}, encoding="cp850")
    repaired = whoagain.label(INTERVIEW, diarization="other.rttm")

    assert table.utterances[0].text == "Where is Zoë?"
    assert pattern(speakers(repaired)) == INTERVIEW_SPEAKERS


def test_link_a_table():
    steps = []
    result = whoagain.link(
        TABLE,
        voice_model="builtin",
        false_link_rate=0.02,
        channel="mix",
        mono="caller",
        jobs=1,
        progress=lambda done, total: steps.append((done, total)),
        device="cpu",
    )
    first, last = result.calls[0], result.calls[-1]

    assert isinstance(result, whoagain.LinkResult)
    assert isinstance(last, whoagain.LinkedCall)
    assert result.voice_model == "builtin"
    assert pattern(row.caller for row in result.calls) == "ABCABA"
    assert result.callers["caller-0001"][0] == first.call
    assert (first.call.id, first.call.path) == ("calls/mon-0912", CALLS / "mon-0912.wav")
    assert (first.call.time, first.call.success) == (datetime(2026, 3, 2, 9, 12), False)
    assert (last.note, last.failed, last.turns) == ("", False, ())
    assert {last.channel, last.maybe_caller, last.callback_of, last.leg_of, last.agent} == {None}
    assert 0.5 < last.probability <= 1 < last.speech_s
    assert {"prior", "voice", "number"} <= last.evidence.keys()
    assert steps[-1][0] == steps[-1][1]

    result.save(path="callers.csv")
    result.save_roles(path="roles.rttm")
    assert begins(result.render(), LINK_COLUMNS)
    assert Path("callers.csv").read_text().splitlines() == result.render().splitlines()
    assert Path("roles.rttm").is_file()


def test_link_calls_and_paths():
    first = Call(
        "first",
        CALLS / "mon-0912.wav",
        time=datetime(2026, 3, 2, 9),
        duration_s=60,
        number="+441134960101",
        success=False,
        transcript="My parcel has not come.",
        channel=1,
        linked_id="one",
    )
    leg = replace(first, id="leg", path=CALLS / "wed-0847.wav", time=datetime(2026, 3, 2, 9, 1))
    refused = Call("refused", CALLS / "tue-1005.wav", False)

    rows = whoagain.link([first, leg, refused, "missing.wav"], voice_model="builtin").calls

    assert rows[0].call == first
    assert (rows[1].caller, rows[1].leg_of) == (rows[0].caller, "first")
    assert [(row.caller, row.failed) for row in rows[2:]] == [(None, False), (None, True)]
    assert rows[2].note == "no consent"


def test_link_keywords():
    Path("calls/a1").mkdir(parents=True)
    shutil.copy(CALLS / "mon-0912.wav", "calls/a1/1.wav")
    Path("list.csv").write_text("Réf,when\na1,03/04/2026 09:00\n", "cp850")

    (listed,) = whoagain.link(
        "list.csv",
        voice_model="builtin",
        columns={"call_id": "Réf", "time": "when"},
        recordings="calls/{call_id}/",
        date_order="mdy",
        encoding="cp850",
        voice_only=True,
        agents=[CALLS / "tue-1005.wav"],
        ignore=CALLS / "mon-1430.wav",
    ).calls
    (turns,) = whoagain.link("calls", voice_model="builtin", turn_folders=True).calls

    assert (listed.call.time, listed.caller) == (datetime(2026, 3, 4, 9), "caller-0001")
    assert (turns.call.id, turns.caller) == ("a1", "caller-0001")
    assert len(whoagain.link(CALLS, method="paper").calls) == 6


def test_identify(store):
    found = whoagain.identify(
        CALLS / "wed-0847.wav",
        store=store,
        voice_model="builtin",
        false_link_rate=0.02,
        channel=1,
        mono="caller",
        agents=(),
        ignore=(),
    )
    best, earlier = found.candidates[0], found.history[0]

    assert isinstance(found, whoagain.Identification)
    assert (found.answer, found.caller, found.name) == ("known", "caller-0001", None)
    assert (found.note, found.runners_up) == ("", found.candidates[1:])
    assert 0.5 < found.probability <= 1 < found.speech_s
    assert (best.caller, best.name, best.probability) == (found.caller, None, found.probability)
    assert {"prior", "voice"} <= best.evidence.keys()
    assert isinstance(earlier, whoagain.LinkedCall)
    assert (earlier.ref, earlier.provisional, earlier.call.id) == ("@1", False, "calls/mon-0912")


def test_name_speakers():
    sound = {"audio": AUDIO, "voice_model": "builtin"}
    result = whoagain.label(INTERVIEW.with_suffix(".json"), **sound)

    named = whoagain.name_speakers(result, store="new.db", **sound)

    assert set(speakers(named)) == {"caller-0001", "caller-0002"}
    assert pattern(speakers(named)) == pattern(speakers(result))


def test_errors():
    with pytest.raises(InputError) as missing:
        whoagain.label("missing.srt")
    with pytest.raises(UsageError) as senseless:
        whoagain.label(LINES, speakers=0)

    assert missing.value.source == "missing.srt"
    assert missing.value.cause in str(missing.value)
    assert isinstance(missing.value, WhoagainError)
    assert isinstance(senseless.value, WhoagainError)
    assert isinstance(senseless.value, ValueError)
