"""From a call's arguments to checked data."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _limits
from ._data.blocks import block_of
from ._data.dataset import Dataset, InMemory
from ._data.rows import Rows
from ._data.threads import Workers
from ._inputs import labels
from ._inputs.arrays import as_row_values, check_choice, check_count, is_lazy
from ._inputs.features import check_has_rows, learn_features, read_features
from ._inputs.missing import Found, bad_values_error, find_bad_values
from ._inputs.schema import Schema
from ._losses import Loss, loss_for
from ._types import Array, Floats

# From this many entries on, BLAS would start threads of its own, at a loss.
_BLAS_THREADED_ENTRIES = 15_000


class NotFiniteError(ArithmeticError):
    """A pass met NaN or infinity. `Problem.working` finds where, and tells the user."""


class Data(NamedTuple):
    """The arguments that have one entry for each row."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None


class Reading(NamedTuple):
    """How to read the data. A schema and classes come from an earlier fit, or else are learned."""

    schema: Schema | None = None
    classes: Array | None = None
    listed_classes: Any = None
    class_weight: Any = None
    missing: str = "error"
    online: bool = False
    """Later batches may bring declared levels and classes that this one lacks."""
    unseen: str = "error"
    width: int | None = None
    """The number of columns, if a θ says so."""
    n_classes: int | None = None
    """Likewise."""

    def classes_of(self, found: Array, declared: Array | None) -> Array:
        if self.classes is not None:
            return self.classes
        if self.n_classes is not None:
            return labels.classes_for_theta(
                found if declared is None or len(declared) != self.n_classes else declared, self.n_classes
            )
        if self.online and declared is not None and self.listed_classes is None:
            labels.check_class_count(len(declared))
            return labels.choose_classes(declared, None)
        return labels.choose_classes(found, self.listed_classes)


@dataclass
class Problem:
    dataset: Dataset
    schema: Schema
    classes: Array
    class_totals: Floats
    least_weight: float
    """The smallest positive row weight."""
    proportions: bool
    has_offset: bool
    class_factors: Floats | None

    def __post_init__(self) -> None:
        self.loss: Loss = loss_for(len(self.classes))
        self.weight = float(np.add.reduce(self.class_totals))
        self.shape = (self.loss.n_scores, self.dataset.n_columns + 1)
        if not 0 < self.weight < np.inf:
            raise ValueError(
                "sample_weight must have a positive, finite sum: at least one weight must not be zero"
            )
        if self.has_offset and len(self.classes) > 2:
            raise ValueError(f"offset is for two classes only, but y has {len(self.classes)}")
        if self.shape[0] * self.shape[1] > _limits.COEFFICIENTS:
            raise ValueError(
                f"{len(self.classes):,} classes and {self.shape[1] - 1:,} columns need more coefficients than "
                f"the limit of {_limits.COEFFICIENTS:,}: use fewer of either"
            )

    @contextmanager
    def working(self) -> Iterator[None]:
        """Where passes run: with threads, and with overflow left to show in the results."""
        dataset = self.dataset
        busy = dataset.compiled or dataset.entries * self.shape[0] >= _BLAS_THREADED_ENTRIES
        with np.errstate(all="ignore"), dataset.workers if busy else nullcontext():
            try:
                yield
            except NotFiniteError:
                raise bad_values_error(
                    *dataset.total(_bad_values, size=dataset.n_columns), self.schema
                ) from None


def _bad_values(rows: Rows) -> tuple[Floats, Found]:
    return find_bad_values(rows.X.values, rows.first, rows.place)


def prepare(
    data: Data, reading: Reading, threads: int | None = None, repeats: float = 1.0, for_products: bool = False
) -> Problem:
    """`repeats` is the work to come, as a multiple of a default fit's. Products allow duplicate sparse entries."""
    check_choice(reading.missing, "missing", "error", "impute")
    workers = Workers(None if threads is None else check_count(threads, "threads"))
    if is_lazy(data.X):
        from ._data.partitions import scan

        return Problem(*scan(data, reading, workers))
    X, y, sample_weight, offset = (value.compute() if is_lazy(value) else value for value in data)
    check_same_order(data)
    if reading.schema is None:
        matrix, schema = learn_features(X, reading.missing == "impute", reading.online, reading.width)
    else:
        matrix, schema = read_features(X, reading.schema, reading.unseen), reading.schema
    n_rows = matrix.shape[0]
    check_has_rows(n_rows)
    found = labels.read_labels(y, n_rows)
    classes = reading.classes_of(found.values, found.declared)
    codes = labels.positions_in(classes, found)
    weight = as_row_values(sample_weight, "sample_weight", n_rows)
    totals = labels.class_totals(codes, weight, len(classes))
    factors = None
    if reading.class_weight is not None:
        factors = labels.class_factors(reading.class_weight, classes, totals)
        codes, weight = labels.with_class_factors(codes, weight, factors)
        totals = totals * factors
    block = block_of(matrix, repeats=repeats)
    rows = Rows(
        block if for_products else block.without_duplicates(),
        codes,
        weight,
        as_row_values(offset, "offset", n_rows),
    )
    return Problem(
        InMemory(rows, workers),
        schema,
        classes,
        totals,
        rows.least_weight(),
        codes.dtype.kind == "f",
        offset is not None,
        factors,
    )


def check_same_order(data: Data) -> None:
    """Rows pair up by position, so pandas objects with the same rows in different orders are a trap."""
    if not hasattr(data.X, "iloc"):
        return
    index = data.X.index
    for name, value in zip(data._fields[1:], data[1:], strict=True):
        other = value.index if hasattr(value, "iloc") else index
        if (
            not index.equals(other)
            and len(index) == len(other)
            and index.is_unique
            and index.isin(other).all()
        ):
            raise ValueError(
                f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] to pair rows "
                f"by index, or {name}.to_numpy() to pair them by position."
            )
