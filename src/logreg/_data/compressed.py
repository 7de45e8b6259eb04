"""The insides of SciPy's compressed sparse matrices: checking their indices, and leaving out their empty columns."""

from typing import Any

import numpy as np

from .._types import Indices

# Rows have few entries if they have this many times more columns.
_FEW_ENTRIES = 16


def has_few_entries(matrix: Any) -> bool:
    return bool(_FEW_ENTRIES * matrix.nnz < matrix.shape[1])


def own_columns(matrix: Any) -> tuple[Any, Indices]:
    """A CSR matrix with a column for each entry, and the columns that those came from."""
    count = int(matrix.indptr[-1])
    parts = matrix.data[:count], np.arange(count, dtype=matrix.indptr.dtype), matrix.indptr
    return type(matrix)(parts, shape=(matrix.shape[0], count)), matrix.indices[:count]


def check_starts(matrix: Any) -> None:
    """SciPy builds a compressed matrix without this check or the next, and then reads and writes where they point."""
    starts = matrix.indptr
    fits = starts[0] == 0 and starts[-1] <= min(len(matrix.indices), len(matrix.data))
    if not fits or np.count_nonzero(starts[1:] < starts[:-1]):
        raise ValueError("X is a damaged sparse matrix: its indptr must rise from 0 to the number of entries")


def check_indices(matrix: Any, first_row: int = 0) -> None:
    by_column = matrix.format == "csc"
    size = matrix.shape[not by_column] // getattr(matrix, "blocksize", (1, 1))[1]
    indices = matrix.indices[: matrix.indptr[-1]]
    unsigned = indices.view(f"u{indices.itemsize}")  # so that a negative index is a large one
    if len(indices) and np.maximum.reduce(unsigned) >= size:
        at = int(np.argmax(unsigned >= size))
        line, other = ("column", "row") if by_column else ("row", "column")
        raise ValueError(
            f"X is a damaged sparse matrix: {line} {first_row + np.searchsorted(matrix.indptr, at, 'right') - 1} has "
            f"the {other} index {indices[at]}, which is out of range for {size:,} {other}s"
        )
