"""Two classes in groups, given each group's number of events: matched sets, choices, and panels with fixed effects.

A group's rows are adjacent, and a row's y is 2 × its group's number + its event, so that any whole groups can be taken
from the rows. `_kernels/groups.py` has the exact likelihood.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._types import Array, Floats, Indices
from .binary import Binary
from .family import Design

# How many numbers a product with the Hessian may hold for one group.
_TABLE_NUMBERS = 2**22


def group_bounds(y: Array) -> Indices:
    """Where each group starts, and where the last ends."""
    groups = y.astype(np.int64, copy=False) >> 1
    return np.concatenate([[0], np.flatnonzero(groups[1:] != groups[:-1]) + 1, [len(y)]])[: 1 + len(y)]


def groups_of(y: Array) -> Array:
    return y >> 1


def events_of(y: Array) -> Array:
    return (y.astype(np.int64, copy=False) & 1).astype(np.uint8)


def group_counts(y: Array) -> tuple[Indices, Indices, Indices]:
    """The bounds, and each group's numbers of events and of other rows."""
    bounds = group_bounds(y)
    events = np.diff(np.append(0, np.cumsum(events_of(y), dtype=np.intp))[bounds])
    return bounds, events, np.diff(bounds) - events


@dataclass(frozen=True)
class Conditional(Binary):
    """`fitted` has three rows: the variance of each row's outcome, its score and y."""

    couples_rows = True
    change_per_score = np.inf
    title = "Conditional logistic regression"

    @property
    def n_grams(self) -> int:
        return 6

    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        from .._kernels import groups

        bounds, events, _ = group_counts(y)
        fitted, losses, residuals = (
            np.array([0 * scores[0], scores[0], y]),
            np.empty(scores.shape),
            np.empty(scores.shape),
        )
        groups.fill_terms(fitted[1], events_of(y), bounds, events, losses[0], residuals[0], fitted[0])
        return losses, residuals, fitted

    def variances(self, fitted: Floats) -> Floats:
        return fitted[:1]

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        from .._kernels import groups

        bounds, events, others = group_counts(fitted[2])
        by_row, step = (
            changes.reshape(-1, changes.shape[-1]).T,
            _TABLE_NUMBERS // ((events + 1) * (others + 1)).max() + 1,
        )
        parts = (np.ascontiguousarray(by_row[:, first : first + step]) for first in range(0, by_row.shape[1], step))
        products = [groups.covariance_times(fitted[1], bounds, events, part).T for part in parts]
        return np.vstack(products).reshape(changes.shape)

    def hessian(self, design: Design, fitted: Floats) -> Floats:
        return design.by_products(partial(self.hessian_times, fitted))

    def intercept_hessian(self, fitted: Floats, weight: Floats | None) -> Floats:
        return np.zeros((1, 1))

    def relative_changes(self, fitted: Floats, changes: Floats) -> Floats:
        """One choice of a group's events differs from another by at most so many swaps of two rows."""
        (bounds, events, others), in_doubt = group_counts(fitted[2]), fitted[0] > 0
        highest, negated_lowest = (
            np.maximum.reduceat(np.where(in_doubt, side * changes, -np.inf), bounds[:-1], axis=-1) for side in (1, -1)
        )
        return np.repeat(
            np.maximum(highest + negated_lowest, 0.0) * np.minimum(events, others), events + others, axis=-1
        )

    def margins(self, scores: Floats, y: Array) -> Floats:
        """Against the mean of the row's group. Separation is judged on pairs of rows, in `_diagnose/pairs.py`."""
        bounds = group_bounds(y)
        means = np.add.reduceat(scores, bounds[:-1], axis=-1) / np.diff(bounds)
        return super().margins(scores - np.repeat(means, np.diff(bounds), axis=-1), events_of(y))


CONDITIONAL = Conditional()
