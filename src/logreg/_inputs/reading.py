"""How a call wants its data read, and the checked data that they become."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._data.choice import block_of
from .._data.dataset import Dataset, InMemory
from .._data.rows import Rows
from .._data.threads import Workers
from .._maths.families import family_for
from .._types import Array, Floats
from .._wording import listed
from . import groups, labels
from .arrays import width_error
from .coding import Coding, coding_of, spans_intercept
from .features import Columns, Inputs, as_table, open_features
from .learning import (
    Tidying,
    count_levels,
    factors_in,
    with_bases,
    with_fills,
    with_levels,
    with_new_gaps,
    with_new_levels,
)
from .schema import Schema
from .table import Data, Table, read_table


class Reading(NamedTuple):
    """A schema and classes come from an earlier fit, or else are learned."""

    schema: Schema | None = None
    classes: Array | None = None
    listed_classes: Any = None
    event: Any = None
    class_weight: Any = None
    tidying: Tidying = Tidying()
    coding: Coding = Coding()
    online: bool = False
    """Later batches may bring levels and classes that this one lacks."""
    start: Floats | None = None
    """A bare θ to start from, which fixes the number of an array's columns."""
    theta: Floats | None = None
    """A bare θ to evaluate, which fixes the classes and the coding too."""
    products_only: bool = False
    """For a cost or gradient, to which duplicate sparse entries do no harm."""
    repeats: float = 1.0
    """The work to come, as a multiple of a default fit's."""
    outline: Schema | None = None
    """A formula's schema, whose levels and knots are yet to be learned."""
    unseen: str = "error"
    keeps_inputs: bool = False
    ordinal: bool = False

    @property
    def width(self) -> int | None:
        theta = self.start if self.theta is None else self.theta
        return None if theta is None else theta.shape[1] - 1

    @property
    def learns(self) -> bool:
        """Whether the rows make the schema, or add to it."""
        return self.schema is None or self.online

    def table_of(self, data: Data, partition: int | None = None) -> Table:
        width = self.width if partition is None else None
        dropping = self.tidying.missing == "drop"
        return read_table(data, self.schema or self.outline, width, partition, dropping=dropping)

    @property
    def may_lack_intercept(self) -> bool:
        return not self.coding.intercept or (self.theta is not None and not self.theta[:, 0].any())

    def coded(self, learned: Schema, dummy_sums: Floats | None, X: Any) -> Schema:
        """The learned schema in this call's coding. X is for the message, if θ does not fit it."""
        if learned.levels:
            own_intercept = dummy_sums is not None and spans_intercept(dummy_sums)
            if self.theta is None:
                return self.coding.applied_to(learned, own_intercept)
            return coding_of(self.theta, learned, "theta", self.coding.penalised, own_intercept)
        if self.width in (None, learned.n_columns) or not learned.is_plain:
            return learned
        raise width_error(X, self.width or 0, "start" if self.theta is None else "theta")

    def labels_of(self, table: Table) -> labels.Labels:
        found = labels.read_labels(table.columns["y"], table.place)
        if self.ordinal and self.classes is None:
            labels.check_ranked(table.columns["y"], found, self.listed_classes)
        return found

    def classes_of(self, found: Array, declared: Array | None) -> Array:
        if self.classes is not None:
            return self.classes
        if self.theta is not None:
            count = max(2, len(self.theta))
            fits = declared is not None and len(declared) == count
            return declared if declared is not None and fits else labels.classes_for_theta(found, count)
        if self.online and declared is not None and self.listed_classes is None:
            labels.check_class_count(len(declared))
            found = declared
        return labels.with_event_last(labels.choose_classes(found, self.listed_classes, self.ordinal), self.event)

    def factors_of(self, classes: Array, totals: Floats) -> Floats | None:
        return None if self.class_weight is None else labels.class_factors(self.class_weight, classes, totals)

    def rows_of(self, table: Table, schema: Schema, classes: Array, codes: Array, factors: Floats | None) -> Rows:
        weight = table.numbers("sample_weight")
        if factors is not None:
            codes, weight = labels.with_class_factors(codes, weight, factors)
        block = block_of(table.features.encoded(schema, self.unseen, table.place), repeats=self.repeats)
        unchecked = self.products_only and "conditional_on" not in table.columns
        block = block.for_products(family_for(len(classes), self.ordinal)) if unchecked else block.without_duplicates()
        inputs = None
        if self.keeps_inputs and schema.formula and isinstance(table.features, Columns):
            # A copy, as the caller may change the frame while a summary lives.
            inputs = Inputs(table.features.variables(schema, table.place)).picked(np.arange(len(codes)))
        return Rows(block, codes, weight, table.numbers("offset"), 0, table.place, inputs)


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
    named: dict[str, str]
    """The arguments that named a column of X."""
    n_dropped: int | None
    """None unless incomplete rows were to be dropped."""
    ordinal: bool = False
    n_filled: dict[str, int] = field(default_factory=dict)
    """For each column whose gaps were filled, how many."""
    table: Table | None = None
    """The rows before encoding, if they are in memory."""
    given: Dataset | None = None
    """Of a conditional fit: the rows before they became differences within their groups."""


