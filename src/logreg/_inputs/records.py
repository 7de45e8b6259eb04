"""Plain Python tables: one record, a list of records, or a dict of columns."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._types import Indices
from .._wording import listed

_NUMBERS_AND_GAPS = {int, float, type(None)}


def is_column(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0)


def holds_records(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Mapping) and not hasattr(first, "tocsr")  # one of SciPy's sparse formats is a dict


def _as_array(cells: Sequence[Any]) -> Any:
    kinds = set(map(type, cells))
    if kinds <= _NUMBERS_AND_GAPS and (float in kinds or not cells):
        return np.array(cells, np.float64)
    return np.array(cells) if kinds == {int} else np.fromiter(cells, object, len(cells))


class Records:
    """As much of a data frame as reading needs."""

    columns: list[Any]

    def __init__(self, cells: Mapping[Any, Any], n_rows: int) -> None:
        self.cells, self.columns, self.shape = cells, list(cells), (n_rows, len(cells))

    @staticmethod
    def of(table: Any, in_use: Collection[str] | None = None) -> "Records":
        """Fields that are not `in_use` may hold anything."""
        many = not isinstance(table, Mapping)
        if many and (odd := [row for row, record in enumerate(table) if not isinstance(record, Mapping)]):
            raise TypeError(f"X is a list of records, but row {odd[0]} is {table[odd[0]]!r} and no dict")
        keys = dict.fromkeys(chain.from_iterable(table)) if many else table
        used = [key for key in keys if in_use is None or str(key) in in_use]
        if many:
            cells = {key: [record.get(key) for record in table] for key in used}
            return Records(cells if table else {name: [] for name in in_use or ()}, len(table))
        lengths = {key: len(table[key]) for key in used if is_column(table[key])}
        if len(set(lengths.values())) > 1:
            found = listed(f"{length:,} in {key!r}" for key, length in lengths.items())
            raise ValueError(f"X's columns must have the same length, but there are {found}")
        n_rows = next(iter(lengths.values()), 1)
        return Records({key: table[key] if key in lengths else [table[key]] * n_rows for key in used}, n_rows)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        column = self.cells[key]
        return _as_array(column) if isinstance(column, list | tuple | range) else column

    def take(self, rows: Indices) -> "Records":
        return Records({key: np.asarray(self[key])[rows] for key in self.cells}, len(rows))
