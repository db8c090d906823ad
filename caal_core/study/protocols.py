"""How a run is set up: which rows are the pool, which the test, which come first, and who labels them.

Each is drawn from the seed and the run's number alone, so every method and every sweep gets the same ones.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from caal_core.parts import Array

# Both receive the classes as the numbers 0, 1, … in the labels' sorted order.
type Split = Callable[[Array, Generator], tuple[Array, Array]]  # gives the pool's rows and the test's
type FirstLabels = Callable[[Array, Generator], Array]  # gives positions in the pool
# Receives the pool's rows and true labels, and gives the labeller's answer for each row, or None.
type Labeller = Callable[[Any, Array, Generator], Any]
ABSTAINS = -1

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
    answers: Array | None = (
        None  # the class given for each row of the pool, or ABSTAINS; None if all are true
    )
    weights: Array | None = None  # by class, how many held-out rows each test row stands for


@dataclass(frozen=True)
class Holdout:
    """A random test set, and a pool of the rest.

    Parameters
    ----------
    test : how many rows to hold out, or what fraction.
    max_pool : the most rows in the pool.
    min_class : a class with fewer rows than this in the pool leaves both the pool and the test.
    stratified : whether both keep the classes' proportions.

    Examples
    --------
    >>> [len(rows) for rows in Holdout(0.3, max_pool=5)(np.arange(10) % 2, np.random.default_rng(0))]
    [5, 3]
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
    """The same pool and test rows in every run.

    Parameters
    ----------
    pool, test : positions or masks.

    Examples
    --------
    >>> FixedSplit(range(3), [3])(np.arange(4) % 2, np.random.default_rng(0))
    (array([0, 1, 2]), array([3]))
    """

    pool: Array | Sequence[int] = field(repr=False)
    test: Array | Sequence[int] = field(repr=False)

    def __call__(self, y: Array, rng: Generator) -> tuple[Array, Array]:
        return np.asarray(self.pool), np.asarray(self.test)


@dataclass(frozen=True)
class PerClass:
    """Start from random labels of each class.

    Parameters
    ----------
    n : how many of each, or all that the pool has of it.

    Examples
    --------
    >>> len(PerClass(2)(np.array([0, 0, 0, 1]), np.random.default_rng(0)))
    3
    """

    n: int = 5

    def __call__(self, y: Array, rng: Generator) -> Array:
        order = rng.permutation(len(y))
        places = [np.flatnonzero(y[order] == label)[: self.n] for label in np.unique(y)]
        return order[np.sort(np.concatenate(places))]


@dataclass(frozen=True)
class AtRandom:
    """Start from random labels, whatever their classes.

    Parameters
    ----------
    n : how many.

    Examples
    --------
    >>> len(AtRandom(2)(np.array([0, 0, 0, 1]), np.random.default_rng(0)))
    2
    """

    n: int

    def __call__(self, y: Array, rng: Generator) -> Array:
        return rng.permutation(len(y))[: self.n]


def all_labels(y: Array, rng: Generator) -> Array:
    """Start with the whole pool labelled: the score that a learning curve heads for."""
    return np.arange(len(y))


@dataclass(frozen=True)
class Oracle:
    """A labeller who is sometimes wrong, or gives no answer.

    Parameters
    ----------
    error : float or {class: float}
        The chance that an answer is wrong, by the row's true class if wanted. A wrong answer is any of the
        other classes, at random.
    abstain : float or {class: float}
        The chance of no answer. The row is skipped, and still counts in `n_labels`.

    Examples
    --------
    >>> y = np.array(["fraud", "ok", "spam"])
    >>> Oracle(abstain={"spam": 1})(None, y, np.random.default_rng(0)).tolist()
    ['fraud', 'ok', None]
    """

    error: float | Mapping[Any, float] = 0.0
    abstain: float | Mapping[Any, float] = 0.0

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            for rate in given.values() if isinstance(given, Mapping) else [given]:
                if not isinstance(rate, Real) or isinstance(rate, bool) or not 0 <= float(rate) <= 1:
                    raise ValueError(f"An oracle's {name} is a rate from 0 to 1, not {rate!r}.")

    @property
    def named_classes(self) -> list[Any]:
        """The classes that have a rate of their own."""
        return [label for rates in vars(self).values() if isinstance(rates, Mapping) for label in rates]

    def __call__(self, X: Any, y: Array, rng: Generator) -> Array:
        codes, classes = pd.factorize(y)
        wrong, silent = (
            rng.random(len(y))
            < (np.array([r.get(c, 0) for c in classes])[codes] if isinstance(r, Mapping) else r)
            for r in (self.error, self.abstain)
        )
        others = (codes + rng.integers(1, max(len(classes), 2), len(y))) % len(classes)
        answers = classes[np.where(wrong, others, codes)].astype(object)
        answers[silent] = None
        return answers


