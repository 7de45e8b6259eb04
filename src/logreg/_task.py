"""What an optimizer is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ._maths.penalty import PenaltySettings
from ._maths.subspace import embedded
from ._objective import Objective
from ._problem import Problem
from ._scaling import Moments
from ._status import Status
from ._types import Floats, Indices


class OnlineState(NamedTuple):
    """What self-tuned SGD carries from one batch to the next. θ is `base` plus the rescaled `average`."""

    centred: bool
    n_rows: int
    moments: Moments
    stored_weight: Floats
    """For each column, the weight of the rows that held an entry in it."""
    base: Floats
    iterate: Floats
    average: Floats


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
    online: OnlineState | None = None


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
    online: OnlineState | None = None
    caution: str = ""
    """A reason to distrust the result whatever the status."""
