"""The dense inverse of a sparse, positive definite matrix."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.utils import gen_batches

from caal_core.parts import Array, Matrix

BLOCK = 384  # rows added at a time


def sparse_inverse(A: Matrix) -> Array:
    """Grow the inverse of a CSR matrix by one block of rows and columns at a time, by Schur complements.

    Each new border is sparse, so this takes a third of the arithmetic of a dense inversion.

    >>> from scipy import sparse
    >>> sparse_inverse(sparse.csr_matrix([[2.0, -1.0], [-1.0, 1.0]])).round(9)
    array([[1., 1.],
           [1., 2.]])
    """
    G = np.zeros(A.shape)
    for start in range(0, len(G), BLOCK):
        end = min(start + BLOCK, len(G))
        border = A[start:end, :start]
        reach = (border @ G[:start])[:, :start]
        schur = A[start:end, start:end].toarray() - border @ reach.T
        root = solve_triangular(cholesky(schur, lower=True), np.eye(end - start), lower=True)
        factor = np.hstack([-root @ reach, root])
        for rows in gen_batches(end, BLOCK):  # G += factorᵀ·factor, computing one triangle
            G[rows, : rows.stop] += factor[:, rows].T @ factor[:, : rows.stop]
            G[: rows.start, rows] = G[rows, : rows.start].T
    return G
