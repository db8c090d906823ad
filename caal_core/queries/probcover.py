"""ProbCover (Yehuda, Dekel, Hacohen and Weinshall, 2022)."""

from dataclasses import dataclass

import numpy as np

from caal_core.parts import Array, State
from caal_core.queries.coverage import MAX_ROWS, Pairs, cover
from caal_core.queries.settings import PositiveSettings
from caal_core.solvers.clustering import kmeans

PURITY = 0.95


@dataclass(frozen=True)
class ProbCover(PositiveSettings):
    """Each row in turn has the most rows within `radius` of it that are not yet that near a label.

    By default the radius is the largest at which 95% of the balls lie within one k-means cluster. The paper
    makes a cluster for each class. Unless `classes` gives their number, it is those met so far, or two.
    """

    radius: float | None = None
    classes: int | None = None
    max_rows = MAX_ROWS

    def __call__(self, state: State, n: int) -> Array:
        if self.radius is not None:
            return cover(state, n, np.less_equal, self.radius**2)
        pairs, k = Pairs.of(state, n), self.classes or max(len(state.labels.classes), 2)
        reach = state.pool.cached("radius", lambda: _pure_reach(pairs, k, state.labels.seed[0]), (pairs, k))
        state.notes["radius"] = reach**0.5
        return cover(state, n, np.less, reach)


def _pure_reach(pairs: Pairs, k: int, seed: int) -> float:
    """The squared radius: a ball is pure until it reaches a row of another cluster."""
    clusters = kmeans(pairs.squared, k, np.random.default_rng(seed))
    reaches = np.full(len(clusters), np.inf, np.float32)
    for inside in (clusters == cluster for cluster in np.unique(clusters)):
        reaches[~inside] = np.minimum(reaches, pairs.squared[inside].min(axis=0))[~inside]
    return float(np.quantile(reaches, 1 - PURITY, method="lower"))
