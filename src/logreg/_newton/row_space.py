"""A start for a ridge with far more columns than rows. Its optimum is a combination of the rows.

With G = Z·diag(1/l2)·Zᵀ = L·Lᵀ, the same fit on the m columns of L under a ridge of 1 gives the same scores.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .._data.blocks import Standardised
from .._data.dataset import InMemory
from .._diagnose.factor import cholesky
from .._maths.binary import Binary
from .._maths.multinomial import Multinomial
from .._maths.penalty import Penalty
from .._objective import Objective
from .._scaling import Scaling, Unscaled
from .._types import Array, Floats
from .curvature import DOUBLE_ROUNDING, SINGLE_ROUNDING
from .ladder import curvatures
from .policy import DEFAULT_TOL, Goal
from .search import last_state, search, started

# It takes this many columns for each row, and with more rows than this G costs more than the search.
_COLUMNS_A_ROW, _MOST_ROWS = 4, 1000
_TILE_CELLS, _MOST_STEPS = 2**17, 300
# The small fit aims this much below the tolerance, so that the search has only to confirm it.
_SHARPER = 30


def suits_row_space(objective: Objective, penalty: Penalty) -> bool:
    data, width = objective.dataset, objective.shape[1]
    is_wide = data.in_memory and not data.sparse and data.n_rows <= min(width / _COLUMNS_A_ROW, _MOST_ROWS)
    return is_wide and penalty.is_whole_ridge and type(objective.family) in (Binary, Multinomial)


def _gram_of_rows(data: InMemory, centre: Floats, scales: Floats, precision: Any) -> Floats:
    values, (m, n) = data.rows.X.values, data.rows.X.shape
    length = max(_TILE_CELLS // m, m)

    def of_half(half: int) -> Array:
        gram, space = np.zeros((m, m), precision), np.empty((m, length), precision)
        for first in range(half * length, n, 2 * length):
            own, tile = slice(first, first + length), space[:, : n - first]
            np.subtract(values[:, own], centre[own], out=tile, casting="unsafe")
            tile *= scales[own].astype(precision)
            gram += tile @ tile.T
        return gram

    return np.asarray(np.add(*data.workers.map(of_half, range(2)), dtype=np.float64))


def start_in_row_space(objective: Objective, penalty: Penalty, theta: Floats, goal: Goal) -> Floats:
    data, applied, m = objective.dataset, objective.applied, objective.dataset.n_rows
    assert isinstance(data, InMemory)
    spread = objective.free / np.append(np.inf, penalty.l2[1:])
    # Rows about their mean share no long direction, which would hide the others from a crude curvature.
    means = np.append(0.0, objective.means[1:] * objective.free[0])
    centred = Scaling(applied.centre + means / applied.inverse, applied.inverse)
    precision, rounding = (np.float32, SINGLE_ROUNDING) if goal.tol >= DEFAULT_TOL else (np.float64, DOUBLE_ROUNDING)
    gram = _gram_of_rows(data, centred.centre[1:], (applied.inverse * np.sqrt(spread))[1:], precision)
    if not 0 < gram.trace() < np.inf:
        return theta
    # In units of the columns' mean size, as the search expects.
    unit, lower, same = np.sqrt(gram.trace()) / m, cholesky(gram, rounding), Unscaled.of_width(m)
    rows = data.rows._replace(X=Standardised(np.vstack([np.ones(m), lower.T / unit])), inputs=None)
    own: dict[str, Any] = {"free": np.append(objective.free[0], np.ones(m, bool)), "means": np.eye(1, m + 1)[0]}
    small = replace(objective, dataset=InMemory(rows, data.workers), scaling=same, applied=same, **own)
    ridge = Penalty(np.append(0.0, np.full(m, unit**-2)))
    state = started(small, np.column_stack([theta[:, 0], np.zeros((len(theta), m))]), curvatures(small, ridge))
    sharper = Goal(goal.tol / _SHARPER, goal.least_weight, bounded=True)
    for _ in range(2):  # a search may leave its last step to the proof, and there is none here
        state = last_state(search(small, ridge, state, sharper, False), _MOST_STEPS)
    best = state.point.theta
    shares = solve_triangular(lower, best[:, 1:].T / unit, lower=True, trans="T", check_finite=False)
    theta = np.asarray(centred.standard_gradient(data.rows.X.weighted_sum(shares.T)) * spread)
    theta[:, 0] = best[:, 0] - theta @ means
    return theta
