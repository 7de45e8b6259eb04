"""A dataset sums a function over its blocks of rows, so that only θ-sized results move."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from .._types import Floats, Indices
from .choice import COMPILED_WORK, block_of, work_of
from .prices import Prices
from .rows import Rows
from .threads import Workers

R = TypeVar("R")

_BLOCK_ROWS = 2**15
# Waking a thread costs about as much as a pass over this many entries.
_THREADED_ENTRIES = 2**19
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SPREAD_ROWS = 15
UNPAIRED = "the two models' rows must both be in memory, or else in the same Dask partitions"


class Largest(float):
    """A result that combines across blocks by taking the maximum."""

    def __add__(self, other: float) -> "Largest":
        return Largest(max(self, other))


def combined(left: Any, right: Any) -> Any:
    """Numbers and arrays add, lists join, tuples combine item by item, and None is nothing."""
    if left is None or right is None:
        return right if left is None else left
    return tuple(map(combined, left, right)) if isinstance(left, tuple) else left + right


class Dataset(ABC):
    n_rows: int
    n_columns: int
    entries: int
    sparse: bool
    compiled: bool
    in_memory: bool
    prices: Prices
    overhead: float = 1.0
    """How many times as dear a pass is as its arithmetic."""
    workers: Workers
    precision: float
    """The relative rounding error of X's stored values."""

    @property
    def small(self) -> bool:
        return work_of(self.n_rows, self.entries, self.sparse) < COMPILED_WORK

    @abstractmethod
    def total(self, function: Callable[..., R], *arguments: Any, size: int = 0, width: int = 1) -> R:
        """One pass: function(rows, *arguments), `combined` over the blocks in a fixed order.

        The result holds about `size` numbers, and the function works on `width` numbers for each row.
        """

    @abstractmethod
    def total_beside(self, other: "Dataset", function: Callable[..., R], *arguments: Any) -> R:
        """One pass: function(rows, the other's rows, *arguments), `combined` over partitions that both have."""

    @abstractmethod
    def carry(self, function: Callable[[Rows, R], R], state: R, length: int) -> Iterator[R]:
        """Hand a state through the rows in turn, yielding it after each partition, or each `length` rows in memory."""

    @abstractmethod
    def sample(self, strides: Indices) -> "InMemory":
        """Every strides[c]-th row of class c, weighted to stand for the rows left out."""

    @abstractmethod
    def subset(self, count: int) -> "InMemory":
        """About this many rows, evenly spaced, with their own weights."""

    @abstractmethod
    def select(self, columns: Indices) -> "Dataset": ...

    @abstractmethod
    def first_rows(self) -> Floats:
        """A few rows, as a dense array."""

    @abstractmethod
    def spread_rows(self) -> Floats:
        """A few rows that have weight, from all over, as a dense array."""


class InMemory(Dataset):
    in_memory = True

    def __init__(self, rows: Rows, workers: Workers, precision: float | None = None) -> None:
        self.rows = rows
        self.workers = workers
        self.n_rows, self.n_columns = rows.X.shape
        self.entries, self.sparse, self.compiled = rows.X.entries, rows.X.sparse, rows.X.compiled
        self.prices = rows.X.prices
        self.precision = precision or (2.0**-23 if rows.X.values.dtype == np.float32 else 2.0**-52)
        self._blocks: dict[int, list[Rows]] = {}

    @staticmethod
    def stacked(parts: list[Rows], workers: Workers) -> "InMemory":
        matrices = [part.X.values for part in parts]
        if any(part.X.sparse for part in parts):
            from scipy import sparse

            matrix: Any = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
        else:
            matrix = np.concatenate(matrices)
        vectors: list[Any] = [
            None if vector[0] is None else np.concatenate(vector)
            for vector in zip(*(p[1:4] for p in parts), strict=True)
        ]
        return InMemory(Rows(block_of(matrix), *vectors)._replace(grouped=parts[0].grouped), workers)

    def reweighted(self, factors: Floats) -> "InMemory":
        return InMemory(self.rows._replace(weight=self.rows.weighted(factors)), self.workers)

    def total(self, function: Callable[..., R], *arguments: Any, size: int = 0, width: int = 1) -> R:
        if not self.compiled:
            return function(self.rows, *arguments)
        results = self.workers.map(lambda rows: function(rows, *arguments), self._split(size, width))
        return reduce(combined, results)

    def total_beside(self, other: Dataset, function: Callable[..., R], *arguments: Any) -> R:
        if not isinstance(other, InMemory):
            raise ValueError(UNPAIRED)
        return function(self.rows, other.rows, *arguments)

    def _split(self, size: int, width: int) -> list[Rows]:
        """Blocks that fit the cache. They depend on the shapes alone, so results don't depend on threads."""
        work = work_of(self.n_rows, self.entries, self.sparse) * width
        if size > self.n_columns**2 and not self.sparse:  # a Gram matrix
            work += self.n_rows * size // 16
        wanted = max(self.entries * min(width, 4) / self.rows.X.cached_entries, self.n_rows * width / _BLOCK_ROWS / 2)
        # Each block's result is held until all are summed, so keep those small beside X.
        count = min(wanted, self.entries * width / (32 * size + 1), self.n_rows)
        count = 2 * max(1, round(count / 2)) if work >= _THREADED_ENTRIES else 1
        blocks = self._blocks.get(count) or list(self.rows.slices(-(-self.n_rows // count)))
        # A block of integers keeps its conversion to floats, which must not outlive the pass.
        if self.rows.X.values.dtype in self.rows.X.native_types and (self.sparse or self.rows.X.values.flags.forc):
            self._blocks[count] = blocks
        return blocks

    def carry(self, function: Callable[[Rows, R], R], state: R, length: int) -> Iterator[R]:
        for rows in self.rows.slices(length):
            yield (state := function(rows, state))

    def sample(self, strides: Indices) -> "InMemory":
        rows, stands_for = self.rows.sample(strides)
        return InMemory(rows, self.workers).reweighted(stands_for)

    def subset(self, count: int) -> "InMemory":
        if count >= self.n_rows:
            return self
        # Steps of the golden ratio fall in with no period that the rows may have.
        spots = np.arange(count) + np.arange(count) * _GOLDEN_RATIO % 1
        chosen = self.rows.with_fellows(np.unique((spots * (self.n_rows / count)).astype(np.intp)))
        return InMemory(self.rows.take(chosen), self.workers)

    def select(self, columns: Indices) -> "InMemory":
        return InMemory(self.rows.select(columns), self.workers)

    def first_rows(self) -> Floats:
        return self.rows.X.head(min(16, 4 + 2**15 // (self.n_columns + 1)))

    def spread_rows(self) -> Floats:
        weight = self.rows.weight
        count = max(1, min(_SPREAD_ROWS, self.entries // (self.n_columns + 1))) if self.sparse else _SPREAD_ROWS
        if weight is None or weight.all() or not weight.any():
            rows = np.arange(0, self.n_rows, self.n_rows // count or 1)[:count]
        else:
            rows = np.flatnonzero(weight)
            rows = rows[:: len(rows) // count or 1][:count]
        return self.rows.X.take(rows).head(count)
