"""A block of X together with its rows' labels, weights and offsets."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._maths.conditional import events_of, group_bounds
from .._types import Array, Floats, Indices
from .blocks import Block

# A subset of grouped rows has at least about this many groups, if it was to have as many rows.
_LEAST_GROUPS = 100


class Place(NamedTuple):
    """Where some rows lie in the user's data, for messages."""

    partition: int | None = None
    kept: Indices | None = None
    """Their positions before incomplete rows were dropped, or rows were sorted into groups."""

    def row(self, row: int) -> str:
        partition = "" if self.partition is None else f"partition {self.partition}, "
        return f"{partition}row {row if self.kept is None else self.kept[row]}"


class Rows(NamedTuple):
    X: Block
    y: Array
    weight: Floats | None = None
    offset: Floats | None = None
    first: int = 0
    """The position of the first row in its array or partition, for messages."""
    place: Place = Place()
    inputs: Any = None
    """Optionally, what X was encoded from. Its method `picked` gives some of its rows."""
    grouped: bool = False
    """Whether y holds groups too, as `_maths/conditional.py` has them. Slices and samples then keep those whole."""

    @property
    def labels(self) -> Array:
        return events_of(self.y) if self.grouped else self.y

    def with_fellows(self, rows: Indices) -> Indices:
        """These rows, or if they are grouped, about as many in whole groups."""
        if not self.grouped:
            return rows
        bounds = group_bounds(self.y)
        stride = max(1, min(len(self.y) // (len(bounds) - 1), len(rows) // _LEAST_GROUPS))
        chosen = np.bincount(np.searchsorted(bounds, rows[::stride], "right") - 1, minlength=len(bounds) - 1)
        return np.flatnonzero(np.repeat(chosen, np.diff(bounds)))

    def _picked(self, X: Block, pick: Any, first: int, place: Place) -> "Rows":
        weight = None if self.weight is None else self.weight[pick]
        offset = None if self.offset is None else self.offset[pick]
        return Rows(
            X, self.y[pick], weight, offset, first, place, self.inputs and self.inputs.picked(pick), self.grouped
        )

    def slice(self, start: int, stop: int) -> "Rows":
        if stop - start == len(self.y):
            return self
        return self._picked(self.X.slice(start, stop), slice(start, stop), self.first + start, self.place)

    def slices(self, length: int) -> Iterator["Rows"]:
        starts: Any = range(0, len(self.y), length)
        if self.grouped and len(starts) > 1:
            bounds = group_bounds(self.y)[:-1]
            starts = np.unique(bounds[np.searchsorted(bounds, starts, "right") - 1]).tolist()
        for start, stop in pairwise([*starts, len(self.y)]):
            yield self.slice(start, stop)

    def take(self, rows: Indices) -> "Rows":
        return self._picked(self.X.take(rows), rows, 0, Place())

    def select(self, columns: Indices) -> "Rows":
        return self._replace(X=self.X.select(columns))

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def counted(self, values: Array) -> Array:
        """The values, with 0 or False for the rows of weight 0."""
        return values if self.weight is None else values * (self.weight > 0)

    def total_weight(self) -> float:
        return float(len(self.y) if self.weight is None else self.weight.sum())

    def least_weight(self) -> float:
        return 1.0 if self.weight is None else float(self.weight.min(where=self.weight > 0, initial=np.inf))

    def scores(self, theta: Floats) -> Floats:
        scores = self.X.scores(theta)
        if self.offset is not None:
            scores[-1] += self.offset
        return scores

    def sample(self, strides: Indices) -> tuple["Rows", Floats]:
        """Every strides[c]-th row of class c, and how many rows each stands for."""
        widest = strides.max()
        if self.grouped:
            sizes = np.diff(group_bounds(self.y))
            rows = np.flatnonzero(np.repeat(np.arange(len(sizes)) % widest == 0, sizes))
            return self.take(rows), np.full(len(rows), len(self.y) / len(rows))
        rows = np.arange(min(widest, len(self.y)) // 2, len(self.y), widest)
        if (strides == widest).all():
            return self.take(rows), np.full(len(rows), float(widest))
        rare = [np.flatnonzero(self.y == c)[:: strides[c]] for c in np.flatnonzero(strides < widest)]
        rows = np.sort(np.concatenate([rows[strides[self.y[rows]] == widest], *rare]))
        return self.take(rows), strides[self.y[rows]].astype(np.float64)
