"""How far to go along a step."""

import numpy as np

from .._objective import Objective, Point, Probe
from .._penalty import Penalty
from .._types import Floats


def line_search(
    objective: Objective,
    penalty: Penalty,
    start: Point,
    cost: float,
    step: Floats,
    decrement: float,
    length: float,
    probe: Probe | None,
) -> tuple[Point, float, float] | None:
    """The first point that lowers the cost enough, its cost and the length taken. Only the first try is probed."""
    if not decrement > 0:
        return None
    for _ in range(40):
        point = objective.evaluate(start.theta + (step if length == 1 else length * step), probe)
        new_cost = point.loss + penalty.value(point.theta)
        if new_cost <= cost - 1e-4 * length * decrement + 1e-15 * abs(cost):
            return point, new_cost, length
        end_slope = float(np.vdot(point.gradient + penalty.l2 * point.theta, step))
        if penalty.l1 is not None:
            end_slope += float(((np.abs(point.theta) - np.abs(start.theta)) * penalty.l1).sum()) / length
        # Near the optimum the cost's rounding hides its fall, but the slope still shows it.
        if end_slope <= 0.5 * decrement and new_cost <= cost + 1e-7 * abs(cost):
            return point, new_cost, length
        # Aim at the minimum of a parabola or, since a badly overshot logistic cost is V-shaped, of two tangents.
        excess = new_cost - cost + length * decrement
        parabola = length * decrement / (2 * excess) if excess > 0 else 0.5
        tangents = 1 - excess / (length * (end_slope + decrement)) if end_slope > 0 else 0.5
        shrink = min(parabola, tangents, 0.5)
        length, probe = length * (max(shrink, 1e-4) if shrink == shrink else 1e-4), None
    return None