def count_fills(table: Table, reading: Reading) -> Array | None:
    return (
        None if reading.schema is None or reading.schema.fills is None or reading.online else table.features.gaps()[1]
    )


def fills_by_name(counts: Array | None, schema: Schema) -> dict[str, int]:
    if counts is None or len(counts) != schema.n_inputs:  # rows that came already encoded are not filled
        return {}
    return {schema.input_names[index]: int(counts[index]) for index in np.flatnonzero(counts)}


def check_has_rows(n_rows: int, n_dropped: int, gaps: str = "") -> None:
    if not n_rows and n_dropped:
        raise ValueError(f'missing="drop" leaves no rows: all {n_dropped:,} have a gap{gaps}')
    if not n_rows:
        raise ValueError("X has no rows")


def _emptiest_column(data: Data, reading: Reading) -> str:
    features = open_features(
        as_table(data.X, reading.schema), reading.schema or reading.outline, reading.width, data.named.values()
    )
    counts = features.gaps()[1]
    names = features.names or Schema(len(counts)).input_names
    return "".join(f", {counts[j]:,} of them in column {names[j]!r}" for j in np.argsort(-counts)[:1] if counts[j])


def _schema_of(table: Table, reading: Reading) -> Schema:
    features, place, tidying = table.features, table.place, reading.tidying
    if reading.schema is not None:
        return _with_this_batch(reading.schema, table, tidying) if reading.online else reading.schema
    tidying.check_names_are_free(features)
    schema = reading.outline or Schema(features.width, features.names)
    schema = with_fills(schema, features, tidying.marks_gaps) if tidying.fills else schema
    if not isinstance(features, Columns):
        return reading.coded(schema, None, features.values)
    schema = with_bases(schema, features, place)
    factors = factors_in(features, schema, place)
    found = count_levels(factors, None, table.numbers("sample_weight"))
    schema = with_levels(schema, found, reading.online, tidying.min_count)
    sums = factors.dummy_sums() if reading.may_lack_intercept and schema.levels else None
    return reading.coded(schema, sums, np.empty((0, schema.n_columns)))


def _with_this_batch(schema: Schema, table: Table, tidying: Tidying) -> Schema:
    features = table.features
    if tidying.fills and features.width == schema.n_inputs:  # or else the rows came encoded
        schema = with_new_gaps(schema, features, tidying.marks_gaps)
    if not (schema.levels and isinstance(features, Columns)):
        return schema
    tidying.check_names_are_free(features)
    found = count_levels(factors_in(features, schema, table.place), schema, table.numbers("sample_weight"))
    return with_new_levels(schema, found)


def read_in_memory(data: Data, reading: Reading, workers: Workers) -> CheckedData:
    table = reading.table_of(data)
    if not len(table.features):
        check_has_rows(0, table.n_dropped, _emptiest_column(data, reading))
    conditional = data.conditional_on is not None
    table = groups.sorted_by_group(table) if conditional else table
    schema, found = _schema_of(table, reading), reading.labels_of(table)
    classes = reading.classes_of(found.values, found.declared)
    codes = labels.positions_in(classes, found, table.place)
    weight = table.numbers("sample_weight")
    totals = labels.class_totals(codes, weight, len(classes))
    factors = reading.factors_of(classes, totals)
    rows = reading.rows_of(table, schema, classes, codes, factors)
    dataset, given = InMemory(rows, workers), None
    if conditional:
        groups.check_outcome(codes, classes)
        differences, given = groups.grouped(rows, table, schema), dataset
        dataset = InMemory(differences, workers, groups.precision_of_differences(rows, differences, given.precision))
    return CheckedData(
        dataset,
        schema,
        classes,
        totals if factors is None else totals * factors,
        factors,
        rows.least_weight(),
        codes.dtype == np.float64,
        data.offset is not None,
        data.named,
        table.n_dropped if reading.tidying.missing == "drop" else None,
        reading.ordinal,
        fills_by_name(count_fills(table, reading), schema),
        table,
        given,
    )


def check_no_new_columns(schema: Schema, names: tuple[str, ...]) -> None:
    """A later online batch must not bring columns that the model would ignore."""
    known = set(schema.columns or ())
    if (
        schema.columns is not None
        and not schema.formula
        and (new := [repr(name) for name in names if name not in known])
    ):
        raise ValueError(f"X has columns that the start model lacks: {listed(new)}")
