"""The table in which marginal effects, contrasts, predictions and margins come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._types import Array, Floats
from .table import Estimates, Table

REASONS = {
    "at bound": "a coefficient that it needs rests on its bound, and so has no standard error.",
    "separated": "the classes are separated, so the data give this no finite log-odds. Use l2= or firth=True.",
    "not estimable": "it needs a combination of values, such as an empty cell, about which the rows say nothing.",
    "redundant": "it rests on a column that is constant or a combination of earlier ones. The other figures are those "
    "of the model without that column.",
    "steps": "it enters through levels, a jump or a vertical tangent, and so has no derivative. Use margins, with at=.",
    "in the offset": "it cannot change while the offset stays fixed.",
}


class Link(NamedTuple):
    """The scale on which tests and limits are made."""

    estimate: Floats
    se: Floats
    inverse: Callable[[Floats], Floats]


class Wording(NamedTuple):
    heading: list[str]
    remarks: Array
    """For each estimate, its kind, or why it is NaN."""
    notes: tuple[str, ...] = ()
    skip: int = 0
    """How many of the first classes are left out of the table."""
    most_rows: int | None = None
    """That are printed."""


@dataclass(frozen=True, eq=False, repr=False)
class EstimateTable(Estimates):
    """One estimate for each name; with more than two classes, a row of those for each class."""

    estimate: Floats
    se: Floats
    names: tuple[str, ...]
    classes: Any
    _df: float
    _wording: Wording
    _link: Link | None = None

    _title: ClassVar[str] = "estimate"

    @property
    def _values(self) -> Floats:
        return self.estimate

    @property
    def _tested(self) -> tuple[Floats, Floats]:
        return (self.estimate, self.se) if self._link is None else self._link[:2]

    def interval(self, level: float = 0.95) -> Floats:
        """Lower and upper limits, on a last axis."""
        with np.errstate(over="ignore", under="ignore"):
            return self._wald(level) if self._link is None else self._link.inverse(self._wald(level))

    def _table(self) -> Table:
        (heading, remarks, notes, skip, most_rows), labels = self._wording, self.classes.tolist()
        columns = self._columns(self._title, self.names, labels, skip)
        columns["note"] = np.broadcast_to(remarks, self.estimate.shape)[skip:].ravel().tolist()
        reasons = [f"{reason}: {text}" for reason, text in REASONS.items() if reason in columns["note"]]
        return self._tabled(heading, columns, [*notes, *reasons], labels)._replace(most_rows=most_rows)


def remarks_of(table: EstimateTable) -> Array:
    """For the plots."""
    return table._wording.remarks
