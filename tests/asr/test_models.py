import json
import shutil

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file
from signals import seconds, sound, write
from support import ROOT

from whoagain.asr.models import AsrModel
from whoagain.asr.recogniser import Recogniser
from whoagain.errors import InputError, UsageError
from whoagain.runtime import hub


@pytest.fixture
def checkpoint(tiny_whisper):
    *_, weights = map(hub.fetch, hub.WHISPER["openai/whisper-tiny"])
    return weights.parent


@pytest.fixture
def converted(tmp_path, monkeypatch, tiny_whisper):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets" / "whoagain"


def save(path, tensors, dtype):
    header, content = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in tensors.items():
        halves = (
            (values.view("u4") >> 16).astype("<u2") if dtype == "BF16" else values.astype("<f2")
        )
        offsets = [len(content), len(content) + halves.nbytes]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        content += halves.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + content)


def test_a_trainers_checkpoint_transcribes(checkpoint, converted, tmp_path):
    """In shards of half precision, with no tokenizer and no list of alignment heads."""
    own = tmp_path / "checkpoint-500"
    own.mkdir()
    shutil.copy(checkpoint / "config.json", own)
    tensors, shards = load_file(checkpoint / "model.safetensors"), {}
    for stack, dtype in (("encoder", "BF16"), ("decoder", "F16")):
        part = {name: each for name, each in tensors.items() if name.startswith(f"model.{stack}")}
        save(own / f"{stack}.safetensors", part, dtype)
        shards |= dict.fromkeys(part, f"{stack}.safetensors")
    (own / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    clip = write(tmp_path / "a.wav", seconds(sound(ROOT / "examples/interview.opus"), 0, 1.6))

    [row] = Recogniser.of(own, "en").transcribe(clip, threads=1).document.rows

    assert row.text.lower().startswith("thanks for coming in")
    assert np.all(np.diff(np.ravel(row.word_times_s)) >= 0)
    [folder] = (path for path in converted.iterdir() if path.is_dir())
    assert AsrModel.named(own).ready() == folder
    assert (folder / "model.bin").stat().st_size < 45e6  # a byte for each weight
    (own / "config.json").write_text((own / "config.json").read_text() + " ")
    assert AsrModel.named(own).ready() is None


def test_a_last_window_of_one_frame_has_no_words(tiny_whisper):
    whisper = Recogniser.of().load(threads=1)
    options = {"no_speech_threshold": None, "temperature": 0, "max_new_tokens": 8}

    segments, _ = whisper.transcribe(np.zeros(240, "f4"), "en", word_timestamps=True, **options)

    assert [segment.words for segment in segments] == [[]]


def test_a_converted_folder_is_used_as_it_is(tiny_whisper):
    assert AsrModel.named(tiny_whisper).fetch() == tiny_whisper


def test_a_fetched_model_needs_no_network(tiny_whisper, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))

    assert AsrModel.named("Whisper-Tiny").fetch() == tiny_whisper


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no config.json and no model.safetensors"),
        ({"config.json": "{}", "pytorch_model.bin": ""}, "save_pretrained"),
        ({"config.json": "{}", "model.bin": ""}, "no tokenizer.json"),
        ({"config.json": "{", "model.safetensors": ""}, "not a JSON object"),
        ({"config.json": '{"model_type": "bert"}', "model.safetensors": ""}, "but bert"),
        (
            {"config.json": None, "model.safetensors": "version https://git-lfs"},
            "not a safetensors",
        ),
    ],
)
def test_a_folder_that_is_no_model_is_explained(files, cause, checkpoint, converted, tmp_path):
    (own := tmp_path / "own").mkdir()
    for name, text in files.items():
        (own / name).write_text((checkpoint / name).read_text() if text is None else text)

    with pytest.raises(InputError, match=cause):
        AsrModel.named(own).fetch()
    assert AsrModel.named(own).ready() is None


@pytest.mark.parametrize("name", ["huge", "./nowhere", "a/b/c", "../up"])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(UsageError, match="neither a folder"):
        AsrModel.named(name)


def test_a_folder_that_is_only_named_like_a_size_is_not_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small").mkdir()

    assert AsrModel.named("small").source == "openai/whisper-small"
