"""Coordinates for a table's rows, found without labels. A view is a float32 array with a column for each."""

import numpy as np
from scipy import sparse

from caal_core.auto.geometry import sample_of, unit, unit_spread
from caal_core.parts import Array, Matrix, Rows
from caal_core.solvers.svd import leading_directions

type Coordinates = dict[str, Array]

DIRECTIONS, AXES = 64, 32  # principal axes that stand for a sparse or wide pool, and that make a view
MAX_FEATURES = 128  # of a wider pool, only so many are worked on at each label


class Views:
    """Two views of any rows, in each of which the pool's mean squared distance is 1.

    plain: the features themselves or, if they are sparse, their leading directions at unit length.
    axes: the pool's principal axes, the longest first.
    """

    def __init__(self, pool: Rows) -> None:
        self._terms = np.union1d(pool.X.indices, [0]) if sparse.issparse(pool.X) else None
        if self._terms is not None:
            self._topics = leading_directions(pool.X[:, self._terms].astype(np.float32), DIRECTIONS)
        X = self._features(pool.X[sample_of(len(pool))])
        self._centre, self._scale = X.mean(axis=0), unit_spread(X)
        X = ((X - self._centre) * self._scale).astype(np.float32)
        self._axes = leading_directions(X, DIRECTIONS, n_iter=2)
        self._to_axes = self._axes[:, :AXES].T * unit_spread(X @ self._axes[:, :AXES])

    @staticmethod
    def of(pool: Rows) -> Views:
        """The pool's views, which are found once."""
        return pool.cached("views", lambda: Views(pool))

    def at(self, rows: Rows) -> Coordinates:
        """The rows in each view."""

        def compute() -> Coordinates:
            plain = np.ascontiguousarray(((self._features(rows.X) - self._centre) * self._scale).T, "f4")
            return {"plain": plain, "axes": self._to_axes @ plain}

        return rows.cached(self, compute)

    def layout(self, rows: Rows) -> Array:
        """A row for each, in few enough dimensions for queries to measure distances."""
        X = self.at(rows)["plain"].T
        X = X if X.shape[1] <= MAX_FEATURES else X @ self._axes
        return X * unit_spread(X)

    def _features(self, X: Matrix) -> Array:
        return X if self._terms is None else unit(X[:, self._terms] @ self._topics)


def take(views: Coordinates, rows: Array | slice) -> Coordinates:
    """Some of the rows, in every view."""
    return {view: columns[:, rows] for view, columns in views.items()}
