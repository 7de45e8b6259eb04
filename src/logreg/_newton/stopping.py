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
# Curvature changes by at most a factor e^d when no score changes by more than d.
STEADY_SCORES = 0.5
# The least eigenvalue, on a unit diagonal, at which a Hessian needs no basis.
WELL_CONDITIONED = 1e-7


def first_length(decrement: float, weight: float) -> float:
    """From the intercept alone, this multiple of Newton's step is exact for normally distributed classes."""
    return 1 / (1 - min(0.6, decrement / weight))


class Progress:
    """What the decrements so far say about the search."""

    def __init__(self) -> None:
        self.decrement = math.inf
        self.contraction = 1.0
        """By what factor the last steps shrank the error, on average; 1 if that is not known."""
        self.in_tail = False
        self.slow = False
        """Whether the search may be in the tail. Only fresh Hessians can tell."""
        self.stretch = 4.0
        """How many Newton steps to take at once in the tail."""
        self.idle = 0
        """Steps since the decrement was last at a new low."""
        self._recent: list[float] = []
        self._lowest = self._cost = math.inf
        self._unchanged = 0
        self._was_fresh = False

    def record(self, decrement: float, cost: float, full: bool, fresh: bool) -> None:
        recent = self._recent
        window = min(len(recent), 1 if full else 8)
        self.contraction = (decrement / recent[-window]) ** (0.5 / window) if window and recent[-window] else 1.0
        # Far out on the loss's exponential tail, each Newton step gains only a factor e.
        self.in_tail = full and fresh and self._was_fresh and 0.5 < self.contraction < 0.7
        self.slow = full and decrement < 10 and (self.contraction > 0.4 if window else self.slow)
        self._was_fresh = fresh
        self.idle, self._lowest = (0, decrement) if decrement < self._lowest / 2 else (self.idle + 1, self._lowest)
        self._unchanged, self._cost = (
            (0, cost) if cost < self._cost - 1e-11 * abs(cost) else (self._unchanged + 1, self._cost)
        )
        self.decrement = decrement
        recent.append(decrement)

    def stepped(self, tried: float, taken: float, full: bool) -> None:
        if self.in_tail:
            self.stretch = min(2 * self.stretch, 16.0) if taken == tried else max(2.0, self.stretch / 4)
        if taken != 1 and full:
            self._recent.clear()

    @property
    def hopeless(self) -> bool:
        """Whether rounding has stopped all progress."""
        return min(self.idle, self._unchanged) > 100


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

    def allowed(self, cost: float, full: bool) -> float:
        """With a crude Hessian there are many coefficients to share the error, and the cost's bound binds first."""
        return self.decrement(cost) if full else max(self.decrement(cost), 2e-2 * self.tol**2 * abs(cost))

    def within_rounding(self, decrement: float, cost: float) -> bool:
        return decrement <= max(self._replace(tol=DEFAULT_TOL).decrement(cost), 1e-14 * abs(cost))

    def reached(self, progress: Progress, cost: float, exact: bool) -> bool:
        """With a full Hessian: whether the error will be small enough after one more step, or can fall no more."""
        if progress.slow and progress.idle < 2 and progress.decrement > self.vanishing:
            return False
        left = progress.decrement * min(max(2 * progress.contraction, 0.0 if exact else 0.1), 2.0) ** 2
        return left <= self.decrement(cost) / 4 or (
            progress.idle >= 2 and self.within_rounding(progress.decrement, cost)
        )

    def reached_crudely(self, step: Floats, progress: Progress, cost: float, diagonal: Floats) -> bool:
        """With a crude Hessian, the steps still to come add up to a multiple of this one."""
        to_come = 1.5 / max(1 - progress.contraction, 0.02)
        if progress.decrement * to_come > self.allowed(cost, full=False):
            return False
        largest = math.sqrt(min(progress.decrement, float((step * step * diagonal).max())))
        return largest * to_come <= math.sqrt(self.decrement(cost))

    def certified(self, penalty: Penalty, theta: Floats, slope: Floats, cost: float, diagonal: Floats) -> bool:
        """A crude Hessian can hide a flat direction, but none is flatter than the L2 penalty."""
        assumed = np.where(penalty.l2 > 0, 1e-10, 1e-3) * diagonal
        gap = float((penalty.steepest_slope(theta, slope) ** 2 / (penalty.l2 + assumed + 1e-300)).sum())
        return gap <= self.allowed(cost, full=False)
