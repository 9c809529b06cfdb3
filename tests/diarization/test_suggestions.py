from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INTERVIEW, SHARED, needs_shared

import whoagain
from whoagain import UsageError, Utterance
from whoagain.lab.corpus import read_split


def talk(*lines):
    pairs = (line.split(": ", 1) for line in lines)
    return [Utterance(text, f"Speaker {who}" if who.isdigit() else who) for who, text in pairs]


def offered(rows, kind="name", **options):
    found = whoagain.label(rows, **options).suggestions
    return {each.speaker.removeprefix("Speaker "): each.name for each in found if each.kind == kind}


PANEL = talk(
    "1: Good evening. I'm Jane, and this is the hour in which we look at the news.",
    "2: The vote was closer than any of us had thought.",
    "1: Thanks, Andy. Now over to Dr Rao.",
    "3: I would not read too much into it.",
    "4: Nor would I, and London agrees.",
)


def test_a_name_is_the_speakers_own_or_that_of_the_one_before_or_after():
    found = whoagain.label(PANEL).suggestions

    assert [(each.speaker, each.name, each.line.text) for each in found] == [
        ("Speaker 1", "Jane", PANEL[0].text),
        ("Speaker 2", "Andy", PANEL[2].text),
        ("Speaker 3", "Dr Rao", PANEL[2].text),
    ]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("I'm Jane, and with me is Andy.", {"1": "Jane", "2": "Andy"}),
        ("Hello, my name\u2019s Zo\u00eb O'Neill.", {"1": "Zo\u00eb O'Neill"}),
        ("Good morning, this is Priya from the bank.", {"1": "Priya"}),
        ("My guest today is Mary-Jo van Dijk.", {"2": "Mary-Jo van Dijk"}),
        ("I'm Welsh, and I'm Jane's brother.", {}),
        ("I was with Andy in Leeds, Yorkshire.", {}),
        ("Well, thank God. I'm OK, Mum.", {}),
    ],
)
def test_what_names_somebody(line, names):
    assert offered(talk(f"1: {line}", "2: That is good to hear.")) == names


def test_a_roster_gives_whole_names_and_the_one_who_is_left():
    roster = ["Lee, Jane", "Andy Bell", "Priya Rao", "Tom"]

    assert offered(PANEL, roster=roster) == dict(zip("1234", roster, strict=True))
    assert offered(PANEL, roster=["Andy Bell"]) == {"2": "Andy Bell"}


def test_a_roster_finds_names_without_capitals():
    rows = [replace(row, text=row.text.lower()) for row in PANEL]

    assert offered(rows) == {}
    assert offered(rows, roster=["Jane", "Andy"]) == {"1": "Jane", "2": "Andy"}


def test_no_given_name_is_replaced_or_given_again():
    rows = [*PANEL[:3], replace(PANEL[3], speaker="Priya"), replace(PANEL[4], speaker="Andy Bell")]

    result = whoagain.label(rows, names={"Speaker 1": "P1"}, apply_names=True)

    assert result.transcripts[0].speakers == ("P1", "Speaker 2", "Priya", "Andy Bell")


def test_a_long_talk_with_unsure_labels_gets_no_names():
    rows = PANEL + talk("2: Yes, that is how it was.", "3: It was not.") * 12

    assert offered([replace(row, confidence=0.9) for row in rows])["1"] == "Jane"
    assert offered([replace(row, confidence=0.4) for row in rows]) == {}


def test_roles_are_offered_only_where_they_are_clear():
    call = talk(
        "1: Thank you for calling. How can I help?",
        "2: I'd like to change my booking.",
        "1: Of course.",
    )
    chat = talk("1: Did you see the game?", "2: I did. Were you there too?", "1: No, I was ill.")

    assert offered(call, "role") == {"1": "Agent", "2": "Caller"}
    assert offered(INTERVIEW, "role") == {"1": "Interviewer", "2": "Guest"}
    assert offered(chat, "role") == {}


def test_the_command_offers_names_and_applies_them_on_request(run):
    text = "".join(f"{row.speaker}: {row.text}\n" for row in PANEL)

    asked = run("label", "-", stdin=text.encode())
    applied = run("label", "-", "--apply-names", "--roster", "Jane Lee, Andy", stdin=text.encode())

    assert asked.out == text
    assert 'Speaker 2 may be Andy: Speaker 1 says "Thanks, Andy.' in asked.err
    assert applied.out == text.replace("Speaker 1", "Jane Lee").replace("Speaker 2", "Andy")


@pytest.mark.parametrize("roster", ["Jane", ["Jane", None], 3])
def test_a_roster_is_a_list_of_names(roster):
    with pytest.raises(UsageError, match="list of names"):
        whoagain.label(PANEL, roster=roster)


_PIECES = [
    "Andy",
    "Mr.",
    "Dr",
    "Chair",
    "van",
    "Thanks,",
    "I'm",
    "over to",
    ",",
    "?",
    "\u00c9",
    "x",
]
_LINES = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=6).map(" ".join)


@given(
    st.lists(st.tuples(st.sampled_from("123"), _LINES), min_size=1), st.lists(_LINES, max_size=3)
)
def test_no_two_speakers_are_merged_by_a_name(lines, roster):
    rows = talk(*(f"{who}: {text}" for who, text in lines))

    result = whoagain.label(rows, roster=roster, apply_names=True)

    assert len(result.transcripts[0].speakers) == len({who for who, _ in lines})


@needs_shared
def test_real_hearings():
    right = wrong = 0
    for hearing in read_split(SHARED / "data" / "dialogues" / "committees", "valid"):
        true = {str(number): name for number, name in enumerate(hearing.speakers, 1)}
        labels = {name: f"Speaker {number}" for number, name in true.items()}
        rows = [replace(row, speaker=labels[row.speaker]) for row in hearing.utterances]
        for label, name in offered(rows).items():
            is_right = name.split()[-1] in true[label]
            right, wrong = right + is_right, wrong + (not is_right)

    assert right >= max(25, 9 * wrong)
