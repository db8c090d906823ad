"""An SVM that predicts by Platt's probabilities, as LibSVM does when asked for them."""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np
from scipy.special import expit

from caal_core.models.svm import SVM, TOL
from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.binary_svm import BinarySVM, Space
from caal_core.solvers.compiling import compiled
from caal_core.solvers.smo import solve_variants

FOLDS = 5
FOLD_TOL = 1e-3  # LibSVM's optimality gap
LEAST_PROBABILITY = 1e-7  # LibSVM's bound on a pair's probability


@dataclass(frozen=True)
class Platt:
    """The Gaussian SVM with γ = 1/features, predicting as LibSVM's `-b 1` does.

    Each pair of classes has an SVM, and a sigmoid fitted to its decision values on five random, unstratified
    folds. With few labels the sigmoid often points the wrong way. With more than two classes, the pairs'
    probabilities are coupled into one distribution.

    Parameters
    ----------
    C : float
        The cost of a margin violation.

    Examples
    --------
    >>> from caal_core import Method
    >>> Method.named("caal").replace(model=Platt()).model
    Platt(C=1.0)
    """

    C: float = 1.0
    max_rows: ClassVar[int] = SVM.max_rows

    def bind(self, pool: Rows) -> Model:
        """The model on this pool."""
        return _BoundPlatt(pool, float(self.C))


class _BoundPlatt(Model):
    def __init__(self, pool: Rows, C: float) -> None:
        self._pool, self._C = pool, C
        self._space = Space.around(pool.X, 1 / pool.X.shape[1], C)
        self._svms: dict[tuple[int, int], BinarySVM] = {}
        self._sigmoids: dict[tuple[int, int], tuple[float, float]] = {}

    def fit(self, train: TrainingSet) -> None:
        space, C = self._space, self._C
        self._n_classes = len(train.classes)
        for pair in combinations(range(self._n_classes), 2):
            rows = (train.y == pair[0]) | (train.y == pair[1])
            positions, positive = train.positions[rows], train.y[rows] == pair[1]
            synthetic = None if train.synthetic is None else train.synthetic[rows[train.n_real :]]
            if pair not in self._svms:
                self._svms[pair] = BinarySVM(self._pool, space, TOL)
            svm = self._svms[pair].fit(positions, positive, (C, C), synthetic=synthetic)
            folds = train.rng.permutation(len(positive)) % FOLDS
            self._sigmoids[pair] = fit_sigmoid(held_out_values(svm, 2.0 * positive - 1, folds), positive)

    def scores(self, rows: Rows) -> Array:
        log_odds = {
            pair: slope * self._svms[pair].decide(rows) + offset
            for pair, (slope, offset) in self._sigmoids.items()
        }
        if self._n_classes == 2:
            return log_odds[0, 1]
        beats = np.zeros((len(rows), self._n_classes, self._n_classes))
        for (first, second), values in log_odds.items():
            beats[:, second, first] = expit(values).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
            beats[:, first, second] = 1 - beats[:, second, first]
        return np.log(couple(beats).clip(LEAST_PROBABILITY**2))


def couple(beats: Array) -> Array:
    """Class probabilities from pairwise ones, by the second method of Wu, Lin and Weng (2004).

    `beats[row, i, j]` is P(i | i or j), and 0 where i = j. Each row's p sums to one and minimises
    Σ (beats[j, i]·pᵢ − beats[i, j]·pⱼ)², which is a linear system in p and one Lagrange multiplier.
    """
    n, k, _ = beats.shape
    system = np.ones((n, k + 1, k + 1))
    system[:, :k, :k] = -beats * beats.transpose(0, 2, 1)
    system[:, range(k), range(k)] = (beats**2).sum(axis=1)
    system[:, k, k] = 0
    return np.linalg.solve(system, np.eye(k + 1)[None, :, k:])[:, :k, 0]


def held_out_values(svm: BinarySVM, signs: Array, folds: Array) -> Array:
    """Each row's decision value from the SVM refitted without its fold, or ±1 if that leaves one class."""
    points, beta, residual = svm.solution
    kept = (folds != np.arange(FOLDS)[:, None]) * signs
    _, residuals, intercepts = solve_variants(
        points, svm.costs[0] * kept, beta, residual, FOLD_TOL, svm.space.cache
    )
    values = signs - residuals[folds, np.arange(len(signs))] + intercepts[folds]
    lowest, highest = kept.min(axis=1), kept.max(axis=1)
    return np.where((lowest * highest < 0)[folds], values, np.sign(lowest + highest)[folds])


@compiled
def fit_sigmoid(values: Array, positive: Array) -> tuple[float, float]:
    """The slope and offset of the log-odds, by damped Newton steps (Lin, Lin and Weng, 2007).

    The targets are Platt's: the labels, moved away from 0 and 1 as if each class had one row of the other.
    """
    positives, negatives = positive.sum(), len(positive) - positive.sum()
    targets = (1 / (negatives + 2), (positives + 1) / (positives + 2))
    slope, offset = 0.0, np.log((positives + 1) / (negatives + 1))
    least, slope_step, offset_step = np.inf, 0.0, 0.0
    for _ in range(200):
        loss, by_slope, by_offset, a, b, c, product = 0.0, 0.0, 0.0, 1e-12, 0.0, 1e-12, 1.0
        for i, value in enumerate(values):  # the log loss, its gradient, and its Hessian [[a, b], [b, c]]
            z, target = (slope - slope_step) * value + offset - offset_step, targets[int(positive[i])]
            odds = np.exp(-abs(z))
            p = (1 if z > 0 else odds) / (1 + odds)
            loss, product = loss + max(z, 0) - target * z, product * (1 + odds)
            if product > 1e300 or i == len(values) - 1:  # one logarithm serves a thousand rows
                loss, product = loss + np.log(product), 1.0
            by_slope, by_offset = by_slope + (p - target) * value, by_offset + p - target
            a, b, c = a + p * (1 - p) * value**2, b + p * (1 - p) * value, c + p * (1 - p)
        if loss > least + 1e-9:
            slope_step, offset_step = slope_step / 2, offset_step / 2
            continue
        least, slope, offset = loss, slope - slope_step, offset - offset_step
        if max(abs(by_slope), abs(by_offset)) < 1e-5:
            break
        slope_step = (c * by_slope - b * by_offset) / (a * c - b * b)
        offset_step = (a * by_offset - b * by_slope) / (a * c - b * b)
    return slope, offset
