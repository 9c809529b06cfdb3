"""Grouping and context, on SYNTHETIC embeddings."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support import pattern

from whoagain import Call
from whoagain.embedding.models import SHIPPED_FOLDER
from whoagain.lab.metrics import false_links, pair_counts
from whoagain.linking.callers import PairEvidence, cluster_callers, linked
from whoagain.linking.verdicts import verdicts
from whoagain.records import Embedding
from whoagain.scoring.calibration import Calibration
from whoagain.scoring.normalisation import Cohort, NormalisedEmbeddings

CALIBRATION = Calibration.load(SHIPPED_FOLDER / "neural.json")
WIDTH = 96


def as_embedding(vector):
    return Embedding(vector / np.linalg.norm(vector), "synthetic", 10.0)


def embeddings_of(speakers, noise=0.45, seed=0):
    random = np.random.default_rng(seed)
    line, voices = random.normal(size=WIDTH), random.normal(size=(max(speakers) + 1, WIDTH))
    return [as_embedding(0.7 * line + voices[n] + random.normal(0, noise, WIDTH)) for n in speakers]


def grouped(embeddings, rate=0.02, calls=()):
    return cluster_callers(embeddings, CALIBRATION, rate, calls)[0]


@pytest.mark.parametrize(
    "speakers",
    [[0, 0], [0, 1], [*range(60)], [0] * 30],
    ids=["a pair", "two strangers", "all strangers", "one makes all"],
)
def test_lopsided_collections(speakers):
    assert pattern(grouped(embeddings_of(speakers))) == pattern(speakers)


def test_one_who_makes_half_of_the_calls_is_whole_and_the_rate_holds():
    speakers = np.array([0] * 40 + [*range(1, 41)])

    found = [grouped(embeddings_of(speakers, seed=seed)) for seed in range(10)]

    assert all(len(set(groups[:40])) == 1 for groups in found)
    assert np.mean([false_links(speakers, groups) for groups in found]) / 41 <= 0.02


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_order_changes_nothing(seed):
    random = np.random.default_rng(seed)
    embeddings = embeddings_of(random.integers(12, size=30), noise=1.1, seed=seed)
    order = random.permutation(len(embeddings))

    assert pattern(grouped([embeddings[n] for n in order])) == pattern(grouped(embeddings)[order])


def test_a_looser_rate_links_more():
    speakers = np.repeat(np.arange(80), 2)
    embeddings = embeddings_of(speakers, noise=1.1)

    strict, loose = (
        pair_counts(speakers, grouped(embeddings, rate)).recall for rate in (0.001, 0.2)
    )

    assert strict + 0.2 < loose


def test_a_call_between_two_callers_joins_neither_and_chains_nothing():
    embeddings = embeddings_of([0] * 4 + [1] * 4 + [*range(2, 30)], noise=0.2)
    ann, bob = (np.mean([each.vector for each in embeddings[n : n + 4]], axis=0) for n in (0, 4))
    groups, evidence = cluster_callers([as_embedding(ann + bob), *embeddings], CALIBRATION, 0.02)
    sides = evidence.voices[np.arange(1, 9)].profiles(np.repeat([0, 1], 4)).vectors
    evidence.voices.vectors[0] = sides.sum(axis=0) / np.linalg.norm(
        sides.sum(axis=0)
    )  # as near to one as to the other

    between, *rest = verdicts(groups, evidence)

    assert pattern(each.group for each in [between, *rest[:8]]) == "ABBBBCCCC"
    assert between.maybe in (rest[0].group, rest[4].group)


def test_groups_are_linked_by_their_pooled_voices():
    """Each call is too far from the other day's, but the noise of five calls cancels out."""
    basis, days = np.eye(12, dtype=np.float32), np.repeat([0, 1], 5)
    vectors = 2 * basis[0] + 0.9 * np.outer(2 * days - 1, basis[1]) + 2 * basis[2:]
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    voices = NormalisedEmbeddings(vectors, np.full(10, 0.3, np.float32), Cohort.fitted(vectors))
    calibration = Calibration(0.7, location=0.45, scale=1e-6)
    within_days = np.array(np.triu(days[:, None] == days, 1).nonzero())
    evidence = PairEvidence(voices, calibration, np.arange(10), within_days)

    assert (vectors[:5] @ vectors[5:].T).max() < calibration.threshold(0.02)
    assert pattern(evidence.merged(evidence.linkage(), [0.02])) == pattern(days)
    assert pattern(linked(evidence, 0.02)) == "A" * 10


def test_a_links_weights_add_up_to_its_odds():
    embeddings = embeddings_of([0, 0], noise=0.75)
    calls = [Call(name, None, number="4125550100") for name in "ab"]

    first, _ = verdicts(*cluster_callers(embeddings, CALIBRATION, 0.02, calls))

    assert set(first.weights) == {"prior", "voice", "number"}
    assert first.probability == pytest.approx(expit(sum(first.weights.values())), abs=1e-4)


SPEAKERS = np.repeat(np.arange(100), 3)
START = datetime(2025, 1, 1)
CONTEXTS = {
    "number": lambda n, who: {"number": f"555{who}"},
    "recency": lambda n, who: {"time": START + timedelta(days=3 * int(who), minutes=n % 3)},
    "time_of_day": lambda n, who: {
        "time": START + timedelta(days=n * 101 % 300, minutes=14 * int(who))
    },
    "words": lambda n, who: {"transcript": f"when is the next bus to stop{who} road{who}"},
}


def calls_with(context, speakers=SPEAKERS):
    return [replace(Call(str(n), None), **context(n, who)) for n, who in enumerate(speakers)]


@pytest.mark.parametrize("signal", CONTEXTS)
def test_context_finds_what_the_voice_alone_misses(signal):
    embeddings = embeddings_of(SPEAKERS, noise=1.2)

    alone, helped = grouped(embeddings), grouped(embeddings, calls=calls_with(CONTEXTS[signal]))

    assert pair_counts(SPEAKERS, helped).recall > pair_counts(SPEAKERS, alone).recall + 0.02
    assert false_links(SPEAKERS, helped) <= 4


def test_a_number_that_everybody_shares_weighs_nothing():
    calls = calls_with(lambda n, who: {"number": "5550100"})

    found = verdicts(*cluster_callers(embeddings_of(SPEAKERS), CALIBRATION, 0.02, calls))

    assert max(abs(each.weights["number"]) for each in found) < 0.1


def test_context_does_not_overrule_two_different_voices():
    speakers = [*range(40)]
    calls = calls_with(lambda n, who: CONTEXTS["number"](n, who // 2), speakers)

    assert pattern(grouped(embeddings_of(speakers), calls=calls)) == pattern(speakers)
