"""Compiled distances and Gaussian kernels between many rows.

Rows come in two layouts. *Points* are an ordinary matrix, its width padded with zeros to a multiple of four.
*Tiles* hold the same numbers 64 rows at a time, feature by feature, so that each inner loop runs down a
column and becomes vector instructions. Distances are sums of squared differences, which stay accurate
in float32 where the expansion into norms and a product does not.
"""

from typing import Any

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled

TILE = 64

# 2^r on [-1/2, 1/2] to a relative 1e-7, the highest power first.
_SERIES = (1.546144e-4, 1.340043e-3, 9.618057e-3, 5.550327e-2, 0.2402265, 0.6931472, 1.0)


def as_points(X: Array, dtype: Any = np.float32) -> Array:
    """The rows of X, padded with zeros."""
    points = np.zeros((len(X), -(-X.shape[1] // 4) * 4), dtype)
    points[:, : X.shape[1]] = X
    return points


def kernel_sums(points: Array, centres: Array, weights: Array) -> Array:
    """Σ_s weights[s] · 2^(−‖point − centres[s]‖²) for each point."""
    sums, used = np.zeros(len(points) + TILE), weights.nonzero()[0]
    add_kernel_sums(as_tiles(points), centres[used], weights[used], sums)
    return sums[: len(points)]


@compiled
def take(points: Array, rows: Array) -> Array:
    """points[rows], which Numba's own indexing copies several times more slowly."""
    taken = np.empty((len(rows), points.shape[1]), points.dtype)
    for i, row in enumerate(rows):
        for k in range(points.shape[1]):
            taken[i, k] = points[row, k]
    return taken


@compiled
def as_tiles(points: Array) -> Array:
    """The points, a tile to a row. The last tile is padded with zeros."""
    n, width = points.shape
    tiles = np.zeros((-(-n // TILE), width * TILE), points.dtype)
    for row in range(n):
        tile, point = tiles[row // TILE, row % TILE :], points[row]
        for k in range(width):
            tile[k * TILE] = point[k]
    return tiles


@compiled
def add_kernel_sums(tiles: Array, centres: Array, weights: Array, sums: Array) -> None:
    """Add the kernel sums of the tiles' rows, padding included, to `sums`."""
    if not len(weights):
        return
    block = np.empty(4 * TILE, tiles.dtype)
    padded = np.zeros(len(weights) + 3, tiles.dtype)
    for s in range(len(weights)):
        padded[s] = weights[s]
    for t in range(len(tiles)):
        tile, out = tiles[t], sums[t * TILE :]
        for s in range(0, len(centres), 4):
            _distances_to_four(tile, centres, s, block)
            for i in range(4 * TILE):
                block[i] = _halved(block[i])
            a, b, c, d = _four(padded, s)
            for i in range(TILE):
                out[i] += (
                    a * block[i] + b * block[TILE + i] + c * block[2 * TILE + i] + d * block[3 * TILE + i]
                )


@compiled
def kernel_row(tiles: Array, centre: Array, row: Array) -> None:
    """row[i] = 2^(−‖row_i − centre‖²)."""
    for i in range(len(row)):
        row[i] = 0
    for t in range(len(tiles)):
        out = row[t * TILE :]
        for k in range(0, len(centre), 4):
            columns, at = tiles[t, k * TILE :], _four(centre, k)
            for i in range(TILE):
                out[i] += _gap(_across(columns, i), at)
    for i in range(len(row)):
        row[i] = _halved(row[i])


@compiled
def nearest_distances(points: Array, centres: Array) -> Array:
    """The squared distance from each point to its nearest centre."""
    tiles = as_tiles(points)
    block = np.empty(4 * TILE, tiles.dtype)
    least = np.full(len(tiles) * TILE, np.finfo(tiles.dtype).max, tiles.dtype)
    for t in range(len(tiles)):
        tile, out = tiles[t], least[t * TILE :]
        for s in range(0, len(centres), 4):
            _distances_to_four(tile, centres, s, block)
            for i in range(TILE):
                out[i] = min(out[i], block[i], block[TILE + i], block[2 * TILE + i], block[3 * TILE + i])
    return least[: len(points)]


@compiled
def _distances_to_four(tile: Array, centres: Array, first: int, out: Array) -> None:
    """Squared distances from a tile to four centres at once; past the end, the last centre is repeated."""
    last = len(centres) - 1
    s, t, u, v = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
    for i in range(4 * TILE):
        out[i] = 0
    for k in range(0, centres.shape[1], 4):
        a, b, c, d = _four(centres[s], k), _four(centres[t], k), _four(centres[u], k), _four(centres[v], k)
        columns = tile[k * TILE :]
        for i in range(TILE):
            x = _across(columns, i)
            out[i] += _gap(x, a)
            out[TILE + i] += _gap(x, b)
            out[2 * TILE + i] += _gap(x, c)
            out[3 * TILE + i] += _gap(x, d)


@compiled
def _four(values: Array, k: int) -> tuple[Any, ...]:
    return values[k], values[k + 1], values[k + 2], values[k + 3]


@compiled
def _across(columns: Array, i: int) -> tuple[Any, ...]:
    return columns[i], columns[TILE + i], columns[2 * TILE + i], columns[3 * TILE + i]


@compiled
def _gap(x: tuple[Any, ...], y: tuple[Any, ...]) -> Any:
    return (x[0] - y[0]) ** 2 + (x[1] - y[1]) ** 2 + (x[2] - y[2]) ** 2 + (x[3] - y[3]) ** 2


@compiled
def _halved(x: Any) -> Any:
    """2^(−x) for x ≥ 0. In float32 a polynomial, since a call to the maths library would not vectorise."""
    if isinstance(x, np.float32):
        x = min(x, np.float32(60))
        whole = np.rint(x)
        fraction = np.float32(0)
        for coefficient in _SERIES:
            fraction = fraction * (whole - x) + np.float32(coefficient)
        return fraction * np.int32((127 - np.int32(whole)) << 23).view(np.float32)
    return np.exp2(-x)
