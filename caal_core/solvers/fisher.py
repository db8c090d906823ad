"""Fisher's linear discriminant on weighted rows: AdaBoost's weak learner.

    w = (S + 10⁻³·tr(S)/d·I)⁻¹(m₊ − m₋)

S is the weighted scatter within the two classes, m₊ and m₋ are their weighted means, and d counts features.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from caal_core.parts import Array, Matrix
from caal_core.solvers.compiling import compiled
from caal_core.solvers.scaling import dense
from caal_core.solvers.scatter import MAX_DIRECT, solve_ridge, solve_scatter

RIDGE = 1e-3
MAX_FLOAT64 = 2_000  # with more rows, moments are updated in float32; errors and votes never are
NEGLIGIBLE = 1e-12  # a scatter this small, relative to the rows' squared lengths, is rounding


class Fisher:
    """The discriminant of rows whose weights start equal and always sum to one."""

    def __init__(self, X: Matrix, positive: Array) -> None:
        dense = not sparse.issparse(X)
        self.origin = X.mean(axis=0) if dense else np.zeros(X.shape[1])
        self.weights = np.full(len(positive), 1 / len(positive))
        self._X = X - self.origin if dense else X
        self._members = np.array([~positive, positive], dtype=float)
        self._squares = row_norms(self._X, squared=True)

    def direction(self) -> Array:
        """w, scaled to put the class means one apart; zero if they coincide."""
        masses = self._members @ self.weights
        means = self._class_sums() / masses[:, None]
        gap, total = means[1] - means[0], self.weights @ self._squares
        trace = total - masses @ (means**2).sum(axis=1)
        if gap @ gap <= NEGLIGIBLE**2 * total:
            return np.zeros_like(gap)
        w = gap if trace <= NEGLIGIBLE * total else self._solve(RIDGE * trace / len(gap), gap, masses, means)
        return w / (w @ gap)

    def project(self, direction: Array) -> Array:
        """The rows' values along a direction, measured from `origin`."""
        return self._X @ direction

    def reweigh(self, wrong: Array, up: float, down: float) -> None:
        """Multiply the weights of the wrong rows by `up`, and the others by `down`."""
        self.weights = self.weights * np.where(wrong, up, down)

    def _class_sums(self) -> Array:
        return (self._members * self.weights) @ self._X

    def _solve(self, ridge: float, gap: Array, masses: Array, means: Array) -> Array:
        # The total scatter is S plus a multiple of gap·gapᵀ, which changes the length of w alone.
        return solve_scatter(self._X, self.weights, ridge, gap, tol=1e-6)


class TallFisher(Fisher):
    """The same for many dense rows. It keeps their moments, and updates them from the rows it got wrong."""

    def __init__(self, X: Array, positive: Array) -> None:
        super().__init__(X, positive)
        self._sums = super()._class_sums()
        self._moments = self._X.T @ self._X / len(X)
        fits_float32 = 1e-12 < self._squares.max() < 1e24
        self._precision = np.float32 if len(X) > MAX_FLOAT64 and fits_float32 else np.float64

    def reweigh(self, wrong: Array, up: float, down: float) -> None:
        rows = wrong.nonzero()[0]
        roots = np.sqrt(self.weights[rows] * (up - down))
        scaled: Array = np.empty((len(rows), self._X.shape[1]), self._precision)
        _scale_rows(self._X, rows, roots, scaled)
        self._sums = down * self._sums + (self._members[:, rows] * roots).astype(self._precision) @ scaled  # type: ignore[operator, unused-ignore]
        self._moments = down * self._moments + scaled.T @ scaled
        super().reweigh(wrong, up, down)

    def _class_sums(self) -> Array:
        return self._sums

    def _solve(self, ridge: float, gap: Array, masses: Array, means: Array) -> Array:
        mean = masses @ means
        return solve_ridge(self._moments - np.outer(mean, mean), ridge, gap)


def fisher_for(X: Matrix, positive: Array) -> Fisher:
    """The quicker of the two for rows of this shape."""
    if X.shape[1] > min(X.shape[0], MAX_DIRECT):
        return Fisher(X, positive)
    return TallFisher(dense(X), positive)


def best_threshold(values: Array, signed_weights: Array) -> float:
    """The θ at which `values > θ` has the least weighted error: midway between two values, or beyond all."""
    return _best_threshold(values, signed_weights, values.argsort())


def midway_threshold(values: Array, signed_weights: Array) -> float:
    """The θ midway between the two classes' weighted means."""
    positive, negative = signed_weights.clip(min=0), signed_weights.clip(max=0)
    return float(values @ positive / positive.sum() + values @ negative / negative.sum()) / 2


@compiled
def _best_threshold(values: Array, signed_weights: Array, order: Array) -> float:
    threshold, least, error = values[order[0]] - 1, 0.0, 0.0  # errors relative to calling every row positive
    for rank, row in enumerate(order):
        error += signed_weights[row]
        if error < least - 1e-12:
            following = values[order[rank + 1]] if rank + 1 < len(order) else values[row] + 2
            if following - values[row] > 1e-9:  # copies of a row may differ by rounding
                threshold, least = (values[row] + following) / 2, error
    return threshold


@compiled
def _scale_rows(X: Array, rows: Array, factors: Array, out: Array) -> None:
    for i, row in enumerate(rows):
        for j in range(X.shape[1]):
            out[i, j] = X[row, j] * factors[i]
