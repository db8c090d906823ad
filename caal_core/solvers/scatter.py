"""The linear system behind both Fisher's discriminant and the linear SVM's Newton step."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from caal_core.parts import Array, Matrix

MAX_DIRECT = 500  # the largest dense system that is factorised; any other is solved by conjugate gradients


def solve_scatter(X: Matrix, weights: Array, ridge: float, b: Array, tol: float) -> Array:
    """Solve (S + ridge·I) x = b, where S = Σ wᵢ(xᵢ − m)(xᵢ − m)ᵀ and m is the rows' weighted mean.

    A sparse X stays sparse. `tol` is the relative residual at which an iterative solution may stop.
    """
    if sparse.issparse(X) and X.shape[1] <= MAX_DIRECT:
        X = X.toarray()
    if sparse.issparse(X) or min(X.shape) > MAX_DIRECT:
        return _solve_iteratively(X, weights, ridge, b, tol)
    A = (X - weights @ X / weights.sum()) * np.sqrt(weights)[:, None]
    if len(A) >= A.shape[1]:
        return solve_ridge(A.T @ A, ridge, b)
    return (b - solve_ridge(A @ A.T, ridge, A @ b) @ A) / ridge  # in the span of the rows (Woodbury)


def solve_ridge(S: Array, ridge: float, b: Array) -> Array:
    """Solve (S + ridge·I) x = b for a positive semi-definite S, which is overwritten."""
    diagonal = np.einsum("ii->i", S)
    diagonal += ridge + 1e-13 * diagonal  # or rounding could swallow the ridge
    return np.linalg.solve(S, b)


def _solve_iteratively(X: Matrix, weights: Array, ridge: float, b: Array, tol: float) -> Array:
    fractions, transposed = weights / weights.sum(), X.T

    def product(v: Array) -> Array:
        along = X @ v
        return transposed @ (weights * (along - fractions @ along)) + ridge * v

    return cg(LinearOperator((len(b), len(b)), product, dtype=float), b, rtol=tol, maxiter=1000)[0]
