"""Checked data that make a well-posed problem, and the context in which passes over them run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from . import _limits
from ._data.dataset import InMemory
from ._data.rows import Rows
from ._data.threads import Workers
from ._inputs.arrays import check_choice, check_count, is_lazy
from ._inputs.groups import count_groups
from ._inputs.missing import Found, bad_values_error, find_bad_values
from ._inputs.reading import CheckedData, Reading, read_in_memory
from ._inputs.table import Data
from ._maths.families import family_for
from ._types import Floats
from ._wording import listed

# From this many entries of X on, or of θ, BLAS would start threads of its own, at a loss.
_BLAS_THREADED_ENTRIES, _BLAS_THREADED_COEFFICIENTS = 15_000, 10_000


class NotFiniteError(ArithmeticError):
    """A pass met NaN or infinity. `Problem.working` finds where, and tells the user."""


@dataclass
class Problem(CheckedData):
    def __post_init__(self) -> None:
        self.family = family_for(len(self.classes), self.ordinal, self.given is not None)
        self.weight = float(np.add.reduce(self.class_totals))
        self.shape = (self.family.n_scores, self.dataset.n_columns + 1)
        if not 0 < self.weight < np.inf:
            raise ValueError("sample_weight must have a positive, finite sum: the weights cannot all be zero")
        if not 1e-100 <= self.weight <= 1e100:
            raise ValueError(f"sample_weight sums to {self.weight:.3g}, outside the range 1e-100 to 1e100: rescale it")
        if self.has_offset and not self.family.takes_offset:
            raise ValueError(f"offset is for two classes only, but y has {len(self.classes)}")
        if self.shape[0] * self.shape[1] > _limits.COEFFICIENTS:
            raise ValueError(
                f"{len(self.classes):,} classes and {self.shape[1] - 1:,} columns need more coefficients than "
                f"the limit of {_limits.COEFFICIENTS:,}: use fewer of either"
            )

    def on(self, workers: Workers) -> "Problem":
        """The same rows, which must be in memory, with other threads."""
        data, given = self.dataset, self.given
        assert isinstance(data, InMemory)
        given = InMemory(given.rows, workers) if isinstance(given, InMemory) else None
        return replace(self, dataset=InMemory(data.rows, workers, data.precision), given=given)

    def check_all_classes_present(self) -> None:
        if np.count_nonzero(self.class_totals) < len(self.classes):
            absent = listed(map(repr, self.classes[self.class_totals == 0].tolist()))
            only = "has only one class: it " if np.count_nonzero(self.class_totals) == 1 else ""
            raise ValueError(f"y {only}has no rows (of positive weight) of class {absent}, so no optimum exists")
        if isinstance(self.dataset, InMemory) and (rows := self.dataset.rows).grouped and not count_groups(rows)[1]:
            raise ValueError(
                "no group (of positive weight) has both an event and a non-event, so a conditional fit has nothing to "
                "compare: check conditional_on=, or leave it out"
            )

    @contextmanager
    def working(self) -> Iterator[None]:
        """Where passes run: with threads, and with overflow left to show in the results."""
        dataset, (k, width) = self.dataset, self.shape
        busy = (
            dataset.compiled
            or dataset.entries * k >= _BLAS_THREADED_ENTRIES
            or k * width >= _BLAS_THREADED_COEFFICIENTS
        )
        with np.errstate(all="ignore"), dataset.workers if busy else nullcontext():
            try:
                yield
            except NotFiniteError:
                raise bad_values_error(*dataset.total(_bad_values, size=dataset.n_columns), self.schema) from None


def _bad_values(rows: Rows) -> tuple[Floats, Found]:
    return find_bad_values(rows.X.values, rows.first, rows.place)


def prepare(data: Data, reading: Reading, threads: int | None = None) -> Problem:
    """`data` must be opened."""
    missing, min_count = reading.tidying
    if missing != "error":
        check_choice(missing, "missing", "error", "drop", "impute", "indicator")
    if min_count is not None:
        check_count(min_count, "min_count")
    if data.y is None:
        raise ValueError("y is None: give one label for each row, or the name of X's column that holds them")
    workers = Workers(None if threads is None else check_count(threads, "threads"))
    if is_lazy(data.X):
        from ._inputs.lazy import read_lazily

        return Problem(**vars(read_lazily(data, reading, workers)))
    return Problem(**vars(read_in_memory(data, reading, workers)))
