"""When to estimate the Hessian again, and how well.

Costs are rough nanoseconds on one core, worked out from the shapes alone so that a rerun decides alike.
"""

import math
from typing import NamedTuple

from .. import _limits
from .._data.dataset import Dataset
from .._objective import Objective
from .curvature import Diagonal, Estimator, Full, Kronecker


class Rung(NamedTuple):
    estimator: Estimator
    price: float
    """In passes."""
    contraction: float
    """By what factor a step with a fresh estimate should shrink the error."""
    sample: Dataset | None = None
    """The rows to estimate from, if not those of the pass itself."""


def ladder(objective: Objective, penalised: bool, lasso: bool) -> list[Rung]:
    """The estimates worth making for this shape, cheapest first."""
    data, scaling, (k, width) = objective.dataset, objective.applied, objective.shape
    m, p = data.n_rows, k * width
    per_row = data.entries / m + 1
    per_entry = (1.5 if data.sparse else 0.5) * (0.75 + 0.25 * k)
    one_pass = m * (per_row * per_entry + k * (7 if data.compiled else 20)) + 30 * p + 5e4
    if not data.in_memory:
        one_pass *= 1.5  # scheduling, and perhaps a read
    if data.sparse:
        exact_row = rough_row = per_row * (per_row * (0.7 if data.compiled else 4) + 10)
    else:
        exact_row, rough_row = width * (0.8 + width * 0.022), 10 + width * (0.8 + width * 0.011)
    pairs = max(1, k * (k - 1) // 2)
    # The lasso factors only its support, but at many steps, which tells once that is large.
    factoring = ((p**3 / 60 if not lasso else p**3 / 15 * (p > 1000)) + 12 * p**2) / one_pass
    exact = Rung(Full(scaling, p * p), pairs * (m * exact_row + 8e3) / one_pass + factoring, 0.0)

    def thinned(grams: int, unknowns: int, share: float) -> tuple[float, float]:
        """The price and the contraction of an estimate from a share of the rows."""
        price = grams * (share * m * rough_row + 1e4) / one_pass + 0.6 * data.compiled / math.sqrt(k)
        return price, math.sqrt(unknowns / m * (1 / share - 1)) + 1e-3

    def total_passes(share: float) -> float:
        price, contraction = thinned(pairs, p, share)
        return 1.5 * price + 7 / -math.log(contraction) if contraction < 0.3 else math.inf

    rungs = [exact] if p <= _limits.HESSIAN_COEFFICIENTS else []
    if rungs and data.compiled:
        share = min((0.7**power for power in range(25)), key=total_passes)
        price, contraction = thinned(pairs, p, share)
        rungs.insert(0, Rung(Full(scaling, p * p, share), price + factoring, contraction))
    if k > 1 and not lasso and width <= 3000 and (not rungs or rungs[0].price > 3):
        share = min(1.0, max(30 * width, 3000) / m)
        price = thinned(1, width, share)[0] + (0.3 * width**3 + 200 * width**2 + 2e5) / one_pass
        rungs.insert(0, Rung(Kronecker(scaling, width**2, share if data.compiled else 2.0), price, 0.5))
    if not rungs or (penalised and rungs[0].price > (40 if lasso else 8)):
        rungs.insert(0, Rung(Diagonal(scaling, 3 * p), 0.75 * (1 + k) if data.sparse else 0.0, 0.7))
    return rungs


class Schedule:
    """Pays for a new or better estimate once the passes that it would save are worth its price.

    Distances are root-mean-square changes of the scores. The Hessian changes by about half as much, relatively.
    """

    def __init__(self, rungs: list[Rung]) -> None:
        self.rungs = rungs
        self.moved = 0.0
        self._passes_on_rung = self._passes_since_estimate = self._disappointments = self._overshoots = 0

    def climb(self) -> bool:
        if len(self.rungs) == 1:
            return False
        del self.rungs[0]
        self._passes_on_rung = self._disappointments = self._overshoots = 0
        return True

    def overshot(self) -> bool:
        """Note that a step was far too long, and say whether that calls for a better estimate."""
        self._overshoots += 1
        return (self.rungs[0].sample is not None or self._overshoots > 4) and self.climb()

    def estimated(self) -> None:
        self._passes_since_estimate, self.moved = 0, 0.0

    def wants_estimate(self, travel: float, observed: float, to_go: float, exists: bool) -> bool:
        """For the coming pass, a distance `travel` away.

        The error has a factor `to_go` still to fall, and has lately shrunk by `observed` a step (1 if unknown).
        """
        if self._passes_since_estimate == 0 and isinstance(self.rungs[0].estimator, Full):
            # Fresh estimates that gain less than in the loss's tail are too rough.
            self._disappointments += 0.75 < observed < 1 and travel < 0.1
            if self._disappointments > 8 and self.climb():
                return True
            observed = 1.0  # that was the previous estimate's doing
        self._passes_on_rung += 1
        self._passes_since_estimate += 1
        self.moved += travel
        if isinstance(self.rungs[0].estimator, Full):
            return self._wants_full(travel, 0.0 if observed == 1 else observed, to_go, exists)
        if len(self.rungs) > 1:
            better = self.rungs[1]
            # Only a full Hessian can show that the optimum exists, so that price is due in any case.
            if not exists and isinstance(better.estimator, Full) and travel < 0.02:
                return self.climb()
            if self._passes_on_rung >= max(4, better.price) and _passes(to_go, observed) > 2 * better.price + 5:
                return self.climb()
        return self.moved > 0.4 and (self._passes_since_estimate >= self.rungs[0].price or travel < 0.2)

    def _wants_full(self, travel: float, observed: float, to_go: float, exists: bool) -> bool:
        _, price, promised, sample = self.rungs[0]
        if price > 1.5 and travel > 0.3 and self._passes_since_estimate < 1.5 * price:
            return False  # it would soon be stale again
        expected = promised + self.moved / 2
        if sample and travel < 0.3:
            left, better = to_go * expected, self.rungs[1]
            if _passes(left, promised) > better.price + _passes(left, better.contraction + travel * expected):
                return self.climb()
        if self.moved > (0.3 if exists else 0.1):
            return True
        if sample and observed <= max(0.3, 3 * expected):
            return False  # the same rows would give the same noise
        if observed > max(0.3, 3 * expected):
            self._disappointments += 1
            if self._disappointments > (0 if sample else 4 + price):
                return self.climb() or self._passes_since_estimate >= price
        to_go *= expected
        saved = _passes(to_go, max(expected, observed)) - _passes(to_go, promised + travel * expected / 2)
        return saved > price and self._passes_since_estimate >= price / 2


def _passes(to_go: float, contraction: float) -> float:
    if to_go <= 1:
        return 0.0
    return math.ceil(math.log(to_go) / -math.log(contraction + 1e-16)) if contraction < 0.999 else math.inf
