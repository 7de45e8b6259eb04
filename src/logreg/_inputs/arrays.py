"""Checks on matrices and numbers. None of them scans X: bad values show in the first pass."""

import math
import numbers
import sys
from typing import Any

import numpy as np

from .._data.compressed import check_indices, check_starts
from .._types import Array, Floats


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def is_lazy(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def as_numbers(value: Any, name: str) -> Array:
    """A real array, without a copy if it is one already. Missing values become NaN."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(np.float64), np.nan)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} is ragged: its rows must all have the same length") from None
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind not in "OUST":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array of numbers, not {type(value).__name__}")
    cells = np.asarray(value, dtype=object)
    converted = np.empty(cells.shape)
    for index, cell in np.ndenumerate(cells):
        if isinstance(cell, str | bytes) or not (is_missing(cell) or hasattr(cell, "__float__")):
            place = ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False))
            advice = "; pass a data frame to have text columns encoded" if name == "X" else ""
            raise TypeError(f"{name} must hold numbers, but has {cell!r} at {place}{advice}")
        converted[index] = np.nan if is_missing(cell) else cell
    return converted


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (value != value) is True or (value != value) is np.True_


def as_matrix(X: Any, n_columns: int | None = None) -> Any:
    """A 2-D array or CSR matrix. A vector is one column, or one row if it has `n_columns` > 1 entries."""
    sparse = type(X) is not np.ndarray and is_sparse(X)
    if not sparse:
        X = as_numbers(X, "X")
    if X.ndim != 2:
        if X.ndim > 2 or (X.ndim == 0 and n_columns != 1):
            raise ValueError(f"X must be a table of rows and columns, but has {X.ndim} dimensions")
        X = X.reshape((1, -1) if n_columns != 1 and X.shape == (n_columns,) else (-1, 1))
    if not sparse:
        return X.astype(np.float64) if X.itemsize > 8 else X
    if X.dtype.kind not in "fiub":
        raise TypeError(f"X must hold real numbers, not {X.dtype}")
    if hasattr(X, "indptr"):
        check_starts(X)
        if X.format != "csr" or X.dtype.kind == "b":  # SciPy's conversions trust the indices
            check_indices(X)
    if X.dtype.kind == "b":  # True twice over is True
        X = X.tocsr(copy=True)
        X.sum_duplicates()
    elif X.format != "csr":  # small integers would overflow as duplicates are summed
        X = (X if X.dtype.kind == "f" or X.format == "csc" else X.astype(np.float64)).tocsr()
    # A new object, so that nothing SciPy caches or reorders touches the caller's.
    data = X.data if X.dtype in (np.float64, np.float32) else X.data.astype(np.float64)
    return sys.modules["scipy.sparse"].csr_array((data, X.indices, X.indptr), shape=X.shape)


def as_theta(theta: Any, name: str = "theta") -> Floats:
    """θ as k × (n+1)."""
    array = np.asarray(as_numbers(theta, name), np.float64)
    if array.ndim == 1 or (array.ndim == 2 and 1 in array.shape):
        array = array.reshape(1, -1)
    if array.ndim != 2 or len(array) == 2 or not array.size:
        raise ValueError(f"{name} must be a vector, or K x (n+1) for K > 2 classes, but has shape {np.shape(theta)}")
    return array


def check_finite_theta(theta: Floats, name: str = "theta") -> None:
    if not np.isfinite(theta).all():
        position = int(np.argmin(np.isfinite(theta).all(axis=0)))
        raise ValueError(f"{name} must be finite, but has NaN or infinity at position {position}")


def width_error(X: Any, n_columns: int, owner: str) -> ValueError:
    message = (
        f"X has {X.shape[1]:,} columns, but {owner} has {n_columns + 1:,} entries: "
        f"the intercept and one for each of {n_columns:,} columns"
    )
    if X.shape[1] == 1:
        message += f". A vector is read as one column unless it has exactly {n_columns:,} entries"
    if X.shape[1] == n_columns + 1 and X.shape[0]:
        top = X[:100] if isinstance(X, np.ndarray) else X[:100].toarray()
        if (top == 1).all(axis=0).any():
            message += ". X seems to hold a column of ones: leave it out, as the intercept is added for you"
    return ValueError(message)


def check_number(value: Any, name: str, *, positive: bool = False) -> float:
    if type(value) is not float and (not isinstance(value, numbers.Real) or isinstance(value, bool)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf or (positive and value == 0):
        rule = "positive" if positive else "zero or positive (non-negative)"
        raise ValueError(f"{name} must be finite and {rule}, not {value!r}")
    return float(value)


def check_count(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int and (not isinstance(value, numbers.Integral) or isinstance(value, bool)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value!r}")
    return int(value)


def check_choice(value: Any, name: str, *choices: Any) -> None:
    if not isinstance(value, str | int | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
