"""Nearest neighbours by inner product: among many vectors, with product quantisation (faiss)."""

from typing import Any

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.clustering.linkage import runs

EXACT_ITEMS = 3000

_CELL_ITEMS = 1000
_PROBED_CELLS = 16
_TRAINING_ITEMS = 2000
_TRAINING_ITEMS_A_CELL = 40  # faiss warns of fewer
_TRAINING_ROUNDS = 8
_RUN_ITEMS = 50_000


def nearest(vectors: Floats, queries: Floats, count: int) -> Integers:
    """(queries, at most `count`), in no order. Among more than EXACT_ITEMS, some are missed."""
    if len(vectors) > EXACT_ITEMS:
        return NeighbourIndex(vectors, cells=True).nearest(queries, count)
    first = max(len(vectors) - count, 0)
    return np.argpartition(queries @ vectors.T, first, axis=1)[:, first:]


class NeighbourIndex:
    """Two numbers of a vector are kept in four bits, so what it finds must be scored again.

    With `cells`, only the vectors in a query's nearest cells are read. The time of a query then
    hardly grows with the index, but a neighbour that is not really near may be missed.
    The codes are fitted to `training`, or else to a sample of the vectors.
    """

    def __init__(self, vectors: Floats, cells: bool, training: Floats | None = None) -> None:
        import faiss  # slow to import, and small archives do without

        count = len(vectors) // _CELL_ITEMS if cells else 0
        width = _even(vectors[:1]).shape[1]
        shape = (width // 2, 4, faiss.METRIC_INNER_PRODUCT)
        # Sorted, so that the order of the input changes nothing.
        order = np.argsort(vectors[:, 0], kind="stable")
        wanted = max(_TRAINING_ITEMS, _TRAINING_ITEMS_A_CELL * count)
        sample = order[np.linspace(0, len(order) - 1, wanted).astype(int)]
        index: faiss.IndexIVFPQFastScan | faiss.IndexPQFastScan
        if count > _PROBED_CELLS:
            index = faiss.IndexIVFPQFastScan(faiss.IndexFlatIP(width), width, count, *shape)
            index.nprobe, index.cp.niter = _PROBED_CELLS, _TRAINING_ROUNDS
        else:
            index = faiss.IndexPQFastScan(width, *shape)
        index.pq.cp.niter = _TRAINING_ROUNDS
        index.train(_even(vectors[sample] if training is None else training))
        for run in runs(len(order), _RUN_ITEMS):
            index.add(_even(vectors[order[run]]))
        self._index, self._order, self._places = index, order, np.argsort(order)

    def put(self, items: Integers, vectors: Floats) -> None:
        """Overwrite these items' codes, or add them. Only an index without cells can."""
        import faiss

        index: Any = self._index  # its stubs lack the packer
        if len(new := np.arange(len(self._order), items.max() + 1)):
            index.add(np.zeros((len(new), index.d), np.float32))
            self._order, self._places = np.append(self._order, new), np.append(self._places, new)
        packer, codes = index.get_CodePacker(), index.pq.compute_codes(_even(vectors))
        packer.this.own(True)  # or Python would never free it
        blocks = faiss.rev_swig_ptr(index.codes.data(), index.codes.size())
        blocks = blocks.reshape(-1, packer.block_size)
        for place, code in zip(self._places[items].tolist(), codes, strict=True):
            block, offset = divmod(place, packer.nvec)
            packer.pack_1(code, offset, blocks[block : block + 1])

    def nearest(self, queries: Floats, count: int) -> Integers:
        """(queries, count). Where too few are found, the nearest is repeated."""
        found = np.empty((len(queries), count), np.int32)
        for run in runs(len(queries), _RUN_ITEMS):
            places = self._index.search(_even(queries[run]), count)[1]
            found[run] = self._order[np.where(places < 0, places[:, :1], places)]
        return found


def _even(vectors: Floats) -> Floats:
    return np.pad(vectors, ((0, 0), (0, 1))) if vectors.shape[1] % 2 else vectors
