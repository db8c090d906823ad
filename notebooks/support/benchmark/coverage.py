"""Queries that greedily cover the pool: MaxHerding, ProbCover and UHerding.

Each takes the row that adds most to Σ weight(x) · max similarity(x, chosen row). scikit-activeml recomputes
the first two from nothing at each query. Here the similarities are kept, and the tests show that the same
rows are chosen.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from caal_core.parts import Array, Rows, State, TrainingSet, as_probabilities
from caal_core.solvers.compiling import compiled

MAX_ROWS = 5_000  # these hold a pool × pool matrix
TEMPERATURES = np.geomspace(0.1, 10, 21)
VALIDATION_SHARE, CALIBRATION_BINS = 0.2, 15
MAX_EXPONENT = 50  # a smaller similarity than e⁻⁵⁰ would make for slow, subnormal arithmetic


@dataclass(frozen=True)
class Coverage:
    """Cover all rows alike, by a similarity that is computed once from the pool's features."""

    similarity: Callable[[Array], Array]
    max_rows = MAX_ROWS

    def bind(self, pool: Rows) -> Callable[[State, int], Array]:
        """The query. A row's gain only falls as labels come, so its last gain is kept as a bound."""
        similarity = pool.cached(self, lambda: self.similarity(pool.X))
        weights, bounds = np.ones(len(pool), np.float32), _loosest(pool)
        return lambda state, n: _cover(state, n, similarity, weights, bounds)


def prob_cover_for(X: Array) -> Any:
    """scikit-activeml's ProbCover. Its own radii suit rows of unit length, so it is offered ten of X's."""
    from skactiveml.pool import ProbCover

    distances = euclidean_distances(X[:: 1 + len(X) // 300], X)
    return ProbCover(deltas=np.quantile(distances, np.geomspace(0.002, 0.2, 10)), random_state=0)


def _balls(X: Array) -> Array:
    with warnings.catch_warnings(action="ignore"):  # that even the least radius is impure
        strategy = prob_cover_for(X)
        strategy.query(X, np.full(len(X), np.nan))
    return (strategy.distances_ <= strategy.delta_max_).astype(np.float32)


def _gaussian(X: Array) -> Array:
    return rbf_kernel(X.astype(np.float32))


max_herding = Coverage(_gaussian)  # `MaxHerding(normalize_samples=False)` (Bae, Noh and Sutherland, 2024)
prob_cover = Coverage(_balls)  # Yehuda, Dekel, Hacohen and Weinshall, 2022


@dataclass(frozen=True)
class UHerding:
    """Uncertainty herding (Bae, Oliveira and Sutherland, 2025), written from its description.

    Rows weigh by their margin uncertainty, at the temperature that best calibrates the model on labels held
    back from it. The kernel is Gaussian, as wide as the least distance between two distinct labelled rows.
    With few labels it therefore covers the pool, and with many it samples by margin.
    """

    max_rows = MAX_ROWS

    def bind(self, pool: Rows) -> Callable[[State, int], Array]:
        """The query, which keeps the kernel until its width changes."""
        squared = euclidean_distances(pool.X, squared=True).astype(np.float32)
        copy = 1e-9 * squared.max()  # rounding leaves copies of a row about this far apart
        kernels: dict[float, Array] = {}

        def query(state: State, n: int) -> Array:
            between = squared[np.ix_(state.labels.positions, state.labels.positions)]
            width = float(between[between > copy].min(initial=squared.max() or 1))
            if width not in kernels:
                kernels.clear()
                kernels[width] = np.exp(-np.minimum(squared / width, MAX_EXPONENT))
            second, first = np.sort(as_probabilities(state.scores / temperature(state)))[:, -2:].T
            weights = (1 - (first - second)).astype(np.float32)
            return _cover(state, n, kernels[width], weights, _loosest(pool))

        return query


def temperature(state: State) -> float:
    """The temperature with the least calibration error on a fifth of each class's labels, else 1."""
    labels, held = state.labels, np.zeros(len(state.labels), bool)
    for code in range(len(labels.classes)):
        members = state.rng.permutation(np.flatnonzero(labels.y == code))
        held[members[: round(VALIDATION_SHARE * len(members))]] = True
    if not held.any():
        return 1.0
    model = state.new_model()
    model.fit(TrainingSet(state.pool, labels.positions[~held], labels.y[~held], labels.classes, labels.seed))
    scores = model.scores(Rows(labels.X[held]))
    errors = [calibration_error(as_probabilities(scores / each), labels.y[held]) for each in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(errors)])


def calibration_error(probabilities: Array, y: Array) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in bins of confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(y))


def _loosest(pool: Rows) -> Array:
    """Bounds on the gains, where no weight or similarity is over 1."""
    return np.full(len(pool), float(len(pool)))


def _cover(state: State, n: int, similarity: Array, weights: Array, bounds: Array) -> Array:
    covered = similarity[state.labels.positions].max(axis=0, initial=0)
    order = state.ranks.argsort()
    return _greedy(similarity, weights, covered, order[state.available[order]], bounds, n)


@compiled
def _greedy(similarity: Array, weights: Array, covered: Array, order: Array, bounds: Array, n: int) -> Array:
    """The best `n` of the rows in `order`, the earlier at a tie. Skips a row whose bound cannot win."""
    rows = np.empty(n, np.intp)
    for step in range(n):
        most = -1.0
        for row in order:
            if bounds[row] > most:
                near, gain = similarity[row], np.float32(0)
                for other in range(len(covered)):
                    gain += weights[other] * max(near[other] - covered[other], np.float32(0))
                bounds[row] = gain
                if gain > most:
                    rows[step], most = row, float(gain)
        if step == 0:  # a batch may never be labelled, so it must not lower the caller's bounds
            bounds = bounds.copy()
        bounds[rows[step]] = -1
        covered = np.maximum(covered, similarity[rows[step]])
    return rows
