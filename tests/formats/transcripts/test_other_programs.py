"""What we write, as read by the programs that it is written for."""

import io

import av
import meeteval
import openpyxl
import pytest
from praatio import textgrid
from pyannote.database.util import load_rttm

from whoagain import Transcript, Utterance
from whoagain.formats.transcripts.file import write_output
from whoagain.formats.transcripts.registry import output_format

ROWS = (
    Utterance('So, "where" do you live?', "Jane Doe", 0.5, 2.0),
    Utterance("=In Leeds", "Andy", 2.25, 3661.5),
)
TIMES = [(0.5, 2.0), (2.25, 3661.5)]


@pytest.fixture
def saved(tmp_path):
    def saved(name):
        to = output_format(name)
        path = tmp_path / f"talk{to.suffixes[0]}"
        write_output(path, to.write([Transcript(ROWS, "my talk")]))
        return path

    return saved


@pytest.mark.parametrize(("name", "jane"), [("stm", "Jane_Doe"), ("seglst", "Jane Doe")])
def test_meeteval(saved, name, jane):
    segments = meeteval.io.load(saved(name)).to_seglst()

    assert [(s["speaker"], s["words"]) for s in segments] == [
        (jane, ROWS[0].text),
        ("Andy", ROWS[1].text),
    ]
    assert [(s["start_time"], s["end_time"]) for s in segments] == TIMES


def test_pyannote(saved):
    tracks = list(load_rttm(saved("rttm"))["my_talk"].itertracks(yield_label=True))

    assert [(segment.start, segment.end) for segment, *_ in tracks] == TIMES
    assert [label for *_, label in tracks] == ["Jane_Doe", "Andy"]


@pytest.mark.parametrize("name", ["srt", "vtt", "ass"])
def test_ffmpeg(saved, name):
    with av.open(saved(name)) as container:
        packets = [packet for packet in container.demux() if packet.size]
        times = [(p.pts * p.time_base, (p.pts + p.duration) * p.time_base) for p in packets]
        shown = [packet.decode()[0].dialogue.decode() for packet in packets]

    assert times == TIMES
    assert all(text.endswith(row.text) for text, row in zip(shown, ROWS, strict=True))


def test_praatio(saved):
    grid = textgrid.openTextgrid(str(saved("textgrid")), includeEmptyIntervals=False)

    assert {tier.name: [tuple(each) for each in tier.entries] for tier in grid.tiers} == {
        row.speaker: [(row.start_s, row.end_s, row.text)] for row in ROWS
    }


def test_a_spreadsheet_runs_no_formula(saved):
    cell = openpyxl.load_workbook(io.BytesIO(saved("xlsx").read_bytes())).active["F3"]

    assert (cell.value, cell.data_type) == ("=In Leeds", "s")
    assert saved("csv").read_text().endswith(",'=In Leeds\n")
