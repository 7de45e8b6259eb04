"""When a pass should also estimate the Hessian, and how well.

Costs are rough nanoseconds on one core, worked out from the shapes alone so that a rerun decides alike.
"""

import math
from typing import NamedTuple

from .. import _limits
from .._objective import Objective
from .curvature import Diagonal, Estimator, Full, Kronecker

# The root-mean-square change of the scores that outdates an estimate.
_STALE_FULL = 0.1
_STALE_CRUDE = 0.4


class Rung(NamedTuple):
    estimator: Estimator
    price: float
    """In passes."""
    contraction: float
    """By what factor a step with a fresh estimate should shrink the error."""


def ladder(objective: Objective, penalised: bool, lasso: bool) -> list[Rung]:
    """The estimates worth making for this shape, cheapest first."""
    data, scaling, (k, width) = objective.dataset, objective.applied, objective.shape
    m, p = data.n_rows, k * width
    per_row = data.entries / m + 1
    per_entry = (1.2 if data.sparse else 0.5) * (0.75 + 0.25 * k)
    one_pass = m * (per_row * per_entry + k * (5 if data.compiled else 20)) + 30 * p + 4e4
    if not data.in_memory:
        one_pass *= 4
    if data.sparse:
        gram_row = per_row * (per_row * (0.7 if data.compiled else 4) + 10)
    else:
        gram_row = width * (0.8 + width * 0.022)
    pairs = max(1, k * (k - 1) // 2)
    factoring = (0 if lasso else p**3 / 60) + 12 * p**2

    def gram_price(grams: int, share: float) -> float:
        row = gram_row if share > 1 or data.sparse else 0.55 * gram_row
        return grams * (min(share, 1) * m * row + 1e4) / one_pass + 0.4 * (share <= 1)

    def share_for(grams: int, unknowns: int) -> float:
        """Enough rows to steer by, or more if they are cheap."""
        wanted = max(20 * unknowns, 2000, 0.4 * one_pass / (0.55 * gram_row * grams)) / m
        return 2.0 if not data.compiled else wanted if wanted < 0.7 else 1.0

    rungs = []
    if p <= _limits.HESSIAN_COEFFICIENTS:
        share = share_for(pairs, p)
        for share in dict.fromkeys([share, 2.0]):  # noqa: B020
            noise = math.sqrt(p / (share * m)) if share < 1 else 0.0
            rungs.append(
                Rung(Full(scaling, p * p, share), gram_price(pairs, share) + factoring / one_pass, noise + 0.02)
            )
    if k > 1 and not lasso and width <= 3000 and (not rungs or rungs[0].price > 3):
        share = share_for(1, width)
        price = gram_price(1, share) + (0.3 * width**3 + 200 * width**2 + 2e5) / one_pass + 0.5
        rungs.insert(0, Rung(Kronecker(scaling, width**2, share), price, 0.5))
    if not rungs or (penalised and rungs[0].price > (40 if lasso else 8)):
        rungs.insert(0, Rung(Diagonal(scaling, 3 * p), 1.5 * (1 + k) / 2, 0.7))
    return rungs


class Schedule:
    """Pays for a new or better estimate once the passes that it would save are worth its price."""

    def __init__(self, rungs: list[Rung]) -> None:
        self.rungs = rungs
        self._passes_on_rung = 0
        self._passes_since_estimate = 0
        self._moved = 0.0
        self._idle_estimates = 0

    @property
    def estimator(self) -> Estimator:
        return self.rungs[0].estimator

    def climb(self) -> bool:
        if len(self.rungs) == 1:
            return False
        del self.rungs[0]
        self._passes_on_rung = self._idle_estimates = 0
        return True

    def estimated(self) -> None:
        self._passes_since_estimate, self._moved = 0, 0.0

    def wants_estimate(self, travel: float, contraction: float, to_go: float, must_be_full: bool) -> bool:
        """For the coming pass, whose step changes the scores by `travel`. The error has a factor `to_go` to fall."""
        self._passes_on_rung += 1
        self._passes_since_estimate += 1
        self._moved += travel
        estimator, price, promised = self.rungs[0]
        paid_off = self._passes_since_estimate >= price / 2
        remaining = _passes(to_go, contraction)
        if isinstance(estimator, Full):
            if self._moved > _STALE_FULL:
                return paid_off
            if not paid_off or remaining <= price + _passes(to_go, min(0.9, 1.5 * promised)) - (price < 1.5):
                return False
            self._idle_estimates += 1
            if self._idle_estimates > 12:
                self.climb()
            return True
        if len(self.rungs) > 1:
            better = self.rungs[1]
            if must_be_full and isinstance(better.estimator, Full) and travel < _STALE_FULL / 4:
                return self.climb()
            if self._passes_on_rung >= max(4, better.price / 2) and remaining > 2 * better.price + 5:
                return self.climb()
        return paid_off and self._moved > _STALE_CRUDE


def _passes(to_go: float, contraction: float) -> float:
    if to_go <= 1:
        return 0.0
    return math.log(to_go) / -math.log(max(contraction, 1e-9)) if contraction < 1 else math.inf
