"""How a run is set up: which rows are the pool, which the test, and which are labelled first.

Each is drawn from the seed and the run's number alone, so every method and every sweep gets the same ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from caal_core.parts import Array

# Both receive the classes as the numbers 0, 1, … in the labels' sorted order.
Split: TypeAlias = Callable[[Array, Generator], tuple[Array, Array]]  # gives the pool's rows and the test's
FirstLabels: TypeAlias = Callable[[Array, Generator], Array]  # gives positions in the pool

# The CAAL paper's "Max Cycle", in the order of its Table 2.
MAX_CYCLE = {
    "steel": 500,
    "rwine": 500,
    "cmc": 500,
    "gcredit": 500,
    "imseg": 500,
    "bcancer": 250,
    "pima": 350,
    "wave": 1000,
    "digits": 1000,
    "sleaf": 500,
}


class Trial(NamedTuple):
    """The draws of one run."""

    pool: Array  # rows of the data set
    test: Array
    first: Array  # positions in the pool
    seed: int  # the learner's


@dataclass(frozen=True)
class Holdout:
    """A random test set of `test` rows (or that share), and a pool of the rest, cut to `max_pool` rows.

    A class with fewer than `min_class` rows in the pool leaves both the pool and the test.
    """

    test: int | float = 0.2
    max_pool: int | None = None
    min_class: int = 0
    stratified: bool = False

    def __call__(self, y: Array, rng: Generator) -> tuple[Array, Array]:
        n_test = round(self.test * len(y)) if self.test < 1 else int(self.test)
        if not 0 < n_test < len(y):
            raise ValueError(f"Cannot hold out {n_test} of {len(y)} rows.")
        order = _interleaved(y, rng) if self.stratified else rng.permutation(len(y))
        test, pool = np.sort(order[:n_test]), np.sort(order[n_test:][: self.max_pool])
        kept = np.bincount(y[pool], minlength=y.max() + 1) >= self.min_class
        return pool[kept[y[pool]]], test[kept[y[test]]]


@dataclass(frozen=True, eq=False)
class FixedSplit:
    """The same pool and test rows, as positions or masks, in every run."""

    pool: Array | Sequence[int]
    test: Array | Sequence[int]

    def __call__(self, y: Array, rng: Generator) -> tuple[Array, Array]:
        return np.asarray(self.pool), np.asarray(self.test)


@dataclass(frozen=True)
class PerClass:
    """Start from `n` random labels of each class, or all that the pool has of it."""

    n: int = 5

    def __call__(self, y: Array, rng: Generator) -> Array:
        order = rng.permutation(len(y))
        places = [np.flatnonzero(y[order] == label)[: self.n] for label in np.unique(y)]
        return order[np.sort(np.concatenate(places))]


@dataclass(frozen=True)
class AtRandom:
    """Start from `n` random labels, whatever their classes."""

    n: int

    def __call__(self, y: Array, rng: Generator) -> Array:
        return rng.permutation(len(y))[: self.n]


def all_labels(y: Array, rng: Generator) -> Array:
    """Start with the whole pool labelled: the score that a learning curve heads for."""
    return np.arange(len(y))


def draw_trial(
    y: Array, run: int, random_state: int, folds: int, split: Split | None, first_labels: FirstLabels
) -> Trial:
    """Without a `split`, the runs go through the folds of one stratified cross-validation after another."""
    if split is None:
        repeat, fold = divmod(run, folds)
        if folds > len(y):
            raise ValueError(f"Cannot make {folds} folds of {len(y)} rows.")
        order = np.random.default_rng([random_state, 0, repeat]).permutation(len(y))
        held_out = np.zeros(len(y), dtype=bool)
        held_out[order[np.argsort(y[order], kind="stable")][fold::folds]] = True
        pool, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    else:
        rows = np.arange(len(y))
        pool, test = (rows[part] for part in split(y, np.random.default_rng([random_state, 1, run])))
        if not len(pool) or not len(test) or np.isin(test, pool).any():
            raise ValueError("A split must give a pool and a test set that are not empty and share no row.")
    first = np.asarray(first_labels(y[pool], np.random.default_rng([random_state, 2, run])), dtype=np.intp)
    if len(np.unique(first)) < len(first):
        raise ValueError("The first labels must be distinct rows.")
    return Trial(pool, test, first, int(np.random.default_rng([random_state, 3, run]).integers(2**31)))


def _interleaved(y: Array, rng: Generator) -> Array:
    """A random order of the rows, of which every stretch has the classes in their overall shares."""
    place = np.empty(len(y))
    for label, count in zip(*np.unique(y, return_counts=True), strict=True):
        place[y == label] = (rng.permutation(count) + rng.random()) / count
    return np.argsort(place)
