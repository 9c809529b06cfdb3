from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from support import INTERVIEW

import whoagain
from whoagain.diarization.corrections import spread
from whoagain.parameters import REVIEW
from whoagain.records import Utterance


def talk(speakers, unclear=()):
    """Every turn is clear, but for those into the `unclear` lines."""
    changes = [None, *(0.99 if a != b else 0.01 for a, b in zip(speakers, speakers[1:]))]  # noqa: B905, RUF007
    return [
        Utterance("", name, confidence=0.55, change_probability=0.5 if n in unclear else change)
        for n, (name, change) in enumerate(zip(speakers, changes, strict=True))
    ]


def test_a_correction_swaps_its_stretch_up_to_the_unclear_turns():
    assert spread(talk("ABABBABAABAB", unclear=(4, 8)), 5, "B") == {4: "A", 6: "A", 7: "B"}


def test_confirming_a_line_moves_nothing():
    assert spread(talk("ABAB", unclear=(3,)), 1, "B") == {}


def test_a_correction_stays_in_its_conversation():
    assert spread(talk("AB") + talk("AB"), 1, "A") == {0: "B"}


@given(
    st.lists(
        st.tuples(st.sampled_from([*"ABC", None]), st.floats(0, 1), st.floats(0, 1)),
        min_size=1,
        max_size=150,
    ),
    st.data(),
)
def test_only_near_unchecked_lines_of_the_two_speakers_move(values, data):
    lines = [Utterance("", s, confidence=c, change_probability=p) for s, c, p in values]
    index = data.draw(st.integers(0, len(lines) - 1))
    checked = data.draw(st.integers(0, len(lines) - 1))
    lines[checked] = replace(lines[checked], confidence=1.0)

    moved = spread(lines, index, "A")

    assert not {index, checked} & {*moved}
    assert len(moved) <= 2 * REVIEW.reach
    assert all({lines[n].speaker, new} == {"A", lines[index].speaker} for n, new in moved.items())


def test_a_known_row_of_a_long_file_changes_nothing_far_from_it():
    texts = [row.text for row in whoagain.label(INTERVIEW).utterances] * 9
    before = [row.speaker for row in whoagain.label(texts).utterances]
    other = next(name for name in before if name != before[2])

    after = [row.speaker for row in whoagain.label(texts, known={3: other}).utterances]

    assert after[2] == other
    assert after[3 + REVIEW.reach :] == before[3 + REVIEW.reach :]
    assert {*after} == {*before}


def test_beside_a_diarization_a_known_row_moves_alone(tmp_path):
    whoagain.label(INTERVIEW).save(rttm := tmp_path / "interview.rttm")
    before = whoagain.label(INTERVIEW, diarization=rttm).utterances

    after = whoagain.label(INTERVIEW, diarization=rttm, known={2: before[0].speaker}).utterances

    assert (after[1].speaker, after[1].confidence) == (before[0].speaker, 1)
    assert (after[0], *after[2:]) == (before[0], *before[2:])
