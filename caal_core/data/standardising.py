"""QBM's scaling of features, which keeps a sparse pool sparse."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from caal_core.parts import Matrix, Transform


def standardise(X: Matrix) -> Transform:
    """Give each feature of a dense pool mean 0 and variance 1.

    A sparse pool's columns are only shrunk into [−1, 1], so TF-IDF stays as it is.
    """
    if sparse.issparse(X):
        shrink = sparse.diags(1 / np.maximum(abs(X).max(axis=0).toarray().ravel(), 1, dtype=float))
        return lambda rows: (rows @ shrink).tocsr().sorted_indices()
    mean, deviation = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
    deviation[np.ptp(X, axis=0) == 0] = np.inf  # a constant column says nothing, on new rows too
    return lambda rows: (rows - mean) / deviation
