"""Data frames, through narwhals: their columns as numbers or levels, and those as a matrix."""

import numbers
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _limits
from .._types import Array
from .arrays import as_numbers, is_missing
from .missing import gaps_error, median_of_present
from .schema import Schema, listed

_FRAME_PACKAGES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf"}


class Coded(NamedTuple):
    """A column of levels. A code is a position in `values`, or −1 for a gap."""

    values: list[Any]
    codes: Array
    declared: bool
    """Whether `values` are in an order that the user declared."""

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


Column: TypeAlias = Array | Coded


@lru_cache(maxsize=64)
def _kind(kind: type) -> str:
    if not any(base.__module__.partition(".")[0] in _FRAME_PACKAGES for base in kind.__mro__):
        return ""
    return "frame" if hasattr(kind, "columns") else "series" if hasattr(kind, "to_frame") else ""


def is_frame(value: Any) -> bool:
    return _kind(value.__class__) == "frame"


def is_frame_or_series(value: Any) -> bool:
    return bool(_kind(value.__class__))


def as_frame(value: Any, name: str = "X") -> Any:
    import narwhals as nw

    if not is_frame(value):
        value = value.to_frame()
    try:
        frame = nw.from_native(value)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has duplicate column names: {error}") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def eager_columns(native: Any) -> tuple[Any, ...]:
    """The column names of a pandas or Polars frame, without the cost of wrapping it; else nothing."""
    if not hasattr(type(native), "to_numpy"):
        return ()
    return tuple(native.columns.tolist() if hasattr(type(native), "iloc") else native.columns)


def numeric_matrix(native: Any, known_numeric: bool = False) -> Array | None:
    """A pandas or Polars frame as one array, often without a copy, if it holds only plain numbers."""
    if not hasattr(type(native), "to_numpy") or not native.shape[1]:
        return None
    # For a few rows, converting is quicker than asking for the types. But it makes numbers of numbered levels.
    if not (known_numeric and len(native) <= 100 and hasattr(native, "iloc")):
        for kind in set(native.dtypes):
            if not (kind.kind in "fiu" if isinstance(kind, np.dtype) else str(kind)[:3] in ("Flo", "Int", "UIn")):
                return None
    matrix: Array = native.to_numpy()
    return matrix if matrix.dtype.kind in "fiu" else None


def read_column(series: Any, name: str) -> Column:
    import narwhals as nw

    kind = series.dtype
    if kind.is_numeric():
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    if kind.is_temporal():
        raise _dates_error(name)
    if kind.is_nested() or kind == nw.Binary:
        raise TypeError(f"column {name!r} holds {kind} values: drop it, or turn it into numbers or levels")
    if hasattr(series.to_native(), "sparse"):
        return as_numbers(series.to_native().to_numpy(), f"column {name!r}").astype(np.float64)
    coded = code_series(series, name)
    if coded.declared or kind == nw.Boolean or not coded.values:
        return coded
    if all(isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool) for value in coded.values):
        return np.array([*coded.values, np.nan], np.float64)[coded.codes]
    odd = next((value for value in coded.values if not isinstance(value, str | bool)), None)
    if hasattr(odd, "isoformat") or hasattr(odd, "to_timestamp"):
        raise _dates_error(name)
    if odd is not None:
        raise TypeError(f"column {name!r} holds values such as {odd!r}: make it all text or all real numbers")
    return coded


