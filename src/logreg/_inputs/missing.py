"""Missing and infinite values in a matrix: finding them for a message, and filling the gaps."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._data.compressed import check_indices
from .._data.rows import Place
from .._types import Array, Floats, Mask
from .._wording import listed
from .schema import Schema

Found = list[tuple[Place, int, int, float]]


def gaps_error(counts: Iterable[tuple[str, int]], place: Place, row: int, column: str) -> ValueError:
    columns = listed((f"{count:,} in {name}" for name, count in counts), most=30)
    if place.partition is not None:  # the other partitions may not have been read
        return ValueError(
            f"X has missing values (NaN) at {place.row(row)}, {column}: at least {columns}. Fill or drop them, "
            'or fit with missing="drop".'
        )
    return ValueError(
        f"X has missing values (NaN): {columns}. The first is at {place.row(row)}, {column}. Fill or drop them. "
        'A fit can do so: missing="drop" leaves out its incomplete rows, and missing="impute" or "indicator" fills '
        "gaps, at prediction too."
    )


def find_gaps(matrix: Any) -> tuple[Mask, Array]:
    """Which rows have a NaN, and how many each column has."""
    if isinstance(matrix, np.ndarray):
        with np.errstate(all="ignore"):  # a row's sum shows a gap, without a mask as large as X
            suspects = np.flatnonzero(np.isnan(matrix @ np.ones(matrix.shape[1], matrix.dtype)))
        rows, columns = np.nonzero(np.isnan(matrix[suspects]))
        rows = suspects[rows]
    else:
        check_indices(matrix)
        at = np.flatnonzero(np.isnan(matrix.data))
        rows, columns = np.searchsorted(matrix.indptr, at, "right") - 1, matrix.indices[at]
    return np.bincount(rows, minlength=matrix.shape[0]) > 0, np.bincount(columns, minlength=matrix.shape[1])


def find_bad_values(matrix: Any, first_row: int, place: Place) -> tuple[Floats, Found]:
    """The number of NaNs in each column, and the place, row, column and value of the first non-finite one."""
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(~np.isfinite(matrix))
        values = matrix[rows, columns]
    else:
        check_indices(matrix, first_row)
        at = np.flatnonzero(~np.isfinite(matrix.data))
        rows, columns = np.searchsorted(matrix.indptr, at, "right") - 1, matrix.indices[at]
        values = matrix.data[at]
    counts = np.bincount(columns, np.isnan(values), matrix.shape[1]).astype(np.float64)
    return counts, [(place, first_row + int(rows[0]), int(columns[0]), float(values[0]))] if len(rows) else []


def bad_values_error(counts: Floats, found: Found, schema: Schema) -> ValueError:
    if not found:
        return ValueError("X holds values so large that the arithmetic overflows: rescale its columns")
    place, row, column, value = found[0]
    where = f"{place.row(row)}, {schema.describe(column)}"
    if np.isinf(value):
        return ValueError(f"X must be finite, but has an infinity ({value}) at {where}")
    return gaps_error(
        ((schema.describe(int(j)), int(counts[j])) for j in np.flatnonzero(counts)), place, row, schema.describe(column)
    )


def median_of_present(values: Any) -> float:
    """NaN if there are no values."""
    present = values[~np.isnan(values)]
    finite = present[np.isfinite(present)].astype(np.float64, copy=False)  # an infinity is refused later
    return float(np.median(finite, overwrite_input=True)) if len(finite) else 0.0 if len(present) else np.nan


def column_medians(matrix: Any) -> tuple[float, ...]:
    if isinstance(matrix, np.ndarray):
        return tuple(median_of_present(np.array(column, np.float64)) for column in matrix.T)
    check_indices(matrix)
    by_column, medians = matrix.tocsc(), np.zeros(matrix.shape[1])
    by_column.sum_duplicates()
    # A column that is mostly zeros has the median 0.
    for j in np.flatnonzero(2 * np.diff(by_column.indptr) >= matrix.shape[0]):
        stored = by_column.data[by_column.indptr[j] : by_column.indptr[j + 1]]
        medians[j] = median_of_present(np.append(stored, np.zeros(matrix.shape[0] - len(stored))))
    return tuple(medians.tolist())


def filled(matrix: Any, fills: Floats) -> Any:
    """The matrix with its gaps filled: a copy if it has any."""
    dense = isinstance(matrix, np.ndarray)
    gaps = np.isnan(matrix if dense else matrix.data)
    if not gaps.any():
        return matrix
    if dense:
        return np.where(gaps, fills, matrix)
    check_indices(matrix)
    matrix = matrix.astype(np.float64)
    matrix.sum_duplicates()
    matrix.data = np.where(np.isnan(matrix.data), fills[matrix.indices], matrix.data)
    return matrix


def with_flags(whole: Any, gappy: Any, columns: list[int]) -> Any:
    """The filled matrix, in which each of these columns is followed by a 0/1 column for the gaps that it had."""
    flags, after = gappy[:, columns], np.add(columns, 1)
    if isinstance(whole, np.ndarray):
        return np.insert(whole, after, np.isnan(flags), axis=1)
    from scipy import sparse

    flags.sum_duplicates()
    flags.data = np.isnan(flags.data).astype(flags.dtype)
    flags.eliminate_zeros()
    order = np.insert(np.arange(whole.shape[1]), after, whole.shape[1] + np.arange(len(columns)))
    return sparse.hstack([whole, flags], format="csr")[:, order]
