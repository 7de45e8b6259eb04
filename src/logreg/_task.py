"""What an optimizer is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from ._maths.penalty import PenaltySettings
from ._maths.subspace import embedded
from ._objective import Objective
from ._problem import Problem
from ._scaling import Moments
from ._status import Status
from ._types import Floats, Indices

# Noise in the iterates leaves the mean prediction of their average some percent off the rate of a rare event. So each
# intercept has a shift, fitted to that prediction. Its rows are the shifts, their Fisher information, and the lags by
# which the average's scores trail the iterate's. The average makes up for those itself, so the shifts must not.
Calibration: TypeAlias = Floats


def blank_calibration(n_scores: int) -> Calibration:
    return np.zeros((3, n_scores))


class OnlineState(NamedTuple):
    """What self-tuned SGD carries between dense batches. θ is `base` plus the rescaled `average`."""

    centred: bool
    n_rows: int
    moments: Moments
    """About 0, unless the columns are centred."""
    stored_weight: Floats
    """For each column, the weight of the rows that held an entry in it."""
    base: Floats
    iterate: Floats
    average: Floats
    calibration: Calibration | None = None


class SparseState(NamedTuple):
    """The same for sparse rows. θ is `base` plus each column's average, over the root mean square of its entries."""

    n_rows: int
    weight: float
    inherited: float
    """The part of that weight which another optimizer saw."""
    row_length: float
    """The mean squared length of recent standardised rows."""
    tallies: Floats
    """For each column of θ, side by side so that one fetch from memory brings them all: the weight of the rows that
    held it, their weighted squares, the iterate for each row of θ, and then the average for each.

    The next batch updates it in place if it is writeable, which a `Model`'s is not.
    """
    calibration: Calibration
    base: Floats | None


class Separation(NamedTuple):
    """A direction in which the cost falls for ever. Arrays are shaped as θ."""

    direction: Floats
    """In the user's units."""
    prominence: Floats
    """The size of each entry on a common scale; positive wherever the data leave the coefficient open."""
    classes: tuple[int, ...]
    """With more than two classes, those that are set apart from the rest."""
    dimension: int
    """Of the directions that the data leave open."""
    share: float
    """Of the margins, those that grow without end."""

    def within(self, positions: Indices, width: int) -> "Separation":
        direction, prominence = (embedded(part, positions, width) for part in (self.direction, self.prominence))
        return self._replace(direction=direction, prominence=prominence)


class Estimate:
    """What a fit maximises: here, the likelihood itself."""

    title: ClassVar[str] = ""
    """Words to follow "Logistic regression"."""
    adjusted: ClassVar[bool] = False
    """Whether the likelihood has a term added. It then has a finite peak, need not be concave, and gives the tests."""

    def objective(self, plain: Objective) -> Objective:
        return plain


@dataclass
class Task:
    problem: Problem
    penalty: PenaltySettings
    intercept: bool
    estimate: Estimate
    start: Floats | None = None
    weight_seen: float = 0.0
    """The weight of the rows in earlier online batches."""
    continues: bool = False
    """Whether this is a later batch of online learning."""
    online: OnlineState | SparseState | None = None


@dataclass
class Outcome:
    theta: Floats
    loss: float
    """Summed over the rows, as is `penalty`."""
    penalty: float
    status: Status
    advice: str = ""
    """What to do next if the status is `max_iter` or `diverged`."""
    redundant: Sequence[int] = field(default_factory=tuple)
    """Positions in a row of θ."""
    separation: Separation | None = None
    online: OnlineState | SparseState | None = None
    caution: str = ""
    """A reason to distrust the result whatever the status."""
