"""The one reader of anything that has a value a row: a column of X, y, weights, offsets, clusters or strata.

Gaps, masks and declared orders mean the same whether they come from NumPy, pandas, Polars or Arrow.
"""

import math
import numbers
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from .._data.rows import Place
from .._types import Array, Floats, Indices, Mask
from . import frames
from .arrays import is_missing


class Coded:
    """A column of levels. A code is a position in `values`, or −1 for a gap.

    It is `declared` if the user made it categorical, and then `values` are in the levels' order. It is
    `ordered` if that order is said to be a ranking.
    """

    def __init__(self, values: list[Any], codes: Array, declared: bool = False, ordered: bool = False) -> None:
        self.values, self.codes, self.declared, self.ordered = values, codes, declared, ordered

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.values, self.codes[rows], self.declared, self.ordered)

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def first_row_of(self, positions: list[int]) -> int | None:
        """The first row that holds one of these values. Unused values, as of a categorical, are no fault."""
        if not positions:
            return None
        held = np.isin(self.codes, positions)
        return int(held.argmax()) if held.any() else None


Column: TypeAlias = Array | Coded


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | Decimal)


def is_single_number(value: Any) -> bool:
    return is_number(value) or getattr(value, "ndim", None) == 0


def read_column(value: Any, name: str, exact: bool = False) -> Column:
    """Numbers and dates as an array, with NaN or NaT for a gap; anything else as levels.

    With `exact`, as for labels, whole numbers that would have to become floats become levels.
    """
    if type(value) is np.ndarray:
        return _from_array(value, name, exact)
    if isinstance(value, Coded):
        return value
    if frames.is_frame(value):
        _check_shape(value.shape, name)
        value = value[frames.keys_of(value)[0]]
    library = frames.library_of(value)
    if library == "pyarrow":
        return _from_arrow(value, name, exact)
    if library == "polars":
        return _from_polars(value, name, exact)
    if library:
        value = value.to_flat_index() if hasattr(value, "to_flat_index") else value
        return _from_pandas(value if hasattr(value, "iloc") else sys.modules["pandas"].Series(value), name, exact)
    try:
        array = np.asanyarray(value)
    except ValueError:
        raise ValueError(f"{name} is ragged: it must have one value for each row") from None
    if array.dtype.kind in "US" and isinstance(value, list | tuple):
        array = np.array(value, object)  # or NumPy would turn a NaN among words into the word "nan"
    return _from_array(array, name, exact)


def _check_shape(shape: Sequence[int], name: str) -> None:
    """A column of shape (m, 1) counts, and must never broadcast."""
    if len(shape) > 2 or math.prod(shape[1:]) != 1:
        advice = ""
        if name == "y" and len(shape) < 3:
            advice = ". For one 0/1 column a class, pass y.argmax(axis=1)"
            if shape[-1] == 2:
                advice += (
                    ". For two columns of events and non-events, as in R's cbind, pass the proportions "
                    "events / trials as y, with sample_weight=trials"
                )
        raise ValueError(f"{name} must have one value for each row, but has shape {shape}{advice}")


def _from_array(array: Array, name: str, exact: bool) -> Column:
    if array.ndim != 1 or type(array) is not np.ndarray:
        _check_shape(array.shape, name)
        mask = getattr(array, "mask", False)
        array = np.asarray(array).reshape(-1)
        if np.any(mask):
            return _masked(_from_array(array, name, exact), np.ravel(mask), exact)
    if array.dtype.kind in "OT":
        return _from_cells(array.tolist(), name)
    return coded(array) if array.dtype.kind in "US" else array


def _from_cells(cells: list[Any], name: str) -> Coded:
    try:
        position = {value: index for index, value in enumerate(v for v in dict.fromkeys(cells) if not is_missing(v))}
    except TypeError:
        raise _nested_error(name) from None
    return Coded(_plain(position), np.array([position.get(cell, -1) for cell in cells], np.intp))


def _plain(values: Iterable[Any]) -> list[Any]:
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _masked(column: Column, gaps: Mask, exact: bool) -> Column:
    if not gaps.any():
        return column
    if isinstance(column, Coded) or column.dtype.kind not in ("f" if exact else "fiu"):
        whole = coded(column)
        return Coded(whole.values, np.where(gaps, -1, whole.codes), whole.declared)
    return np.where(gaps, np.nan, column)


def _nested_error(name: str) -> TypeError:
    return TypeError(f"{name} holds lists or other objects: drop it, or turn it into numbers or levels")


def _declared(levels: list[Any], codes: Array, ordered: bool, keeps_order: bool = False) -> Coded:
    """A categorical whose storage has no order of its own is sorted."""
    distinct = [level for level in dict.fromkeys(levels) if not is_missing(level)]
    if not (ordered or keeps_order):
        distinct.sort()
    if distinct != levels:
        position = {level: index for index, level in enumerate(distinct)}
        codes = np.array([*(position.get(level, -1) for level in levels), -1])[codes]
    # Such as the intervals of pandas.cut: a saved model must be able to hold them.
    plain = [v if isinstance(v, str | int | float) and v not in (np.inf, -np.inf) else str(v) for v in distinct]
    return Coded(plain, codes, True, ordered)


