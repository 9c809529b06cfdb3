import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from whoagain.clustering.linkage import LinkConstraints, Statement, average_linkage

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
