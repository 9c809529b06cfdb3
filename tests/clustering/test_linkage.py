import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from support import pattern

from whoagain.clustering.linkage import LinkConstraints, Statement, average_linkage, linkage_along


@given(st.integers(0, 2**32 - 1), st.integers(2, 25), st.floats(0.3, 2))
def test_linkage_by_components_equals_scipy_on_the_full_matrix(seed, size, reach):
    distances = pdist(np.random.default_rng(seed).normal(size=(size, 2)))
    scores = reach - squareform(distances)

    found = average_linkage(size, lambda rows, columns: scores[np.ix_(rows, columns)])

    assert pattern(found) == pattern(fcluster(linkage(distances, "average"), reach, "distance"))


@given(st.integers(0, 2**32 - 1), st.integers(2, 25), st.floats(0.3, 2))
def test_linkage_along_all_the_positive_pairs_equals_scipy(seed, size, reach):
    distances = pdist(np.random.default_rng(seed).normal(size=(size, 2)))
    scores = reach - squareform(distances)
    pairs = np.array(np.triu(scores > 0, 1).nonzero())

    found = linkage_along(size, lambda r, c: scores[np.ix_(r, c)], pairs, np.arange(0))

    assert pattern(found) == pattern(fcluster(linkage(distances, "average"), reach, "distance"))


SIZE = 8
PAIRS = st.tuples(st.permutations(range(SIZE)).map(lambda items: items[:2]), st.booleans())


@given(st.lists(PAIRS, min_size=1, max_size=10), st.integers(0, 1000))
def test_the_newest_statement_holds_and_so_does_all_that_was_kept(pairs, seed):
    scores = np.random.default_rng(seed).normal(0, 30, (SIZE, SIZE))
    scores += scores.T
    statements = [Statement([a, b]) if same else Statement([a], [b]) for (a, b), same in pairs]
    stated, items = LinkConstraints.of(SIZE, statements, {}), np.arange(SIZE)

    groups = average_linkage(SIZE, lambda r, c: stated.imposed(scores[np.ix_(r, c)], r, c))

    together = groups[:, None] == groups
    assert together[tuple(pairs[0][0])] == pairs[0][1]
    assert together[stated.blocks[:, None] == stated.blocks].all()
    assert not together[stated.apart(items, items)].any()
