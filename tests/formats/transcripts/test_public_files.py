"""Files that other programs wrote, against the counts in their index."""

import csv
import json
from collections import Counter

import pytest
from support import SHARED, needs_shared, parse

import whoagain
from whoagain.formats.transcripts.cues import find_cues

FOLDER = SHARED / "data" / "formats"
INDEX = FOLDER / "INDEX.tsv"
LISTED = csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t") if INDEX.exists() else []
COUNTS = {row["file"]: row for row in LISTED if not row["file"].startswith("cdr/")}

pytestmark = needs_shared


def counted(name):
    """What the index counts, from the rows that were read."""
    file = parse((FOLDER / name).read_bytes(), name)
    if COUNTS[name]["count_of"] == "cues":  # a cue with two speakers is two rows
        return len(find_cues(file.source.text, has_cue_ids=name.endswith(".vtt")))
    if name.endswith(".ctm"):  # the index counts the marks and second readings of alternatives
        alternatives = file.source.text.count("<ALT_BEGIN>")
        return sum(words_of(file).values()) + 4 * alternatives
    if "words" in COUNTS[name]["count_of"]:
        return sum(len(row.text.split()) for row in file.document.rows)
    return len(file.document.rows)


def leaves(value):
    """Every word and number of a JSON value, with its key."""
    for key, inner in value.items() if isinstance(value, dict) else ((None, v) for v in value):
        if isinstance(inner, dict | list):
            yield from leaves(inner)
        elif inner is not None and key != "id":
            yield from ((key, word) for word in str(inner).split())


@pytest.mark.parametrize("name", sorted(COUNTS.keys() - {"textgrid/short_form.TextGrid"}))
def test_the_count_is_that_of_the_index(name):
    assert counted(name) == int(COUNTS[name]["expected_count"])


def test_a_textgrid_of_phones_and_words_gives_its_words_once():
    file = parse((FOLDER / "textgrid/short_form.TextGrid").read_bytes())

    assert [row.text for row in file.document.rows] == ["mary rolled the barrel"]


def test_rolling_captions_count_each_word_once():
    rows = parse((FOLDER / "vtt/youtube_rolling.vtt").read_bytes()).document.rows

    assert sum(len(row.text.split()) for row in rows) == 1877


@pytest.mark.parametrize("name", sorted(COUNTS))
def test_labelling_loses_nothing_and_is_final(name, tmp_path):
    suffix = ".stm" if name.endswith(".ctm") else (FOLDER / name).suffix
    once, twice = tmp_path / f"once{suffix}", tmp_path / f"twice{suffix}"

    result = whoagain.label(FOLDER / name)
    result.save(once)
    again = whoagain.label(once)
    again.save(twice)

    assert all(row.speaker for row in result.utterances if row.spoken)
    assert not again.estimated
    assert twice.read_bytes() == once.read_bytes()
    before, after = (parse(path.read_bytes(), path.name) for path in (FOLDER / name, once))
    if before.source.json is not None:
        assert not Counter(leaves(before.source.json)) - Counter(leaves(after.source.json))
    elif not name.endswith((".ctm", ".TextGrid")):
        kept = iter(after.source.text)
        assert all(character in kept for character in before.source.text.replace(" ", ""))
    else:
        assert not words_of(before) - words_of(after)


def words_of(file):
    return Counter(word for row in file.document.rows for word in row.text.split())


def test_whisperx_words_without_times_get_a_speaker():
    name = "whisperx/two_speakers_untimed.json"

    segments = json.loads(whoagain.label(FOLDER / name, relabel=True).render())

    words = [word for segment in segments for word in segment["words"]]
    assert len(words) == 457
    assert all("speaker" in word for word in words)
