"""The lasso searches on a working set of columns, and widens it until no column outside wants to move."""

import numpy as np

from .._maths.penalty import Penalty
from .._objective import Objective, Point
from .._types import Indices

# A set holds the support, as many columns again, one for each violation up to as many again, and these.
_SPARE_COLUMNS = 120
# Copying more than this share of the columns gains nothing.
_WORTH_COPYING = 0.75


def choose_working_set(objective: Objective, penalty: Penalty, point: Point, violations: int) -> Indices | None:
    """Positions in θ: the support, and the columns whose gradients are largest beside their l1. None for all."""
    assert penalty.l1 is not None
    priority = penalty.steepest_falls(point.gradient) / penalty.l1
    needed = (penalty.l1 == 0) | point.theta.any(axis=0)
    priority[needed] = np.inf
    support = int(np.count_nonzero(needed))
    size = _SPARE_COLUMNS + 2 * support + min(support, violations)
    return np.sort(np.argpartition(-priority, size)[:size]) if size < _WORTH_COPYING * len(priority) else None
