"""What both models find without labels: a sample, nearest neighbours, and a common scale."""

from functools import lru_cache

import numpy as np
from sklearn.utils.extmath import row_norms

from caal_core.parts import Array
from caal_core.solvers.distances import blocks, squared_distances

SAMPLE = 1_500  # rows that stand for a larger pool


@lru_cache(4)
def sample_of(n_rows: int, size: int = SAMPLE) -> Array:
    """The positions of the rows that stand for a pool."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:size])


def nearest(X: Array, among: Array, k: int) -> tuple[Array, Array]:
    """For each row of X, its `k` nearest of the others and their squared distances, the nearest first."""
    k, norms = min(k, len(among)), row_norms(among, squared=True)
    indices, squares = np.empty((len(X), k), np.intp), np.empty((len(X), k), np.float32)
    for block in blocks(len(X), len(among)):
        squared = squared_distances(X[block], among, norms=norms)
        indices[block] = np.argpartition(squared, k - 1)[:, :k]
        squares[block] = np.take_along_axis(squared, indices[block], 1)
    order = squares.argsort()
    return np.take_along_axis(indices, order, 1), np.take_along_axis(squares, order, 1)


def unit_spread(X: Array) -> np.float32:
    """The factor that makes the mean squared distance between the rows 1."""
    variance = X.var(axis=0).sum()
    return np.float32((2 * variance) ** -0.5 if variance > 1e-20 else 1)


def unit(X: Array) -> Array:
    """The rows at unit length. One that is zero but for rounding stays so."""
    return X / np.maximum(row_norms(X), np.float32(1e-4))[:, None]
