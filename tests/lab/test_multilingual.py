"""The multilingual preset: a pruned and quantized vocabulary, frozen layers and a teacher."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

import whoagain
from whoagain.lab.corpus import load_corpora
from whoagain.lab.recipes import DEFAULT, MULTILINGUAL
from whoagain.lab.sampling import batches
from whoagain.lab.text import run as training
from whoagain.lab.text.distillation import Teacher
from whoagain.lab.text.encoders import from_pretrained, from_shipped
from whoagain.lab.text.loss import network_inputs
from whoagain.lab.text.vocabulary import QuantizedEmbedding, pruned
from whoagain.text.model import MULTILINGUAL_MODEL, load_tokenizer


def unigram(pieces):
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0.0), *pieces], unk_id=0))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    return tokenizer


def vectors(network, encoder, batch):
    return network.embed(*network_inputs(batch, encoder, torch.device("cpu")))


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """With a random two-layer encoder as wide as the teacher."""
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=118_000,
        hidden_size=384,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
    )
    BertModel(config).save_pretrained(folder)
    PreTrainedTokenizerFast(
        tokenizer_object=load_tokenizer(MULTILINGUAL_MODEL), cls_token="<s>", sep_token="</s>"
    ).save_pretrained(folder)
    changes = {"vocabulary": 1000, "frozen_layers": 1, "batch_tokens": 150}
    return replace(MULTILINGUAL, encoder=str(folder), **changes)


@pytest.fixture(scope="module")
def teacher(from_hub):
    return from_shipped(replace(DEFAULT, encoder=from_hub(DEFAULT.encoder)), {})


def test_a_piece_keeps_the_embedding_of_its_commonest_spelling():
    pieces = [("▁Haus", -1.0), ("▁ein", -2.0), ("s", -3.0), ("▁haus", -4.0), ("▁eins", -5.0)]

    tokenizer, old_ids = pruned(unigram(pieces), 4)

    assert old_ids == [0, 3, 1, 2]
    assert tokenizer.encode("EINS haus").tokens == ["▁ein", "s", "▁haus"]


def test_a_rare_character_outlasts_a_commoner_word():
    pieces = [("▁", -1.0), ("▁und", -2.0), ("▁oder", -3.0), ("뷁", -20.0)]

    tokenizer, _ = pruned(unigram(pieces), 4)

    assert set(tokenizer.get_vocab()) == {"<unk>", "▁", "▁und", "뷁"}
    assert tokenizer.token_to_id("<unk>") == 0


def test_a_word_piece_tokenizer_cannot_be_pruned(corpus, tiny_encoder):
    with pytest.raises(whoagain.UsageError, match="unigram"):
        from_pretrained(replace(MULTILINGUAL, encoder=str(tiny_encoder)), {})


def test_a_quantized_table_is_near_the_original():
    table = torch.randn(3000, 16, generator=torch.Generator().manual_seed(0))

    quantized = QuantizedEmbedding.fit(table)

    rows = quantized(torch.arange(3000)[None])[0]
    assert quantized.codes.numpy().nbytes == table.numel() / 4
    assert torch.cosine_similarity(rows, table).mean() > 0.94


def test_the_projection_is_fitted_to_the_teachers_mean_vectors(recipe, teacher, corpus):
    stream = batches(load_corpora([corpus]), recipe, seed=0)
    student, held_out = from_pretrained(recipe, {}), next(stream)

    def error():
        own, wanted = (vectors(*each, held_out).chunk(2, 2)[0] for each in (student, teacher))
        return (own - wanted).square().mean()

    before = error()
    Teacher(*teacher, {}).initialise(*student, [next(stream) for _ in range(20)])

    assert error() < before / 10


def test_a_teacher_rewards_its_own_answers_on_english_alone(teacher, corpus):
    corpora = load_corpora([corpus])
    batch = next(batches(corpora, replace(DEFAULT, batch_tokens=150), seed=0))
    own = vectors(*teacher, batch)

    def loss(english, given):
        return Teacher(*teacher, english).loss(batch, given, teacher[0].head(given))

    assert loss({corpora[0].name}, own) < loss({corpora[0].name}, own.roll(1, 1))
    assert loss({"another corpus"}, own.roll(1, 1)) == 0


def test_the_preset_trains_a_folder_that_reads_any_language(recipe, teacher, corpus, tmp_path):
    first, second, corpora = tmp_path / "first", tmp_path / "second", load_corpora([corpus])

    training.train(corpora, training.Plan(recipe, steps=3), first)
    training.train(corpora, training.Plan(DEFAULT, steps=1, start_from=first), second)

    trained, original = (
        load_file(first / "weights.safetensors"),
        BertModel.from_pretrained(recipe.encoder),
    )
    unchanged = [
        torch.equal(
            trained[f"encoder.encoder.layer.{number}.output.dense.weight"],
            layer.output.dense.weight,
        )
        for number, layer in enumerate(original.encoder.layer)
    ]
    assert unchanged == [True, False]
    for folder in (first, second):
        assert not json.loads((folder / "whoagain.json").read_text())["english"]
        rows = whoagain.label(["Wo wohnen Sie?", "In Köln."], speakers=2, model=folder).utterances
        assert np.unique([row.speaker for row in rows]).size == 2
