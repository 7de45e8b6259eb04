"""When to stop.

The Newton decrement of the summed loss is the squared distance to the optimum in standard errors, whatever
the units or the event rate.
"""

import math
from typing import NamedTuple

import numpy as np

from .._penalty import Penalty
from .._types import Floats

DEFAULT_TOL = 1e-3
MACHINE_TOL = 1e-12


def recent_contraction(decrements: list[float], window: int) -> float:
    """By what factor the last few steps shrank the error, on average; 1 if that is not known."""
    window = min(window, len(decrements) - 1)
    if window < 1 or not decrements[-1 - window] > 0:
        return 1.0
    return float((max(decrements[-1], 0.0) / decrements[-1 - window]) ** (0.5 / window))


class Goal(NamedTuple):
    tol: float
    """The error allowed, in standard errors."""
    least_weight: float

    @property
    def vanishing(self) -> float:
        """A decrement that rows on their way to infinity reach only with probabilities as near 0 or 1."""
        return 1e-10 * self.least_weight

    def decrement(self, cost: float) -> float:
        # Small beside the cost too, or tiny weights would stop the fit at once; and not below rounding.
        return max(self.tol**2 * min(1.0, abs(cost) / 100), 1e-28 * abs(cost), 1e-300)

    def within_rounding(self, decrement: float, cost: float) -> bool:
        return decrement <= max(self._replace(tol=DEFAULT_TOL).decrement(cost), 1e-14 * abs(cost))

    def reached(self, decrement: float, contraction: float, cost: float, exact: bool) -> bool:
        """With a full Hessian: whether the error will be small enough after one more step."""
        left = decrement * min(max(2 * contraction, 0.0 if exact else 0.1), 2.0) ** 2
        if left <= self.decrement(cost) / 4:
            return True
        return exact and 0.7 <= contraction != 1 and self.within_rounding(decrement, cost)

    def reached_crudely(
        self, step: Floats, decrement: float, contraction: float, cost: float, diagonal: Floats
    ) -> bool:
        """With a crude Hessian, the steps still to come add up to a multiple of this one."""
        to_come = 1.5 / max(1 - contraction, 0.02)
        allowed = max(self.decrement(cost), self._cost_gap(cost))
        if decrement * to_come > allowed:
            return False
        largest = math.sqrt(min(max(decrement, 0.0), float((step * step * diagonal).max())))
        return largest * to_come <= math.sqrt(self.decrement(cost))

    def certified(self, penalty: Penalty, theta: Floats, slope: Floats, cost: float, diagonal: Floats) -> bool:
        """A crude Hessian can hide a flat direction, but none is flatter than the L2 penalty."""
        assumed = np.where(penalty.l2 > 0, 1e-10, 1e-3) * diagonal
        gap = float((penalty.steepest_slope(theta, slope) ** 2 / (penalty.l2 + assumed + 1e-300)).sum())
        return gap <= max(self.decrement(cost), self._cost_gap(cost))

    def _cost_gap(self, cost: float) -> float:
        """Twice the excess cost allowed: 1e-8 of the cost at the default tolerance."""
        return 2e-2 * self.tol**2 * abs(cost)
