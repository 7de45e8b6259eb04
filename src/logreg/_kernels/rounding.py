"""Loops that round a dense block to whole numbers, in its own layout."""

import numpy as np

from .._types import Array, Floats
from .jit import for_storage, kernel
from .storage import ColumnMajor, RowMajor, Storage


def _widen(X: Storage, n_rows: int, least: Floats, most: Floats) -> None:
    raise NotImplementedError("compiled code only")


def _round(X: Storage, n_rows: int, centre: Floats, inverse: Floats, out: Array, stride: int) -> None:
    raise NotImplementedError("compiled code only")


@for_storage(_widen, RowMajor)
def _widen_by_row(X: RowMajor, n_rows: int, least: Floats, most: Floats) -> None:
    for i in range(0, n_rows, 2):
        a, b = X.values[i * X.stride :], X.values[min(i + 1, n_rows - 1) * X.stride :]
        for j in range(len(least)):
            least[j], most[j] = min(least[j], a[j], b[j]), max(most[j], a[j], b[j])


@for_storage(_widen, ColumnMajor)
def _widen_by_column(X: ColumnMajor, n_rows: int, least: Floats, most: Floats) -> None:
    for j in range(len(least)):
        column, low, high = X.values[j * X.stride :], least[j], most[j]
        for i in range(n_rows):
            low, high = min(low, column[i]), max(high, column[i])
        least[j], most[j] = low, high


@for_storage(_round, RowMajor)
def _round_by_row(X: RowMajor, n_rows: int, centre: Floats, inverse: Floats, out: Array, stride: int) -> None:
    for i in range(n_rows):
        row, own = X.values[i * X.stride :], out[i * stride :]
        for j in range(len(centre)):
            own[j] = np.int32(np.rint((row[j] - centre[j]) * inverse[j]))


@for_storage(_round, ColumnMajor)
def _round_by_column(X: ColumnMajor, n_rows: int, centre: Floats, inverse: Floats, out: Array, stride: int) -> None:
    for j in range(len(centre)):
        column, own, middle, factor = X.values[j * X.stride :], out[j * stride :], centre[j], inverse[j]
        for i in range(n_rows):
            own[i] = np.int32(np.rint((column[i] - middle) * factor))


@kernel
def widen(X: Storage, n_rows: int, least: Floats, most: Floats) -> None:
    """Stretch each column's range to hold its values."""
    _widen(X, n_rows, least, most)


@kernel
def round_entries(X: Storage, n_rows: int, centre: Floats, inverse: Floats, out: Array, stride: int) -> None:
    """The whole numbers nearest (x − centre)·inverse."""
    _round(X, n_rows, centre, inverse, out, stride)
