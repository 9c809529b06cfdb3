"""Small files that hold very much. Each is refused by name, before it can fill the memory."""

import io
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from whoagain.errors import InputError
from whoagain.formats.source import Limits, Source
from whoagain.formats.tables import new_workbook, read_sheets, with_cells
from whoagain.formats.transcripts.file import TranscriptFile

SMALL = Limits(unpacked_bytes=2**20, lines=100, values=2000, sentences=200, characters=5000)
CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
TALK = new_workbook([["text"], ["Hello."], ["Hi."]])


def workbook_with(xml, before=b"<pageMargins"):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(TALK)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(before, xml.encode() + before))
    return result.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "a\n" * 101, "100 lines"),
        ("a.txt", "a" + "\r" * 101, "100 lines"),
        ("a.txt", "a" * 5001, "5,000 characters"),
        ("a.txt", "Yes. " * 201, "200 sentences"),
        ("a.srt", CUE + "a " * 2001, "2,000 words"),
        ("a.srt", CUE + "a" * 5001, "5,000 characters"),
        ("a.srt", CUE + "<i>" * 2001, "2,000 values"),
        ("a.json", "[" + "{}," * 200 + "{}]", "200 objects and lists"),
        ("a.json", '{"a":[' + "0," * 2001 + "0]}", "2,000 values"),
        ("a.csv", "text" + ",b" * 50 + "\n" + "a\n" * 50, "2,000 cells"),
        ("a.xlsx", workbook_with('<row r="999999999"/>', b"</sheetData>"), "100 rows"),
        ("a.xlsx", workbook_with('<row r="4"><c r="XFD4"/></row>', b"</sheetData>"), "2,000 cells"),
        ("a.xlsx", workbook_with("<a/>" * 2000), "2,000 values"),
    ],
    ids=lambda each: each if len(each) < 25 else "",
)
def test_each_limit_is_named(name, content, cause):
    content = content if isinstance(content, bytes) else content.encode()

    with pytest.raises(InputError, match=f"{name}: it has over {cause}; split it"):
        TranscriptFile.parse(Source(Path(name), content, limits=SMALL))


def test_a_corpus_may_be_longer_than_a_conversation():
    rows = "".join(f"{n},{'Yes. ' * 150}\n" for n in range(3))
    source = Source(Path("a.csv"), f"conversation,text\n{rows}".encode(), limits=SMALL)

    assert len(TranscriptFile.parse(source).document.transcripts) == 3


@pytest.mark.parametrize(
    "xml",
    [
        '<mergeCells><mergeCell ref="D1:XFD1048576"/></mergeCells>',
        '<hyperlinks><hyperlink ref="D1:XFD1048576" location="A1"/></hyperlinks>',
    ],
)
def test_a_huge_range_is_read_but_never_filled(xml):
    source = Source(Path("a.xlsx"), workbook_with(xml))

    assert read_sheets(source) == {"Sheet": [["text"], ["Hello."], ["Hi."]]}
    with pytest.raises(InputError, match="ranges, such as D1:XFD1048576, cover over"):
        with_cells(source, "Sheet", 1, {2: "Ann"})


def test_an_ordinary_merged_range_is_kept():
    merged = '<mergeCells><mergeCell ref="D1:Z1"/></mergeCells>'
    source = Source(Path("a.xlsx"), workbook_with(merged))

    changed = replace(source, content=with_cells(source, "Sheet", 1, {2: "Ann"}))

    assert read_sheets(changed)["Sheet"][1] == ["Hello.", "Ann"]
    assert b"D1:Z1" in zipfile.ZipFile(io.BytesIO(changed.content)).read("xl/worksheets/sheet1.xml")


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_the_servers_limits_hold_under_a_cap():
    script = r"""
import gzip, os, resource
from whoagain.errors import InputError
from whoagain.server.uploads import parse_upload

used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for name, piece in (("a.txt.gz", b"a\n"), ("a.json.gz", b"{}")):
    try:
        parse_upload(name, gzip.compress(piece * 2**19) * 63)
    except InputError as error:
        print(error.cause.partition(";")[0])
"""

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert done.stdout.splitlines() == [
        "it has over 500,000 lines",
        "it has over 1,000,000 objects and lists",
    ], done.stderr
