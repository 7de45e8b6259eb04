"""Which of a separated problem's many near-optima to report.

Any θ far enough along a separating direction has the least cost, but they predict new rows very differently. Newton's
method ends at an arbitrary one. The optimum under a vanishing ridge tends to the one of widest margins (Rosset, Zhu
and Hastie, 2003), which predicts as a faint ridge does.
"""

import math

import numpy as np

from .._driver import Iterate, drive
from .._history import Monitor
from .._maths.bounds import Bounds
from .._maths.penalty import Penalty
from .._objective import Objective
from .._types import Floats
from .minimise import Minimiser
from .search import scaled_out

# Where fewer of the margins than this are separated, as by a rare level, the choice hardly matters.
_MATTERS = 0.1
# Beside a row's mean weight, the ridges that are tried in turn.
_RIDGES = 10.0 ** -np.arange(0, 40, 3)
_STEPS_A_RIDGE = 30
# A ridge on the way is fitted to this share of the distance that is left, or of a standard error.
_ROUGH = 0.1
# Beside the lightest row's weight, a loss that is as good as the least.
_NEGLIGIBLE = 1e-9
# A column's range is taken from this many rows, and is at least this many standard deviations.
_RANGE_ROWS, _LEAST_RANGE = 2000, 2.0


def with_wide_margins(minimiser: Minimiser, bounds: Bounds | None, last: Iterate) -> Iterate:
    """The last iterate, or one of the same cost. The minimiser's θ is changed to match."""
    separation, objective, goal = minimiser.separation, minimiser.objective, minimiser.goal
    if separation is None or separation.dimension < 2 or separation.share < _MATTERS:
        return last
    # Margins are measured against each column's range, so that a rare value counts for no more than a common one.
    unit = np.append(0.0, objective.mean_weight * _ranges(objective) ** 2)
    ridged, gap = Minimiser(objective, objective.origin, goal), 1.0
    for strength in _RIDGES:
        ridged.goal = goal._replace(tol=_ROUGH * math.sqrt(min(gap, 1.0)))
        ridge = Penalty(strength * unit, bounds=bounds)
        end = drive(ridged.iterates(ridge, prove=False), Monitor(1), _STEPS_A_RIDGE)
        found = scaled_out(objective, ridge, end.theta, end.loss, goal) or end
        if (gap := found.loss - last.loss) <= _NEGLIGIBLE * goal.least_weight:
            minimiser.theta = found.theta
            return last._replace(theta=found.theta, loss=found.loss, cost=found.loss)
    return last


def _ranges(objective: Objective) -> Floats:
    rows = objective.dataset.subset(_RANGE_ROWS).rows.X.head(_RANGE_ROWS)
    ranges: Floats = np.maximum(np.ptp(rows, axis=0) * objective.applied.inverse[1:], _LEAST_RANGE)
    return ranges
