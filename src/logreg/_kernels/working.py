"""The two layouts of a lasso's working set of columns, and the state of a fit on one.

θ is flat here: entry e is column e % width of score e // width.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._types import Array, Floats, Mask
from .jit import for_storage, kernel, unsigned


class DenseColumns(NamedTuple):
    values: Floats
    """Columns × rows."""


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

    @staticmethod
    def of(k: int, width: int, weight: Floats) -> "Fit":
        each = np.empty(k * width), np.full(k * width, np.inf), np.ones(k * width, bool)
        by_row = np.empty((k, len(weight))), np.empty((k, len(weight))), weight
        return Fit(*each, np.empty(width), np.empty(width), *by_row, float(weight.sum()))


def add_column(Z: Columns, j: int, factor: float, total: Floats) -> None:
    raise NotImplementedError("compiled code only")


def column_dot(Z: Columns, j: int, vector: Floats) -> float:
    raise NotImplementedError("compiled code only")


def take_step(Z: Columns, fit: Fit, memory: Any, rate: float, needed: float, step: Floats) -> float:
    """Fill in the step and give its decrement, or −1 if there is none.

    The last step shrank the error by `rate`, and it must yet shrink by `needed`.
    """
    raise NotImplementedError("compiled code only")


@for_storage(add_column, DenseColumns)
def _add_dense(Z: DenseColumns, j: int, factor: float, total: Floats) -> None:
    for i in range(unsigned(len(total))):
        total[i] += factor * Z.values[unsigned(j), i]


@for_storage(column_dot, DenseColumns)
def _dense_dot(Z: DenseColumns, j: int, vector: Floats) -> float:
    total = 0.0
    for i in range(unsigned(len(vector))):
        total += Z.values[unsigned(j), i] * vector[i]
    return total


@for_storage(add_column, SparseColumns)
def _add_sparse(Z: SparseColumns, j: int, factor: float, total: Floats) -> None:
    for at in range(Z.starts[j], Z.starts[j + 1]):
        total[Z.rows[at]] += factor * Z.values[at]


@for_storage(column_dot, SparseColumns)
def _sparse_dot(Z: SparseColumns, j: int, vector: Floats) -> float:
    total = 0.0
    for at in range(Z.starts[j], Z.starts[j + 1]):
        total += Z.values[at] * vector[Z.rows[at]]
    return total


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
    largest, slopes, k = np.zeros(len(residuals)), np.empty(len(sums)), len(sums) // len(peaks)
    imbalance = 0.0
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
            for line in range(len(sums)):
                slopes[line] = -sums[line] * centre[j]
            for at in range(starts[j], starts[j + 1]):
                value, own = values[at], residuals[rows[at]]
                for line in range(len(sums)):
                    slopes[line] += value * own[line]
            for strength in range(len(peaks)):
                peak = 0.0
                for c in range(k):
                    peak = max(peak, abs(slopes[strength * k + c]))
                peaks[strength, j + 1] = peak * inverse[j]
