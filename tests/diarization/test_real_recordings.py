"""Floors under the figures in docs/results-audio.md."""

import pytest
from support import CAMPLUSPLUS, SHARED, needs_shared

import whoagain
from whoagain.lab.recorded import recorded_in

MEETINGS = SHARED / "data" / "speech" / "meetings"

pytestmark = needs_shared


@pytest.mark.parametrize(
    ("name", "kind", "most_wrong"),
    [("harpervalley_call", "tiny", 3), ("gap_group2", "whisper", 10), ("gecko_call", "tiny", 25)],
)
def test_what_whisper_really_writes(name, kind, most_wrong):
    recorded = next(each for each in recorded_in(MEETINGS) if each.audio.stem == name)

    result = whoagain.label(
        MEETINGS / f"{name}.{kind}.json", audio=recorded.audio, voice_model=CAMPLUSPLUS
    )

    assert (~recorded.judged(result.utterances)[0]).sum() <= most_wrong
    assert len(result.transcripts[0].speakers) == 2


def test_two_alike_voices_on_one_line_are_two_without_words():
    result = whoagain.diarize(MEETINGS / "harpervalley_call.opus", voice_model=CAMPLUSPLUS)

    assert [*result.talk_time_s.values()] == pytest.approx([12, 9], abs=2)
