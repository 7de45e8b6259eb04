"""The two layouts of a lasso's working set of columns, and the state of a fit on one.

θ is flat here: entry e is column e % width of score e // width.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._types import Array, Floats, Indices, Mask
from .jit import for_storage, formula, kernel, unsigned
from .lanes import DOUBLES, doubles, store

# So many rows stay in the cache while they are turned into columns.
_TURNED_ROWS = 16


class DenseColumns(NamedTuple):
    values: Floats
    """Columns × rows, and perhaps some more that are never read."""


class SparseColumns(NamedTuple):
    values: Floats
    rows: Array
    starts: Array


Columns: TypeAlias = DenseColumns | SparseColumns


class Fit(NamedTuple):
    theta: Floats
    slope: Floats
    """Of the loss and the ridge. It is up to date where it is `watched`."""
    watched: Mask
    l1: Floats
    l2: Floats
    residuals: Floats
    fitted: Floats
    """With one score its variances, and with more their probabilities."""
    weight: Floats
    total_weight: float
    chosen: Indices
    """Room for a list of columns."""

    @staticmethod
    def of(k: int, width: int, weight: Floats) -> "Fit":
        each = np.empty(k * width), np.full(k * width, np.inf), np.ones(k * width, bool)
        by_row = np.empty((k, len(weight))), np.empty((k, len(weight))), weight
        return Fit(*each, np.empty(width), np.empty(width), *by_row, float(weight.sum()), np.empty(width, np.intp))


def add_columns(Z: Columns, chosen: Indices, factors: Floats, total: Floats) -> None:
    """total += Σ factors[j]·column j, over the chosen."""
    raise NotImplementedError("compiled code only")


def column_dots(Z: Columns, chosen: Indices, vector: Floats, dots: Floats) -> None:
    """dots[j] = column j · vector, for the chosen. The last goes first, as `add_columns` has left it in the cache."""
    raise NotImplementedError("compiled code only")


def take_step(Z: Columns, fit: Fit, memory: Any, rate: float, needed: float, step: Floats) -> float:
    """Fill in the step and give its decrement, or −1 if there is none.

    The last step shrank the error by `rate`, and it must yet shrink by `needed`.
    """
    raise NotImplementedError("compiled code only")


# Memory serves four columns at once faster than one after another. Past the last, that one is read again.


@formula
def _four(Z: DenseColumns, chosen: Indices, at: int) -> tuple[Floats, Floats, Floats, Floats]:
    b, c, d = min(at + 1, len(chosen) - 1), min(at + 2, len(chosen) - 1), min(at + 3, len(chosen) - 1)
    return Z.values[chosen[at]], Z.values[chosen[b]], Z.values[chosen[c]], Z.values[chosen[d]]


@for_storage(add_columns, DenseColumns)
def _add_dense(Z: DenseColumns, chosen: Indices, factors: Floats, total: Floats) -> None:
    for at in range(0, len(chosen), 4):
        (a, b, c, d), left = _four(Z, chosen, at), len(chosen) - at
        of_a, of_b = factors[chosen[at]], factors[chosen[at + 1]] if left > 1 else 0.0
        of_c, of_d = factors[chosen[at + 2]] if left > 2 else 0.0, factors[chosen[at + 3]] if left > 3 else 0.0
        for i in range(unsigned(len(total))):
            total[i] += of_a * a[i] + of_b * b[i] + of_c * c[i] + of_d * d[i]


@for_storage(column_dots, DenseColumns)
def _dense_dots(Z: DenseColumns, chosen: Indices, vector: Floats, dots: Floats) -> None:
    for at in range((len(chosen) - 1) // 4 * 4, -1, -4):
        (a, b, c, d), dot_a, dot_b, dot_c, dot_d = _four(Z, chosen, at), 0.0, 0.0, 0.0, 0.0
        for i in range(unsigned(len(vector))):
            x = vector[i]
            dot_a, dot_b, dot_c, dot_d = dot_a + a[i] * x, dot_b + b[i] * x, dot_c + c[i] * x, dot_d + d[i] * x
        for r in range(min(4, len(chosen) - at)):
            dots[chosen[at + r]] = (dot_a, dot_b, dot_c, dot_d)[r]


@for_storage(add_columns, SparseColumns)
def _add_sparse(Z: SparseColumns, chosen: Indices, factors: Floats, total: Floats) -> None:
    for j in chosen:
        factor = factors[j]
        for at in range(Z.starts[j], Z.starts[j + 1]):
            total[Z.rows[at]] += factor * Z.values[at]


@for_storage(column_dots, SparseColumns)
def _sparse_dots(Z: SparseColumns, chosen: Indices, vector: Floats, dots: Floats) -> None:
    for j in chosen:
        total = 0.0
        for at in range(Z.starts[j], Z.starts[j + 1]):
            total += Z.values[at] * vector[Z.rows[at]]
        dots[j] = total


@kernel
def gather_columns(
    values: Array,
    steps: tuple[int, int],
    picked: Indices,
    centre: Floats,
    inverse: Floats,
    rows: tuple[int, int],
    out: Floats,
) -> None:
    """Standardise these rows of the picked columns. Entry (i, j) is values[i·steps[0] + j·steps[1]]."""
    length = _TURNED_ROWS if steps[0] > 1 else rows[1]
    for top in range(rows[0], rows[1], length):
        for j in range(len(picked)):
            source, line, middle, factor = values[picked[j] * steps[1] :], out[j], centre[j], inverse[j]
            for i in range(unsigned(top), unsigned(min(top + length, rows[1]))):
                line[i] = (source[i * unsigned(steps[0])] - middle) * factor


# For a stack of residuals, k to a strength, these fill in each standard column's steepest slope at each strength.


@kernel
def dense_peaks(products: Floats, sums: Floats, centre: Floats, inverse: Floats, first: int, peaks: Floats) -> None:
    for line in range(len(products)):
        own, raw = peaks[line * len(peaks) // len(products), first:], products[line]
        for j in range(len(raw)):
            own[j] = max(own[j], abs(raw[j] - sums[line] * centre[j]) * inverse[j])


@kernel
def sparse_peaks(
    values: Floats,
    rows: Array,
    starts: Array,
    first: int,
    stride: int,
    residuals: Floats,
    sums: Floats,
    centre: Floats,
    inverse: Floats,
    floors: Floats,
    peaks: Floats,
) -> None:
    """The residuals are rows × lines. A column is passed over if its rows' largest ones could not reach its floor."""
    largest, slopes, k = np.zeros(len(residuals)), np.empty(len(sums) + DOUBLES), len(sums) // len(peaks)
    imbalance, flat = 0.0, residuals.reshape(-1)
    for line in range(len(sums)):
        imbalance = max(imbalance, abs(sums[line]))
    for i in range(len(residuals)):
        for line in range(len(sums)):
            largest[i] = max(largest[i], abs(residuals[i, line]))
    for j in range(first, len(centre), stride):
        bound = imbalance * abs(centre[j])
        for at in range(starts[j], starts[j + 1]):
            bound += abs(values[at]) * largest[rows[at]]
        if bound * inverse[j] > floors[j]:
            for line in range(0, len(sums), DOUBLES):
                total = doubles(sums, line, len(sums) - line) * -centre[j]
                for at in range(starts[j], starts[j + 1]):
                    total = total + doubles(flat, rows[at] * len(sums) + line, len(sums) - line) * values[at]
                store(slopes, line, total)
            for strength in range(len(peaks)):
                peak = 0.0
                for c in range(k):
                    peak = max(peak, abs(slopes[strength * k + c]))
                peaks[strength, j + 1] = peak * inverse[j]
