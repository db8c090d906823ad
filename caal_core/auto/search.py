"""The queries that look for a class that has no label yet."""

import numpy as np

from caal_core.auto.constants import Constants
from caal_core.auto.coverage import Choice, Coverage
from caal_core.auto.geometry import nearest, sample_of
from caal_core.parts import Array

CLIP = 3.0  # the bound on a standard score
JITTER = 0.05  # of the search's values, so that seeds differ


def outlier_scores(X: Array, constants: Constants) -> Array:
    """Three scores for each row: for being isolated, at the pool's edge, and in a tight cluster."""
    sample = sample_of(len(X))
    squares = nearest(X, X[sample], constants.neighbours + 1)[1]
    squares[sample, 0] = squares[sample, -1]  # a row is not its own neighbour
    spacing = np.log(squares.mean(axis=1) + constants.gap_floor)
    radius = np.log(np.square(X - X.mean(axis=0)).sum(axis=1) + constants.gap_floor)
    isolated, edge = (constants.outlier_weight * _standard_scores(values) for values in (spacing, radius))
    return np.array([isolated, edge, -spacing])


def outlying(coverage: Coverage, scores: Array, turn: int, rng: np.random.Generator) -> Choice:
    """Far from the labels and, in turn, isolated, at the edge, in a tight cluster, isolated, or anywhere."""
    noise = rng.gumbel(size=scores.shape[1])
    kinds = (*scores, scores[0], noise)
    values = coverage.remoteness + kinds[turn % len(kinds)] + JITTER * noise
    return coverage.free, values[coverage.free]


def far_group(coverage: Coverage) -> Choice:
    """Among the farthest rows, those that lie together are likelier to be a class than the strays are."""
    candidates = coverage.best(coverage.gaps)
    together = np.log(coverage.gains(candidates, candidates) + 1e-3)
    return candidates, together + 2 * coverage.remoteness[candidates]


def _standard_scores(values: Array) -> Array:
    return ((values - values.mean()) / (values.std() + 0.02)).clip(-CLIP, CLIP)
