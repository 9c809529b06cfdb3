import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import pattern

from whoagain.clustering.linkage import CentroidLinkage, LinkConstraints, Statement, average_linkage


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def merged(vectors, threshold, constraints=None, pairs=None, bonuses=0, pooled_cost=0):
    pairs = np.array(np.triu_indices(len(vectors), 1)) if pairs is None else pairs
    linkage = CentroidLinkage(
        vectors, np.ones(len(vectors)), lambda sums, _: np.linalg.norm(sums, axis=1), constraints
    )
    linkage.connect(pairs, np.zeros(pairs.shape[1]) + bonuses)
    linkage.merge(np.array([threshold]), pooled_cost)
    return linkage.groups


def at(*degrees):
    return unit(np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]))


def test_average_linkage_does_not_chain():
    assert pattern(average_linkage(at(0, 20, 50, 180), np.cos(np.radians(35)))) == "AABC"


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.floats(0.2, 0.9))
def test_no_two_groups_are_left_above_the_threshold_in_any_order(seed, size, threshold):
    random = np.random.default_rng(seed)
    vectors, order = unit(random.normal(size=(size, 4))), random.permutation(size)

    groups = merged(vectors, threshold)

    pooled = unit(np.array([vectors[groups == each].sum(axis=0) for each in set(groups)]))
    assert (np.triu(pooled @ pooled.T, 1) <= threshold + 1e-5).all()
    assert pattern(merged(vectors[order], threshold)) == pattern(groups[order])


def test_an_item_between_two_groups_does_not_bridge_them():
    assert pattern(merged(at(0, 1, 3, 28, 60, 61, 63), np.cos(np.radians(35)))) == "AAAABBB"


def test_two_groups_must_be_nearer_than_a_group_and_an_item():
    threshold = np.cos(np.radians(35))

    assert pattern(merged(at(0, 0, 30, 30), threshold)) == "AAAA"
    assert pattern(merged(at(0, 0, 30, 30), threshold, pooled_cost=0.2)) == "AABB"
    assert pattern(merged(at(0, 0, 30), threshold, pooled_cost=0.2)) == "AAA"


def test_only_connected_groups_merge_and_a_bonus_counts():
    pairs = np.array([[0, 2, 3], [1, 3, 4]])

    groups = merged(at(0, 1, 2, 90, 91), 0.9, pairs=pairs, bonuses=np.array([0, 1, -1]))

    assert pattern(groups) == "AABBC"


def test_a_large_group_takes_in_many_at_once_but_not_two_that_must_stay_apart():
    vectors = unit(1 + np.random.default_rng(0).normal(0, 0.5, (300, 50)))
    stated = LinkConstraints.of(300, [Statement([n], [n + 1]) for n in range(0, 40, 2)], {})

    groups = merged(vectors, 0.5, stated)

    assert (groups[0:40:2] != groups[1:40:2]).all()
    assert len(set(groups)) == 2


SIZE = 8
PAIRS = st.tuples(st.permutations(range(SIZE)).map(lambda items: items[:2]), st.booleans())


@given(st.lists(PAIRS, min_size=1, max_size=10), st.integers(0, 1000))
def test_the_newest_statement_holds_and_so_does_all_that_was_kept(pairs, seed):
    vectors = unit(np.random.default_rng(seed).normal(size=(SIZE, 3)))
    statements = [Statement([a, b]) if same else Statement([a], [b]) for (a, b), same in pairs]
    stated, items = LinkConstraints.of(SIZE, statements, {}), np.arange(SIZE)

    groups = merged(vectors, 0.0, stated)

    together = groups[:, None] == groups
    assert together[tuple(pairs[0][0])] == pairs[0][1]
    assert together[stated.blocks[:, None] == stated.blocks].all()
    assert not together[stated.apart(items, items)].any()
