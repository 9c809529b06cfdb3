"""The quick ways of a large archive against the exact ones, on SYNTHETIC embeddings."""

import numpy as np
import pytest
from support import pattern

from whoagain import Call
from whoagain.clustering import neighbours
from whoagain.clustering.linkage import LinkConstraints, Statement
from whoagain.embedding.models import SHIPPED_FOLDER
from whoagain.lab.metrics import pair_counts
from whoagain.linking import callers
from whoagain.linking.candidates import key_pairs
from whoagain.linking.verdicts import verdicts
from whoagain.records import Embedding
from whoagain.scoring import normalisation, search
from whoagain.scoring.calibration import Calibration
from whoagain.scoring.context_evidence import context_signals
from whoagain.scoring.normalisation import Normaliser

CALIBRATION = Calibration.load(SHIPPED_FOLDER / "neural.json")
WIDTH = 191
# One caller has far more calls than a call has neighbours.
SPEAKERS = np.repeat(np.arange(501), [100] + [3] * 100 + [1] * 400)


def embeddings_of(speakers, noise=0.7, seed=1):
    line, *voices = np.random.default_rng(0).normal(size=(max(speakers) + 2, WIDTH))
    random = np.random.default_rng(seed)
    vectors = (0.7 * line + voices[n] + random.normal(0, noise, WIDTH) for n in speakers)
    return [
        Embedding((each / np.linalg.norm(each)).astype(np.float32), "synthetic", 5.0 + n % 20)
        for n, each in enumerate(vectors)
    ]


def judged(embeddings, calls=(), constraints=None):
    return verdicts(*callers.cluster_callers(embeddings, CALIBRATION, 0.02, calls, constraints))


def groups_of(found):
    return np.array([each.group for each in found])


@pytest.fixture
def as_if_large(monkeypatch):
    def switch():
        monkeypatch.setattr(neighbours, "EXACT_ITEMS", 100)
        monkeypatch.setattr(normalisation, "_FITTED_CALLS", 700)

    return switch


def test_neighbours_give_the_callers_and_odds_of_all_pairs(as_if_large):
    embeddings = embeddings_of(SPEAKERS)
    calls = [
        Call(str(n), None, number=f"555{who}", transcript=f"the bus to stop{who}")
        for n, who in enumerate(SPEAKERS)
    ]
    exact = judged(embeddings, calls)
    as_if_large()

    found = judged(embeddings, calls)

    assert pair_counts(groups_of(exact), groups_of(found)).f1 > 0.995
    assert pair_counts(SPEAKERS, groups_of(found)).f1 > 0.99
    assert set(found[0].weights) == {"prior", "voice", "number", "words"}
    gaps = [abs(a.probability - b.probability) for a, b in zip(exact, found, strict=True)]
    assert np.mean(gaps) < 0.03


def test_calls_on_one_uncommon_number_are_compared_though_they_are_no_neighbours():
    numbers = ["555", "556", *["557"] * 20, None, None, "555"]
    calls = [Call(str(n), None, number=number) for n, number in enumerate(numbers)]
    keys = context_signals(calls, np.arange(len(calls)))["number"].keys

    assert key_pairs(keys, np.arange(len(calls))).tolist() == [[0], [24]]


def test_order_changes_nothing(as_if_large):
    embeddings, order = (
        embeddings_of(SPEAKERS, 1.2),
        np.random.default_rng(0).permutation(len(SPEAKERS)),
    )
    as_if_large()

    shuffled = groups_of(judged([embeddings[n] for n in order]))

    assert pair_counts(groups_of(judged(embeddings))[order], shuffled).f1 == 1


def test_what_people_stated_holds_though_the_calls_are_no_neighbours(as_if_large):
    stated = [Statement([500, 700]), Statement([0], [99])]
    constraints = LinkConstraints.of(len(SPEAKERS), stated, {100: "ann", 101: "bob"})
    as_if_large()

    groups = groups_of(judged(embeddings_of(SPEAKERS), constraints=constraints))

    assert pattern(groups[[500, 700, 0, 99, 100, 101]]) == "AABCDE"


@pytest.mark.parametrize("copies", [1, 400], ids=["one caller", "one recording"])
def test_an_archive_of_one_voice(as_if_large, copies):
    as_if_large()

    assert not groups_of(judged(embeddings_of([0] * (400 // copies), noise=0.45) * copies)).any()


def test_a_shortlist_gives_the_answers_of_an_exact_search(monkeypatch):
    groups = np.repeat(np.arange(4000), [30] * 20 + [1] * 3980)
    embeddings, queries = embeddings_of(groups), embeddings_of(range(3900, 4100), seed=2)
    given = embeddings, groups, Normaliser.fitted(embeddings, groups, groups), CALIBRATION
    exact = search.CallerSearch(*given)
    monkeypatch.setattr(search, "EXACT_CALLERS", 100)
    quick = search.CallerSearch(*given)

    pairs = [(exact.find(each, 0.02), quick.find(each, 0.02)) for each in queries]

    assert {first.answer for first, _ in pairs} >= {"known", "new"}
    assert all(first.matches[0].group == second.matches[0].group for first, second in pairs)
    assert 0 < max(abs(a.new_probability - b.new_probability) for a, b in pairs) < 0.02
