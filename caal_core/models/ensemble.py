"""`auto`'s model: kernel ridge regressions on one-hot labels, weighted by their leave-one-out errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, lapack

from caal_core.models.views import Points, Views
from caal_core.parts import Array, Model, Rows, TrainingSet

NOISES = (0.02, 0.2, 2.0)
JITTER = 1e-3  # added to all noise, so that predicting in float32 stays accurate
OFFSET = 0.3  # added to the kernel, to give each regression an intercept
SHARPNESS = 4.0  # turns regression outputs into logits
RELEVANCE_LABELS = 80  # at this many labels, feature weights are half learnt and half equal
MAX_CENTRES = 600  # more labels than this are all fitted, but only this many carry a kernel
BLOCK = 2**17  # kernel values at a time


@dataclass(frozen=True)
class KernelEnsemble:
    """A regression for each view of the pool and each noise level, with every class weighing the same.

    views: names from `Views`, and "relevant", the plain view with features weighted by the labels.
    share_power: each class's probability is divided by its predicted share of the pool, to this power.
    """

    views: tuple[str, ...] = ("relevant", "broad", "local")
    share_power: float = 0.85
    max_rows: ClassVar[int] = 10_000

    def bind(self, pool: Rows) -> Model:
        return _BoundEnsemble(self, pool)


class _BoundEnsemble(Model):
    def __init__(self, recipe: KernelEnsemble, pool: Rows) -> None:
        self._recipe, self._pool, self._views = recipe, pool, Views.of(pool)

    def fit(self, train: TrainingSet) -> None:
        y, counts = train.y, np.bincount(train.y)
        targets = np.eye(len(counts))[y] - 1 / len(counts)
        crowding = counts[y] / counts.mean()  # the labels of a large class count as noisier
        kept = _spread_over_classes(y, train.rng) if len(y) > MAX_CENTRES else np.arange(len(y))
        self._stretch = self._relevance(train)

        labelled = [self._labelled(train, view) for view in self._recipe.views]
        self._centres = [points[kept] for points in labelled]
        kernels = [centres.gram() + OFFSET for centres in self._centres]
        sizes = np.bincount(y[kept])
        noise = sizes[y[kept]] / sizes.mean()
        fits = np.array([[ridge(K, level * noise, targets[kept]) for level in NOISES] for K in kernels])
        coefficients, residuals = fits[:, :, 0], fits[:, :, 1]
        errors = (residuals**2).sum(axis=-1) @ (1 / noise)
        weights = _softmax(-len(kept) / 2 * np.log(errors.ravel())).reshape(errors.shape)
        self._coefficients = np.einsum("vn,vnic->vic", weights, coefficients)
        if len(y) > MAX_CENTRES:
            for view, weight in enumerate(weights.sum(axis=1)):
                if weight > 1e-3:
                    level = weights[view] @ NOISES / weight
                    fit = ridge_on_centres(labelled[view], kept, level * crowding, targets)
                    self._coefficients[view] = weight * fit

        self._pool_logits = self._logits(self._pool)
        self._shift = share_shift(_softmax(self._pool_logits), self._recipe.share_power)[:, None]
        left_out = targets[kept] - np.einsum("vn,vnic->ic", weights, residuals)
        self._left_out = SHARPNESS * left_out.T + self._shift, y[kept]

    def scores(self, rows: Rows) -> Array:
        logits = self._shifted(rows)
        return logits[1] - logits[0] if len(logits) == 2 else logits.T

    def probabilities(self, rows: Rows) -> Array:
        """As if the classes were about equally common, and as confident as leave-one-out bears out."""
        return _softmax(_confidence(*self._left_out) * self._shifted(rows)).T

    def _shifted(self, rows: Rows) -> Array:
        return (self._pool_logits if rows is self._pool else self._logits(rows)) + self._shift

    def _logits(self, rows: Rows) -> Array:
        """A row for each class."""
        outputs = np.zeros((len(rows), self._coefficients.shape[2]), np.float32)
        for view, centres, alpha in zip(self._recipe.views, self._centres, self._coefficients, strict=True):
            points, alpha, size = self._points(rows, view), alpha.astype(np.float32), BLOCK // len(centres)
            for start in range(0, len(rows), size):
                outputs[start : start + size] += points[start : start + size].similarity(centres) @ alpha
        intercepts = OFFSET * self._coefficients.sum(axis=(0, 1))
        return SHARPNESS * (np.ascontiguousarray(outputs.T) + intercepts[:, None])

    def _points(self, rows: Rows, view: str) -> Points:
        if view == "relevant":
            return Points.at(self._views.points(rows).X * self._stretch)
        return self._views.points(rows, view)

    def _labelled(self, train: TrainingSet, view: str) -> Points:
        if train.synthetic is not None:
            return self._points(Rows(train.X), view)
        if view == "relevant":
            return Points.at(self._labelled(train, "plain").X * self._stretch)
        return self._points(self._pool, view)[train.positions]

    def _relevance(self, train: TrainingSet) -> Array:
        """A stretch for each feature, by how far the classes differ in it or in its square."""

        def spreads() -> tuple[Array, Array]:
            X = self._views.points(self._pool).X
            return X.var(axis=0) + 1e-12, (X**2).var(axis=0) + 1e-12

        X, variances = self._labelled(train, "plain").X, self._pool.cached("variances", spreads)
        ratios = _separation(X, train.y, variances[0]) + _separation(X**2, train.y, variances[1]) / 2
        learnt = len(X) / (len(X) + RELEVANCE_LABELS)
        weights = 1 - learnt + learnt * ratios / ratios.mean()
        return np.sqrt(weights / np.average(weights, weights=variances[0])).astype(np.float32)


def _separation(X: Array, y: Array, typical: Array) -> Array:
    """Each column's variance between the classes over that within them, with 5 typical rows added."""
    counts = np.bincount(y)
    means, trust = np.eye(len(counts))[y].T @ X / counts[:, None], counts / (counts + 2)
    between = trust @ (means - trust @ means / trust.sum()) ** 2
    return between / (((X - means[y]) ** 2).sum(axis=0) + 5 * typical) + 1e-12


