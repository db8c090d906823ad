"""Graphs that join the rows within a radius, and searches along them."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled

MAX_EDGES = 200_000_000
PAIRS_AT_A_TIME = 40_000_000
MAX_TREE_FEATURES = 7  # with more, measuring every pair is quicker than a k-d tree
ROUNDING = 1e-9  # of a distance, which must not split ties at the radius


class Nodes:
    """The distinct rows of X, so that repeats cost nothing, and searches among them that count the repeats.

    Attributes
    ----------
    node_of : each row's node.
    row_of, copies : each node's first row, and its number of rows.
    """

    def __init__(self, X: Array) -> None:
        rows = np.ascontiguousarray(X + 0.0, dtype=float)  # the sum makes −0 equal 0, byte for byte
        as_bytes = rows.view(f"V{rows.strides[0]}").ravel()
        _, self.row_of, self.node_of, self.copies = np.unique(as_bytes, True, True, True)
        self._points = rows[self.row_of] - rows.mean(axis=0)
        algorithm = "kd_tree" if X.shape[1] <= MAX_TREE_FEATURES else "brute"
        self._index = NearestNeighbors(algorithm=algorithm).fit(self._points)

    def __len__(self) -> int:
        return len(self._points)

    def kth_distances(self, k: int, count_copies: bool = True) -> Array:
        """Each row's distance to its k-th nearest row, itself included; or each node's to its k-th node."""
        nearest = self._index.kneighbors(self._points, min(k, len(self)), return_distance=False)
        column = (self.copies[nearest].cumsum(axis=1) >= k).argmax(axis=1) if count_copies else -1
        kth = self._points[nearest[np.arange(len(self)), column]]
        distances = np.linalg.norm(self._points - kth, axis=1)  # afresh, as the search's own are rounded
        return distances.repeat(self.copies) if count_copies else distances

    def within(self, radius: float, least: int) -> tuple[Array, Array, Array]:
        """Count the rows within the radius of each node. Join it to them if there are `least` or more.

        The edges from node i are `targets[starts[i]:starts[i + 1]]`. Returns the counts, starts and targets.
        """
        counts, degrees = np.empty((2, len(self)), np.intp)
        targets = []
        for block in gen_batches(len(self), max(PAIRS_AT_A_TIME // len(self), 1)):
            near = self._index.radius_neighbors(self._points[block], radius * (1 + ROUNDING), False)
            sizes = np.fromiter(map(len, near), np.intp)
            sources, others = np.arange(len(self))[block].repeat(sizes), np.concatenate(near)
            sources, others = sources[sources != others] - block.start, others[sources != others]
            counts[block] = self.copies[block] + np.bincount(sources, self.copies[others], len(sizes))
            kept = counts[block][sources] >= least
            degrees[block] = np.bincount(sources[kept], minlength=len(sizes))
            targets.append(others[kept].astype(np.int32))
            if sum(map(len, targets)) > MAX_EDGES:
                raise ValueError(f"A radius of {radius:.3g} makes over {MAX_EDGES:,} connections. Lower it.")
        return counts, np.append(0, degrees.cumsum()), np.concatenate(targets)


@compiled
def inverse_depths(starts: Array, targets: Array, source: int) -> Array:
    """A breadth-first search: 1/depth for each node, 1 for the source, and 0 where there is no path."""
    inverse, queue = np.zeros(len(starts) - 1), np.empty(len(starts), np.int32)
    inverse[source], queue[0] = 1.0, source
    head, tail, depth = 0, 1, 1
    while head < tail:
        level, head = queue[head:tail], tail
        for node in level:
            for edge in range(starts[node], starts[node + 1]):
                target = targets[edge]
                queue[tail] = target
                tail += inverse[target] == 0
                inverse[target] = max(inverse[target], 1 / depth)
        depth += 1
    return inverse
