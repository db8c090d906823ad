"""The distances between all pairs of rows, and the greedy covering that several baselines do on them."""

from collections.abc import Callable

import numpy as np

from caal_core.parts import Array, Rows, State
from caal_core.solvers.compiling import compiled
from caal_core.solvers.distances import blocks, pairwise_squared, squared_distances

MAX_ROWS = 10_000  # their pairs take 400 MB
LEFT_OUT_AT_A_TIME = 1_000  # labels


class Pairs:
    """The `squared` distances between the pool's `rows`, which are in the order that breaks ties.

    A working set holds every label, so its earlier labels are left out, to bound the memory. `gaps` has
    each row's squared distance to the nearest of them. `place` gives any position's index, or its nearest's.
    """

    def __init__(self, pool: Rows, order: Array, left_out: Array) -> None:
        self.rows, self.n_left_out = order[~np.isin(order, left_out)], len(left_out)
        X = pool.X[self.rows]
        self.squared, self.gaps = pairwise_squared(X), np.full(len(self.rows), np.inf, np.float32)
        self.place = np.empty(len(pool), np.intp)
        self.place[self.rows] = np.arange(len(self.rows))
        for block in blocks(len(left_out), len(self.rows)):
            squared = squared_distances(pool.X[left_out[block]], X)
            self.place[left_out[block]] = squared.argmin(axis=1)
            np.minimum(self.gaps, squared.min(axis=0), out=self.gaps)

    @staticmethod
    def of(state: State, n: int) -> Pairs:
        """The pool's pairs, measured once, from which a batch of `n` is to be chosen."""
        if n > MAX_ROWS:
            raise MemoryError(f"This method compares all pairs of rows, so a batch is {MAX_ROWS:,} at most.")
        pool, labelled = state.pool, state.labels.positions
        early = labelled[: len(labelled) - len(labelled) % LEFT_OUT_AT_A_TIME if len(pool) > MAX_ROWS else 0]
        return pool.cached("pairs", lambda: Pairs(pool, state.ranks.argsort(), early), early.tobytes())


def cover(
    state: State, n: int, kernel: Callable[[Array, float], Array], scale: float, weights: Array | None = None
) -> Array:
    """Each row in turn adds most to Σₓ weight(x) · max kernel(‖x − z‖², scale), over z labelled or chosen."""
    pool, pairs = state.pool, Pairs.of(state, n)
    similarity = pool.cached("similarity", lambda: kernel(pairs.squared, scale), (pairs, kernel, scale))
    taken = pairs.place[np.append(state.labels.positions[pairs.n_left_out :], state.pending)]
    covered = np.vstack([kernel(pairs.gaps, scale), similarity[taken]]).max(axis=0).astype(np.float32)
    # While the weights stay and the cover only grows, a row's last gain is a bound on its next.
    last: dict[str, Array] = pool.cached("gains", dict, (pairs, kernel, scale)) if weights is None else {}
    if not last or (covered < last["covered"]).any():
        last["gains"] = np.full(len(covered), np.inf)
    last["covered"] = covered
    weights = np.ones_like(covered) if weights is None else weights[pairs.rows].astype(np.float32)
    offered = state.available[pairs.rows].nonzero()[0]
    return pairs.rows[_greedy(similarity, weights, covered, offered, last["gains"], int(n))]


@compiled
def _greedy(kernel: Array, weights: Array, covered: Array, offered: Array, bounds: Array, n: int) -> Array:
    """The best `n` of the rows offered, the earlier at a tie. It skips a row whose bound cannot win."""
    rows = np.empty(n, np.intp)
    for step in range(n):
        most = -1.0
        for row in offered:
            if bounds[row] > most:
                near, gain = kernel[row], 0.0
                for other in range(len(covered)):
                    gain += weights[other] * max(np.float32(near[other]) - covered[other], np.float32(0))
                bounds[row] = gain
                if gain > most:
                    rows[step], most = row, gain
        if step == 0:  # a batch may never be labelled, so it must not lower the caller's bounds
            bounds = bounds.copy()
        bounds[rows[step]] = -1
        covered = np.maximum(covered, kernel[rows[step]].astype(np.float32))
    return rows
