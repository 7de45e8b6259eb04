"""Rows for a conditional fit: sorted into their groups, and each as its difference from its group's first."""

from typing import Any

import numpy as np

from .. import _limits
from .._data.choice import block_of
from .._data.rows import Rows
from .._maths.conditional import group_counts
from .._types import Array, Indices
from .columns import as_groups
from .missing import bad_values_error, find_bad_values
from .schema import Schema
from .table import Table

# The least share of its digits that a difference is taken to have kept.
_ROUGHEST = 1e-7


def group_codes(table: Table) -> Indices:
    column = table.columns["conditional_on"]
    return as_groups(column, "conditional_on", None).codes.astype(np.intp)


def sorted_by_group(table: Table) -> Table:
    codes = group_codes(table)
    sizes = np.bincount(codes)
    if len(codes) and sizes.max() > _limits.GROUP_ROWS:
        raise ValueError(
            f"conditional_on has a group of {sizes.max():,} rows, past the limit of {_limits.GROUP_ROWS:,}. Groups so "
            "large leave no bias to remove: give them to an ordinary fit, as a categorical column."
        )
    if np.count_nonzero(codes[1:] != codes[:-1]) < np.count_nonzero(sizes):  # they are together already
        return table
    return table.taken(np.argsort(codes, kind="stable"))


def check_outcome(codes: Array, classes: Array) -> None:
    if len(classes) > 2 or codes.dtype.kind == "f":
        what = "proportions" if codes.dtype.kind == "f" else f"{len(classes)} classes"
        raise ValueError(
            f"conditional_on= needs an event or none in each row, but y has {what}. For choices, give each alternative "
            "a row, with 1 for the one that was chosen."
        )


def grouped(rows: Rows, table: Table, schema: Schema) -> Rows:
    """`rows` are those of the sorted table."""
    y = 2 * group_codes(table) + rows.y
    bounds, events, others = group_counts(y)
    first = np.repeat(bounds[:-1], events + others)
    if rows.weight is not None and (uneven := rows.weight != rows.weight[first]).any():
        row = int(uneven.argmax())
        raise ValueError(
            f"with conditional_on=, a weight is a whole group's, but sample_weight is {rows.weight[row]:g} at "
            f"{table.place.row(row)} and {rows.weight[first[row]]:g} at {table.place.row(first[row])} in the same group"
        )
    return with_differences(rows._replace(y=y, grouped=True), schema)


def with_differences(rows: Rows, schema: Schema) -> Rows:
    """Only differences within a group matter, and none in a group whose outcome never varies. What is constant within
    every other group thus becomes exactly 0.
    """
    X, (bounds, events, others) = rows.X.values, group_counts(rows.y)
    if not np.isfinite(X.sum(dtype=np.float64)):
        raise bad_values_error(*find_bad_values(X, 0, rows.place), schema)
    varies = np.repeat((events > 0) & (others > 0), events + others)
    base = np.where(varies, np.repeat(bounds[:-1], events + others), np.arange(len(varies)))
    X = X.astype(np.float64, copy=False)
    differences: Any = rows.X.take(base).values.astype(np.float64, copy=False)
    differences = X - differences if rows.X.sparse else np.subtract(X, differences, out=differences)
    return rows._replace(X=block_of(differences, repeats=np.inf))


def precision_of_differences(given: Rows, differences: Rows, precision: float) -> float:
    """A difference has the rounding error of the values that it was taken from."""
    zeros = np.zeros(given.X.shape[1])
    before, after = (rows.X.moments(None, zeros)[1] for rows in (given, differences))
    growth = np.sqrt(np.divide(before, after, out=np.ones(len(zeros)), where=after > 0).max(initial=1.0))
    return max(precision, min(precision * float(growth), _ROUGHEST))


def count_groups(rows: Rows) -> tuple[int, int]:
    """Those that have weight, and those among them whose outcome varies."""
    bounds, events, others = group_counts(rows.y)
    counted = rows.counted(np.ones(len(rows.y), bool))[bounds[:-1]]
    return int(counted.sum()), int((counted & (events > 0) & (others > 0)).sum())
