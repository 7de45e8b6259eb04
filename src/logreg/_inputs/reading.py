"""A call's arguments, and the checked data that they become."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import block_of
from .._data.dataset import Dataset, InMemory
from .._data.rows import Rows
from .._data.threads import Workers
from .._types import Array, Floats
from . import labels
from .arrays import as_row_values, is_lazy
from .features import check_has_rows, learn_features, read_features
from .schema import Schema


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
    theta_shape: tuple[int, ...] | None = None
    """A θ given beforehand fixes the number of columns."""
    products_only: bool = False
    """For a cost or gradient: θ fixes the classes too, and duplicate sparse entries do no harm."""
    repeats: float = 1.0
    """The work to come, as a multiple of a default fit's."""

    @property
    def width(self) -> int | None:
        return None if self.theta_shape is None else self.theta_shape[1] - 1

    @property
    def owner(self) -> str:
        """The argument that `theta_shape` came from."""
        return "theta" if self.products_only else "start"

    def classes_of(self, found: Array, declared: Array | None) -> Array:
        if self.classes is not None:
            return self.classes
        if self.products_only and self.theta_shape:
            count = max(2, self.theta_shape[0])
            return (
                declared if declared is not None and len(declared) == count else labels.classes_for_theta(found, count)
            )
        if self.online and declared is not None and self.listed_classes is None:
            labels.check_class_count(len(declared))
            return labels.choose_classes(declared, None)
        return labels.choose_classes(found, self.listed_classes)

    def factors_of(self, classes: Array, totals: Floats) -> Floats | None:
        return None if self.class_weight is None else labels.class_factors(self.class_weight, classes, totals)


@dataclass
class CheckedData:
    dataset: Dataset
    schema: Schema
    classes: Array
    class_totals: Floats
    """The weight of each class, `class_factors` included."""
    class_factors: Floats | None
    least_weight: float
    """The smallest positive row weight."""
    proportions: bool
    has_offset: bool


def as_rows(
    matrix: Any,
    codes: Array,
    weight: Floats | None,
    offset: Any,
    factors: Floats | None,
    reading: Reading,
    place: str = "",
) -> Rows:
    if factors is not None:
        codes, weight = labels.with_class_factors(codes, weight, factors)
    block = block_of(matrix, repeats=reading.repeats)
    offset = as_row_values(offset, "offset", len(codes), place)
    return Rows(block if reading.products_only else block.without_duplicates(), codes, weight, offset, 0, place)


def read_in_memory(data: Data, reading: Reading, workers: Workers) -> CheckedData:
    X, y, sample_weight, offset = data = Data(*[value.compute() if is_lazy(value) else value for value in data])
    if hasattr(X, "iloc"):
        check_same_order(data)
    if reading.schema is None:
        matrix, schema = learn_features(X, reading.missing == "impute", reading.online, reading.width, reading.owner)
    else:
        matrix, schema = read_features(X, reading.schema), reading.schema
    check_has_rows(matrix.shape[0])
    found = labels.read_labels(y, matrix.shape[0])
    classes = reading.classes_of(found.values, found.declared)
    codes = labels.positions_in(classes, found)
    weight = as_row_values(sample_weight, "sample_weight", len(codes))
    totals = labels.class_totals(codes, weight, len(classes))
    factors = reading.factors_of(classes, totals)
    rows = as_rows(matrix, codes, weight, offset, factors, reading)
    totals = totals if factors is None else totals * factors
    proportions = codes.dtype == np.float64
    return CheckedData(
        InMemory(rows, workers),
        schema,
        classes,
        totals,
        factors,
        rows.least_weight(),
        proportions,
        offset is not None,
    )


def check_same_order(data: Data) -> None:
    """Rows pair up by position, so pandas objects with the same rows in different orders are a trap."""
    index = data.X.index
    for name, value in zip(data._fields[1:], data[1:], strict=True):
        other = value.index if hasattr(value, "iloc") else index
        if not index.equals(other) and len(index) == len(other) and index.is_unique and index.isin(other).all():
            raise ValueError(
                f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] to pair rows "
                f"by index, or {name}.to_numpy() to pair them by position."
            )
