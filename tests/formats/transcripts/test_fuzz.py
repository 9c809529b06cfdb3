"""Damaged files end in an InputError or a result, never in another exception."""

import json
from contextlib import suppress

import pytest
from dialects import ONE_ROW, OTHERS
from hypothesis import given
from hypothesis import strategies as st
from support import parse

from whoagain import InputError
from whoagain.diarization.labeller import Labeller
from whoagain.formats.transcripts.registry import FORMATS
from whoagain.text.model import load_model

SEEDS = ONE_ROW | OTHERS
PIECES = (
    *'\n\r\t ,;:"<>[]{}\\-09é\ufeff\u2028\x1c\x85',
    *("\n\n", " --> ", "<v A>", "</v>", "MAN: ", ">> ", "- ", "1e99", "nan", "<00:00:01.000>"),
)
VALUES = (
    None,
    True,
    0,
    -1,
    1e300,
    float("nan"),
    "",
    " ",
    "x y",
    "\ud800",
    "1,5",
    [],
    [1],
    {},
    [{}],
)


def label_and_write(text, name, to):
    with suppress(InputError):
        file = parse(text.encode(errors="backslashreplace"), name)
        labelled = Labeller(load_model(), threads=1).label_file(file).transcripts
        spoken = [row for talk in labelled for row in talk.utterances if row.spoken]
        assert all(row.speaker for row in spoken)
        file.render(labelled)
        file.render(labelled, to)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


writers = st.sampled_from([each for each in FORMATS if each.write])


@pytest.mark.parametrize("name", [name for name in SEEDS if ".json" not in name])
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(("", *PIECES))), max_size=4
    ),
    to=writers,
)
def test_edited_text(name, edits, to):
    text = SEEDS[name]
    for where, dropped, added in edits:
        at = round(where * len(text))
        text = text[:at] + added + text[at + dropped :]

    label_and_write(text, name, to)


@pytest.mark.parametrize("name", [name for name in SEEDS if ".json" in name])
@given(data=st.data(), to=writers)
def test_json_with_a_wrong_value(name, data, to):
    root = json.loads(SEEDS[name])
    parent, key = data.draw(st.sampled_from(list(places(root))))
    if data.draw(st.booleans()):
        parent[key] = data.draw(st.sampled_from(VALUES))
    else:
        del parent[key]

    label_and_write(json.dumps(root), name, to)
