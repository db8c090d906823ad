"""Where each row of a pool lies: how far from the labels, and how far from its neighbours."""

from typing import NamedTuple

import numpy as np

from caal_core.auto.views import sample_of
from caal_core.parts import Array
from caal_core.solvers.distances import blocks, cauchy, squared_distances

MAX_PAIRS = 300_000_000  # of a row and a label that are measured at once; a larger heap of labels is thinned
FAR = 1e6  # the gap before any label
NEIGHBOURS = 10
FLOOR, CLIP = 0.02, 3.0  # added to a squared distance before its log, and the bound on a standard score


class Coverage:
    """`gaps` holds the squared distance from each row of X to the nearest of those added."""

    def __init__(self, X: Array) -> None:
        self.X, self._norms = X, np.einsum("ij,ij->i", X, X)
        self.count, self.gaps = 0, np.full(len(X), FAR, np.float32)

    def add(self, rows: Array) -> None:
        """Count these rows as labelled."""
        self.count += len(rows)
        if len(rows):
            added = self.X[rows[:: 1 + len(rows) * len(self.X) // MAX_PAIRS]]
            parts = blocks(len(self.X), len(added))
            nearest = [
                squared_distances(added, self.X[part], norms=self._norms[part]).min(0) for part in parts
            ]
            self.gaps = np.minimum(self.gaps, np.concatenate(nearest))

    def gains(self, candidates: Array, witnesses: Array) -> Array:
        """What each candidate would add, on average, to the other witnesses' similarity to an added row."""
        offered = cauchy(squared_distances(self.X.take(candidates, axis=0), self.X.take(witnesses, axis=0)))
        offered[candidates[:, None] == witnesses] = 0
        return np.maximum(offered - cauchy(self.gaps[witnesses]), 0).mean(axis=1)


class Outliers(NamedTuple):
    """Outlier scores for each row of a pool."""

    spacing: Array  # the log of the mean squared distance to its nearest neighbours in a sample
    isolation: Array  # the same, as a standard score
    radius: Array  # the log of its squared distance from the centre, as a standard score

    @staticmethod
    def of(X: Array) -> Outliers:
        """The scores of the rows of X."""
        sample, means = sample_of(len(X)), np.empty(len(X), np.float32)
        landmarks, k = X[sample], max(min(NEIGHBOURS, len(sample) - 1), 1)
        for block in blocks(len(X), len(sample)):
            squared, own = (
                squared_distances(X[block], landmarks),
                (sample >= block.start) & (sample < block.stop),
            )
            squared[sample[own] - block.start, own] = FAR  # a row is not its own neighbour
            means[block] = np.partition(squared, k - 1, axis=1)[:, :k].mean(axis=1)
        spacing = np.log(means + FLOOR)
        radius = np.log(squared_distances(X.mean(axis=0, keepdims=True), X)[0] + FLOOR)
        return Outliers(spacing, _standard_scores(spacing), _standard_scores(radius))


def _standard_scores(values: Array) -> Array:
    return ((values - values.mean()) / (values.std() + FLOOR)).clip(-CLIP, CLIP)
