"""A dataset whose rows are the partitions of a Dask collection. Scheduling and retries are Dask's."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np

from .._types import Floats, Indices
from . import prices
from .dataset import UNPAIRED, Dataset, InMemory, combined
from .rows import Rows
from .threads import Workers, available_cores

R = TypeVar("R")
_FAN_IN = 32
_FEW_ROWS = 64


def tree_total(function: Callable[..., R], partitions: Sequence[Sequence[Any]], threads: int | None) -> R:
    """function(*partition), `combined` in a fixed order: on the workers, until few results are left."""
    results = [dask.delayed(function, pure=False)(*partition) for partition in partitions]
    while len(results) > _FAN_IN:
        groups = (results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN))
        results = [dask.delayed(_combine, pure=False)(*group) for group in groups]
    # An argument and not a setting, as Dask's settings are shared by all threads.
    workers = threads or dask.config.get("num_workers", None) or available_cores()
    total: R = _combine(*dask.compute(*results, optimize_graph=False, num_workers=workers))
    return total


def _combine(*results: Any) -> Any:
    return reduce(combined, results)


def _on_rows(read: Callable[..., Rows], columns: Indices | None, function: Callable[[Rows], R], *raw: Any) -> R:
    rows = read(*raw)
    with np.errstate(all="ignore"), Workers(1):
        return function(rows if columns is None else rows.select(columns))


def _on_both(
    read: Callable[..., Rows], read_other: Callable[..., Rows], function: Callable[..., R], arguments: Any, *raw: Any
) -> R:
    other = read_other(*raw[len(raw) // 2 :])
    return _on_rows(read, None, lambda rows: function(rows, other, *arguments), *raw[: len(raw) // 2])


def _total(function: Callable[..., R], arguments: Sequence[Any], size: int, width: int, rows: Rows) -> R:
    return InMemory(rows, Workers(1)).total(function, *arguments, size=size, width=width)


def _sample(strides: Indices, rows: Rows) -> list[tuple[Rows, Floats]]:
    return [rows.sample(strides)]


def _handed_on(function: Callable[[Rows, R], R], state: R, rows: Rows) -> R:
    return function(rows, state)


class Partitioned(Dataset):
    """`read` turns a partition's raw parts into rows. It runs in every pass, as nothing is kept in memory."""

    in_memory = False
    overhead = prices.PARTITIONED

    def __init__(
        self,
        partitions: list[tuple[Any, ...]],
        read: Callable[..., Rows],
        n_rows: int,
        like: Any,
        workers: Workers,
    ) -> None:
        self._partitions, self._read = partitions, read
        self._columns: Indices | None = None
        self._few: InMemory | None = None
        self.workers = workers
        self.n_rows, (self.n_columns, per_row, self.sparse, self.precision) = n_rows, like
        self.entries = int(n_rows * per_row)
        self.compiled = not self.small
        self.prices = prices.COMPILED_SPARSE if self.sparse else prices.COMPILED_DENSE

    def _run(self, function: Callable[[Rows], R], partitions: list[tuple[Any, ...]]) -> R:
        return tree_total(partial(_on_rows, self._read, self._columns, function), partitions, self.workers.threads)

    def total(self, function: Callable[..., R], *arguments: Any, size: int = 0, width: int = 1) -> R:
        return self._run(partial(_total, function, arguments, size, width), self._partitions)

    def total_beside(self, other: Dataset, function: Callable[..., R], *arguments: Any) -> R:
        if not isinstance(other, Partitioned) or len(other._partitions) != len(self._partitions):
            raise ValueError(UNPAIRED)
        pairs = [(*own, *theirs) for own, theirs in zip(self._partitions, other._partitions, strict=True)]
        return tree_total(partial(_on_both, self._read, other._read, function, arguments), pairs, self.workers.threads)

    def carry(self, function: Callable[[Rows, R], R], state: R, length: int) -> Iterator[R]:
        # One graph for all would let Dask read partitions far ahead of their turn.
        for partition in self._partitions:
            yield (state := self._run(partial(_handed_on, function, state), [partition]))

    def sample(self, strides: Indices) -> InMemory:
        parts, stands_for = zip(*self._run(partial(_sample, strides), self._partitions), strict=True)
        self._few = InMemory.stacked(list(parts), self.workers)
        return self._few.reweighted(np.concatenate(stands_for))

    def subset(self, count: int) -> InMemory:
        """From the last sample if that is large enough, to save a pass."""
        if self._few is None or 2 * self._few.n_rows < min(count, self.n_rows):
            self.sample(np.full(2, max(1, self.n_rows // count - 1) | 1))
        assert self._few is not None
        return self._few.subset(count)

    def select(self, columns: Indices) -> "Partitioned":
        selection = copy(self)
        selection._columns = columns if self._columns is None else self._columns[columns]
        selection.n_columns, selection._few = len(columns), self._few and self._few.select(columns)
        return selection

    def first_rows(self) -> Floats:
        return self.subset(_FEW_ROWS).first_rows()

    def spread_rows(self) -> Floats:
        return self.subset(_FEW_ROWS).spread_rows()
