"""Drawing many Gaussian rows and finding where they fall, quickly, for SPO."""

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.kernel import nearest_distances

FIRST_SHELL = 128  # rows; each later shell holds three times as many


def standard_normal(rng: np.random.Generator, n_rows: int, n_columns: int) -> Array:
    """Float32 normal draws by the Box–Muller transform, which vectorises: a third of NumPy's own time."""
    size = n_rows * n_columns
    pairs = rng.random((2, -(-size // 2)), np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - pairs[0])), 2 * np.pi * pairs[1]
    pairs[0], pairs[1] = radius * np.cos(angle), radius * np.sin(angle)
    return pairs.ravel()[:size].reshape(n_rows, n_columns)


class NearestIsMember:
    """Tells of each draw whether the nearest of some points is a member. Members lie about the origin.

    A draw meets the other points in shells from the origin outwards, and is settled as early as possible.
    """

    def __init__(self, points: Array, is_member: Array) -> None:
        others = points.compress(~is_member, axis=0)
        radii = _norms(others)
        order = radii.argsort()
        self._members = points.compress(is_member, axis=0)
        self._others, self._radii = others.take(order, axis=0), radii[order]

    def __call__(self, draws: Array) -> Array:
        to_member = nearest_distances(draws, self._members)
        reach = np.sqrt(to_member) + _norms(draws)  # no point beyond this radius is nearer
        keep, unsettled = np.ones(len(draws), np.bool_), np.arange(len(draws))
        start, size = 0, FIRST_SHELL
        while start < len(self._others) and len(unsettled):
            unsettled = unsettled[keep[unsettled] & (reach[unsettled] >= self._radii[start])]
            to_other = nearest_distances(draws.take(unsettled, axis=0), self._others[start : start + size])
            keep[unsettled] = to_member[unsettled] <= to_other
            start, size = start + size, 3 * size
        return keep


def _norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
