"""`label --audio`, on SYNTHETIC conversations."""

import json
import logging
import re

import av
import numpy as np
import pytest
from dialogue import CHAT, Dialogue, rttm
from signals import ringing, silence, write
from support import CAMPLUSPLUS, INTERVIEW, SHARED, needs_shared, pattern, rows_of

import whoagain
from whoagain import InputError, UsageError, Utterance
from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.lab.metrics import is_right, numbered

TALK = Dialogue(CHAT)


@pytest.fixture(params=["builtin", pytest.param(CAMPLUSPLUS, marks=needs_shared, id="cam++")])
def voice_model(request):
    return request.param


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return TALK.save(tmp_path_factory.mktemp("talk") / "talk")


def label(source, audio, voice_model="builtin", **options):
    return whoagain.label(source, audio=audio, voice_model=voice_model, **options).utterances


def speakers(rows):
    return pattern(row.speaker for row in rows)


def by_word(rows):
    return pattern(row.speaker for row in rows for _ in row.text.split())


def test_the_voice_says_who_is_who_where_the_words_cannot(saved, voice_model):
    assert speakers(whoagain.label(saved[0]).utterances) != TALK.speakers
    assert speakers(label(*saved, voice_model)) == TALK.speakers


@pytest.mark.parametrize("voices", ["AAAAAAAAA", "ABCABCBAC"])
def test_the_speakers_are_counted(tmp_path, voice_model, voices):
    talk = Dialogue(zip(voices, (text for _, text in CHAT), strict=True))

    assert speakers(label(*talk.save(tmp_path / "talk"), voice_model)) == voices


def test_a_count_and_a_name_that_the_user_gives_hold(saved):
    assert len({row.speaker for row in label(*saved, speakers=3)}) == 3

    rows = label(*saved, known={3: "Jane"})

    assert [row.speaker == "Jane" for row in rows] == [each == "B" for each in TALK.speakers]


def test_somebody_who_only_agrees_is_a_speaker(tmp_path, voice_model):
    replies = ["Yes.", "Mm-hm.", "Yes.", "Mm-hm.", "Yes.", "Mm-hm.", "Yes.", "Yes.", "Mm-hm."]
    pairs = zip(CHAT, replies, strict=True)
    talk = Dialogue(row for (_, text), reply in pairs for row in (("A", text), ("B", reply)))

    assert speakers(label(*talk.save(tmp_path / "talk"), voice_model)) == talk.speakers


@pytest.mark.parametrize("word_times", [True, False])
def test_one_segment_with_several_speakers_is_split(tmp_path, word_times):
    talk = Dialogue([*CHAT, ("B", "Where do you live?"), ("A", "In Leeds.")])
    path, audio = talk.save(tmp_path / "talk")
    words, true = zip(*talk.words(), strict=True)
    segment = {"start": 0.3, "end": words[-1]["end"], "text": "".join(w["word"] for w in words)}
    path.write_text(json.dumps({"segments": [segment | ({"words": words} if word_times else {})]}))

    assert by_word(label(path, audio)) == pattern(true)


def test_a_word_without_times_keeps_its_place_and_speaker(tmp_path):
    path, audio = TALK.save(tmp_path / "talk")
    words, true = zip(*TALK.words(), strict=True)
    del words[18]["start"], words[18]["end"]
    text = "".join(word["word"] for word in words)
    segment = {"start": 0.3, "end": words[-1]["end"], "text": text, "words": words}
    path.write_text(json.dumps({"segments": [segment]}))

    rows = label(path, audio)

    assert " ".join(row.text for row in rows) == text.strip()
    assert by_word(rows) == pattern(true)


def test_channels_tell_parties_apart_who_sound_alike_and_overlap(tmp_path):
    script = [("AB"[number % 2], text) for number, (_, text) in enumerate(CHAT[:5])]
    talk = Dialogue(script, gap_s=-1)
    alike = Dialogue([("A" if voice == "B" else "B", text) for voice, text in script], -1, 15)
    stereo = write(tmp_path / "talk.wav", talk.tracks["A"], alike.tracks["A"])

    assert speakers(label(talk.unnamed(), stereo)) == "ABABA"


def test_mono_copied_to_stereo_is_read_as_mono(tmp_path, caplog):
    caplog.set_level(logging.INFO)

    rows = label(TALK.unnamed(), write(tmp_path / "talk.wav", TALK.mix, TALK.mix))

    assert speakers(rows) == TALK.speakers
    assert "read as mono" in caplog.text


@pytest.mark.parametrize("is_read", [True, False])
def test_another_language_is_read_if_the_model_can(saved, english_model, caplog, is_read):
    caplog.set_level(logging.INFO)
    text = "Die Fähre kam heute wieder viel zu spät."
    rows = [Utterance(text, None, row.start_s, row.end_s) for row in TALK.rows]

    labelled = label(rows, saved[1], model=None if is_read else english_model)

    assert speakers(labelled) == TALK.speakers
    assert ("audio and timing alone" not in caplog.text) == is_read


