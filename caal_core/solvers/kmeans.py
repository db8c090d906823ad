"""Weighted k-means (Algorithm 2 of the QBM paper), and the rows that stand for its clusters.

The centres of sparse rows stay sparse, where scikit-learn's would take clusters × features.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from caal_core.parts import Array, Matrix
from caal_core.solvers.distances import squared_distances

MAX_PASSES = 100
TOLERANCE = 1e-3  # the least relative fall in the objective that earns another pass
BLOCK = 2**20  # distances held at a time


def weighted_kmeans(X: Matrix, weights: Array, n: int) -> tuple[Matrix, Array]:
    """Centres that lower J = Σ wᵢ‖xᵢ − mᵢ‖², starting from the first `n` rows, and each cluster's weight."""
    centres, cost = X[:n], np.inf
    for _ in range(MAX_PASSES):
        nearest = [(block.argmin(axis=1), block.min(axis=1)) for block in _distances(X, centres)]
        clusters, least = map(np.concatenate, zip(*nearest, strict=True))
        masses = np.bincount(clusters, weights, n)
        averaging = (weights / masses[clusters], (clusters, np.arange(len(clusters))))
        stays = sparse.diags(masses == 0, dtype=X.dtype)  # an empty cluster keeps its centre
        centres = sparse.csr_matrix(averaging, (n, len(clusters)), X.dtype) @ X + stays @ centres
        before, cost = cost, weights @ least
        if cost >= before * (1 - TOLERANCE):
            break
    return centres, masses


def representatives(X: Matrix, weights: Array, n: int) -> Array:
    """A distinct row nearest each of `n` centres. The heaviest cluster chooses first."""
    X = (X if sparse.issparse(X) else X - X.mean(axis=0)).astype(np.float32)
    centres, masses = weighted_kmeans(X, np.maximum(weights / weights.max(), 1e-300), n)
    rows, taken = [], np.zeros(X.shape[0], np.float32)
    for block in _distances(centres[np.argsort(-masses, kind="stable")], X):
        for distances in block:
            rows.append((distances + taken).argmin())
            taken[rows[-1]] = np.inf
    return np.array(rows)


def _distances(A: Matrix, B: Matrix) -> Iterator[Array]:
    """The squared distances to the rows of B, for one block of A after another."""
    step = BLOCK // B.shape[0] + 1
    return (squared_distances(A[first : first + step], B) for first in range(0, A.shape[0], step))
