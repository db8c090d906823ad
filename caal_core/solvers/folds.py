"""Dealing labels out by class: to the folds of a cross-validation, or into a round-robin order."""

from collections.abc import Callable

import numpy as np

from caal_core.parts import Array


def cross_validated(
    y: Array, judge: Callable[[int, Array, Array], Array], n_folds: int = 5, min_labels: int = 2
) -> Array:
    """`judge(fold, kept, held)` for each stratified fold, joined in the labels' order.

    The judge fits on the indices `kept`, and returns a row for each of `held`. A label keeps its fold as more
    arrive. A class with fewer than `min_labels` is kept in every fit, so that each fit meets every class.

    >>> cross_validated(np.array([0, 0, 1, 0]), lambda fold, kept, held: np.full(len(held), len(kept)), 2)
    array([2, 3, 2, 2])
    """
    folds, scarce = _places(y) % n_folds, np.bincount(y)[y] < min_labels
    parts = [
        judge(fold, np.flatnonzero((folds != fold) | scarce), np.flatnonzero(folds == fold))
        for fold in range(folds.max() + 1)
    ]
    return np.concatenate(parts)[folds.argsort(kind="stable").argsort()]


def round_robin(y: Array) -> Array:
    """The labels' indices, with the first of each class first, then the second of each, and so on."""
    return np.lexsort((y, _places(y)))


def _places(y: Array) -> Array:
    """How many labels of the same class come before each."""
    order, places = y.argsort(kind="stable"), np.empty(len(y), np.intp)
    places[order] = np.arange(len(y)) - y[order].searchsorted(y[order])
    return places
