"""TypiClust (Hacohen, Dekel and Weinshall, 2022)."""

from dataclasses import dataclass

import numpy as np

from caal_core.parts import Array, State
from caal_core.queries.coverage import MAX_ROWS, Pairs
from caal_core.queries.settings import PositiveSettings
from caal_core.solvers.clustering import kmeans

MAX_CLUSTERS = 500  # as in the authors' code


@dataclass(frozen=True)
class TypiClust(PositiveSettings):
    """Make a cluster for each label, old or new, and take the most typical row of the largest with fewest.

    A typical row is near its `neighbours` nearest in the cluster. As in scikit-activeml they are 5, and no
    cluster is too small. The authors take 20, and pass over clusters of five rows or fewer.
    """

    neighbours: int = 5
    max_rows = MAX_ROWS

    def __call__(self, state: State, n: int) -> Array:
        taken = np.append(state.labels.positions, state.pending)
        pairs, k = Pairs.of(state, n), min(len(taken) + n, MAX_CLUSTERS)
        clusters, offered = kmeans(pairs.squared, k, state.rng), state.available[pairs.rows]
        labels = np.bincount(clusters[pairs.place[taken]], minlength=k)
        order = np.lexsort((-np.bincount(clusters, minlength=k), labels))
        turns = np.full(len(clusters), np.inf)  # if the clusters are too few, they go round again
        for turn, cluster in enumerate(order[np.isin(order, clusters[offered])][:n]):
            members = (clusters == cluster).nonzero()[0]
            rows = members[offered[members]]
            nearest = np.sort(pairs.squared[np.ix_(rows, members)])[:, : self.neighbours + 1]  # itself too
            turns[rows[np.sqrt(nearest).sum(axis=1).argsort(kind="stable")]] = turn + k * np.arange(len(rows))
        return pairs.rows[turns.argsort()[:n]]
