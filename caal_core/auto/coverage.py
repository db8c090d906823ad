"""How far each row of a pool lies from the labels, and the query that covers the pool."""

import numpy as np

from caal_core.auto.geometry import sample_of
from caal_core.parts import Array
from caal_core.solvers.distances import blocks, cauchy, squared_distances

type Choice = tuple[Array, Array]  # some candidates for the next row, and their values

MAX_PAIRS = 30_000_000  # of a row and a label that are measured; a larger heap of labels is thinned
CANDIDATES, DRAWN = 80, 100  # the best rows, and random ones, that are weighed closely as the next query
FAR = 1e6  # the gap before any label


class Coverage:
    """The rows X that are `free` to be asked for, and each row's `gaps` from those that are taken.

    A gap is the squared distance to the nearest. `floor` is added to it before its logarithm.
    """

    def __init__(self, X: Array, free: Array, floor: float) -> None:
        self.X, self.free, self._floor, self._norms = X, free, floor, np.einsum("ij,ij->i", X, X)
        self.gaps = np.full(len(X), FAR, np.float32)

    def add(self, rows: Array) -> None:
        """Count these rows as taken."""
        if len(rows):
            added = self.X[rows[:: 1 + len(rows) * len(self.X) // MAX_PAIRS]]
            for block in blocks(len(self.X), len(added)):
                nearest = squared_distances(added, self.X[block], norms=self._norms[block]).min(axis=0)
                np.minimum(self.gaps[block], nearest, out=self.gaps[block])

    def take(self, row: int) -> None:
        """Take a free row."""
        self.free = self.free[self.free != row]
        self.add(np.array([row]))

    @property
    def remoteness(self) -> Array:
        """The log of each row's gap."""
        return np.log(self.gaps + self._floor)

    def best(self, values: Array) -> Array:
        """The few free rows with the highest values."""
        free = self.free
        return free[np.argpartition(-values[free], min(CANDIDATES, len(free) - 1))[:CANDIDATES]]

    def gains(self, candidates: Array, targets: Array) -> Array:
        """What each candidate would add, on average, to the other targets' similarity to a taken row."""
        offered = cauchy(squared_distances(self.X.take(candidates, axis=0), self.X.take(targets, axis=0)))
        offered[candidates[:, None] == targets] = 0
        return np.maximum(offered - cauchy(self.gaps[targets]), 0).mean(axis=1)


def central(coverage: Coverage, rng: np.random.Generator) -> Choice:
    """MaxHerding (Bae, Noh and Sutherland, 2024) among a random few, so that seeds differ."""
    candidates = rng.choice(coverage.free, min(len(coverage.free), DRAWN), replace=False)
    return candidates, coverage.gains(candidates, sample_of(len(coverage.X)))
