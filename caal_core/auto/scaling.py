"""`auto`'s scaling of features, which no outlier or long tail can dominate."""

from functools import partial

import numpy as np
from scipy import sparse

from caal_core.auto.constants import CONSTANTS
from caal_core.parts import Array, Matrix, Transform
from caal_core.solvers.compiling import compiled
from caal_core.solvers.scaling import dense, standardise

CELLS, MIN_SAMPLE = 2_000_000, 1_000  # the scaling is fitted on so many cells of the pool, or so many rows
WIDE, MOSTLY_EMPTY = 100, 0.1  # a sparse pool with more columns, and less of it filled, stays sparse
KNOTS = 256  # of each feature's curve; a power of two
CLIP = 3.0  # standard deviations


def rank_scale(X: Matrix, rank_share: float = CONSTANTS.rank_share) -> Transform:
    """Map each feature to a blend of its clipped z-score and its standardised rank, or to ±1 if two-valued.

    A wide and mostly empty sparse pool, such as TF-IDF, stays sparse.

    >>> X = np.array([[0.0], [1.0], [2.0], [1e9]])
    >>> rank_scale(X)(X).round(1).ravel()
    array([-0.9, -0.5, -0.2,  1.6])
    """
    n_rows, width = X.shape
    if sparse.issparse(X) and width > WIDE and X.nnz < MOSTLY_EMPTY * n_rows * width:
        return standardise(X)
    size = min(n_rows, max(CELLS // width, MIN_SAMPLE))
    sample = dense(X[np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))])
    curves = [_curve(np.sort(column).astype(float), rank_share) for column in sample.T]
    padding = np.arange(KNOTS)  # a curve with fewer knots repeats its last
    return partial(_transform, np.array([np.take(curve, padding, 1, mode="clip") for curve in curves]))


def _curve(ordered: Array, rank_share: float) -> tuple[Array, Array]:
    """The knots of a rising, piecewise linear map of one sorted column, and their images."""
    low, high = ordered[[0, -1]]
    if not ((ordered > low) & (ordered < high)).any():
        return np.array([low, high]), np.array([0, 2.0]) * (high > low) - 2 * np.mean(ordered > low)
    unit = max(-low, high)  # dividing by it keeps the squares of huge values finite
    mean, deviation = (ordered / unit).mean(), (ordered / unit).std()
    quantiles = ordered[np.linspace(0, len(ordered) - 1, min(KNOTS - 2, len(ordered))).round().astype(int)]
    corners = np.clip(mean + deviation * np.array([-CLIP, CLIP]), low / unit, high / unit) * unit
    knots = np.union1d(quantiles, corners)
    ranks = ordered.searchsorted(knots) + ordered.searchsorted(knots, side="right")
    spread = np.interp(ordered, knots, ranks)
    scores = (knots / unit - mean) / deviation, (ranks - spread.mean()) / spread.std()
    return knots, np.array([1 - rank_share, rank_share]) @ np.clip(scores, -CLIP, CLIP)


def _transform(curves: Array, rows: Matrix) -> Array:
    return _interpolate(np.ascontiguousarray(dense(rows), float), curves)


@compiled
def _interpolate(X: Array, curves: Array) -> Array:
    """`np.interp` in each column, several times as fast: its bisection has no branch to mispredict."""
    scaled = np.empty(X.shape)
    for start in range(0, len(X), KNOTS):  # a block of rows at a time keeps one curve in the cache
        for column in range(X.shape[1]):
            knots, images = curves[column, 0], curves[column, 1]
            for row in range(start, min(start + KNOTS, len(X))):
                value, at, step = min(max(X[row, column], knots[0]), knots[-1]), 0, KNOTS // 2
                while step:
                    at += step * (knots[at + step] < value)
                    step //= 2
                width = knots[at + 1] - knots[at]
                share = (value - knots[at]) / width if width > 0 else 0.0
                scaled[row, column] = images[at] + share * (images[at + 1] - images[at])
    return scaled
