"""The default optimizer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._history import Monitor
from .._inputs.arrays import check_count, check_number
from .._task import Outcome, Task
from .base import Optimizer

if TYPE_CHECKING:
    from .._newton.solver import Solver


@dataclass(frozen=True)
class Newton(Optimizer):
    """Finds the optimum, whatever the units or correlation of the columns.

    `tol` is the error allowed in each coefficient, as a fraction of its standard error. `None` means machine
    precision on small problems, 1e-5 on middling ones and 0.001 on large ones. On those, a step is a pass over X.
    Where rounding prevents a proof of a tighter tolerance, 0.001 is accepted.
    """

    max_iter: int = 5000
    tol: float | None = None

    supports = frozenset({"l1", "penalty_factor", "standardize", "firth", "bounds", "ordinal", "conditional_on"})

    def __post_init__(self) -> None:
        check_count(self.max_iter, "max_iter")
        if self.tol is not None:
            check_number(self.tol, "tol")

    def solver(self, task: Task) -> "Solver":
        from .._newton.solver import Solver  # imports SciPy

        return Solver(task, self.max_iter, self.tol)

    def minimize(self, task: Task, monitor: Monitor) -> Outcome:
        return self.solver(task).solve(task.penalty, monitor)
