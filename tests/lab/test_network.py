from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit

from whoagain import Utterance
from whoagain.lab.corpus import load_corpora
from whoagain.lab.recipes import DEFAULT, MULTILINGUAL, PAPER
from whoagain.lab.sampling import Window, batches
from whoagain.lab.text.encoders import from_pretrained, from_shipped
from whoagain.lab.text.export import export_onnx
from whoagain.lab.text.loss import act_loss, network_inputs, speaker_loss
from whoagain.text.model import (
    MULTILINGUAL_MODEL,
    SHIPPED_MODEL,
    ModelSettings,
    TextModel,
    load_model,
)

CPU = torch.device("cpu")
TEXTS = ["Where do you live?", "In Leeds, near the old station.", "Oh.", "", "Since when?"] * 5


def window(texts, corpus="talks", act=None):
    return Window(corpus, 0, tuple(Utterance(text, act=act) for text in texts))


@pytest.mark.parametrize(
    ("recipe", "name", "quantize", "tolerance"),
    [
        (DEFAULT, DEFAULT.encoder, False, 1e-4),
        (DEFAULT, DEFAULT.encoder, True, 0.03),
        (PAPER, DEFAULT.encoder, False, 1e-4),
        # Seven-bit weights round each of 276 pairs a little, and here the worst is off by .034.
        (DEFAULT, "distilbert/distilbert-base-uncased", True, 0.04),
    ],
    ids=["float", "int8", "paper", "distilbert"],
)
def test_onnx_pair_scores_agree_with_pytorch(from_hub, tmp_path, recipe, name, quantize, tolerance):
    torch.manual_seed(0)
    network, encoder = from_pretrained(replace(recipe, encoder=from_hub(name)), {})
    export_onnx(network, encoder, tmp_path / "model.onnx", quantize=quantize)
    encoder.tokenizer.save(str(tmp_path / "tokenizer.json"))
    exported = TextModel(tmp_path, ModelSettings(encoder.layout, 24, english=True))

    for size in (1, 2, 10, 24):
        with torch.no_grad():
            scores = network.eval()(*network_inputs([window(TEXTS[:size])], encoder, CPU))
        expected = expit(scores["pair_logits"][0].numpy())
        np.fill_diagonal(expected, 1)
        errors = np.abs(exported.score(TEXTS[:size]).same - expected)
        assert errors.max() <= tolerance
        assert np.mean(errors > 0.03) < 0.01
    assert expected[np.triu_indices(24, 1)].std() > min(tolerance, 0.01)


def test_padding_does_not_change_a_windows_scores(tiny_encoder):
    network, encoder = from_pretrained(replace(DEFAULT, encoder=str(tiny_encoder)), {})
    short, long = window(TEXTS[:3]), window([text * 3 for text in TEXTS[:3]])

    alone, padded = (
        network.eval()(*network_inputs(batch, encoder, CPU))["pair_logits"][0]
        for batch in ([short], [short, long])
    )

    assert torch.allclose(alone, padded, atol=1e-5)


def test_the_papers_loss_is_the_mean_over_the_upper_triangle():
    logits = torch.tensor([[[9.0, 2.0, -1.0], [9.0, 9.0, 0.5], [9.0, 9.0, 9.0]]])

    loss = speaker_loss({"pair_logits": logits}, torch.tensor([[0, 0, 1]]), PAPER)

    assert loss.item() == pytest.approx(-np.log(expit([2.0, 1.0, -0.5])).mean())


def test_each_corpus_trains_only_its_own_act_head(tiny_encoder):
    acts = {"meetings": ["s", "q"], "calls": ["sd", "qy", "b"], "chat": []}
    network, _ = from_pretrained(replace(PAPER, encoder=str(tiny_encoder)), acts)
    batch = [window(TEXTS[:3], "calls", "qy"), window(TEXTS[:3], "chat")]

    act_loss(network, torch.randn(2, 3, 64), batch).backward()

    assert [head.weight.grad is not None for head in network.act_heads] == [False, True]


def test_the_papers_batches_hold_three_and_one_and_one(corpus):
    corpora = load_corpora([corpus] * 3, [3, 1, 1])

    batch = next(batches(corpora, PAPER, seed=0))

    names = [each.name for each in corpora]
    assert [each.corpus for each in batch] == [names[0]] * 3 + names[1:]
    assert {len(each.utterances) for each in batch} == {10}


@pytest.mark.parametrize(
    ("recipe", "folder"), [(DEFAULT, SHIPPED_MODEL), (MULTILINGUAL, MULTILINGUAL_MODEL)]
)
def test_fine_tuning_a_shipped_model_starts_from_its_scores(from_hub, recipe, folder):
    texts = ["Where do you live?", "In Leeds.", "It's near the station.", "Oh.", "Since when?"]
    network, encoder = from_shipped(replace(recipe, encoder=from_hub(recipe.encoder)), {})

    with torch.no_grad():
        scores = network.eval()(*network_inputs([window(texts)], encoder, CPU))

    pairs = np.triu_indices(len(texts), 1)
    shipped = load_model(folder).score(texts).same[pairs]
    assert expit(scores["pair_logits"][0].numpy())[pairs] == pytest.approx(shipped, abs=0.05)
    assert shipped.std() > 0.15
