"""A linear SVM on sparse and dense features together, by dual coordinate descent (Hsieh and others, 2008).

    minimise ½‖w‖² + Σ Cᵢ max(0, 1 − yᵢ w·xᵢ)²

It is LIBLINEAR's problem. That would store the dense features as sparse ones, and take several times as long.
"""

import numpy as np

from caal_core.parts import Array, Matrix
from caal_core.solvers.compiling import compiled

MAX_EPOCHS = 100


def minimise_squared_hinge(
    sparse: Matrix, dense: Array, y: Array, C: Array, tol: float = 0.1
) -> tuple[Array, Array]:
    """The weights of the sparse and the dense features, all float32, for y of ±1 and each row's cost."""
    w, v = np.zeros(sparse.shape[1], np.float32), np.zeros(dense.shape[1], np.float32)
    squares = np.asarray(sparse.power(2).sum(axis=1)).ravel() + np.einsum("ij,ij->i", dense, dense)
    alpha, ridge, rng = np.zeros(len(y)), 0.5 / C, np.random.default_rng(0)
    features = sparse.indptr, sparse.indices, sparse.data, np.ascontiguousarray(dense)
    for _ in range(MAX_EPOCHS):
        if (
            _epoch(*features, y.astype(float), squares + ridge, ridge, rng.permutation(len(y)), alpha, w, v)
            < tol
        ):
            break
    return w, v


@compiled
def _epoch(
    starts: Array, columns: Array, values: Array, dense: Array, y: Array, curvature: Array, ridge: Array,
    order: Array, alpha: Array, w: Array, v: Array,
) -> float:  # fmt: skip
    """Optimise each multiplier in turn, and return the greatest projected gradient."""
    worst = 0.0
    for i in order:
        output = np.float32(0)
        for k in range(starts[i], starts[i + 1]):
            output += w[columns[k]] * values[k]
        for j in range(len(v)):
            output += v[j] * dense[i, j]
        change = max((1 - y[i] * output - ridge[i] * alpha[i]) / curvature[i], -alpha[i])
        if change != 0:
            worst = max(worst, abs(change) * curvature[i])
            alpha[i] += change
            step = np.float32(change * y[i])
            for k in range(starts[i], starts[i + 1]):
                w[columns[k]] += step * values[k]
            for j in range(len(v)):
                v[j] += step * dense[i, j]
    return worst
