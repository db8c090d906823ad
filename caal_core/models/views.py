"""Ways to measure distance in a pool that need no labels, and the kernel that `auto` uses in all of them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from caal_core.parts import Array, Matrix, Rows

SAMPLE = 1_500  # rows that stand for a larger pool
MAX_DIRECTIONS = 128
TEXT_DIRECTIONS = 64
NEIGHBOURS = 10


class Points:
    """Rows laid out so that one matrix product gives 1 + ‖x − z‖², the inverse of their similarity."""

    def __init__(self, padded: Array) -> None:
        self.padded = padded

    @staticmethod
    def at(X: Array, dtype: Any = np.float32) -> Points:
        padded = np.ones((len(X), X.shape[1] + 2), dtype)
        padded[:, :-2] = X
        padded[:, -2] = np.einsum("ij,ij->i", padded[:, :-2], padded[:, :-2])
        return Points(padded)

    def __len__(self) -> int:
        return len(self.padded)

    def __getitem__(self, rows: Any) -> Points:
        return Points(self.padded[rows])

    @property
    def X(self) -> Array:
        return self.padded[:, :-2]

    def similarity(self, other: Points) -> Array:
        """The Cauchy kernel 1 / (1 + ‖x − z‖²), a mixture of Gaussian kernels of every length scale."""
        product = self.padded @ other._partner
        return np.reciprocal(product, out=product)

    def gram(self) -> Array:
        """The points' similarity to each other, in double precision so that it can be factorised."""
        exact = Points.at(self.X, np.float64)
        return exact.similarity(exact)

    @cached_property
    def _partner(self) -> Array:
        return np.column_stack([-2 * self.X, self.padded[:, -1], self.padded[:, -2] + 1]).T


class Views:
    """Three sets of coordinates for rows, each scaled so that the pool's mean squared distance is 1.

    plain: the features themselves or, if they are sparse, their leading directions at unit length.
    broad: stretched along the pool's main axes, where its clusters lie apart.
    local: shrunk along the directions in which neighbours differ, as those seldom change the class.
    """

    def __init__(self, pool: Rows) -> None:
        self.sample = np.sort(np.random.default_rng(0).permutation(len(pool))[:SAMPLE])
        X = pool.X[self.sample]
        self._topics = _topics(pool.X) if sparse.issparse(X) else None
        X = self._features(X)
        self._centre = X.mean(axis=0)
        self._scale = _unit_scale(X)
        self._plain = (X - self._centre) * self._scale

    @staticmethod
    def of(pool: Rows) -> Views:
        return pool.cached("views", lambda: Views(pool))

    def points(self, rows: Rows, view: str = "plain") -> Points:
        def compute() -> Points:
            if view == "plain":
                return Points.at((self._features(rows.X) - self._centre) * self._scale)
            return Points.at(self.points(rows).X @ self._maps[view])

        return rows.cached((self, view), compute)

    def _features(self, X: Matrix) -> Array:
        if self._topics is None:
            return X
        terms, directions = self._topics
        return normalize(X[:, terms] @ directions)

    @cached_property
    def _maps(self) -> dict[str, Array]:
        X = self._plain
        if X.shape[1] > 4 * MAX_DIRECTIONS:
            axes = randomized_svd(X.astype(np.float32), MAX_DIRECTIONS, n_iter=2, random_state=0)[2].T
        else:
            axes = np.linalg.eigh(X.T @ X)[1][:, -MAX_DIRECTIONS:]
        X = X @ axes
        points, k = Points.at(X), min(NEIGHBOURS, len(X) - 1)
        nearest = np.argpartition(-points.similarity(points), k, axis=1)[:, :k]
        steps = (points.X[:, None] - points.X[nearest]).reshape(-1, X.shape[1])
        sizes, directions = np.linalg.eigh((steps.T @ steps).astype(float))
        maps = {
            "broad": np.diag(X.var(axis=0).clip(1e-12) ** 0.25),  # a row outside the sample may still differ
            "local": directions / np.sqrt(sizes.clip(0) + 0.1 * sizes.mean() + 1e-6),
        }
        return {view: (axes @ M * _unit_scale(X @ M)).astype(np.float32) for view, M in maps.items()}


def _topics(X: Matrix) -> tuple[Array, Array]:
    """The columns that a sparse pool uses, and its leading singular directions in them."""
    terms = np.union1d(X.indices, [0])
    directions = randomized_svd(X[:, terms].astype(np.float32), TEXT_DIRECTIONS, n_iter=3, random_state=0)[2]
    return terms, np.ascontiguousarray(directions.T)


def _unit_scale(X: Array) -> float:
    variance = X.var(axis=0).sum()
    return float((2 * variance) ** -0.5) if variance > 1e-20 else 1.0