def draw_answers(oracle: Labeller, X: Any, y: Array, classes: Array, run: int, random_state: int) -> Array:
    """The oracle's answer for every row of a pool, so that a row gets the same one whichever method asks."""
    given = np.asarray(oracle(X, classes[y], np.random.default_rng([random_state, 4, run])), dtype=object)
    if given.shape != y.shape:
        raise ValueError(f"An oracle must answer for each of the pool's {len(y)} rows, not {given.shape}.")
    codes, said = pd.factorize(given)  # a gap's code is -1
    known = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in said if label not in known]:
        raise ValueError(f"The oracle answered {unknown[0]!r}, which is none of the classes {list(known)}.")
    return np.array([*(known[label] for label in said), ABSTAINS])[codes]


def thinned(y: Array, targets: Mapping[int, float], random_state: int) -> Array:
    """The rows that remain when each of these classes is cut at random to that fraction of the whole."""
    total = np.isin(y, list(targets), invert=True).sum() / (1 - sum(targets.values()))
    sizes = np.bincount(y)
    sizes[list(targets)] = [round(fraction * total) for fraction in targets.values()]
    return _sample(y, sizes, np.random.default_rng([random_state, 5]))


def sample_test(trial: Trial, y: Array, most: int, run: int, random_state: int) -> Trial:
    """Cut the largest classes of the test to one size, to leave about `most` rows, weighted as before."""
    counts = np.bincount(y[trial.test], minlength=y.max() + 1)
    if len(trial.test) <= most:
        return trial
    ordered = np.sort(counts)
    size = max(1, ((most - np.cumsum(ordered) + ordered) // np.arange(len(counts), 0, -1)).max())
    kept = _sample(y[trial.test], np.minimum(counts, size), np.random.default_rng([random_state, 6, run]))
    return trial._replace(test=trial.test[kept], weights=np.maximum(counts / size, 1))


def draw_trial(
    y: Array,
    run: int,
    random_state: int,
    folds: int,
    split: Split | None,
    first_labels: FirstLabels,
    max_pool: int | None = None,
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
    if max_pool is not None and len(pool) > max_pool:
        pool = np.sort(pool[_interleaved(y[pool], np.random.default_rng([random_state, 7, run]))[:max_pool]])
    first = np.asarray(first_labels(y[pool], np.random.default_rng([random_state, 2, run])), dtype=np.intp)
    if len(np.unique(first)) < len(first):
        raise ValueError("The first labels must be distinct rows.")
    return Trial(pool, test, first, int(np.random.default_rng([random_state, 3, run]).integers(2**31)))


def _sample(y: Array, sizes: Array, rng: Generator) -> Array:
    """So many rows of each class, at random and in their order."""
    order = rng.permutation(len(y))
    return np.sort(np.concatenate([order[y[order] == label][:size] for label, size in enumerate(sizes)]))


def _interleaved(y: Array, rng: Generator) -> Array:
    """A random order of the rows, of which every stretch has the classes in their overall shares."""
    place = np.empty(len(y))
    for label, count in zip(*np.unique(y, return_counts=True), strict=True):
        place[y == label] = (rng.permutation(count) + rng.random()) / count
    return np.argsort(place)
