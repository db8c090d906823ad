"""The directions along which rows vary most: all of them exactly, or the leading few by sampling."""

import numpy as np
from scipy.linalg.lapack import dpstrf, dsyevd
from sklearn.utils.extmath import randomized_svd

from caal_core.parts import Array, Matrix

NEGLIGIBLE = 1e-10  # a variance this small, relative to the largest, is rounding


def leading_directions(X: Matrix, n: int, n_iter: int = 3, seed: int = 0) -> Array:
    """The leading right singular vectors of a dense or sparse X, as columns, so that `X @ them` projects.

    There are `n` of them, or the rank of X if that is less (but at least one). They come from a randomised
    SVD with `n_iter` power iterations. X is not centred.

    >>> abs(leading_directions(np.array([[3.0, 4.0], [6.0, 8.0]]), 2)).round(6)
    array([[0.6],
           [0.8]])
    """
    _, sizes, directions = randomized_svd(X, min(n, *X.shape), n_iter=n_iter, random_state=seed)
    return np.ascontiguousarray(directions[: max(np.count_nonzero(sizes > 1e-8 * sizes[0]), 1)].T)


def principal_axes(rows: Array, floor: float = 0.0) -> tuple[Array, Array]:
    """Centred rows' covariance: its eigenvalues above 0 and `floor`, largest first, and eigenvectors as rows.

    >>> variances, axes = principal_axes(np.array([[-1.0, 0.0], [1.0, 0.0]]))
    >>> variances, abs(axes)
    (array([2.]), array([[1., 0.]]))
    """
    freedom = len(rows) - 1
    if floor and len(rows) > rows.shape[1]:  # the rank is likely low: find as few rows with the same scatter
        factor, order, rank, _ = dpstrf(rows.T @ rows, tol=floor * freedom / 1e3)
        rows = np.triu(factor[:rank])[:, order.argsort()] if rank else np.zeros_like(rows[:1])
    wide = rows.shape[1] > len(rows)  # then the rows' Gram matrix is the smaller problem
    squares, vectors, _ = dsyevd(rows @ rows.T if wide else rows.T @ rows)
    rank = np.count_nonzero(squares > max(NEGLIGIBLE * squares[-1], floor * freedom, 0))
    squares, vectors = squares[::-1][:rank], vectors.T[::-1][:rank].copy()
    return squares / freedom, vectors @ rows / np.sqrt(squares)[:, None] if wide else vectors


def centred(rows: Array) -> Array:
    """The rows less their mean, several times quicker than by a mean down the columns."""
    return rows - np.ones(len(rows)) @ rows / len(rows)


def variances_of(rows: Array) -> Array:
    """The sample variance of each column of centred rows."""
    return np.einsum("ij,ij->j", rows, rows) / (len(rows) - 1)
