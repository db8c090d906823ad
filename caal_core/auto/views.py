"""Coordinates for rows, found without labels. Each view is a float32 array with a column for each row."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from caal_core.parts import Array, Matrix, Rows
from caal_core.solvers.distances import squared_distances
from caal_core.solvers.svd import leading_directions

type Coordinates = dict[str, Array]

SAMPLE = 1_500  # rows that stand for a larger pool
DIRECTIONS, AXES = 64, 32  # principal axes that are kept for the local view, and as a view themselves
MAX_FEATURES = 128  # of a wider pool, only so many are worked on at each label
NEIGHBOURS = 10
SHRINKAGE = 0.1  # of the covariance of the steps between neighbours, towards a sphere


class Views:
    """Three views of any rows, in each of which the pool's mean squared distance is 1.

    plain: the features themselves or, if they are sparse, their leading directions at unit length.
    axes: the pool's principal axes, the longest first.
    local: shrunk along the directions in which neighbours differ, as those seldom change the class.
    """

    def __init__(self, pool: Rows) -> None:
        self._terms = np.union1d(pool.X.indices, [0]) if sparse.issparse(pool.X) else None
        if self._terms is not None:
            self._topics = leading_directions(pool.X[:, self._terms].astype(np.float32), DIRECTIONS)
        X = self._features(pool.X[sample_of(len(pool))])
        self._centre, self._scale = X.mean(axis=0), _unit_scale(X.T)
        X = (X - self._centre).T * self._scale
        self.directions = _principal_axes(X).astype(np.float32)
        X = (self.directions @ X).astype(np.float32)
        maps = {"axes": np.eye(len(X))[:AXES], "local": _shrink_steps(X)}
        self._maps = {
            view: (M @ self.directions * _unit_scale(M @ X)).astype("f4") for view, M in maps.items()
        }

    @staticmethod
    def of(pool: Rows) -> Views:
        """The pool's views, which are found once."""
        return pool.cached("views", lambda: Views(pool))

    def at(self, rows: Rows) -> Coordinates:
        """The rows in each view."""

        def compute() -> Coordinates:
            plain = np.ascontiguousarray(((self._features(rows.X) - self._centre) * self._scale).T, "f4")
            return {"plain": plain} | {view: matrix @ plain for view, matrix in self._maps.items()}

        return rows.cached(self, compute)

    def _features(self, X: Matrix) -> Array:
        return X if self._terms is None else normalize(X[:, self._terms] @ self._topics)


def geometry(pool: Rows) -> Array:
    """The coordinates in which queries measure distances, with a row for each row of the pool."""

    def compute() -> Array:
        views = Views.of(pool)
        X = views.at(pool)["plain"]
        X = X if len(X) <= MAX_FEATURES else views.directions @ X
        return np.ascontiguousarray(X.T * np.float32(_unit_scale(X)))

    return pool.cached("geometry", compute)


@lru_cache(4)
def sample_of(n_rows: int) -> Array:
    """The positions of the rows that stand for a pool of this size."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:SAMPLE])


def take(views: Coordinates, rows: Array | slice) -> Coordinates:
    """Some of the rows, in every view."""
    return {view: columns[:, rows] for view, columns in views.items()}


def _principal_axes(X: Array) -> Array:
    if len(X) > 8 * DIRECTIONS:  # an exact solution would take too long
        return leading_directions(X.T.astype(np.float32), DIRECTIONS, n_iter=2).T
    return np.linalg.eigh(X @ X.T)[1].T[::-1][:DIRECTIONS]


def _shrink_steps(X: Array) -> Array:
    """The map that whitens the steps from each column of X to its nearest neighbours."""
    k = min(NEIGHBOURS, X.shape[1] - 1)
    nearest = np.argpartition(squared_distances(X.T, X.T), k, axis=1)[:, : k + 1]
    steps = (X[:, :, None] - X[:, nearest]).reshape(len(X), -1)
    sizes, directions = np.linalg.eigh((steps @ steps.T).astype(float))
    return (directions / np.sqrt(sizes.clip(0) + SHRINKAGE * sizes.mean() + 1e-6)).T


def _unit_scale(X: Array) -> float:
    variance = X.var(axis=1).sum()
    return float((2 * variance) ** -0.5) if variance > 1e-20 else 1.0
