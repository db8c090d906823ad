"""A weight for each coordinate, by how well it separates the classes."""

import numpy as np

from caal_core.auto.constants import Constants
from caal_core.parts import Array


def spreads(pool: Array) -> Array:
    """The variances of each coordinate and of its square."""
    return np.array([pool.var(axis=1), np.square(pool).var(axis=1)]) + 1e-9


def relevance(X: Array, y: Array, spreads: Array, constants: Constants) -> Array:
    """By how far the classes differ in each coordinate's mean and in its spread."""
    priors = constants.prior_rows * spreads
    ratios = _fisher_ratios(X, y, priors[0]) + _fisher_ratios(X**2, y, priors[1]) / 4
    floor = np.sqrt(min(constants.few_labels / len(y), 1)) / 2
    return (floor + ratios / ratios.mean()) ** constants.relevance_power


def _fisher_ratios(X: Array, y: Array, prior: Array) -> Array:
    """Each coordinate's variance between the classes over that within them, to which `prior` is added."""
    counts, order = np.bincount(y), np.argsort(y)
    means = np.add.reduceat(X[:, order], counts.cumsum() - counts, axis=1, dtype=float) / counts
    trust = counts / (counts + 2)
    between = (means - (means @ trust / trust.sum())[:, None]) ** 2 @ trust
    within = np.einsum("ij,ij->i", X, X, dtype=float) - means**2 @ counts
    return between / (within.clip(0) + prior) + 1e-12
