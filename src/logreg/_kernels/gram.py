"""The Gram matrix of a dense block's standardised rows, a *tile* of them at a time.

A tile is flat: entry (i, j) is at i·steps[0] + j·steps[1]. Each row has a leading one, is multiplied by the root of its
weight, and is padded with zeros.
"""

from typing import TypeAlias

import numpy as np

from .._types import Array, Floats, Indices
from .jit import for_storage, inner_loop, kernel, unsigned
from .lanes import DOUBLES, REGISTER_BYTES, doubles, load, store
from .storage import ColumnMajor, RowMajor, Storage, prefetch_row

# Scattered rows are fetched this many ahead of their use.
_AHEAD = 8
# Rows are padded to a multiple of this: whole vectors in either precision, and whole blocks of `_add_products`.
PADDING = 16
# The sums of this many tiles are gathered in their own precision. More would lose digits.
_TILES_A_SUM = 8

Steps: TypeAlias = tuple[int, int]


def _fill(X: Storage, rows: Indices, roots: Floats, centre: Floats, inverse: Floats, tile: Array, steps: Steps) -> None:
    raise NotImplementedError("compiled code only")


@for_storage(_fill, RowMajor)
def _fill_by_row(
    X: RowMajor, rows: Indices, roots: Floats, centre: Floats, inverse: Floats, tile: Array, steps: Steps
) -> None:
    """The tile is by row too. A row's last vector may spill zeros into the next, so it needs a spare row."""
    n, whole = len(centre), len(centre) // DOUBLES * DOUBLES
    last_centre, last_inverse = doubles(centre, whole, n - whole), doubles(inverse, whole, n - whole)
    for i in range(len(rows)):
        start, to, root = rows[i] * X.stride, i * steps[0] + 1, roots[i]
        prefetch_row(X, rows[min(i + _AHEAD, len(rows) - 1)], n)
        tile[unsigned(to - 1)] = root
        for j in range(0, whole, DOUBLES):
            store(tile, to + j, (doubles(X.values, start + j, DOUBLES) - load(centre, j)) * load(inverse, j) * root)
        store(tile, to + whole, (doubles(X.values, start + whole, n - whole) - last_centre) * last_inverse * root)


@for_storage(_fill, ColumnMajor)
def _fill_by_column(
    X: ColumnMajor, rows: Indices, roots: Floats, centre: Floats, inverse: Floats, tile: Array, steps: Steps
) -> None:
    for i in range(len(rows)):
        tile[unsigned(i * steps[0])] = roots[i]
    for j in range(len(centre)):
        start, to, middle, factor = j * X.stride, (j + 1) * steps[1], centre[j], inverse[j]
        for i in range(len(rows)):
            tile[unsigned(to + i * steps[0])] = (X.values[unsigned(start + rows[i])] - middle) * factor * roots[i]


@inner_loop
def _add_products(tile: Array, n_rows: int, width: int, used: int, sums: Array) -> None:
    """Add tileᵀ·tile to the lower triangle of `sums`, and to some entries above it. Eight sums fill the pipeline."""
    for b in range(0, used, REGISTER_BYTES // tile.itemsize):
        for a in range(b // 8 * 8, used, 8):
            at = a * width + b
            s0, s1, s2 = load(sums, at), load(sums, at + width), load(sums, at + 2 * width)
            s3, s4, s5 = load(sums, at + 3 * width), load(sums, at + 4 * width), load(sums, at + 5 * width)
            s6, s7 = load(sums, at + 6 * width), load(sums, at + 7 * width)
            for i in range(n_rows):
                x, f = load(tile, i * width + b), tile[unsigned(i * width + a) :]
                s0, s1, s2, s3 = s0 + x * f[0], s1 + x * f[1], s2 + x * f[2], s3 + x * f[3]
                s4, s5, s6, s7 = s4 + x * f[4], s5 + x * f[5], s6 + x * f[6], s7 + x * f[7]
            for r, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(sums, at + r * width, total)


@kernel
def fill_tile(
    X: Storage, rows: Indices, roots: Floats, centre: Floats, inverse: Floats, tile: Array, steps: Steps
) -> None:
    _fill(X, rows, roots, centre, inverse, tile, steps)


@kernel
def narrow_gram(
    X: Storage, rows: Indices, roots: Floats, centre: Floats, inverse: Floats, space: Array, width: int
) -> Floats:
    """`space` is zeros of the precision wanted: width² for one tile's products, and the rest for the tile."""
    used, sums, tile = len(centre) + 1, space[: width * width], space[width * width :]
    gram, length = np.zeros((used, used)), len(tile) // width - 1
    for top in range(0, len(rows), length):
        own = rows[top : top + length]
        _fill(X, own, roots[top:], centre, inverse, tile, (width, 1))
        _add_products(tile, len(own), width, used, sums)
        if (top // length + 1) % _TILES_A_SUM == 0 or top + length >= len(rows):
            for a in range(used):
                for b in range(a + 1):
                    gram[a, b] += sums[unsigned(a * width + b)]
            sums[:] = 0.0
    for a in range(used):
        for b in range(a):
            gram[b, a] = gram[a, b]
    return gram
