import numpy as np
import pytest

from whoagain.clustering import neighbours
from whoagain.clustering.neighbours import NeighbourIndex


@pytest.mark.parametrize("cells", [False, True])
@pytest.mark.parametrize("width", [63, 64])
def test_a_noisy_copy_finds_its_original(monkeypatch, cells, width):
    monkeypatch.setattr(neighbours, "_CELL_ITEMS", 40)
    random = np.random.default_rng(0)
    vectors = random.standard_normal((4000, width), np.float32)
    queries = vectors[:200] + 0.5 * random.standard_normal((200, width), np.float32)

    found = NeighbourIndex(vectors, cells).nearest(queries, 3)

    assert (found == np.arange(200)[:, None]).any(axis=1).mean() > 0.97


def test_too_few_vectors_are_repeated_and_none_is_made_up():
    vectors = np.eye(3, 8, dtype=np.float32)

    found = NeighbourIndex(vectors, cells=True).nearest(vectors, 5)

    assert found.tolist()[1][::4] == [1, 1]
    assert set(found.ravel()) == {0, 1, 2}


def test_an_overwritten_code_is_gone_and_its_neighbours_in_the_block_are_not():
    vectors = np.random.default_rng(0).normal(size=(1100, 127)).astype(np.float32)
    index, items = NeighbourIndex(vectors[:1000], cells=False), np.arange(0, 1100, 3)
    now = vectors.copy()
    now[items] = np.random.default_rng(1).normal(size=(len(items), 127))

    index.put(items, now[items])

    present = np.union1d(np.arange(1000), items)
    assert index.nearest(now[present], 1)[:, 0].tolist() == present.tolist()
    assert (index.nearest(vectors[items], 1)[:, 0] == items).mean() < 0.01
