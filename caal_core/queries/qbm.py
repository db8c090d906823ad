"""Query by misclassified data (Sun and Zhou, "Batch-Mode Active Learning by Using Misclassified Data").

`BoundQBM.__call__` is the body of the paper's Algorithm 1. Algorithm 2 is `solvers.kmeans.weighted_kmeans`.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from caal_core.parts import Array, Model, Rows, State, TrainingSet
from caal_core.solvers.folds import cross_validated
from caal_core.solvers.kmeans import representatives
from caal_core.solvers.neighbours import NearestLabelled


@dataclass(frozen=True)
class QBM:
    """Asks for rows near the labels that the model gets wrong.

    An unlabelled row x is a candidate if one of its `k` nearest labelled rows, xⱼ, is misclassified, with
    the weight loss(xⱼ)/(1 + ‖x − xⱼ‖²). The batch is the candidates nearest the centres of a weighted
    k-means, and is filled at random if they are too few. The query notes the number of `misclassified`
    labels and of `candidates`, and `fallback`, the share of the batch drawn at random.

    Parameters
    ----------
    k : how many of a row's nearest labelled rows are looked at. The paper gives no value.
    folds : None counts training errors, as the paper does, though a flexible model never makes any.
        With a number of folds, each label is judged by a model fitted without it.

    Examples
    --------
    >>> from caal_core import ActiveLearner, Method
    >>> pool = [[0], [1], [2], [5], [6], [7], [8], [9], [7.9], [0.5]]
    >>> learner = ActiveLearner(pool, Method.named("qbm").replace(query=QBM(k=1)))
    >>> learner.teach(range(8), [0, 0, 0, 1, 1, 1, 0, 1])  # the row at 8 will be misclassified
    >>> learner.query(1).tolist()
    [8]
    """

    k: int = 5
    folds: int | None = None
    max_rows: ClassVar[int] = 40_000

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise ValueError(f"k must be a positive integer, not {self.k!r}.")
        if self.folds is not None and (not isinstance(self.folds, Integral) or self.folds < 2):
            raise ValueError(f"folds must be None or an integer of at least 2, not {self.folds!r}.")

    def bind(self, pool: Rows) -> BoundQBM:
        """The query for one pool."""
        return BoundQBM(pool, self.k, self.folds)


class BoundQBM:
    """QBM on one pool, which keeps each row's nearest labels from one query to the next."""

    def __init__(self, pool: Rows, k: int, folds: int | None) -> None:
        self._nearest = NearestLabelled(pool.X, min(k, len(pool)))
        self._folds = folds
        self._fold_models: dict[int, Model] = {}  # kept, so that each can start from its last fit

    def __call__(self, state: State, n: int) -> Array:
        losses = self.losses(state)  # above zero on M, the misclassified labels
        weights = self.weights(state, losses)  # above zero on Q, the candidates
        rows = state.rng.permutation(weights.nonzero()[0])  # shuffled, as k-means starts from the first n
        state.notes.update(
            misclassified=int(np.count_nonzero(losses)),
            candidates=len(rows),
            fallback=max(1 - len(rows) / n, 0.0),
        )
        if len(rows) > n:
            return rows[representatives(state.pool.X[rows], weights[rows], n)]
        # With too few candidates, the paper fills the batch at random.
        rest = state.rng.choice((state.available & (weights == 0)).nonzero()[0], n - len(rows), replace=False)
        return np.concatenate([rows[np.argsort(-weights[rows], kind="stable")], rest])

    def weights(self, state: State, losses: Array) -> Array:
        """A weight for each row of the pool: the largest that a neighbour gives it, or 0 for no candidate."""
        if not losses.any():
            return np.zeros(len(state.pool))
        self._nearest.update(state.labels.positions)
        w = losses[self._nearest.neighbours] / (1 + self._nearest.squares)  # L(h(xⱼ), yⱼ)/(1 + ‖xᵢ − xⱼ‖²)
        return w.max(axis=1) * state.available

    def losses(self, state: State) -> Array:
        """The loss of each misclassified label, and 0 for the others."""
        labels = state.labels
        if self._folds is None:
            return _losses(state.model, labels)

        def judge(fold: int, kept: Array, held: Array) -> Array:
            model = self._fold_models[fold] = self._fold_models.get(fold) or state.new_model()
            model.fit(labels.take(kept))
            return _losses(model, labels.take(held))

        return cross_validated(labels.y, judge, self._folds)  # not in the paper


def _losses(model: Model, labels: TrainingSet) -> Array:
    rows = labels.pool.take(labels.positions)
    wrong = model.predict(rows) != labels.y
    scores, y = model.scores(rows)[wrong], labels.y[wrong]
    # With more than two classes, the margin is the true class's score less the highest.
    margins = scores * (2 * y - 1) if scores.ndim == 1 else scores[np.arange(len(y)), y] - scores.max(axis=1)
    losses = np.zeros(len(labels))
    losses[wrong] = model.loss(np.minimum(margins, 0))
    return losses
