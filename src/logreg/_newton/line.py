"""How far to go along a step."""

import math
from typing import NamedTuple

import numpy as np

from .._objective import Objective, Point, Probe
from .._penalty import Penalty
from .._types import Floats


class _Trial(NamedTuple):
    length: float
    cost: float
    slope: float


def line_search(
    objective: Objective,
    penalty: Penalty | None,
    start: Point,
    cost: float,
    step: Floats,
    decrement: float,
    length: float,
    probe: Probe | None,
) -> tuple[Point, float, float] | None:
    """A point of lower cost, that cost and the length taken; or None if there is none.

    The given length usually serves. If it overshoots, the search closes in on the minimum along the line: a
    point merely short of it could lie where a saturated row shows no curvature, and overshoot again.
    """
    short, long, best = _Trial(0.0, cost, -decrement), None, None
    for attempt in range(60 if decrement > 0 else 0):
        point = objective.evaluate(start.theta + (step if length == 1 else length * step), probe)
        new_cost = point.loss + penalty.value(point.theta) if penalty else point.loss
        fell = new_cost <= cost - 1e-4 * length * decrement
        if fell and long is None:
            return point, new_cost, length
        slope = point.gradient
        if penalty:
            slope = penalty.steepest_slope(point.theta, slope + penalty.l2 * point.theta)
        trial = _Trial(length, new_cost, float(np.vdot(slope, step)))
        # Near the optimum the cost's rounding hides its fall, but the slope still shows it.
        level = new_cost <= cost + (1e-7 if trial.slope <= 0.5 * decrement else 1e-15) * abs(cost)
        if (level and long is None) or ((fell or level) and abs(trial.slope) <= 0.5 * decrement):
            return point, new_cost, length
        if fell and (best is None or new_cost < best[1]):
            best = point, new_cost, length
        short, long = (trial, long) if long and level and trial.slope < 0 else (short, trial)
        if best and (
            long.length - short.length <= 1e-12 * long.length or (attempt > 2 and penalty and penalty.l1 is not None)
        ):
            break
        length = _between(short, long)
    return best


def _between(short: _Trial, long: _Trial) -> float:
    """The minimum of a parabola or, since a badly overshot logistic cost is V-shaped, of two tangents."""
    width = long.length - short.length
    excess = long.cost - short.cost - width * short.slope
    if not (0 < excess < math.inf and math.isfinite(long.slope)):
        return short.length + width * (0.5 if short.length or excess <= 0 else 0.01)
    parabola = -width * short.slope / (2 * excess)
    tangents = 1 - excess / (width * (long.slope - short.slope)) if long.slope > 0 else 0.5
    share = tangents if short.length else min(parabola, tangents, 0.5)
    return short.length + width * min(max(share, 1e-6), 1 - 1e-6)
