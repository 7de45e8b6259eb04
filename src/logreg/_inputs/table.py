"""A call's arguments that have a value a row, and reading them side by side."""

import math
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import Place
from .._types import Floats, Indices, Mask
from .._wording import listed
from . import frames
from .arrays import is_lazy
from .columns import Column, as_floats, gaps_in, is_single_number, read_column
from .features import Features, as_table, open_features
from .formula.evaluation import with_gaps
from .formula.tree import Computed, columns_behind
from .pairing import check_indexes, check_shuffles
from .records import Records, holds_records
from .schema import Schema

_NUMERIC = ("sample_weight", "offset")
_IN_THE_FIT = ("y", "conditional_on", *_NUMERIC)


@lru_cache(maxsize=64)
def _is_plain(kind: type) -> bool:
    """Whether its values are surely in memory and in no wrapper. Most calls have no others, and must stay quick."""
    return not any(hasattr(kind, name) for name in ("__dask_graph__", "collect", "to_native"))


# A shorter list was meant to name columns.
_FEW_NAMES = 4


class Data(NamedTuple):
    """Each argument but X may be a string, which names one of X's columns."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None
    cluster: Any = None
    strata: Any = None
    second_cluster: Any = None
    conditional_on: Any = None

    @property
    def named(self) -> dict[str, str]:
        return {role: value for role, value in zip(self._fields[1:], self[1:], strict=True) if isinstance(value, str)}

    def separate(self) -> dict[str, Any]:
        """X, and the arguments that hold rows of their own."""
        return {
            role: value
            for role, value in zip(self._fields, self, strict=True)
            if role == "X" or not (value is None or isinstance(value, str) or is_single_number(value))
        }

    def opened(self, schema: Schema | None = None) -> "Data":
        """With everything in memory, but for a Dask X and the Dask collections beside it."""
        if type(self.X) is not np.ndarray and (holds_records(self.X) or _is_empty_list(self.X, schema)):
            return self._replace(X=self._records(schema)).opened()
        if all(map(_is_plain, map(type, self))):
            return self
        data = Data(*map(frames.unwrapped, self))
        data = Data(*(v.compute() if is_lazy(v) and getattr(v, "ndim", 0) == 0 else v for v in data))
        separate = data.separate()
        queries = {role: value for role, value in separate.items() if frames.is_query(value)}
        collections = {} if is_lazy(data.X) else {role: value for role, value in separate.items() if is_lazy(value)}
        if queries or collections:
            check_shuffles(separate)
        if queries:  # together, so that they share any join
            data = data._replace(**dict(zip(queries, sys.modules["polars"].collect_all(queries.values()), strict=True)))
        return data._replace(**{role: value.compute() for role, value in collections.items()})

    def _records(self, schema: Schema | None) -> Records:
        named = {column for name in self.named.values() for column in columns_behind(name)}
        records = Records.of(self.X, {*schema.input_names, *named} if schema else None)
        if lazy := [key for key, column in records.cells.items() if is_lazy(column)]:
            raise TypeError(f"X's column {lazy[0]!r} is a Dask collection: pass one Dask frame in place of a dict")
        series = {f"X[{key!r}]": column for key, column in records.cells.items() if hasattr(column, "iloc")}
        beside = {role: v for role, v in self.separate().items() if hasattr(v, "iloc") and not is_lazy(v)}
        check_indexes(series | {role: v for role, v in beside.items() if len(v) == len(records)})
        return records


def _is_empty_list(X: Any, schema: Schema | None) -> bool:
    return type(X) is list and not X and schema is not None and schema.columns is not None


class Table(NamedTuple):
    """Rows that belong together, read but not yet encoded."""

    features: Features
    columns: dict[str, Column]
    """By argument. Clusters and strata cover dropped rows too."""
    place: Place
    n_dropped: int = 0

    def numbers(self, role: str) -> Floats | None:
        """Weights or offsets, checked."""
        if role not in self.columns:
            return None
        array = np.ascontiguousarray(as_floats(self.columns[role], role, self.place))
        lowest = 0.0 if role == "sample_weight" else -sys.float_info.max
        if len(array) and not (array.min() >= lowest and array.max() < math.inf):
            row = int(np.argmin((array >= lowest) & (array < math.inf)))
            rule = "must not be negative" if math.isfinite(array[row]) else "must be finite, not NaN or infinite"
            raise ValueError(f"{role} {rule}, but is {array[row]} at {self.place.row(row)}")
        return array

    def incomplete(self) -> Mask:
        incomplete = self.features.gaps()[0]
        for role in self.columns.keys() & _IN_THE_FIT:
            incomplete |= gaps_in(self.columns[role])
        return incomplete

    def complete_rows(self) -> "Table":
        incomplete = self.incomplete()
        if not incomplete.any():
            return self
        return self.taken(np.flatnonzero(~incomplete))._replace(n_dropped=int(incomplete.sum()))

    def taken(self, rows: Indices) -> "Table":
        columns = {role: column[rows] if role in _IN_THE_FIT else column for role, column in self.columns.items()}
        place = self.place._replace(kept=rows if self.place.kept is None else self.place.kept[rows])
        return Table(self.features.take(rows), columns, place, self.n_dropped)


def check_names(X: Any, named: Mapping[str, str], is_frame: bool) -> None:
    for role, name in named.items():
        if not is_frame:
            raise TypeError(f"{role}={name!r} names a column, but X is no data frame: give {role} one value a row")
        names = frames.names_of(X)
        for column in columns_behind(name):
            if column not in names:
                raise ValueError(
                    f"{role} {'is' if column == name else 'needs'} the column {column!r}, which X lacks. "
                    f"It has {listed(map(repr, names))}."
                )


def _computed_column(X: Any, name: Computed, dropped: Mask, place: Place) -> Column:
    names = columns_behind(name)
    columns = (read_column(X[key], f"column {key!r}") for key in frames.keys_named(X, names))
    return with_gaps(name.node, dict(zip(names, columns, strict=True)), dropped, place, str(name))


def read_table(
    data: Data, schema: Schema | None, width: int | None = None, partition: int | None = None, dropping: bool = False
) -> Table:
    """`data` must be opened. The indexes of a partition are left to the caller, who can see all the partitions."""
    X, place = as_table(data.X, schema), Place(partition)
    given = {role: value for role, value in zip(data._fields[1:], data[1:], strict=True) if value is not None}
    if not given:
        return Table(open_features(X, schema, width), {}, place)
    named = data.named
    check_names(X, named, frames.is_frame(X))
    features = open_features(X, schema, width, named.values())
    n_rows, columns = len(features), {}
    for role, value in given.items():
        if isinstance(value, Computed):
            continue
        source = X[frames.keys_named(X, [value])[0]] if role in named else value
        column = read_column(source, role, role not in _NUMERIC)
        if role in _NUMERIC and is_single_number(value):
            column = column[np.zeros(n_rows, np.intp)]
        if len(column) != n_rows:
            advice = (
                f'. To name a column, give a string: "{value}"'
                if frames.is_frame(X) and is_single_number(value)
                else ""
            )
            if role == "conditional_on" and isinstance(value, list | tuple) and len(value) < _FEW_NAMES:
                advice = ". To group by several columns, join them into one."
            raise ValueError(f"X has {n_rows:,} rows but {role} has {len(column):,}: their lengths must match{advice}")
        columns[role] = column
    if partition is None:
        check_indexes({"X": X} | given)
    table = Table(features, columns, place)
    for role, value in named.items():
        if isinstance(value, Computed):  # last, as it need not be defined in a row that is dropped
            columns[role] = _computed_column(
                X, value, table.incomplete() if dropping else np.zeros(n_rows, bool), place
            )
    return table.complete_rows() if dropping else table