def _from_pandas(series: Any, name: str, exact: bool) -> Column:
    kind = series.dtype
    if (isinstance(kind, np.dtype) and kind.kind != "O") or hasattr(kind, "fill_value"):
        return _from_array(series.to_numpy(), name, exact)
    if hasattr(kind, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__(), name, exact)
    if hasattr(kind, "categories"):
        return _declared(
            kind.categories.tolist(), series.array.codes.astype(np.intp), bool(kind.ordered), keeps_order=True
        )
    if kind.kind in "biuf":
        return _masked(series.to_numpy(kind.numpy_dtype, na_value=0), series.array.isna(), exact)
    try:
        codes, values = series.factorize()
    except TypeError:
        raise _nested_error(name) from None
    return Coded(_plain(values.tolist()), codes)


def _from_arrow(array: Any, name: str, exact: bool) -> Column:
    import pyarrow as pa

    kind, types = array.type, pa.types
    array = pa.chunked_array([array]) if isinstance(array, pa.Array) else array
    if types.is_nested(kind):
        raise _nested_error(name)
    if types.is_null(kind) or (types.is_decimal(kind) and not exact):
        array = array.cast(pa.float64())
    if types.is_floating(array.type) or types.is_timestamp(kind) or types.is_date(kind):
        return _from_array(array.to_numpy(), name, exact)
    if types.is_integer(kind) or types.is_boolean(kind):
        values = array.fill_null(pa.scalar(0).cast(kind)).to_numpy()
        return _masked(values, array.is_null().to_numpy(), exact)
    if kind == pa.string_view():  # few of Arrow's functions take it
        array = array.cast(pa.large_string())
    # NumPy's view of a dictionary turns a null into a real level.
    array = array.dictionary_encode().unify_dictionaries().combine_chunks()
    levels, codes = array.dictionary.to_pylist(), array.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return _declared(levels, codes, kind.ordered) if types.is_dictionary(kind) else Coded(levels, codes)


def _from_polars(series: Any, name: str, exact: bool) -> Column:
    import polars as pl

    kind = series.dtype
    if kind.is_nested():
        raise _nested_error(name)
    if kind == pl.Enum:
        return Coded(
            kind.categories.to_list(), series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy(), True, True
        )
    if kind == pl.String or kind == pl.Categorical:
        text = series.cast(pl.String)
        values = text.unique().drop_nulls().sort()
        codes = text.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return Coded(values.to_list(), codes, kind == pl.Categorical)
    if kind == pl.Boolean or str(kind) in frames.POLARS_NUMBERS:
        if series.null_count() and not kind.is_float():
            return _masked(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy(), exact)
        return _from_array(series.to_numpy(), name, exact)
    if kind.is_numeric() and not exact:
        return _from_array(series.cast(pl.Float64).to_numpy(), name, exact)
    return _from_array(series.to_numpy(), name, exact) if kind.is_temporal() else _from_cells(series.to_list(), name)


def gaps_in(column: Column) -> Mask:
    gaps: Mask = column.codes < 0 if isinstance(column, Coded) else column != column
    return gaps


def coded(column: Column) -> Coded:
    """Any column as levels."""
    if isinstance(column, Coded):
        return column
    if column.dtype.kind == "b":
        return Coded([False, True], column.astype(np.intp))
    values, codes = distinct(column)
    is_gap = values != values  # NaN and NaT sort last
    return Coded(values[~is_gap].tolist(), np.where(is_gap[codes], -1, codes.astype(np.intp)))


def coded_as_typed(column: Column) -> Coded:
    """In single precision too, 0.1 is the level 0.1."""
    levels = coded(column)
    if isinstance(column, Coded) or column.dtype != np.float32:
        return levels
    return Coded([float(str(np.float32(value))) for value in levels.values], levels.codes)


def distinct(array: Array) -> tuple[Array, Array]:
    """np.unique with its inverse, without the sort when a few rows show all the values."""
    values = np.unique(array[:: len(array) // 500 or 1])
    if len(values) <= 12:
        codes, matched = np.zeros(len(array), np.uint8), 0
        for index, value in enumerate(values):
            same = array == value
            matched += int(np.count_nonzero(same))
            codes += same.view(np.uint8) * np.uint8(index)
        if matched == len(array):
            return values, codes
    values = np.unique(array)
    return values, np.searchsorted(values, array)


def as_floats(column: Column, name: str, place: Place) -> Floats:
    """With NaN for a gap."""
    if not isinstance(column, Coded):
        if column.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {column.dtype}")
        return np.asarray(column, np.float64)
    row = column.first_row_of([index for index, value in enumerate(column.values) if not is_number(value)])
    if row is not None:
        raise TypeError(f"{name} must hold numbers, but has {column.values[column.codes[row]]!r} at {place.row(row)}")
    values = [value if is_number(value) else np.nan for value in column.values]
    floats: Floats = np.array([*values, np.nan], np.float64)[column.codes]
    return floats


def as_groups(column: Column, name: str, used: Indices | None) -> Coded:
    """Clusters or strata. Only a row that is not `used` may lack one."""
    groups = coded(column)
    lacking = np.flatnonzero(groups.codes < 0)
    lacking = lacking if used is None else np.intersect1d(lacking, used)
    if len(lacking):
        raise ValueError(
            f"{name} has missing values in {len(lacking):,} rows, the first at row {lacking[0]}: every row needs one"
        )
    return groups
