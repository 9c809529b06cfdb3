from dataclasses import replace
from xml.etree import ElementTree

import pytest
from dialects import EAF, OTHERS, TEXT
from support import parse, rows_of, said, with_names

import whoagain
from whoagain import InputError

CHAT = OTHERS["talk.cha"]


def renamed(file, *names):
    (talk,) = file.document.transcripts
    rows = (replace(row, speaker=name) for row, name in zip(talk.utterances, names, strict=True))
    return file.render([replace(talk, utterances=tuple(rows))])


def test_chat_has_speech_only_on_its_main_lines():
    assert [(row.speaker, row.text, row.start_s, row.end_s) for row in rows_of(CHAT)] == [
        ("INV", "Where do you live?", 0, 1.9),
        (None, "In Leeds.", 2, 2.9),
    ]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("&-um <I want> [/] I want (.) ice+cream@c &=laughs .", "um I want I want ice cream."),
        ("(be)cause he 0is go:ne [: went] [*] +...", "because he gone..."),
        ("+< what , xxx +/?", "what, xxx?"),
        ("0 [=! cries] .", ""),
    ],
)
def test_chats_codes_are_no_words(line, text):
    assert [row.text for row in rows_of(f"@Begin\n*CHI:\t{line}\n@End\n")] == [text]


def test_a_new_chat_speaker_is_declared():
    file = parse(CHAT)

    output = file.render(with_names(file, "Zoë Lee"))

    assert output == (
        CHAT.replace("*UNK", "*ZOE")
        .replace("Unidentified\n", "Unidentified, ZOE Zoë_Lee Participant\n")
        .replace("|||\n*", "|||\n@ID:\teng|talk|ZOE|||||Participant|||\n*")
    )


def test_a_renamed_chat_speaker_keeps_their_role():
    assert renamed(parse(CHAT), "Ann", None) == CHAT.replace("INV", "Ann")


def test_elan_gains_a_tier_for_each_speaker_and_loses_nothing(tmp_path):
    (tmp_path / "talk.eaf").write_text(EAF)

    output = whoagain.label(tmp_path / "talk.eaf", speakers=2).render()

    root = ElementTree.fromstring(output)
    tiers = {
        tier.get("TIER_ID"): tier.findtext(".//ANNOTATION_VALUE") for tier in root.iter("TIER")
    }
    assert tiers == {"default": TEXT, "Speaker 1": "Where do you live?", "Speaker 2": "In Leeds."}
    ids = [each.get("ANNOTATION_ID") for each in root.iter("ALIGNABLE_ANNOTATION")]
    assert (ids, root.findtext("HEADER/PROPERTY")) == (["a1", "a2", "a3"], "3")
    lines = iter(output.splitlines())
    assert all(line in lines for line in EAF.splitlines() if "lastUsed" not in line)


@pytest.mark.parametrize(
    "attributes", ['TIER_ID="Ann"', 'TIER_ID="text@Ann"', 'PARTICIPANT="Ann" TIER_ID="A1"']
)
def test_an_elan_tier_names_its_speaker_and_can_be_renamed(attributes):
    gloss = '<TIER PARENT_REF="x" TIER_ID="Bo"/><LINGUISTIC_TYPE '
    file = parse(EAF.replace('TIER_ID="default"', attributes).replace("<LINGUISTIC_TYPE ", gloss))

    assert said(file.document.rows) == [("Ann", TEXT)]
    assert said(rows_of(renamed(file, 'E & "O"'))) == [('E & "O"', TEXT)]


def test_a_cut_off_elan_file_is_refused():
    with pytest.raises(InputError, match="cut off or damaged"):
        rows_of(EAF[:-40], "talk.eaf")
