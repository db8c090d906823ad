"""Squared distances between rows, and the kernel that `auto` makes of them."""

import numpy as np
from scipy import sparse

from caal_core.parts import Array, Matrix

BLOCK = 2**17  # distances at a time, so that they stay in the processor's cache


def blocks(many: int, few: int) -> list[slice]:
    """Slices of many rows, each small enough to measure against a few others."""
    size = max(BLOCK // few, 256)
    return [slice(start, start + size) for start in range(0, many, size)]


def squared_distances(
    A: Matrix, B: Matrix, weights: Array | None = None, norms: Array | None = None
) -> Array:
    """From each row of A to each row of B, dense or sparse, without scikit-learn's checks and upcasting.

    `weights`, one for each feature, need dense rows. `norms` are the squared lengths of B's rows, if they
    are known. It is quickest with the fewer rows in A.

    >>> squared_distances(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]]))
    array([[25.]])
    """
    if weights is None:
        own, other = squared_norms(A), squared_norms(B) if norms is None else norms
    else:
        own, other, A = np.square(A) @ weights, np.square(B) @ weights, A * weights
    squared = -2 * A @ B.T
    squared = squared.toarray() if sparse.issparse(squared) else squared
    squared += own[:, None]
    squared += other
    return np.abs(squared, out=squared)  # rounding can take a zero below zero


def pairwise_squared(X: Matrix) -> Array:
    """Between all rows of X, kept in single precision. Each pair is measured once."""
    squared, norms = np.empty((X.shape[0], X.shape[0]), np.float32), squared_norms(X)
    for block in blocks(len(squared), len(squared)):
        rest = slice(block.start, None)
        squared[block, rest] = part = squared_distances(X[block], X[rest], norms=norms[rest])
        squared[rest, block] = part.T
    np.fill_diagonal(squared, 0)
    return squared


def cauchy(squared: Array) -> Array:
    """The kernel 1 / (1 + d²), a mixture of Gaussian kernels of every length scale. It works in place."""
    squared += 1
    return np.reciprocal(squared, out=squared)


def squared_norms(X: Matrix) -> Array:
    """Each row's squared length."""
    return (
        np.asarray(X.multiply(X).sum(axis=1)).ravel() if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
    )
