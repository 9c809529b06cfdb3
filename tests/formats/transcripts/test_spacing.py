"""Chinese, Japanese and Thai."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import parse, pattern, rows_of, srt

import whoagain
from whoagain import Utterance
from whoagain.formats.transcripts.spacing import cut, split_words
from whoagain.text.sentences import Sentences

SENTENCES = {
    "Chinese": ("", ["船几点开\uff1f", "他说\uff1a“十点半。”", "票价是3.5元。"]),
    "Japanese": ("", ["船は何時ですか\uff1f", "十時半です。", "ちょっと遅いですね。"]),
    "Chinese with no stops": (" ", ["船几点开", "十点半开船", "那太晚了"]),
    "Thai": (" ", ["เรือออกกี่โมงครับ", "สิบโมงครึ่งค่ะ", "ขอบคุณมากครับ"]),
}


@given(st.text("ab .«\t\n船は。っ「เรือับ", max_size=20), st.data())
def test_words_hold_all_the_text_and_survive_a_cut(text, data):
    words = split_words(text)
    edge = data.draw(st.integers(0, len(words)))

    assert "".join(words) == "".join(text.split())
    assert split_words(cut(text, 0, edge)) + split_words(cut(text, edge, len(words))) == words


@pytest.mark.parametrize(("between", "sentences"), SENTENCES.values(), ids=SENTENCES)
def test_sentences_are_found(between, sentences):
    found = Sentences.by_sentence([Utterance(between.join(sentences))], None)

    assert [each.text for each in found.utterances] == sentences


@pytest.mark.parametrize("name", ["talk.srt", "talk.vtt", "talk.txt", "talk.json"])
def test_a_row_is_split_in_its_own_file(name):
    sentences = SENTENCES["Japanese"][1]
    text = "".join(sentences)
    file = parse(
        {
            "talk.srt": srt(f"<i>{text}</i>"),
            "talk.vtt": f"WEBVTT\n\n00:00.000 --> 00:03.000\n{text}\n",
            "talk.txt": text,
            "talk.json": json.dumps({"segments": [{"text": text}]}),
        }[name],
        name,
    )
    (talk,) = file.document.transcripts
    found = Sentences.by_sentence(talk.utterances, None)
    named = [replace(each, speaker=f"Speaker {n}") for n, each in enumerate(found.utterances)]

    output = file.render([replace(talk, utterances=found.hand_back(named))])

    assert [row.text for row in rows_of(output, name)] == sentences


@pytest.mark.parametrize(
    "turns",
    [(["船", "几点", "开"], ["十点", "半", "开船"]), (["กี่", "โมง", "ครับ"], ["สิบ", "โมง", "ค่ะ"])],
)
def test_a_change_of_voice_cuts_words_that_have_no_blank_or_stop(turns, tmp_path):
    words = [{"word": w, "start": n, "end": n + 0.9} for n, w in enumerate([*turns[0], *turns[1]])]
    segment = {"start": 0, "end": 6, "text": "".join(w["word"] for w in words), "words": words}
    (tmp_path / "talk.json").write_text(json.dumps({"segments": [segment]}))
    (tmp_path / "talk.rttm").write_text(
        "".join(f"SPEAKER talk 1 {3 * n} 3 <NA> <NA> S{n} <NA> <NA>\n" for n in range(2))
    )

    rows = whoagain.label(tmp_path / "talk.json", diarization=tmp_path / "talk.rttm").utterances

    assert [(row.text, row.start_s) for row in rows] == [
        ("".join(turns[0]), 0),
        ("".join(turns[1]), 3),
    ]
    assert pattern(row.speaker for row in rows) == "AB"
