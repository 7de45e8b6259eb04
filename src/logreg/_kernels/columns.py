"""Loops that read X about its centre: moments, row norms, and a sparse Gram matrix."""

import numpy as np

from .._types import Floats
from .jit import for_storage, kernel, unsigned
from .storage import ColumnMajor, Csr, RowMajor, Storage


def _add_moments(X: Storage, weights: Floats, centre: Floats, sums: Floats) -> None:
    """Σw·(x − centre) and Σw·(x − centre)², 2 × n; if sparse, those and Σw over stored entries, n × 3."""
    raise NotImplementedError("compiled code only")


def _add_norms(X: Storage, centre: Floats, inverse: Floats, norms: Floats) -> None:
    """Over stored entries: Σ((x − centre)·inverse)² for each row."""
    raise NotImplementedError("compiled code only")


@for_storage(_add_moments, RowMajor)
def _row_major_moments(X: RowMajor, weights: Floats, centre: Floats, sums: Floats) -> None:
    first, second = sums[0], sums[1]
    for i in range(0, len(weights), 2):  # two rows share the loads and stores of the sums
        other = min(i + 1, len(weights) - 1)
        a, b = X.values[i * X.stride :], X.values[other * X.stride :]
        weight_a, weight_b = weights[i], weights[other] * (other > i)
        for j in range(len(centre)):
            gap_a, gap_b = a[j] - centre[j], b[j] - centre[j]
            first[j] += weight_a * gap_a + weight_b * gap_b
            second[j] += weight_a * gap_a * gap_a + weight_b * gap_b * gap_b


@for_storage(_add_moments, ColumnMajor)
def _column_major_moments(X: ColumnMajor, weights: Floats, centre: Floats, sums: Floats) -> None:
    for j in range(len(centre)):
        start, first, second = unsigned(j * X.stride), 0.0, 0.0
        for i in range(unsigned(len(weights))):
            gap = X.values[start + i] - centre[j]
            first += weights[i] * gap
            second += weights[i] * gap * gap
        sums[0, j], sums[1, j] = first, second


@for_storage(_add_moments, Csr)
def _sparse_moments(X: Csr, weights: Floats, centre: Floats, sums: Floats) -> None:
    for i in range(len(weights)):
        weight = weights[i]
        for at in range(X.starts[i], X.starts[i + 1]):
            j = X.columns[at]
            gap = X.values[at] - centre[j]
            sums[j, 0] += weight * gap
            sums[j, 1] += weight * gap * gap
            sums[j, 2] += weight


@for_storage(_add_norms, RowMajor)
def _row_major_norms(X: RowMajor, centre: Floats, inverse: Floats, norms: Floats) -> None:
    for i in range(len(norms)):
        start, norm = unsigned(i * X.stride), 0.0
        for j in range(unsigned(len(centre))):
            norm += ((X.values[start + j] - centre[j]) * inverse[j]) ** 2
        norms[i] += norm


@for_storage(_add_norms, ColumnMajor)
def _column_major_norms(X: ColumnMajor, centre: Floats, inverse: Floats, norms: Floats) -> None:
    for j in range(len(centre)):
        start, middle, factor = unsigned(j * X.stride), centre[j], inverse[j]
        for i in range(unsigned(len(norms))):
            norms[i] += ((X.values[start + i] - middle) * factor) ** 2


@for_storage(_add_norms, Csr)
def _sparse_norms(X: Csr, centre: Floats, inverse: Floats, norms: Floats) -> None:
    for i in range(len(norms)):
        norm = 0.0
        for at in range(X.starts[i], X.starts[i + 1]):
            j = X.columns[at]
            norm += ((X.values[at] - centre[j]) * inverse[j]) ** 2
        norms[i] += norm


@kernel
def add_moments(X: Storage, weights: Floats, centre: Floats, sums: Floats) -> None:
    _add_moments(X, weights, centre, sums)


@kernel
def add_norms(X: Storage, centre: Floats, inverse: Floats, norms: Floats) -> None:
    _add_norms(X, centre, inverse, norms)


@kernel
def sparse_gram(X: Csr, weights: Floats, shift: Floats, half: Floats) -> None:
    """Add to `half` so that half + halfᵀ is the weighted Gram matrix of (1, stored entries − shift)."""
    for i in range(len(weights)):
        first, stop = X.starts[i], X.starts[i + 1]
        half[0, 0] += 0.5 * weights[i]
        for a in range(first, stop):
            column = X.columns[a]
            value = X.values[a] - shift[column]
            weighted = weights[i] * value
            line = unsigned(column + 1)
            half[line, 0] += weighted
            half[line, line] += 0.5 * weighted * value
            for b in range(unsigned(a + 1), unsigned(stop)):
                other = X.columns[b]
                half[line, unsigned(other + 1)] += weighted * (X.values[b] - shift[other])


@kernel
def inspect_indices(X: Csr, n_columns: int) -> tuple[bool, bool]:
    """Whether all are in range, and whether they ascend within each row."""
    largest, falls = unsigned(0), 0
    for at in range(unsigned(1), unsigned(X.starts[-1])):
        largest = max(largest, unsigned(X.columns[at]))
        falls += X.columns[at] <= X.columns[at - unsigned(1)]
    for i in range(len(X.starts) - 1):  # a row may start lower than the one before ended
        at = unsigned(X.starts[i])
        if at < X.starts[i + 1]:
            largest = max(largest, unsigned(X.columns[at]))
            falls -= at > 0 and X.columns[at] <= X.columns[at - unsigned(1)]
    return largest < n_columns, falls == 0


@kernel
def has_duplicates(X: Csr, n_columns: int) -> bool:
    last_row = np.full(n_columns, -1, np.int32)
    repeats = 0
    for i in range(len(X.starts) - 1):
        for at in range(X.starts[i], X.starts[i + 1]):
            repeats += last_row[X.columns[at]] == i
            last_row[X.columns[at]] = i
    return repeats > 0
