"""Bayesian active learning by disagreement (Houlsby, Huszár, Ghahramani and Lengyel, 2011)."""

import numpy as np

from caal_core.parts import Array, State
from caal_core.queries.qbc import Bagging


class BALD(Bagging):
    """The rows whose label says most about the model: the entropy of the mean, less the mean entropy.

    `members` bagged models stand in for draws from a posterior. A batch is the top rows, not BatchBALD's.
    """

    def __call__(self, state: State, n: int) -> Array:
        total, entropies = np.zeros((len(state.pool), len(state.labels.classes))), np.zeros(len(state.pool))
        for model in self.committee(state):
            total += (probabilities := model.probabilities(state.pool).astype(float, copy=False))
            entropies += _entropy(probabilities)
        information = _entropy(total / self.members) - entropies / self.members
        return state.lowest(-information.round(9), n)  # where the members agree, rounding must not decide


def _entropy(probabilities: Array) -> Array:
    return -np.einsum("ij,ij->i", probabilities, np.log(probabilities + np.finfo(float).tiny))
