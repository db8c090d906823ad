"""Kernel ridge regressions on one-hot labels, averaged by their leave-one-out errors."""

import numpy as np
from scipy.linalg import blas, lapack

from caal_core.auto.constants import TYPICAL_LABELS, Constants
from caal_core.auto.views import Coordinates, take
from caal_core.parts import Array
from caal_core.solvers.distances import blocks, cauchy, squared_distances

JITTER = 1e-3  # added to all noise, so that predicting in float32 stays accurate
OFFSET = 0.04  # the prior variance of a constant term
NEGLIGIBLE = 0.01  # a view with less of the weight is left out
JUDGED_CLASSES = 30  # the largest, on which a view is chosen when there are many labels
PRIOR_ROWS, MAX_POWER = 5, 2.5  # what steadies a feature's spread within the classes, and bounds its weight


class Ridges:
    """A regression with a Cauchy kernel for each view and each of two noise levels.

    Parameters
    ----------
    labelled, y : the labelled rows and their classes.
    metrics : the views to use, each with weights for its coordinates.
    n_centres : how many of the first rows carry a kernel. If there are more, the best view fits them all.

    Attributes
    ----------
    left_out : the outputs for the labelled rows, each without its own label.
    """

    def __init__(
        self, labelled: Coordinates, y: Array, metrics: Coordinates, n_centres: int, constants: Constants
    ) -> None:
        labelled = {view: labelled[view] for view in metrics}
        self._metrics, self._centres = metrics, take(labelled, slice(n_centres))
        levels, counts = np.array([constants.low_noise, constants.high_noise]), np.bincount(y)
        noise = (counts[y] / counts.mean()) ** constants.class_balance
        targets = (y[:, None] == np.arange(len(counts))) - 1 / len(counts)

        # With more labels than centres these fits only choose a view, for which a part of the labels will do.
        classes = np.argsort(-counts)[:JUDGED_CLASSES] if len(y) > n_centres else np.arange(len(counts))
        rows = np.flatnonzero(np.isin(y, classes))[:n_centres]
        kernels = (self._kernel(v, X, X.astype(float)) for v, X in take(labelled, rows).items())
        judged = targets[rows][:, classes]
        fits = np.array([[ridge(K, level * noise[rows], judged) for level in levels] for K in kernels])
        errors = np.square(fits[:, :, 1]).sum(axis=-1) @ (1 / noise[rows])
        weights = np.sqrt(levels) * (errors.min() / errors) ** (constants.selectivity * len(rows) ** 0.75)
        weights[weights.sum(axis=1) < NEGLIGIBLE * weights.sum()] = 0
        weights /= weights.sum()

        if len(y) <= n_centres:
            alphas, residuals = np.einsum("vn,vnkic->kvic", weights, fits)
            merged, residuals = dict(zip(metrics, alphas, strict=True)), residuals.sum(axis=0)
        else:
            best = weights.sum(axis=1).argmax()
            view, level = list(metrics)[best], np.average(levels, weights=weights[best])
            design = self._kernel(view, self._centres[view], labelled[view].astype(float))
            alphas, residuals = ridge_on_centres(design[:, :n_centres], design, level * noise, targets)
            merged = {view: alphas}
        self.left_out = (targets - residuals).T
        self._coefficients = {view: each.T.astype(np.float32) for view, each in merged.items() if each.any()}

    def outputs(self, rows: Coordinates) -> Array:
        """A row for each class."""
        outputs = np.zeros((len(self.left_out), next(iter(rows.values())).shape[1]), np.float32)
        for view, alphas in self._coefficients.items():
            for block in blocks(outputs.shape[1], alphas.shape[1]):
                outputs[:, block] += alphas @ self._kernel(
                    view, self._centres[view], rows[view][:, block], offset=0
                )
            outputs += OFFSET * alphas.sum(axis=1, keepdims=True)
        return outputs

    def _kernel(self, view: str, centres: Array, X: Array, offset: float = OFFSET) -> Array:
        """From the centres to the columns of X, in X's precision."""
        centres, metric = (each.astype(X.dtype) for each in (centres, self._metrics[view]))
        kernel = cauchy(squared_distances(centres.T, X.T, metric))
        return kernel + offset if offset else kernel


def ridge(kernel: Array, noise: Array, targets: Array) -> tuple[Array, Array]:
    """The coefficients of kernel ridge regression, and its leave-one-out residuals in closed form."""
    root = _inverse_root(kernel + np.diag(noise + JITTER))
    coefficients = root.T @ (root @ targets)
    return coefficients, coefficients / np.einsum("ij,ij->j", root, root)[:, None]


def ridge_on_centres(kernel: Array, design: Array, noise: Array, targets: Array) -> tuple[Array, Array]:
    """The same with kernels at a few centres, in time linear in the number of labels.

    `kernel` is between the centres, and `design` from them to all the labelled rows.
    """
    scaled = design * noise**-0.5
    root = _inverse_root(kernel + JITTER * np.eye(len(kernel)) + scaled @ scaled.T)
    whitened = blas.dtrmm(1, root, scaled.T, side=1, lower=1, trans_a=1, overwrite_b=1)
    leverages = np.einsum("ij,ij->i", whitened, whitened)
    # Whitened, the rest is safe in single precision, which counts with many classes.
    whitened, scale = whitened.astype(np.float32), (noise[:, None] ** 0.5).astype(np.float32)
    moments = whitened.T @ (targets.astype(np.float32) / scale)
    return root.T @ moments, (targets - scale * (whitened @ moments)) / (1 - leverages)[:, None]


def spreads(pool: Array) -> Array:
    """The variances of each coordinate and of its square."""
    return np.array([pool.var(axis=1), np.square(pool).var(axis=1)]) + 1e-9


def relevance(X: Array, y: Array, spreads: Array, constants: Constants) -> Array:
    """A weight for each coordinate, by how far the classes differ in its mean and in its spread.

    More labels or more classes make the weights differ more.
    """
    ratios = _fisher_ratios(X, y, spreads[0]) + _fisher_ratios(X**2, y, spreads[1]) / 4
    labels = len(y) / TYPICAL_LABELS
    power = constants.relevance_power + constants.relevance_growth * np.log(min(labels, 2))
    power += constants.relevance_per_class * np.log((y.max() + 1) / 2)
    floor = (2 * max(labels, 2)) ** -0.5
    return (floor + ratios / ratios.mean()) ** np.clip(power, 0, MAX_POWER)


def _fisher_ratios(X: Array, y: Array, typical: Array) -> Array:
    """Each coordinate's variance between the classes over that within them."""
    counts, order = np.bincount(y), np.argsort(y)
    means = np.add.reduceat(X[:, order], counts.cumsum() - counts, axis=1, dtype=float) / counts
    trust = counts / (counts + 2)
    between = (means - (means @ trust / trust.sum())[:, None]) ** 2 @ trust
    within = np.einsum("ij,ij->i", X, X, dtype=float) - means**2 @ counts
    return between / (within.clip(0) + PRIOR_ROWS * typical) + 1e-12


def _inverse_root(matrix: Array) -> Array:
    """The inverse of a matrix's lower Cholesky factor. The matrix is overwritten."""
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
