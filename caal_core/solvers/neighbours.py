"""Each unlabelled row's nearest labelled rows, kept up to date as labels arrive."""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from caal_core.parts import Array, Matrix
from caal_core.solvers.compiling import compiled

BLOCK = 1_000  # rows and labels compared at a time


class NearestLabelled:
    """Exact Euclidean neighbours, in memory linear in the pool. A tie goes to the earlier label.

    Attributes
    ----------
    neighbours : for each row, its `k` nearest labels by their order of arrival; −1 while there are fewer.
    squares : the squared distances to them, rising.
    """

    def __init__(self, X: Matrix, k: int) -> None:
        self.neighbours = np.full((X.shape[0], k), -1)
        self.squares = np.full((X.shape[0], k), np.inf)
        self._seen = 0
        self._unlabelled = np.ones(X.shape[0], dtype=bool)
        # Dense rows are sifted by float32 products, and the few that pass are measured again in full.
        if sparse.issparse(X):
            self._exact, self._rough, self._rounding = np.empty((0, 0)), X.astype(float, copy=False), 0.0
        else:
            self._exact = np.ascontiguousarray(X, dtype=float)
            self._rough = (X - X.mean(axis=0)).astype(np.float32)
            self._rounding = (X.shape[1] + 8) * float(np.finfo(np.float32).eps)
        self._norms = row_norms(self._rough, squared=True) * (1 - self._rounding)

    def update(self, labelled: Array) -> None:
        """Take in the labelled positions, which must begin with those of the last call."""
        self._unlabelled[labelled] = False
        unlabelled = self._unlabelled.nonzero()[0]
        for first in range(self._seen, len(labelled), BLOCK):
            new = labelled[first : first + BLOCK]
            columns = self._rough[new].T.tocsr() if sparse.issparse(self._rough) else self._rough[new].T
            for block in gen_batches(len(unlabelled), BLOCK):
                rows = unlabelled[block]
                products = safe_sparse_dot(self._rough[rows], columns, dense_output=True)
                _merge(products, self._norms, self._exact, rows, new, first, self.neighbours, self.squares)
        self._seen = len(labelled)


@compiled
def _merge(
    products: Array,
    norms: Array,
    exact: Array,
    rows: Array,
    new: Array,
    first: int,
    neighbours: Array,
    squares: Array,
) -> None:
    """Insert each new label among a row's neighbours, if it is nearer than the last of them."""
    last, new_norms = squares.shape[1] - 1, norms[new]
    for i, row in enumerate(rows):
        reach = squares[row, last] - norms[row]
        for j in range(len(new)):
            if new_norms[j] - 2 * products[i, j] >= reach:
                continue
            square = 0.0 if len(exact) else max(norms[row] + new_norms[j] - 2 * products[i, j], 0.0)
            for feature in range(exact.shape[1]):
                square += (exact[row, feature] - exact[new[j], feature]) ** 2
            if square < squares[row, last]:
                slot = last
                while slot and square < squares[row, slot - 1]:
                    squares[row, slot], neighbours[row, slot] = (
                        squares[row, slot - 1],
                        neighbours[row, slot - 1],
                    )
                    slot -= 1
                squares[row, slot], neighbours[row, slot] = square, first + j
                reach = squares[row, last] - norms[row]