def ridge(kernel: Array, noise: Array, targets: Array) -> tuple[Array, Array]:
    """The coefficients of kernel ridge regression, and its leave-one-out residuals in closed form."""
    root = inverse_root(kernel, noise)
    coefficients = root.T @ (root @ targets)
    return coefficients, coefficients / np.einsum("ij,ij->j", root, root)[:, None]


def inverse_root(kernel: Array, noise: Array | float) -> Array:
    """R with RᵀR = (kernel + diag(noise))⁻¹."""
    noisy = kernel.copy()
    noisy.flat[:: len(noisy) + 1] += noise + JITTER
    factor = cholesky(noisy.T, lower=True, overwrite_a=True, check_finite=False)
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def ridge_on_centres(points: Points, centres: Array, noise: Array, targets: Array) -> Array:
    """Ridge regression on all the points with kernels at some of them, in time linear in their number."""
    chosen = points[centres]
    normal = chosen.gram() + OFFSET + JITTER * np.eye(len(centres))
    moments = np.zeros((len(centres), targets.shape[1]))
    for start in range(0, len(points), 2_000):
        block = slice(start, start + 2_000)
        scale = noise[block, None] ** -0.5
        design = (points[block].similarity(chosen) + OFFSET) * scale
        normal += design.T @ design
        moments += design.T @ (targets[block] * scale)
    return cho_solve(cho_factor(normal), moments)


def share_shift(probabilities: Array, power: float) -> Array:
    """What to add to each class's logit, given its probabilities over the pool as a row."""
    return -power * np.log(probabilities.mean(axis=1) + 1e-12)


def _spread_over_classes(y: Array, rng: np.random.Generator) -> Array:
    """A sample of the labels that takes from each class in turn."""
    order = np.lexsort((rng.random(len(y)), y))
    turn = np.arange(len(y)) - y[order].searchsorted(y[order])
    return order[np.argsort(turn, kind="stable")[: max(MAX_CENTRES, y.max() + 1)]]


def _confidence(logits: Array, y: Array) -> float:
    """The factor on the logits that best predicts left-out labels, with a log-normal prior around 1.5."""
    factors, counts = np.geomspace(0.25, 6, 25), np.bincount(y)
    weights = (counts[y] > 1) * counts.mean() / counts[y]  # a class's only label cannot be left out
    fits = [weights @ np.log(_softmax(factor * logits)[y, np.arange(len(y))] + 1e-3) for factor in factors]
    return float(_softmax(fits - 2 * np.log(factors / 1.5) ** 2) @ factors)


def _softmax(logits: Array) -> Array:
    """Down the first axis, without the overhead of SciPy's."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)
