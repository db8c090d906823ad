"""Harmonic functions on a neighbour graph, and their query (Zhu, Lafferty and Ghahramani, 2003).

The field is kept as h = 2f − 1, in [−1, 1]. With G the inverse of the Laplacian's unlabelled block, giving
node k the value c moves it to h + (c − h_k)·G[:, k]/G_kk, and G itself changes by one rank.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dsyr
from scipy.linalg.lapack import dposv, dpotri
from scipy.special import logit, softmax
from sklearn.neighbors import NearestNeighbors

from caal_core.parts import Array, Model, Rows, State, TrainingSet
from caal_core.solvers.caching import CacheByRows
from caal_core.solvers.compiling import compiled

RIDGE = 1e-6  # holds a component without labels at f = ½
MAX_UPDATES = 50  # with more new labels than this, inverting afresh is quicker


@dataclass(frozen=True)
class Harmonic:
    """Spreads the labels over a graph of the pool: each row's f is the weighted mean of its neighbours'.

    Parameters
    ----------
    n_neighbors : how many of its nearest rows each row is joined to.
    class_mass : predict by comparing f/Σf with (1 − f)/Σ(1 − f), rather than f with ½.

    Examples
    --------
    >>> from caal_core import ActiveLearner, Method
    >>> method = Method.named("harmonic").replace(model=Harmonic(n_neighbors=1))
    >>> learner = ActiveLearner([[0], [1], [2.5], [7], [8], [9.5]], method)
    >>> learner.teach([0, 5], ["a", "b"])
    >>> learner.predict().tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    n_neighbors: int = 10
    class_mass: bool = True
    max_rows: ClassVar[int] = 3_000  # G is dense
    max_classes: ClassVar[int] = 2

    def bind(self, pool: Rows) -> HarmonicField:
        """The model on one pool, whose graph it builds."""
        return HarmonicField(pool, self.n_neighbors, self.class_mass)

    def using(self, classifier: Any) -> NoReturn:
        """Refuse another classifier."""
        raise ValueError("The harmonic function is the method itself, so it takes no classifier.")


class HarmonicField(Model):
    """The nodes are the distinct rows, joined to their nearest with Gaussian weights."""

    def __init__(self, pool: Rows, n_neighbors: int, class_mass: bool) -> None:
        self._class_mass = class_mass
        nodes, node_of = np.unique(pool.X, axis=0, return_inverse=True)
        self._pool, self.node_of = pool, node_of.ravel()
        self._index = NearestNeighbors(n_neighbors=min(n_neighbors, len(nodes))).fit(nodes)
        self._neighbours: CacheByRows[tuple[Array, Array]] = CacheByRows()
        self._known: Array = np.full(len(nodes), np.nan)
        self._width = 1.0
        if len(nodes) > 1:
            graph = self._index.kneighbors_graph(None, min(n_neighbors, len(nodes) - 1), mode="distance")
            self._width = graph.max(axis=1).toarray().mean() or 1.0
            graph.data = np.exp(-((graph.data / self._width) ** 2))
        else:
            graph = self._index.kneighbors_graph(nodes) * 0
        self.weights = graph.maximum(graph.T).tocsr()

    def fit(self, train: TrainingSet) -> None:
        nodes = self.node_of[train.positions[: train.n_real]]
        n_nodes, before = len(self._known), self._known
        with np.errstate(invalid="ignore"):  # a node's value is the mean label of its copies, if any has one
            known = np.bincount(nodes, 2.0 * train.y[: train.n_real] - 1, n_nodes) / np.bincount(
                nodes, None, n_nodes
            )
        old = ~np.isnan(before)
        new = (~old & ~np.isnan(known)).nonzero()[0]
        self._known = known
        if old.any() and len(new) <= MAX_UPDATES and np.array_equal(known[old], before[old]):
            for node in new.tolist():
                self._fix(node, known[node])
        else:
            self._solve()

    def scores(self, rows: Rows) -> Array:
        if rows is self._pool:
            h = self.h[self.node_of]
        else:
            if rows not in self._neighbours:
                distances, nodes = self._index.kneighbors(rows.X)
                self._neighbours[rows] = nodes, softmax(-((distances / self._width) ** 2), axis=1)
            nodes, weights = self._neighbours[rows]
            h = (self.h[nodes] * weights).sum(axis=1)
        threshold = (1 + self.h.mean()) / 2 if self._class_mass else 0.5
        return logit(np.clip((1 + h) / 2, 1e-12, 1 - 1e-12)) - logit(threshold)

    def expected_risks(self) -> Array:
        """For each row, the Σ min(f, 1 − f) expected once it is labelled. Infinite if a copy already is."""
        risks = np.full(len(self.h), np.inf)
        risks[self._free] = _expected_risks(self._G, self.h[self._free], np.isnan(self._known[self._free]))
        return np.where(np.isnan(self._known), risks, np.inf)[self.node_of]

    def _solve(self) -> None:
        self._free = free = np.isnan(self._known).nonzero()[0]
        self.h = np.nan_to_num(self._known)
        laplacian = sparse.diags(np.ravel(self.weights.sum(axis=1)) + RIDGE) - self.weights
        self._G = laplacian.tocsr()[free][:, free].toarray()
        if len(free):  # by Cholesky's factor, in place
            factor, self.h[free], _ = dposv(self._G.T, self.weights[free] @ self.h, overwrite_a=True)
            self._G = dpotri(factor, overwrite_c=True)[0].T

    def _fix(self, node: int, value: float) -> None:
        k = self._free.searchsorted(node)
        column = np.concatenate([self._G[k, :k], self._G[k:, k]])  # only G's lower triangle is kept
        self.h[self._free] += (value - self.h[node]) / column[k] * column
        dsyr(-1 / column[k], column, a=self._G.T, overwrite_a=True)


def least_risk(state: State, n: int) -> Array:
    """The rows whose label is expected to leave the least risk. It needs the `Harmonic` model."""
    model: Any = state.model
    return state.lowest(model.expected_risks(), n)


@compiled
def _expected_risks(G: Array, h: Array, unlabelled: Array) -> Array:
    """One pass over G's lower triangle, in which each entry serves both its row and its column."""
    f, diagonal = (1 + h) / 2, np.where(unlabelled, np.diag(G), 1.0)
    up, down = (1 - h) / diagonal, (-1 - h) / diagonal
    certainty = np.ones(len(h))  # the expected Σ|h|, to which the queried node itself adds 1
    for k in range(len(h)):
        row, f_k, h_k, up_k, down_k, total = G[k], f[k], h[k], up[k], down[k], 0.0
        for j in range(k):
            total += f_k * abs(h[j] + up_k * row[j]) + (1 - f_k) * abs(h[j] + down_k * row[j])
            certainty[j] += f[j] * abs(h_k + up[j] * row[j]) + (1 - f[j]) * abs(h_k + down[j] * row[j])
        certainty[k] += total
    return (len(h) - certainty) / 2
