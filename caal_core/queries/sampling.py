"""Queries that need no model."""

import numpy as np

from caal_core.parts import Array, Rows, State
from caal_core.solvers.distances import squared_distances, squared_norms

MAX_SPREAD = 50  # rows of a batch drawn one by one; the rest are drawn together
LABELS_AT_A_TIME = 64


def at_random(state: State, n: int) -> Array:
    """Any `n` of the available rows, each as likely as another."""
    return state.rng.choice(state.available.nonzero()[0], n, replace=False)


def spread(state: State, n: int) -> Array:
    """Draw rows with odds that grow with the squared distance to those labelled or drawn, as k-means++ does.

    This meets a second class sooner than chance where it lies apart, and puts off copies of known rows.
    """
    gaps = squared_gaps(state)
    rows: list[int] = []
    while len(rows) < n:
        if rows:
            gaps = np.minimum(gaps, squared_to_nearest(state.pool, np.array(rows[-1:])))
        rows += draw(state, gaps, 1 if len(rows) < MAX_SPREAD else n - len(rows), without=rows)
    return np.array(rows)


def draw(state: State, odds: Array, n: int, without: list[int]) -> list[int]:
    """`n` more of the available rows, at these odds."""
    waits = state.rng.exponential(size=len(odds)) / (odds + 1e-30)  # the shortest wait is a weighted draw
    waits[without] = np.inf
    return state.lowest(waits, n).tolist()


def squared_gaps(state: State) -> Array:
    """Each row's squared distance to its nearest labelled or pending row. A label is measured once."""
    pool, labelled = state.pool, state.labels.positions
    last: dict[str, Array] = pool.cached("spread", dict)
    if not last or not np.array_equal(labelled[: len(last["labelled"])], last["labelled"]):
        last.update(labelled=labelled[:0], gaps=np.full(len(pool), np.inf))
    new = labelled[len(last["labelled"]) :]
    last.update(labelled=labelled, gaps=np.minimum(last["gaps"], squared_to_nearest(pool, new)))
    return np.minimum(last["gaps"], squared_to_nearest(pool, state.pending))


def squared_to_nearest(pool: Rows, rows: Array) -> Array:
    """Each row's squared distance to the nearest of these."""
    norms = squared_lengths(pool)
    gaps = np.full(len(pool), norms.max() * 4 + 1)  # more than any squared distance
    for first in range(0, len(rows), LABELS_AT_A_TIME):
        block = pool.X[rows[first : first + LABELS_AT_A_TIME]]
        gaps = np.minimum(gaps, squared_distances(block, pool.X, norms=norms).min(axis=0))
    return gaps


def squared_lengths(pool: Rows) -> Array:
    """Each row's squared length, measured once."""
    return pool.cached("squared norms", lambda: squared_norms(pool.X))
