"""A two-class Gaussian SVM on a pool, refitted from its last solution.

A multiplier is kept as a signed fraction of its class's cost. Most support vectors sit at ±1
from one fit to the next, even as class weights move, so kernel sums are updated only by the few that change.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from caal_core.parts import Array, Rows
from caal_core.solvers.caching import CacheByRows
from caal_core.solvers.compiling import compiled
from caal_core.solvers.kernel import TILE, add_kernel_sums, as_tiles, kernel_row, kernel_sums, take
from caal_core.solvers.smo import solve

CACHE_ENTRIES = 2**24  # kernel values in one cache
MIN_SHRINK = 600  # rows; fewer are solved in one go
SHRINK = 5  # one row in so many is tried first


@dataclass(eq=False)
class Space:
    """Coordinates, centred on a pool, in which the kernel exp(−γ‖x − z‖²) is 2^(−‖x − z‖²)."""

    centre: Array
    scale: float
    dtype: type

    @staticmethod
    def around(X: Array, gamma: float, cost: float) -> Space:
        """Work in float32 unless its rounding, summed over the support vectors, could near the tolerance."""
        centre, scale = X.mean(axis=0, dtype=float), float(np.sqrt(gamma * np.log2(np.e)))
        reach = scale * np.maximum(X.max(axis=0) - centre, centre - X.min(axis=0)).max()
        coarse = cost * np.sqrt(min(len(X), 10_000)) * (1 + reach) < 1_000
        return Space(centre, scale, np.float32 if coarse else np.float64)

    def points(self, X: Array) -> Array:
        """Rows in these coordinates."""
        return ((X - self.centre) * self.scale).clip(-1e15, 1e15).astype(self.dtype, order="C")

    def points_of(self, rows: Rows) -> Array:
        """The same, kept with the rows."""
        return rows.cached((self, "points"), lambda: self.points(rows.X))

    def tiles_of(self, rows: Rows) -> Array:
        """The same in the layout for kernel sums."""
        return rows.cached((self, "tiles"), lambda: as_tiles(self.points_of(rows)))

    @cached_property
    def cache(self) -> Array:
        """The solver's scratch space."""
        return np.empty(CACHE_ENTRIES, self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Space, (self.centre, self.scale, self.dtype)


class BinarySVM:
    """An SVM whose training rows are among those of one pool, but for synthetic ones.

    Attributes
    ----------
    fractions : each pool row's signed multiplier, over its class's cost.
    synthetic : the synthetic support vectors as points, and their multipliers.
    solution : the last fit's points, multipliers and residuals, from which `smo.solve_variants` can start.
    """

    def __init__(self, pool: Rows, space: Space, tol: float = 1e-3) -> None:
        self.pool, self.space = pool, space
        self.tol = tol if space.dtype is np.float32 else tol / 25  # a large C magnifies the gap in the scores
        self.points = space.points_of(pool)
        self.fractions = np.zeros(len(pool))
        self.costs = (1.0, 1.0)
        self.intercept = 0.0
        self.synthetic: tuple[Array, Array] | None = None
        self._values = np.full(len(pool), np.nan)  # each row's decision value when it was last fitted
        self._sums: CacheByRows[tuple[Array, ...]] = CacheByRows()

    def fit(
        self,
        positions: Array,
        positive: Array,
        costs: tuple[float, float],
        weights: Array | float = 1.0,
        synthetic: Array | None = None,
    ) -> BinarySVM:
        """Fit on distinct rows of the pool, then any synthetic rows.

        A row's C is its class's cost (negative, positive) times its weight, which must exceed zero.
        """
        n_real = len(positive) - (0 if synthetic is None else len(synthetic))
        positions, signs, self.costs = positions[:n_real], positive * 2.0 - 1.0, costs
        self.fractions, beta, cost, bounds = _carried_over(self.fractions, positions, signs * weights, costs)
        points, residual = self.points.take(positions, axis=0), signs.copy()
        residual[:n_real] -= self._real_part(self.pool, 0.0).take(positions)
        if synthetic is not None:
            points = np.concatenate([points, self.space.points(synthetic)])
            residual[n_real:] -= kernel_sums(points[n_real:], points, beta)

        if n_real > MIN_SHRINK:
            # Shrinking: first move only the synthetic rows and those last seen near the margin. That leaves
            # the full problem below little or nothing to do.
            slack = np.abs(signs[:n_real] - self._values.take(positions))
            far = slack > np.partition(slack, n_real // SHRINK)[n_real // SHRINK]  # false for a new row
            active, held = np.append(~far, np.ones(len(beta) - n_real, bool)).nonzero()[0], far.nonzero()[0]
            moved, rest = beta[active], residual[active]
            solve(take(points, active), bounds[active], moved, rest, beta.sum(), self.tol, self.space.cache)
            beta[active] = moved
            self.fractions[positions] = (beta / cost)[:n_real]
            residual[:n_real] = signs[:n_real] - self._real_part(self.pool, 0.0).take(positions)
            if synthetic is not None:
                residual[held] -= kernel_sums(take(points, held), points[n_real:], beta[n_real:])
            residual[active] = rest

        self.intercept = solve(points, bounds, beta, residual, beta.sum(), self.tol, self.space.cache)
        self.fractions[positions] = (beta / cost)[:n_real]
        self._values[positions] = (signs - residual)[:n_real] + self.intercept
        support = n_real + beta[n_real:].nonzero()[0]
        self.synthetic = None if synthetic is None else (take(points, support), beta[support])
        self.solution = points, beta, residual
        return self

    def copy(self) -> BinarySVM:
        """An SVM that goes on from this one's solution, and leaves it as it is."""
        twin = copy.copy(self)
        twin.fractions, twin._values = self.fractions.copy(), self._values.copy()
        twin._sums = CacheByRows()
        for rows, (sums, seen, *shared) in self._sums.items():
            twin._sums[rows] = (sums.copy(), seen.copy(), *shared)
        return twin

    def decide(self, rows: Rows) -> Array:
        """The decision value of each row."""
        values = self._real_part(rows, self.intercept)
        if self.synthetic is not None:
            add_kernel_sums(self.space.tiles_of(rows), *self.synthetic, values)
        return values[: len(rows)]

    @property
    def beta(self) -> Array:
        """The signed multiplier of each row of the pool."""
        return self.fractions * np.where(self.fractions > 0, self.costs[1], self.costs[0])

    def _real_part(self, rows: Rows, intercept: float) -> Array:
        if (kept := self._sums.get(rows)) is None:
            tiles, n = self.space.tiles_of(rows), len(self.pool)
            length = len(tiles) * TILE
            shape = (CACHE_ENTRIES // length + 1, length)
            columns = rows.cached(
                (self.space, "columns"), lambda: (np.empty(shape, tiles.dtype), np.zeros(n + 1, np.intp))
            )
            kept = self._sums[rows] = (np.zeros((2, length)), np.zeros(n), tiles, *columns)
        return _catch_up(self.points, self.fractions, self.costs, intercept, *kept)


@compiled
def _carried_over(last: Array, positions: Array, limits: Array, costs: tuple[float, float]) -> Any:
    """The fractions and β to start from, and each row's cost and bound. A relabelled row keeps its size."""
    fractions, (beta, cost, bounds) = np.zeros(len(last)), np.zeros((3, len(limits)))
    for i in range(len(limits)):
        cost[i] = costs[1] if limits[i] > 0 else costs[0]
        bounds[i] = limits[i] * cost[i]
    for i in range(len(positions)):
        fractions[positions[i]] = np.copysign(min(abs(last[positions[i]]), abs(limits[i])), limits[i])
        beta[i] = fractions[positions[i]] * cost[i]
    return fractions, beta, cost, bounds


@compiled
def _catch_up(
    points: Array, fractions: Array, costs: tuple[float, float], intercept: float,
    sums: Array, seen: Array, tiles: Array, columns: Array, slots: Array,
) -> Array:  # fmt: skip
    """Update each class's kernel `sums` from the `seen` fractions to the present ones, and combine them."""
    moved, changes, counts = np.empty((2, len(seen)), np.intp), np.empty((2, len(seen))), np.zeros(2, np.intp)
    for row in range(len(seen)):
        now, before = fractions[row], seen[row]
        if abs(now - before) <= 1e-12:
            continue
        seen[row] = now
        # A free multiplier will move again, and one that has moved twice may well: keep their kernel values.
        keep = slots[row] > 0 or now * before > 0 or (before != 0 and slots[-1] < len(columns))
        for side, change in enumerate((min(now, 0.0) - min(before, 0.0), max(now, 0.0) - max(before, 0.0))):
            if change and keep:
                out, column = sums[side], _column(points, row, tiles, columns, slots)
                for i in range(len(out)):
                    out[i] += change * column[i]
            elif change:
                moved[side, counts[side]], changes[side, counts[side]] = row, change
                counts[side] += 1
    for side in range(2):
        n = counts[side]
        add_kernel_sums(tiles, take(points, moved[side, :n]), changes[side, :n], sums[side])
    values = np.empty(sums.shape[1])
    for i in range(len(values)):
        values[i] = costs[0] * sums[0, i] + costs[1] * sums[1, i] + intercept
    return values


@compiled
def _column(points: Array, row: int, tiles: Array, columns: Array, slots: Array) -> Array:
    """A point's kernel values at the tiles. Slots count from 1, and the last entry counts those in use."""
    if not slots[row]:
        if slots[-1] == len(columns):
            slots.fill(0)
        slots[row] = slots[-1] = slots[-1] + 1
        kernel_row(tiles, points, row, columns[slots[row] - 1])
    return columns[slots[row] - 1]
