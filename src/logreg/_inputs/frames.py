"""Data frames of any library: recognising them, and picking their columns."""

from collections.abc import Collection, Sequence, Sized
from functools import lru_cache
from typing import Any

import numpy as np

from .._types import Array, Indices
from .._wording import listed
from .records import Records

_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf"}
_MANY_CATEGORIES = 500
# How Polars and Arrow print them.
_LEVEL_TYPES = ("string", "large_string", "categorical", "enum", "dictionary")
# The types that NumPy has too.
POLARS_NUMBERS = {"Float32", "Float64", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))}


@lru_cache(maxsize=64)
def _kind(kind: type) -> tuple[str, bool]:
    if kind is Records:
        return "records", True
    libraries = (base.__module__.partition(".")[0] for base in kind.__mro__)
    library = next((name for name in libraries if name in _LIBRARIES), "")
    return library, bool(library) and hasattr(kind, "columns")


def library_of(value: Any) -> str:
    """The name of the data-frame library that a table or column belongs to, or ""."""
    return _kind(value.__class__)[0]


def is_frame(value: Any) -> bool:
    return _kind(value.__class__)[1]


def is_series(value: Any) -> bool:
    return bool(library_of(value)) and not is_frame(value) and hasattr(value, "to_frame")


def is_query(value: Any) -> bool:
    """Whether it is a Polars LazyFrame."""
    return is_frame(value) and hasattr(type(value), "explain")


def unwrapped(value: Any) -> Any:
    """What a narwhals object wraps. Anything else stays as it is."""
    if library_of(value) != "narwhals":
        return value
    native = value.to_native()
    return native if library_of(native) or hasattr(native, "npartitions") else value.collect().to_native()


def keys_of(frame: Any) -> list[Any]:
    """The columns' own names, which pandas lets be numbers."""
    if library_of(frame) == "pyarrow":
        return list(frame.column_names)
    keys: list[Any] = frame.columns.tolist() if hasattr(frame.columns, "tolist") else frame.columns
    return keys


def names_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, keys_of(frame)))


def feature_names(frame: Any, others: Collection[str]) -> tuple[str, ...]:
    """All columns but the others, and any in which pandas has stored its index for Arrow or Parquet."""
    stored = (frame.schema.pandas_metadata or {}).get("index_columns", ()) if library_of(frame) == "pyarrow" else ()
    names = (name for name in names_of(frame) if name not in others and name not in stored)
    return tuple(name for name in names if not name.startswith("__index_level_"))


def keys_named(frame: Any, names: Sequence[str]) -> list[Any]:
    own = keys_of(frame)
    keys = {str(key): key for key in own}
    if len(keys) < len(own):
        raise ValueError("X has duplicate column names")
    absent = [repr(name) for name in names if name not in keys]
    if absent:
        raise ValueError(f"X lacks columns that the model was fitted on: {listed(absent)}")
    return [keys[name] for name in names]


def take(X: Any, rows: Indices) -> Any:
    """Some rows of a frame, an array or a sparse matrix."""
    if hasattr(X, "iloc") or library_of(X) in ("pyarrow", "records"):
        return X.take(rows)
    return (X.tocsr() if hasattr(X, "tocsr") else X if library_of(X) else np.asarray(X))[rows]


def has_levels(frame: Any) -> bool:
    """Whether some column's type is text, a categorical or Python objects."""
    kinds = set(frame.schema.types if library_of(frame) == "pyarrow" else frame.dtypes)
    return any(getattr(kind, "kind", "") in ("O", "U") or str(kind).lower().startswith(_LEVEL_TYPES) for kind in kinds)


def with_few_levels(column: Any) -> Any:
    """A short column of a known schema, without the long list of categories that it may have from a large frame."""
    library, kind = library_of(column), getattr(column, "dtype", None)
    if library == "pyarrow":
        first = column.chunk(0) if getattr(column, "num_chunks", 0) else column
        is_long = len(getattr(first, "dictionary", ())) > max(len(column), _MANY_CATEGORIES)
        return column.cast(column.type.value_type) if is_long else column
    categories = getattr(kind, "categories", None)
    if not isinstance(categories, Sized) or len(categories) <= max(len(column), _MANY_CATEGORIES):
        return column
    return column.cat.remove_unused_categories() if hasattr(column, "iloc") else column.cast(str)


def numeric_matrix(frame: Any, keys: list[Any] | None = None, known_numeric: bool = False) -> Array | None:
    """A pandas or Polars frame's columns as one array, often without a copy, if they hold only plain numbers."""
    if not hasattr(type(frame), "to_numpy"):
        return None
    is_pandas = hasattr(frame, "iloc")
    # For a few rows, converting is quicker than asking for the types. But it makes numbers of numbered levels.
    if not (known_numeric and is_pandas and keys is None and len(frame) <= 100):
        kinds = frame.dtypes if keys is None else map(dict(zip(keys_of(frame), frame.dtypes, strict=True)).get, keys)
        for kind in set(kinds):
            if not (
                kind.kind in "fiu" if isinstance(kind, np.dtype) else not is_pandas and str(kind) in POLARS_NUMBERS
            ):
                return None
    matrix: Array = (frame if keys is None else frame.loc[:, keys] if is_pandas else frame[keys]).to_numpy()
    return matrix if matrix.dtype.kind in "fiu" else None
