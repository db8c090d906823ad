"""Query by committee (Seung, Opper and Sompolinsky, 1992), by bagging (Abe and Mamitsuka, 1998)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from caal_core.parts import Array, Model, State
from caal_core.queries.settings import PositiveSettings


@dataclass(frozen=True)
class Bagging(PositiveSettings):
    """A query that consults so many `members`."""

    members: int = 10

    def committee(self, state: State) -> Iterator[Model]:
        """Models fitted on bootstrap samples. Each class is drawn apart, so that none lacks a rare one."""
        classes = state.labels.by_class()
        for _ in range(self.members):
            model, drawn = state.new_model(), [state.rng.choice(rows, len(rows)) for rows in classes]
            model.fit(state.labels.take(np.concatenate(drawn)))
            yield model


class QBC(Bagging):
    """The rows on which the votes of `members` bagged models have most entropy (Dagan and Engelson, 1995)."""

    def __call__(self, state: State, n: int) -> Array:
        votes = np.zeros((len(state.pool), len(state.labels.classes)), np.intp)
        for model in self.committee(state):
            votes[np.arange(len(votes)), model.predict(state.pool)] += 1
        entropies = entr(np.arange(self.members + 1) / self.members)[votes].sum(axis=1)
        return state.lowest(-entropies.round(9), n)  # equal splits tie, whatever the order of the sum
