"""The MaxMin rule of SVM active learning (Tong and Koller, 2001). Their Simple rule is `margin`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from caal_core.models.svm import BoundSVM
from caal_core.parts import Array, State


@dataclass(frozen=True)
class MaxMin:
    """Refit with each label for a candidate, and prefer the one whose narrower margin, 1/‖w‖, is widest.

    Parameters
    ----------
    shortlist : how many of the rows nearest the boundary are candidates. Each costs two fits.

    Examples
    --------
    >>> from caal_core import ActiveLearner, Method
    >>> learner = ActiveLearner([[0], [1], [5], [9], [10]], Method("maxmin", query=MaxMin()))
    >>> learner.teach([0, 4], ["low", "high"])
    >>> len(learner.query(2))
    2
    """

    shortlist: int = 20
    max_classes: ClassVar[int] = 2

    def __call__(self, state: State, n: int) -> Array:
        trial = state.new_model()
        if not isinstance(trial, BoundSVM):
            raise TypeError("MaxMin measures an SVM's margin, so its method's model must be caal_core.SVM.")

        def squared_norm(row: int, code: int) -> float:
            trial.fit(state.labels.plus(np.array([row]), np.array([code])))
            binary = trial.binaries[0]
            return float(binary.beta @ binary.decide(state.pool))  # the intercept drops out, as Σβ = 0

        size = min(max(self.shortlist, n), int(state.available.sum()))
        norms = np.full(len(state.pool), np.inf)
        for row in state.lowest(np.abs(state.scores), size):
            norms[row] = max(squared_norm(row, 0), squared_norm(row, 1))
        return state.lowest(norms, n)
