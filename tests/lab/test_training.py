import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from support import pattern, srt

import whoagain
from whoagain.lab.analysis import write_analysis
from whoagain.lab.corpus import load_corpora, read_split, segments
from whoagain.lab.evaluation import score_all
from whoagain.lab.recipes import DEFAULT, PAPER
from whoagain.lab.text import run as training
from whoagain.text.model import load_model


@pytest.fixture(scope="module")
def model(corpus, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    recipe = replace(DEFAULT, encoder=str(tiny_encoder), batch_tokens=400)
    training.train(load_corpora([corpus]), training.Plan(recipe, steps=150), folder)
    return folder


def test_a_trained_model_has_learnt_its_corpus(model):
    lines = ["How old is it?", "What did you see?", "In Leeds.", "Nothing much.", "How old is it?"]

    result = whoagain.label(lines, model=model)

    assert pattern(row.speaker for row in result.utterances) == "AABBA"


def test_the_folder_has_a_version_and_a_card_and_no_pickle(model):
    assert {file.name for file in model.iterdir()} == {
        *("model.onnx", "tokenizer.json", "whoagain.json", "weights.safetensors", "README.md")
    }
    assert json.loads((model / "whoagain.json").read_text())["format_version"] == 1
    assert "150 steps" in (model / "README.md").read_text()


def test_fine_tuning_on_subtitles_keeps_what_was_learnt(run, model, corpus, tmp_path):
    (tmp_path / "mine.srt").write_text(srt(*["Ann: How old is it?", "Bob: In Leeds."] * 15))

    trained = run(
        "train", tmp_path / "mine.srt", "--from", model, "--steps", 2, "-o", tmp_path / "m"
    )
    measured = run("evaluate", corpus, "--model", tmp_path / "m", "--method", "default", "--json")

    assert trained.code == measured.code == 0
    rows = {each["method"]: each for each in map(json.loads, measured.out.splitlines())}
    assert rows["default"]["accuracy"] > 0.9 > 0.7 > rows["one speaker"]["accuracy"]


@pytest.mark.parametrize("preset", ["paper", "paper-baseline"])
def test_the_papers_presets_learn(run, corpus, tiny_encoder, tmp_path, preset):
    options = ("--encoder", tiny_encoder, "--steps", 300, "--learning-rate", 0.003)

    trained = run("train", corpus, "--preset", preset, *options, "-o", tmp_path)
    measured = run("evaluate", corpus, "--model", tmp_path, "--segment", 10, "--json")

    assert trained.code == measured.code == 0
    rows = {(r["method"], r["count_given"]): r for r in map(json.loads, measured.out.splitlines())}
    assert rows["paper", True]["accuracy"] > 0.85


def test_a_killed_run_resumes_to_the_same_weights(corpus, tiny_encoder, tmp_path, monkeypatch):
    def kill(done, _):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_CHECKPOINT_INTERVAL_S", 0)
    corpora = load_corpora([corpus])
    plan, steps = training.Plan(replace(PAPER, encoder=str(tiny_encoder)), steps=6), []
    training.train(corpora, plan, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        training.train(corpora, plan, tmp_path / "killed", kill)
    with pytest.raises(whoagain.InputError, match="other data or options"):
        training.train(corpora, replace(plan, seed=1), tmp_path / "killed")

    training.train(corpora, plan, tmp_path / "killed", lambda done, _: steps.append(done))

    whole, resumed = (load_file(tmp_path / n / "weights.safetensors") for n in ("whole", "killed"))
    assert steps == [4, 5, 6]
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_a_finished_model_is_never_overwritten(run, corpus, model):
    outcome = run("train", corpus, "-o", model)

    assert (outcome.code, "is not empty" in outcome.err) == (2, True)


def test_an_encoder_saved_as_a_pickle_is_refused(run, corpus, tiny_encoder, tmp_path):
    (tmp_path / "config.json").write_bytes((tiny_encoder / "config.json").read_bytes())
    torch.save(load_file(tiny_encoder / "model.safetensors"), tmp_path / "pytorch_model.bin")

    outcome = run("train", corpus, "--encoder", tmp_path, "-o", tmp_path / "model")

    assert (outcome.code, "model.safetensors" in outcome.err) == (1, True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_without_a_device_is_explained(run, corpus, tmp_path):
    outcome = run("train", corpus, "--device", "cuda", "-o", tmp_path)

    assert (outcome.code, "no CUDA device" in outcome.err) == (2, True)


def test_the_analyses_make_a_page_and_a_picture(model, corpus, tiny_encoder, tmp_path):
    scored = score_all(segments(read_split(corpus, "train"), 10), load_model(model))

    page = write_analysis(tmp_path, "talks", scored, scored, str(tiny_encoder)).read_text()

    assert "| Spectral gap | 1.000" in page
    assert "P1-S1 1.000" in page
    assert (tmp_path / "talks-errors.png").read_bytes().startswith(b"\x89PNG")
