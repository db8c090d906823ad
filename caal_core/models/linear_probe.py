"""The model that a new method gets: a linear probe on an embedding, and the fair SVM on any other pool."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from caal_core.models.svm import FAIR_SVM
from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.logistic import fit_logistic

ALPHA = 0.01


class LinearProbe(Model):
    """`LogisticRegression(alpha=alpha, class_weight="balanced")`, with a row of `coef_` for each class."""

    def __init__(self, alpha: float = ALPHA) -> None:
        self.alpha = alpha

    def fit(self, train: TrainingSet) -> None:
        sizes = np.bincount(train.y)
        alpha = self.alpha * (2 if len(sizes) == 2 else 1)  # scikit-learn then penalises the difference
        weights = len(train) / len(sizes) / sizes[train.y]
        self.coef_, self.intercept_ = fit_logistic(train.X, train.y, weights, alpha)

    def scores(self, rows: Rows) -> Array:
        logits = rows.X @ self.coef_.T + self.intercept_
        return logits[:, 1] - logits[:, 0] if len(self.coef_) == 2 else logits


@dataclass(frozen=True)
class DefaultModel:
    """Class-balanced logistic regression if the pool is an embedding, and else a class-balanced SVM."""

    max_rows: ClassVar[int] = FAIR_SVM.max_rows

    def bind(self, pool: Rows) -> Model:
        """An unfitted model for the pool."""
        return LinearProbe() if pool.is_embedding else FAIR_SVM.bind(pool)