def video(path, samples, missing_s=(0, 0)):
    with av.open(path, "w") as file:
        picture = file.add_stream("mpeg4", 1, width=16, height=16)
        stream = file.add_stream("pcm_s16le", SAMPLE_RATE_HZ, layout="mono")
        file.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode(None))
        for first in range(0, len(samples), 1600):
            if not missing_s[0] <= first / SAMPLE_RATE_HZ < missing_s[1]:
                frame = av.AudioFrame.from_ndarray(samples[None, first:][:, :1600], "flt", "mono")
                frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, first
                file.mux(stream.encode(frame))
    return path


def test_a_video_that_lost_some_sound_keeps_step_with_its_transcript(tmp_path):
    path = video(tmp_path / "talk.mkv", TALK.mix, missing_s=(2, 4.5))

    decoded = sum(block.shape[1] for block in read_blocks(path))

    assert decoded == pytest.approx(len(TALK.mix), abs=SAMPLE_RATE_HZ / 10)
    assert speakers(label(TALK.unnamed(), path)) == TALK.speakers


def test_what_does_not_fit_the_recording_is_refused(saved, tmp_path):
    late = [Utterance(row.text, None, row.start_s + 90, row.end_s + 90) for row in TALK.rows]
    with pytest.raises(InputError, match="has no times"):
        label([text for _, text in CHAT], saved[1])
    with pytest.raises(InputError, match=r"runs to 1:5\d, but .*talk\.wav lasts 0:2\d"):
        label(late, saved[1])
    with pytest.raises(InputError, match="hardly any speech"):
        label(saved[0], write(tmp_path / "quiet.wav", silence(30)))
    with pytest.raises(InputError, match=r"gone\.wav"):
        label(saved[0], tmp_path / "gone.wav")
    with pytest.raises(UsageError, match="words alone"):
        label(*saved, method="paper")


def test_a_batch_is_paired_by_name_and_survives_a_missing_recording(run, tmp_path):
    texts, sounds, out = (tmp_path / name for name in ("texts", "sounds", "out"))
    path, audio = TALK.save(texts / "x")
    sounds.mkdir()
    audio.rename(sounds / "Talk.WAV")
    for name in ("talk.en.json", "other.json"):
        (texts / name).write_bytes(path.read_bytes())
    path.unlink()

    done = run(
        *("label", texts, "--audio", sounds, "-o", out),
        *("--voice-model", "builtin", "--to", "rttm", "--jobs", 1),
    )

    assert done.code == 1
    assert "other.json: no recording in the folder has its name" in done.err
    names = re.findall(r"<NA> <NA> (\S+) <NA>", (out / "talk.en.rttm").read_text())
    assert re.sub(r"(.)\1", r"\1", pattern(names)) == "ABABABA"


@needs_shared
def test_a_real_call_is_mostly_right():
    folder = SHARED / "data" / "speech" / "meetings"
    table = folder / "harpervalley_call.segments.csv"
    true = whoagain.label(table).utterances

    rows = label(table, folder / "harpervalley_call.opus", CAMPLUSPLUS, relabel=True)

    found, wanted = ([r.speaker for r in each for _ in r.text.split()] for each in (rows, true))
    assert np.mean(is_right(numbered(wanted), numbered(found))) > 0.9


def test_a_guessed_single_speaker_is_not_certain(tmp_path):
    """The words are those of two people, and the voice is one."""
    texts = [row.text for row in rows_of(INTERVIEW.read_bytes())[:6]]
    transcript, audio = Dialogue([("A", text) for text in texts]).save(tmp_path / "talk")
    (tmp_path / "talk.rttm").write_text(rttm([("Ann", 0, 60)]))

    guessed = whoagain.label(transcript, diarization=tmp_path / "talk.rttm").utterances
    told = whoagain.label(transcript, audio=audio, voice_model="builtin", speakers=1).utterances

    assert {row.speaker for row in guessed} == {"Ann"}
    assert all(0.5 < row.confidence < 0.9 for row in guessed)
    assert {row.confidence for row in told} == {1.0}


@pytest.mark.parametrize("count", [None, 2])
def test_words_made_up_over_music_keep_their_text_and_get_no_speaker(tmp_path, caplog, count):
    path, _ = TALK.save(tmp_path / "talk")
    audio = write(tmp_path / "talk.wav", np.concatenate([TALK.mix, *[ringing()] * 5]))
    made_up = [
        {"start": at_s, "end": at_s + 4, "text": " Thanks for watching."} for at_s in (30, 36)
    ]
    path.write_text(json.dumps({"segments": json.loads(path.read_text())["segments"] + made_up}))

    result = whoagain.label(path, audio=audio, voice_model="builtin", speakers=count)

    assert speakers(result.estimated) == TALK.speakers
    assert [row.speaker for row in result.utterances[-2:]] == [None, None]
    assert "no speech for 2 of its rows, at 0:30, 0:36" in caplog.text
    for to in (None, "srt", "csv", "turns", "html", "jsonl"):
        assert result.render(to).lower().count("thanks for watching") >= 2, to
