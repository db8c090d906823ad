"""Kernel ridge regressions on one-hot labels, averaged by their leave-one-out errors."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.linalg import blas, lapack

from caal_core.parts import Array

type Kernel = Callable[[Array, Array], Array]  # between some centres and some labels, given their indices

JITTER = 1e-3  # added to all noise, so that predicting in float32 stays accurate
OFFSET = 0.05  # the prior variance of a constant term
NOISE_LEVELS = np.array([1, 10])
NEGLIGIBLE = 0.01  # a kernel with less of the weight is left out
JUDGED_CLASSES = 30  # the largest, on which a kernel is chosen when there are many labels


class Ridges[K]:
    """A regression for each kernel and each of two noise levels, with all classes weighing the same.

    Parameters
    ----------
    kernels : the kernels, by name.
    y : the labels' classes.
    n_centres : how many of the first labels carry a kernel. If there are more, the best kernel fits them all.
    noise : the lower noise level.
    selectivity : how strongly a smaller error is preferred.
    priors : what each kernel weighs before any label; by default, the same.

    Attributes
    ----------
    coefficients : for each kernel that is of use, a row for each class and a column for each centre.
    intercepts : a column, to add to the outputs.
    left_out : the outputs for the labels, each as if it were unknown, with a row for each class.
    """

    def __init__(
        self,
        kernels: Mapping[K, Kernel],
        y: Array,
        n_centres: int,
        noise: float,
        selectivity: float,
        priors: Array | float = 1.0,
    ) -> None:
        counts, levels = np.bincount(y), noise * NOISE_LEVELS
        sizes, targets = counts[y] / counts.mean(), (y[:, None] == np.arange(len(counts))) - 1 / len(counts)

        # With more labels than centres these fits only choose a kernel, for which some labels will do.
        classes = np.argsort(-counts)[:JUDGED_CLASSES] if len(y) > n_centres else np.arange(len(counts))
        rows = np.flatnonzero(np.isin(y, classes))[:n_centres]
        matrices, judged = (
            (kernel(rows, rows) + OFFSET for kernel in kernels.values()),
            targets[rows][:, classes],
        )
        fits = np.array([[ridge(M, level * sizes[rows], judged) for level in levels] for M in matrices])
        errors = np.square(fits[:, :, 1]).sum(axis=-1) @ (1 / sizes[rows])
        weights = np.outer(priors, np.sqrt(levels)) * (errors.min() / errors) ** (
            selectivity * len(rows) ** 0.75
        )
        weights[weights.sum(axis=1) < NEGLIGIBLE * weights.sum()] = 0
        weights /= weights.sum()

        if len(y) <= n_centres:
            alphas, residuals = np.einsum("vn,vnkic->kvic", weights, fits)
            merged, residuals = dict(zip(kernels, alphas, strict=True)), residuals.sum(axis=0)
        else:
            best = weights.sum(axis=1).argmax()
            name, level = list(kernels)[best], np.average(levels, weights=weights[best])
            design = kernels[name](np.arange(n_centres), np.arange(len(y))) + OFFSET
            alphas, residuals = ridge_on_centres(design[:, :n_centres], design, level * sizes, targets)
            merged = {name: alphas}
        self.coefficients = {name: each.T.astype(np.float32) for name, each in merged.items() if each.any()}
        self.intercepts = OFFSET * np.sum(list(self.coefficients.values()), axis=(0, 2))[:, None]
        self.left_out = (targets - residuals).T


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


def _inverse_root(matrix: Array) -> Array:
    """The inverse of a matrix's lower Cholesky factor. The matrix is overwritten."""
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