def code_series(series: Any, name: str) -> Coded:
    import narwhals as nw

    native = series.to_native()
    if hasattr(native, "factorize"):  # pandas, which has the codes or finds them in one pass
        if hasattr(native, "cat"):
            values = native.cat.categories.tolist()
            # Such as the intervals of pandas.cut: a saved model must be able to hold them.
            plain = [v if isinstance(v, str | int | float) and v not in (np.inf, -np.inf) else str(v) for v in values]
            return Coded(plain, native.cat.codes.to_numpy().astype(np.intp), True)
        try:
            codes, values = native.factorize()
        except TypeError:
            raise TypeError(f"column {name!r} holds lists or other objects: drop it") from None
        return Coded([v.item() if isinstance(v, np.generic) else v for v in values.tolist()], codes, False)
    declared = series.dtype == nw.Enum
    if declared or series.dtype == nw.Categorical:
        values = list(series.dtype.categories) if declared else None
        series = series.cast(nw.String)
    values = values if declared else [value for value in series.unique().to_list() if not is_missing(value)]
    if not values:
        return Coded([], np.full(len(series), -1), False)
    codes = series.replace_strict(values, range(len(values)), default=-1, return_dtype=nw.Int64)
    return Coded(values, codes.fill_null(-1).to_numpy(), declared)


def _dates_error(name: str) -> TypeError:
    return TypeError(
        f"column {name!r} holds dates or times: turn it into numbers (such as days since a start) "
        "or levels (such as the month), or drop it"
    )


def read_columns(frame: Any, names: Sequence[str]) -> list[Column]:
    keys = column_keys(frame, names)
    return [read_column(frame.get_column(key), name) for key, name in zip(keys, names, strict=True)]


def column_keys(frame: Any, names: Sequence[str]) -> list[Any]:
    """The frame's own keys, which pandas lets be numbers, for the given names."""
    keys = {str(key): key for key in frame.columns}
    absent = [repr(name) for name in names if name not in keys]
    if absent:
        raise ValueError(f"X lacks columns that the model was fitted on: {listed(absent)}")
    return [keys[name] for name in names]


def _is_word(value: Any) -> bool:
    try:
        float(value)
    except ValueError:
        return True
    return False


def levels_of(name: str, values: list[Any], counts: Array, declared: bool, keep_unused: bool) -> tuple[Any, ...]:
    used = [value for value, count in zip(values, counts, strict=True) if count]
    n_rows = int(counts.sum())
    if not used:
        raise ValueError(f"X has no values in column {name!r}: drop it")
    if not declared and n_rows >= 50 and len(used) > 0.9 * n_rows:
        raise ValueError(
            f"column {name!r} has a different value in nearly every row ({len(used):,} in {n_rows:,}), like a "
            "name or an identifier: drop it, derive a coarser column from it, or convert it if it holds numbers"
        )
    words = [] if declared or len(used) < 10 else list(islice(filter(_is_word, used), 3))
    if 0 < len(words) < 3:
        raise ValueError(
            f"column {name!r} holds numbers as text, but for {listed(map(repr, words))}: read that as missing and "
            "convert the column to numbers, or make it categorical to keep its values as levels"
        )
    if all(isinstance(value, bool) for value in values) and not declared:
        return (False, True)
    levels = (values if keep_unused else used) if declared else sorted(used, key=str)
    if len(levels) > _limits.LEVELS:
        raise ValueError(
            f"column {name!r} has {len(levels):,} levels, past the limit of {_limits.LEVELS:,}: group the rare ones"
        )
    return tuple(levels)


def learn_schema(names: Sequence[str], columns: list[Column], impute: bool, keep_unused: bool) -> Schema:
    levels = {
        name: levels_of(name, column.values, column.counts(), column.declared, keep_unused)
        for name, column in zip(names, columns, strict=True)
        if isinstance(column, Coded)
    }
    fills = [fill_of(column, levels.get(name)) for name, column in zip(names, columns, strict=True) if impute]
    return Schema(len(names), tuple(names), levels, tuple(fills) if impute else None)


def fill_of(column: Column, levels: tuple[Any, ...] | None, rows: Any = slice(None)) -> Any:
    """The median or the commonest level, over the given rows."""
    if not isinstance(column, Coded):
        return median_of_present(column[rows])
    counts = dict(zip(column.values, column._replace(codes=column.codes[rows]).counts().tolist(), strict=True))
    return max(levels or (), key=lambda level: counts.get(level, 0))


def encodes_sparse(schema: Schema) -> bool:
    return schema.n_columns > max(32, 4 * schema.n_inputs)


