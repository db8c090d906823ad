"""A weight for each coordinate, by how well it separates the classes."""

import numpy as np

from caal_core.parts import Array

PRIOR_ROWS = 5  # with the pool's spread, which steady a coordinate's spread within the classes
FEW_LABELS = 80  # beyond so many, a coordinate that separates nothing weighs ever less


def spreads(pool: Array) -> Array:
    """The variances of each coordinate and of its square."""
    return np.array([pool.var(axis=1), np.square(pool).var(axis=1)]) + 1e-9


def relevance(X: Array, y: Array, spreads: Array, power: float) -> Array:
    """By how far the classes differ in each coordinate's mean and in its spread."""
    ratios = _fisher_ratios(X, y, spreads[0]) + _fisher_ratios(X**2, y, spreads[1]) / 4
    floor = np.sqrt(FEW_LABELS / max(len(y), FEW_LABELS)) / 2
    return (floor + ratios / ratios.mean()) ** power


def _fisher_ratios(X: Array, y: Array, typical: Array) -> Array:
    """Each coordinate's variance between the classes over that within them."""
    counts, order = np.bincount(y), np.argsort(y)
    means = np.add.reduceat(X[:, order], counts.cumsum() - counts, axis=1, dtype=float) / counts
    trust = counts / (counts + 2)
    between = (means - (means @ trust / trust.sum())[:, None]) ** 2 @ trust
    within = np.einsum("ij,ij->i", X, X, dtype=float) - means**2 @ counts
    return between / (within.clip(0) + PRIOR_ROWS * typical) + 1e-12
