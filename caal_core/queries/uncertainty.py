"""Uncertainty sampling. With two classes both rules ask for the rows nearest the boundary."""

import numpy as np
from scipy.special import entr

from caal_core.parts import Array, State, as_probabilities


def margin(state: State, n: int) -> Array:
    """The rows whose two likeliest classes are closest (Scheffer, Decomain and Wrobel, 2001)."""
    if state.scores.ndim == 1:
        return state.lowest(np.abs(state.scores), n)
    return state.lowest(margins(as_probabilities(state.scores)), n)


def margins(probabilities: Array) -> Array:
    """How far each row's likeliest class is ahead of the next."""
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return first - second


def entropy(state: State, n: int) -> Array:
    """The rows whose class distribution has the most entropy (Lewis and Gale, 1994)."""
    if state.scores.ndim == 1:
        return margin(state, n)
    return state.lowest(-entr(as_probabilities(state.scores)).sum(axis=1), n)
