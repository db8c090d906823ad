"""Drawing many Gaussian rows and finding where they fall, quickly, for SPO."""

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled
from caal_core.solvers.kernel import nearest_distances, take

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
        return _nearest_is_member(draws, _norms(draws), self._members, self._others, self._radii)


@compiled
def _nearest_is_member(draws: Array, norms: Array, members: Array, others: Array, radii: Array) -> Array:
    to_member, keep = nearest_distances(draws, members), np.ones(len(draws), np.bool_)
    unsettled, start, size = np.empty(len(draws), np.intp), 0, FIRST_SHELL
    while start < len(others):
        n = 0
        for i in range(len(draws)):  # no point beyond the sum of the two lengths is nearer
            unsettled[n] = i
            n += keep[i] and np.sqrt(to_member[i]) + norms[i] >= radii[start]
        for k, square in enumerate(
            nearest_distances(take(draws, unsettled[:n]), others[start : start + size])
        ):
            keep[unsettled[k]] = to_member[unsettled[k]] <= square
        start, size = start + size, 3 * size
    return keep


def _norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
