"""An SVM that predicts by Platt's probabilities, as LibSVM does when asked for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from caal_core.models.svm import PAPER_SVM, SVM
from caal_core.parts import Array, Model, Rows, TrainingSet

FOLDS = 5


@dataclass(frozen=True)
class Platt:
    """Fits a sigmoid to the decision values of five random, unstratified folds.

    With few labels it often points the wrong way.
    """

    svm: SVM = PAPER_SVM
    max_rows: ClassVar[int] = SVM.max_rows
    max_classes: ClassVar[int] = 2

    def bind(self, pool: Rows) -> Model:
        return _BoundPlatt(self.svm, pool)


class _BoundPlatt(Model):
    def __init__(self, svm: SVM, pool: Rows) -> None:
        self._svm, self._trial = svm.bind(pool), svm.bind(pool)

    def fit(self, train: TrainingSet) -> None:
        self._svm.fit(train)
        folds, held_out = train.rng.permutation(len(train)) % FOLDS, np.empty(len(train))
        for fold in range(min(FOLDS, len(train))):
            kept = folds != fold
            if train.y[kept].min() == train.y[kept].max():
                held_out[~kept] = 2.0 * train.y[kept][0] - 1
                continue
            synthetic = None if train.synthetic is None else train.synthetic[kept[train.n_real :]]
            self._trial.fit(
                TrainingSet(
                    train.pool, train.positions[kept], train.y[kept], train.classes, synthetic=synthetic
                )
            )
            held_out[~kept] = self._trial.scores(Rows(train.X[~kept]))
        self._slope, self._offset = fit_sigmoid(held_out, train.y)

    def scores(self, rows: Rows) -> Array:
        return self._slope * self._svm.scores(rows) + self._offset


def fit_sigmoid(values: Array, y: Array) -> Array:
    """The slope and offset of the log-odds, by damped Newton steps towards Platt's smoothed targets."""
    negatives, positives = np.bincount(y)
    targets = np.where(y, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.column_stack([values, np.ones(len(y))])

    def loss(line: Array) -> float:
        return np.logaddexp(0, design @ line).sum() - targets @ design @ line

    line = np.array([0, np.log((positives + 1) / (negatives + 1))])
    for _ in range(100):
        p = expit(design @ line)
        gradient = (p - targets) @ design
        if np.abs(gradient).max() < 1e-5:
            break
        step = np.linalg.solve(design.T * (p * (1 - p)) @ design + 1e-12 * np.eye(2), gradient)
        while loss(line - step) > loss(line):
            step /= 2
        line -= step
    return line
