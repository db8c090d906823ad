"""The MaxMin rule of SVM active learning (Tong and Koller, 2001). Their Simple rule is `margin`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from caal_core.models.svm import TOL, BoundSVM
from caal_core.parts import Array, State, TrainingSet
from caal_core.solvers.smo import solve, solve_variants


@dataclass(frozen=True)
class MaxMin:
    """Refit with each label for a candidate, and prefer the one whose narrower margin, 1/‖w‖, is widest.

    Parameters
    ----------
    shortlist : how many of the rows nearest the boundary are candidates. Each costs two fits.

    Examples
    --------
    >>> from caal_core import ActiveLearner, Method
    >>> learner = ActiveLearner([[0], [1], [5], [9], [10]], Method.named("svm-al").replace(query=MaxMin()))
    >>> learner.teach([0, 4], ["low", "high"])
    >>> len(learner.query(2))
    2
    """

    shortlist: int = 20
    max_classes: ClassVar[int] = 2

    def __call__(self, state: State, n: int) -> Array:
        svm = state.model
        if not isinstance(svm, BoundSVM):
            raise TypeError("MaxMin measures an SVM's margin, so its method's model must be caal_core.SVM.")
        rows = state.lowest(np.abs(state.scores), min(max(self.shortlist, n), int(state.available.sum())))
        norms = np.full(len(state.pool), np.inf)
        norms[rows] = _squared_norms(svm, state.labels, rows).max(axis=1)
        return state.lowest(norms, n)


def _squared_norms(svm: BoundSVM, labels: TrainingSet, rows: Array) -> Array:
    """‖w‖² after fitting on the labels and one of the rows, with a column for each class that it may have."""
    trials = labels.plus(rows.repeat(2), np.tile([0, 1], len(rows)))
    n, signs, points = len(labels), 2.0 * trials.y - 1, svm.space.points_of(labels.pool)[trials.positions]
    costs = np.array([svm.costs((labels.y.sum() + code) / (n + 1)) for code in (0, 1)])
    bounds = (costs * svm.class_weights(labels.classes) * [-1, 1]).take(trials.y, axis=1)[trials.y[n:]]
    bounds[:, n:] *= np.eye(2 * len(rows))  # each trial leaves the other candidates out
    beta, residual = np.zeros(len(trials)), signs.copy()
    solve(points, bounds[0] * (np.arange(len(trials)) < n), beta, residual, 0.0, TOL, svm.space.cache)
    betas, residuals, _ = solve_variants(points, bounds, beta, residual, TOL, svm.space.cache)
    return (betas * (signs - residuals)).sum(axis=1).reshape(-1, 2)
