"""Density-based connections between rows, and the c-distance along them (CAAL, section 2.1)."""

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.graph import Nodes, inverse_depths


class Connectivity:
    """A row is dense if Jr rows, itself included, lie within a radius r. It then connects to them all.

    Parameters
    ----------
    X : the rows.
    radius : r. The paper gives no value, and None takes a quantile of the distances to the Jr-th nearest row.
    min_neighbors : Jr.
    quantile : that quantile. The median makes half of the rows dense.

    Examples
    --------
    >>> chain = np.array([[0.0], [1], [2], [3], [9]])
    >>> Connectivity(chain, radius=1, min_neighbors=3).c_distance(1)
    array([ 1.,  0.,  1.,  2., inf])
    """

    def __init__(self, X: Array, radius: float | None, min_neighbors: int, quantile: float = 0.5) -> None:
        nodes = Nodes(X)
        self.row_of, self.node_of = nodes.row_of, nodes.node_of
        self.radius = _default_radius(nodes, min_neighbors, quantile) if radius is None else radius
        N_r, self.starts, self.targets = nodes.within(self.radius, least=min_neighbors)  # Eq. 2.1
        self.dense = N_r >= min_neighbors  # for each node, which is a distinct row

    def closeness(self, row: int) -> Array:
        """1/c-distance from a row to every row: 0 for itself and where it cannot reach, 1 for its copies."""
        node = self.node_of[row]
        if not self.dense[node]:
            return np.zeros(len(self.node_of))
        closeness = inverse_depths(self.starts, self.targets, node).take(self.node_of)
        closeness[row] = 0
        return closeness

    def c_distance(self, row: int) -> Array:
        """The least number of connections from a row to every row, infinite where there is no path."""
        with np.errstate(divide="ignore"):
            steps = np.rint(1 / self.closeness(row))
        steps[row] = 0
        return steps

    @property
    def edges(self) -> Array:
        """The connections as (from, to) rows, naming the first of any copies."""
        return np.column_stack([self.row_of.repeat(np.diff(self.starts)), self.row_of[self.targets]])


def _default_radius(nodes: Nodes, min_neighbors: int, quantile: float) -> float:
    radius = np.quantile(nodes.kth_distances(min_neighbors), quantile)
    if radius == 0 and len(nodes) >= min_neighbors:  # most rows are repeats
        radius = np.quantile(nodes.kth_distances(min_neighbors, count_copies=False), quantile)
    return float(radius)
