import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoagain import InputError, label
from whoagain.text.model import (
    MULTILINGUAL_MODEL,
    SHIPPED_MODEL,
    ModelSettings,
    load_model,
    load_tokenizer,
)
from whoagain.text.profiles import Vocabulary
from whoagain.text.tokens import WindowEncoder


@pytest.fixture(scope="module")
def encoder():
    return WindowEncoder(load_tokenizer(SHIPPED_MODEL), ModelSettings.load(SHIPPED_MODEL).layout)


def test_a_window_is_laid_out_as_the_paper_has_it(encoder):
    window = encoder.encode([encoder.tokenize("Is it on?"), encoder.tokenize("Yes")])

    tokens = [encoder.tokenizer.id_to_token(each) for each in window.token_ids]
    assert tokens == ["[CLS]", "is", "it", "on", "?", "[CLS]", "yes", "[SEP]"]


def test_a_special_token_in_a_transcript_is_only_text(encoder):
    assert encoder.layout.sep_id not in encoder.tokenize("a [SEP] b")


@given(st.lists(st.integers(0, 200), min_size=1, max_size=24))
def test_any_window_fits_the_encoder(encoder, lengths):
    window = encoder.encode([encoder.tokenize("word " * length) for length in lengths])

    assert len(window.token_ids) <= encoder.layout.max_window_tokens
    assert (window.token_ids[window.spans[:, 0]] == encoder.layout.cls_id).all()


def test_a_question_and_its_answer_have_two_speakers():
    same = load_model().score(["Where do you live?", "In Leeds.", "I moved there in May."]).same

    assert same[0, 1] < 0.2 < 0.6 < same[1, 2]
    assert same == pytest.approx(same.T, abs=1e-5)


@pytest.mark.parametrize("folder", [SHIPPED_MODEL, MULTILINGUAL_MODEL])
def test_a_shipped_model_is_within_its_size_and_has_a_card(folder):
    assert (folder / "model.onnx").stat().st_size < 40e6
    assert "## Credits" in (folder / "README.md").read_text()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("whoagain.json", json.dumps({"format_version": 99}), "newer whoagain"),
        ("whoagain.json", "{", "settings are damaged"),
        ("model.onnx", "junk", "not an ONNX model"),
        ("tokenizer.json", "", "missing or damaged"),
    ],
)
def test_a_damaged_model_folder_is_named(tmp_path, file, content, cause):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    (folder / file).write_text(content)

    with pytest.raises(InputError, match=cause):
        load_model(folder)


def test_confidence_weights_that_do_not_fit_are_named(tmp_path):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    settings = json.loads((folder / "whoagain.json").read_text())
    settings["confidence_weights"]["pairs"].pop()
    (folder / "whoagain.json").write_text(json.dumps(settings))

    with pytest.raises(InputError, match="confidence weights are damaged"):
        label(["Where do you live?", "In Leeds."], speakers=2, model=folder)


def test_a_pet_phrase_points_to_its_speaker():
    speakers = np.arange(100) % 2
    texts = ["it was grand" if speaker else "it was fine" for speaker in speakers]

    ratios = Vocabulary(texts).log_ratios(np.eye(2)[speakers])

    assert (ratios.argmax(axis=1) == speakers).all()
