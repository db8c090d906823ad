"""Scaling of features, fitted on the pool."""

from functools import partial

import numpy as np
from scipy import sparse

from caal_core.parts import Array, Matrix, Transform
from caal_core.solvers.svd import leading_directions

MAX_DENSE_COLUMNS = 1_000  # a sparse pool with more is projected, not made dense
N_DIRECTIONS = 200
SAMPLE = 20_000  # rows that those directions are found from


def unit_range(X: Matrix) -> Transform:
    """Map each feature's range over the pool to [0, 1], as the CAAL paper does. The result is dense.

    A wide sparse pool, such as text, is instead projected on its leading singular directions.
    """
    if sparse.issparse(X) and X.shape[1] > MAX_DENSE_COLUMNS:
        return _projection(X)
    low, high = (dense(bound).ravel().astype(float) for bound in (X.min(axis=0), X.max(axis=0)))
    span = np.where(high > low, high - low, np.inf)  # a constant column says nothing, on new rows too
    return partial(_shifted, low, span)


def _projection(X: Matrix) -> Transform:
    sample = X[np.random.default_rng(0).permutation(X.shape[0])[:SAMPLE]]
    directions = leading_directions(sample, N_DIRECTIONS)
    span = np.ptp(sample @ directions, axis=0).max() or 1.0
    return partial(_multiplied, directions.astype(float) / span)


def standardise(X: Matrix) -> Transform:
    """Give each feature of a dense pool mean 0 and variance 1.

    A sparse pool's columns are only shrunk into [−1, 1], so TF-IDF stays as it is.
    """
    if sparse.issparse(X):
        shrink = sparse.diags(1 / np.maximum(abs(X).max(axis=0).toarray().ravel(), 1, dtype=float))
        return partial(_multiplied, shrink)
    mean, deviation = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
    deviation[np.ptp(X, axis=0) == 0] = np.inf  # a constant column says nothing, on new rows too
    return partial(_shifted, mean, deviation)


def _shifted(origin: Array, unit: Array, rows: Matrix) -> Array:
    return (dense(rows) - origin) / unit


def _multiplied(matrix: Matrix, rows: Matrix) -> Matrix:
    product = rows @ matrix
    return product.tocsr().sorted_indices() if sparse.issparse(product) else product


def dense(X: Matrix) -> Array:
    """X as a NumPy array."""
    return X.toarray() if sparse.issparse(X) else X
