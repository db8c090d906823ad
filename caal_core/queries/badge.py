"""BADGE (Ash, Zhang, Krishnamurthy, Langford and Agarwal, 2020)."""

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from caal_core.parts import Array, State
from caal_core.queries.sampling import draw, squared_lengths


def badge(state: State, n: int) -> Array:
    """k-means++ on the gradients (p − ŷ) ⊗ x, starting from the longest.

    The paper's x is a network's last hidden layer. Here it is the prepared features, whatever the model.
    As in scikit-activeml, the zero gradient counts as a centre too, so a sure row is seldom drawn.
    The gradients are never formed, since (a ⊗ x) · (b ⊗ z) = (a · b)(x · z).
    """
    X, errors = state.pool.X, state.model.probabilities(state.pool).copy()
    errors[np.arange(len(errors)), errors.argmax(axis=1)] -= 1
    lengths = np.square(errors).sum(axis=1) * squared_lengths(state.pool)
    rows = state.pending.tolist() or state.lowest(-lengths, 1).tolist()
    gaps = lengths
    for index in range(len(state.pending) + n - 1):
        row = rows[index]
        products = (errors @ errors[row]) * safe_sparse_dot(X, X[[row]].T, dense_output=True).ravel()
        gaps = np.minimum(gaps, np.abs(lengths + lengths[row] - 2 * products))
        if index == len(rows) - 1:
            rows += draw(state, gaps, 1, without=rows)
    return np.array(rows[-n:])
