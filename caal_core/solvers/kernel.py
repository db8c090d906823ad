"""Compiled distances and Gaussian kernels between many rows.

Rows come in two layouts. *Points* are an ordinary matrix in C order. *Tiles* hold the same numbers 64 rows at
a time, feature by feature, so that a column of a tile is one vector. Distances are sums of squared
differences, which stay accurate in float32 where the expansion into norms and a product does not.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled

TILE = 64

# 2^r on [-1/2, 1/2] to a relative 1e-7, the highest power first.
_SERIES = (1.546144e-4, 1.340043e-3, 9.618057e-3, 5.550327e-2, 0.2402265, 0.6931472, 1.0)


def kernel_sums(points: Array, centres: Array, weights: Array) -> Array:
    """Σ_s weights[s] · 2^(−‖point − centres[s]‖²) for each point."""
    sums, used = np.zeros(len(points) + TILE), (weights != 0).nonzero()[0]
    add_kernel_sums(as_tiles(points), take(centres, used), weights[used], sums)
    return sums[: len(points)]


@compiled
def take(points: Array, rows: Array) -> Array:
    """points[rows], which Numba's own indexing copies several times more slowly."""
    taken = np.empty((len(rows), points.shape[1]), points.dtype)
    for i in range(len(rows)):
        for k in range(points.shape[1]):
            taken[i, k] = points[rows[i], k]
    return taken


@compiled
def as_tiles(points: Array) -> Array:
    """The points, by tile, feature and row. The last tile is padded with zeros."""
    tiles = np.zeros((-(-len(points) // TILE), points.shape[1], TILE), points.dtype)
    for t in range(len(tiles)):
        for k in range(points.shape[1]):
            for i in range(min(TILE, len(points) - t * TILE)):
                tiles[t, k, i] = points[np.uintp(t * TILE + i), k]
    return tiles


def _distances_to(count: int) -> Any:
    """`f(tiles, t, centres, first, out)`: squared distances from tile t to `count` centres, end to end.

    Past the last centre, that one is repeated. The sums are written as LLVM vectors so that they stay in
    registers, which is quicker than what Numba makes of a loop.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tiles, centres, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 4)
        )
        n, width = cgutils.unpack_tuple(builder, centres.shape)
        column, fast = ir.VectorType(context.get_data_type(signature.args[0].dtype), TILE), ["fast"]
        rows = [builder.add(arguments[3], n.type(c)) for c in range(count)]
        rows = [builder.select(builder.icmp_signed("<", r, n), r, builder.sub(n, n.type(1))) for r in rows]
        sums = [cgutils.alloca_once_value(builder, column(None)) for _ in rows]

        def at(array: Any, row: Any, k: Any, kind: Any) -> Any:
            start = builder.bitcast(array.data, kind.as_pointer())
            return builder.gep(start, [builder.add(builder.mul(row, width), k)])

        with cgutils.for_range(builder, width) as loop:
            x = builder.load(at(tiles, arguments[1], loop.index, column), align=1)
            for row, total in zip(rows, sums, strict=True):
                z = builder.load(at(centres, row, loop.index, column.element))
                z = builder.insert_element(column(None), z, n.type(0))
                z = builder.shuffle_vector(z, z, ir.VectorType(ir.IntType(32), TILE)(None))  # in every lane
                gap = builder.fsub(x, z)
                square = builder.fmul(gap, gap, flags=fast)
                builder.store(builder.fadd(builder.load(total), square, flags=fast), total)
        for c, total in enumerate(sums):
            builder.store(builder.load(total), at(out, n.type(0), n.type(c), column), align=1)

    @intrinsic
    def distances(_: Any, tiles: Any, t: Any, centres: Any, first: Any, out: Any) -> Any:
        alike = all(each.layout == "C" and each.dtype == tiles.dtype for each in (tiles, centres, out))
        return (types.void(tiles, types.intp, centres, types.intp, out), generate) if alike else None

    return distances


_distances_to_one, _distances_to_four = _distances_to(1), _distances_to(4)


@compiled
def add_kernel_sums(tiles: Array, centres: Array, weights: Array, sums: Array) -> None:
    """Add the kernel sums of the tiles' rows, padding included, to `sums`."""
    block, padded = np.empty(4 * TILE, tiles.dtype), np.zeros(len(weights) + 3, tiles.dtype)
    for s in range(len(weights)):
        padded[s] = weights[s]
    for t in range(len(tiles)):
        out = sums[t * TILE :]
        for s in range(0, len(centres), 4):
            _distances_to_four(tiles, t, centres, s, block)
            a, b, c, d = padded[s], padded[s + 1], padded[s + 2], padded[s + 3]
            for i in range(4 * TILE):
                block[i] = _halved(block[i])
            for i in range(TILE):
                out[i] += (
                    a * block[i] + b * block[TILE + i] + c * block[2 * TILE + i] + d * block[3 * TILE + i]
                )


@compiled
def kernel_row(tiles: Array, centres: Array, s: int, row: Array) -> None:
    """row[i] = 2^(−‖row_i − centres[s]‖²)."""
    for t in range(len(tiles)):
        _distances_to_one(tiles, t, centres, s, row[t * TILE :])
    for i in range(len(row)):
        row[i] = _halved(row[i])


@compiled
def nearest_distances(points: Array, centres: Array) -> Array:
    """The squared distance from each point to its nearest centre."""
    tiles = as_tiles(points)
    block = np.empty(4 * TILE, tiles.dtype)
    least = np.full(len(tiles) * TILE, np.finfo(tiles.dtype).max, tiles.dtype)
    for t in range(len(tiles)):
        out = least[t * TILE :]
        for s in range(0, len(centres), 4):
            _distances_to_four(tiles, t, centres, s, block)
            for i in range(TILE):
                out[i] = min(out[i], block[i], block[TILE + i], block[2 * TILE + i], block[3 * TILE + i])
    return least[: len(points)]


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