def encode(columns: list[Column], schema: Schema, unseen: str = "error", place: str = "") -> Any:
    """The model's matrix: dense, or CSR when one-hot columns would make it mostly zeros."""
    names, fills = schema.columns or (), schema.fills or (None,) * len(columns)
    arrays = [
        _positions(column, name, schema.levels[name], fill, unseen, place)
        if name in schema.levels
        else _numbers(column, name, fill)
        for column, name, fill in zip(columns, names, fills, strict=True)
    ]
    if any(name in schema.levels and (array < 0).any() for name, array in zip(names, arrays, strict=True)):
        gaps = {n: a < 0 if n in schema.levels else np.isnan(a) for n, a in zip(names, arrays, strict=True)}
        counts = [(f"column {name!r}", int(gap.sum())) for name, gap in gaps.items() if gap.any()]
        row, name = min((int(gap.argmax()), name) for name, gap in gaps.items() if gap.any())
        raise gaps_error(counts, place, row, f"column {name!r}")
    parts = list(zip(arrays, np.cumsum([0, *schema.widths]).tolist(), schema.widths, names, strict=False))
    n_rows = len(arrays[0])
    if not encodes_sparse(schema):
        dense = np.empty((schema.n_columns, n_rows))
        for array, start, width, name in parts:
            dense[start : start + width] = array == np.arange(1, width + 1)[:, None] if name in schema.levels else array
        return dense.T
    from scipy.sparse import csr_array

    # One entry for each input column; a reference level stores a zero.
    parts = [part for part in parts if part[2]]
    index_type = np.int32 if n_rows * len(parts) < 2**31 else np.int64
    data, indices = np.empty((n_rows, len(parts))), np.empty((n_rows, len(parts)), index_type)
    for first in range(0, n_rows, 4096):  # in tiles, as these writes are strided
        rows = slice(first, first + 4096)
        for slot, (array, start, _, name) in enumerate(parts):
            data[rows, slot] = array[rows] > 0 if name in schema.levels else array[rows]
            indices[rows, slot] = np.maximum(array[rows], 1) + (start - 1) if name in schema.levels else start
    starts = np.arange(0, data.size + 1, len(parts), dtype=index_type)
    return csr_array((data.ravel(), indices.ravel(), starts), shape=(n_rows, schema.n_columns))


def _numbers(column: Column, name: str, fill: float | None) -> Array:
    if isinstance(column, Coded):
        text = next((value for value in column.values if isinstance(value, str)), None)
        if text is not None:
            raise TypeError(f"column {name!r} must hold numbers, as in the fit, but holds {text!r}")
        column = np.array([*column.values, np.nan], np.float64)[column.codes]
    return column if fill is None else np.where(np.isnan(column), fill, column)


def _positions(column: Column, name: str, levels: tuple[Any, ...], fill: Any, unseen: str, place: str) -> Array:
    """Each row's position among the model's levels, or −1 for a gap."""
    if not isinstance(column, Coded):
        values, codes = np.unique(column, return_inverse=True)
        column = Coded(values.tolist(), np.where(np.isnan(column), -1, codes), False)
    position = {level: index for index, level in enumerate(levels)}
    spelled = {str(level) for level in levels}
    mistyped = next((value for value in column.values if value not in position and str(value) in spelled), None)
    if mistyped is not None:
        raise TypeError(
            f"column {name!r} holds {mistyped!r}, but its levels had another type: {listed(map(repr, levels))}"
        )
    stranger = 0 if unseen == "reference" else -2
    lookup = [
        *(position.get(value, stranger) for value in column.values),
        -1 if fill is None else position[fill],
    ]
    positions: Array = np.array(lookup, np.int32)[column.codes]
    if -2 in lookup and (positions == -2).any():
        row = int(np.argmax(positions == -2))
        raise ValueError(
            f"column {name!r} has the level {column.values[column.codes[row]]!r} at {place}row {row}, which the fit "
            f'did not see (it saw {listed(map(repr, levels))}). At prediction, unseen="reference" treats it as '
            f"{levels[0]!r}."
        )
    return positions
