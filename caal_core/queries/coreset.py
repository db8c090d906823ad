"""CoreSet (Sener and Savarese, 2018): its greedy k-centre rule, without the integer program after it."""

import numpy as np

from caal_core.parts import Array, State
from caal_core.queries.sampling import squared_gaps, squared_to_nearest


def coreset(state: State, n: int) -> Array:
    """Each row in turn is the farthest from those labelled or chosen. The very first is drawn at random."""
    gaps = squared_gaps(state)
    rows = state.lowest(-gaps, 1).tolist()
    while len(rows) < n:
        gaps = np.minimum(gaps, squared_to_nearest(state.pool, np.array(rows[-1:])))
        gaps[rows[-1]] = -np.inf
        rows += state.lowest(-gaps, 1).tolist()
    return np.array(rows)
