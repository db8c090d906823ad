"""Sequential minimal optimisation of the SVM dual, with LibSVM's pair selection (Fan, Chen and Lin, 2005).

In terms of the signed multipliers β = yα, the problem is

    minimise ½ βᵀKβ − yᵀβ   subject to   Σβ = 0,  each β_i between 0 and bound_i = y_i·C_i.

The residual y − Kβ is the downhill gradient. β is optimal when no row whose β can rise has a higher
residual than one whose β can fall; the optimality gap is the largest such difference.
"""

from typing import Any

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled
from caal_core.solvers.kernel import TILE, add_kernel_sums, as_tiles, kernel_row, take

MAX_STEPS = 10_000_000
BALANCED = 1e-11
INDEX = 2**24 - 1  # the low bits of a key, which carry its row
LOWEST = -(2**63) + 1


@compiled
def solve(
    points: Array, bounds: Array, beta: Array, residual: Array, excess: float, tol: float, cache: Array
) -> float:
    """Optimise `beta` in place from any start within the bounds, and return the intercept.

    `residual` must match the start, and is kept up to date. `excess` is Σβ at the start, over these rows and
    any that are held fixed; if these rows cannot cancel it, the solver stops early. `cache` is scratch space.
    """
    n = len(points)
    length = -(-n // TILE) * TILE
    if len(cache) < 2 * length:
        cache = np.empty(2 * length, cache.dtype)
    can_rise, can_fall = np.empty(n, np.bool_), np.empty(n, np.bool_)
    ends = np.zeros(n, np.int64)  # where each row's kernel values end in the cache
    cached = np.zeros(1, np.int64)  # the last of those ends

    def row_of(i: int, tiles: Array) -> Array:
        if not ends[i]:
            ends[i] = cached[0] = cached[0] + length
            kernel_row(tiles, points, i, cache[ends[i] - length : ends[i]])
        return cache[ends[i] - length : ends[i]]

    def move(i: int, step: float) -> None:
        beta[i] = _snapped(beta[i] + step, bounds[i])
        can_rise[i], can_fall[i] = beta[i] < max(bounds[i], 0.0), beta[i] > min(bounds[i], 0.0)

    for i in range(n):
        move(i, 0.0)
    gap = residual[_best(residual, can_rise, 1.0)] - residual[_best(residual, can_fall, -1.0)]
    if abs(excess) <= BALANCED and gap < tol:
        return _intercept(residual, can_rise, can_fall)
    tiles = as_tiles(points)

    for _ in range(MAX_STEPS):
        if cached[0] + 2 * length > len(cache):
            ends, cached = np.zeros(n, np.int64), np.zeros(1, np.int64)
        i = _best(residual, can_fall, -1.0) if excess > BALANCED else _best(residual, can_rise, 1.0)
        row_i, lower, upper = row_of(i, tiles), min(bounds[i], 0.0), max(bounds[i], 0.0)
        if abs(excess) > BALANCED:  # rows have left or changed: first restore Σβ = 0, one row at a time
            step = min(max(-excess, lower - beta[i]), upper - beta[i])
            if step == 0:
                return 0.0
            for k in range(n):
                residual[k] -= step * row_i[k]
            excess += step
        else:
            j = _partner(residual, can_fall, residual[i], row_i, tol)
            if j < 0 or not can_rise[i]:
                return _intercept(residual, can_rise, can_fall)
            row_j = row_of(j, tiles)
            unbounded = (residual[i] - residual[j]) / max(2 - 2 * row_i[j], 1e-12)
            step = min(unbounded, upper - beta[i], beta[j] - min(bounds[j], 0.0))
            for k in range(n):
                residual[k] -= step * (row_i[k] - row_j[k])
            move(j, -step)
        move(i, step)
    raise RuntimeError("The SVM did not converge. Scale the features, or lower C.")


@compiled
def solve_variants(
    points: Array, variants: Array, beta: Array, residual: Array, tol: float, cache: Array
) -> tuple[Array, Array, Array]:
    """From one start, the β, residual and intercept under each row of bounds in `variants`.

    A bound of 0 leaves a point out of the fit, while its residual still gives its decision value.
    """
    n, tiles = len(beta), as_tiles(points)
    betas, residuals, intercepts = np.empty(variants.shape), np.empty(variants.shape), np.empty(len(variants))
    for v, bounds in enumerate(variants):
        cut, lost, n_cut, sums = np.empty(n, np.intp), np.empty(n), 0, np.zeros(n + TILE)
        for i in range(n):
            betas[v, i] = bounds[i] if abs(beta[i]) > abs(bounds[i]) else beta[i]
            cut[n_cut], lost[n_cut] = i, beta[i] - betas[v, i]
            n_cut += lost[n_cut] != 0
        add_kernel_sums(tiles, take(points, cut[:n_cut]), lost[:n_cut], sums)
        for i in range(n):
            residuals[v, i] = residual[i] + sums[i]
        intercepts[v] = solve(points, bounds, betas[v], residuals[v], betas[v].sum(), tol, cache)
    return betas, residuals, intercepts


@compiled
def _snapped(beta: float, bound: float) -> float:
    """Rounding must not leave a multiplier free, or the intercept would hang on it."""
    return bound if abs(beta) > (1 - 1e-9) * abs(bound) else 0.0 if abs(beta) < 1e-12 * abs(bound) else beta


@compiled
def _best(values: Array, allowed: Array, sign: float) -> int:
    """The allowed row with the highest sign·value. A maximum of integer keys vectorises; argmax does not."""
    top: Any = LOWEST
    for k in range(len(values)):
        bits = np.float64(sign * values[k]).view(np.int64)
        key = (bits ^ ((bits >> 63) & (2**63 - 1))) & ~INDEX | k
        top = max(top, key if allowed[k] else LOWEST)
    return top & INDEX


@compiled
def _partner(residual: Array, can_fall: Array, highest: float, row: Array, tol: float) -> int:
    """The row to lower that promises the largest second-order gain, or −1 if the gap is within `tol`."""
    top: Any = 0
    violations: Any = 0
    for k in range(len(residual)):
        drop = np.float32(highest - residual[k]) * np.float32(can_fall[k])
        gain = np.float32(drop * abs(drop) / max(np.float32(1) - np.float32(row[k]), np.float32(1e-12)))
        top = max(top, np.int64(gain.view(np.int32)) << 32 | k)
        violations |= drop >= np.float32(tol)
    return top & INDEX if violations else -1


@compiled
def _intercept(residual: Array, can_rise: Array, can_fall: Array) -> float:
    """As LibSVM: the mean residual of the free rows or, with none, the middle of the feasible range."""
    total, n_free = 0.0, 0
    for k in range(len(residual)):
        total += residual[k] * (can_rise[k] & can_fall[k])
        n_free += can_rise[k] & can_fall[k]
    if n_free:
        return total / n_free
    return (residual[_best(residual, can_rise, 1.0)] + residual[_best(residual, can_fall, -1.0)]) / 2
