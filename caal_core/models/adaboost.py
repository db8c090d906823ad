"""AdaBoost over Fisher's linear discriminant, as a classifier and as a method's model."""

from numbers import Integral

import numpy as np
from sklearn.base import clone

from caal_core.models.two_class import TwoClassClassifier
from caal_core.parts import Array, Matrix, Model, Rows, TrainingSet, as_probabilities
from caal_core.solvers.fisher import best_threshold, fisher_for, midway_threshold

LEAST_ERROR = 1e-10  # keeps the vote of a flawless round finite
TIE_BREAK = 1e-6  # the most that the discriminants' real values add to |h|
MAX_EXPONENT = 700  # e to this is still finite
THRESHOLDS = {"least error": best_threshold, "midway": midway_threshold}


class FisherAdaBoost(TwoClassClassifier):
    """Discrete AdaBoost (Freund and Schapire, 1997) on weighted Fisher discriminants. Two classes.

    The decision value is h = Σ αₜ·sign(wₜ·x − θₜ), not normalised. It takes few distinct values, so the
    discriminants' real values are added at a tiny weight to break ties. Boosting stops after a round with
    no error, at one no better than chance, or after `n_rounds`.

    Parameters
    ----------
    n_rounds : the most discriminants to fit.
    threshold : where θ lies along w: at the "least error", or "midway" between the weighted class means.

    Attributes
    ----------
    directions_, thresholds_, votes_ : each round's w, θ and α.

    Examples
    --------
    >>> FisherAdaBoost().fit([[0], [1], [3], [4]], [0, 0, 1, 1]).predict([[1.9], [2.1]])
    array([0, 1])
    """

    directions_: Array
    thresholds_: Array
    votes_: Array

    def __init__(self, n_rounds: int = 50, threshold: str = "least error") -> None:
        self.n_rounds = n_rounds
        self.threshold = threshold

    def fit(self, X: Matrix, y: Array) -> FisherAdaBoost:
        """Fit on rows X with labels y, of two classes."""
        if not isinstance(self.n_rounds, Integral) or self.n_rounds < 1:
            raise ValueError(f"n_rounds must be a positive integer, not {self.n_rounds!r}.")
        if self.threshold not in THRESHOLDS:
            raise ValueError(f"threshold must be one of {list(THRESHOLDS)}, not {self.threshold!r}.")
        X, signs = self._validated(X, y)
        positive = signs > 0
        fisher = fisher_for(X, positive)
        directions, thresholds, votes = [], [], []
        for _ in range(self.n_rounds):
            direction = fisher.direction()
            values = fisher.project(direction)
            threshold = THRESHOLDS[self.threshold](values, signs * fisher.weights)
            wrong = (values > threshold) != positive
            error = fisher.weights @ wrong
            if error >= 0.5 - LEAST_ERROR:
                break
            directions.append(direction)
            thresholds.append(threshold + fisher.origin @ direction)
            votes.append(np.log((1 - error) / max(error, LEAST_ERROR)) / 2)
            if error == 0:
                break
            fisher.reweigh(wrong, 0.5 / error, 0.5 / (1 - error))  # e^±α, normalised
        self.directions_ = np.reshape(directions, (len(votes), X.shape[1]))
        self.thresholds_, self.votes_ = np.array(thresholds), np.array(votes)
        return self

    def bind(self, pool: Rows) -> Model:
        """The model on one pool."""
        return _BoundAdaBoost(clone(self))

    def _decide(self, X: Matrix) -> Array:
        values = X @ self.directions_.T - self.thresholds_
        h = 2 * ((values > 0) @ self.votes_) - self.votes_.sum()
        real = values @ (self.votes_ / self.votes_.sum())
        return h + TIE_BREAK * real / (1 + np.abs(real))


class _BoundAdaBoost(Model):
    def __init__(self, booster: FisherAdaBoost) -> None:
        self._booster = booster

    def fit(self, train: TrainingSet) -> None:
        self._booster.fit(train.X, train.y)

    def scores(self, rows: Rows) -> Array:
        return self._booster._decide(rows.X)

    def probabilities(self, rows: Rows) -> Array:
        return as_probabilities(2 * self.scores(rows))  # the exponential loss is least at half the log-odds

    def loss(self, margins: Array) -> Array:
        return np.exp(np.minimum(-margins, MAX_EXPONENT))
