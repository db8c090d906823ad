"""Reading a learning curve backwards, from a score to the labels that it takes, as label ratios do."""

import numpy as np

from caal_core.parts import Array

ROUNDING = 1e-12


def labels_needed(counts: Array, scores: Array, levels: Array, interpolate: bool = False) -> Array:
    """Where a curve first reaches each level, or its last count if it never does.

    Between the counts at which it was scored, the curve is credited with the first label after the last count
    that fell short or, with `interpolate`, taken as straight against the logarithm of the labels.

    >>> counts, scores, levels = np.array([10, 40, 80]), np.array([0.5, 0.7, 0.6]), np.array([0.6, 0.9])
    >>> labels_needed(counts, scores, levels).tolist()
    [11, 80]
    >>> labels_needed(counts, scores, levels, interpolate=True).round().tolist()
    [20.0, 80.0]
    """
    after = np.maximum.accumulate(scores).searchsorted(levels - ROUNDING)
    if not interpolate:
        return np.minimum(np.append(0, counts)[after] + 1, counts[-1])
    counts, scores, before = (
        np.append(counts, counts[-1]),
        np.append(scores, np.inf),
        np.maximum(after - 1, 0),
    )
    share = (levels - scores[before]) / np.where(after > 0, scores[after] - scores[before], np.inf)
    return counts[before] * (counts[after] / counts[before]) ** share
