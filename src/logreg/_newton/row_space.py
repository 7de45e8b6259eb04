"""A start for a ridge with far more columns than rows. Its optimum is a combination of the rows.

With G = Z·diag(1/l2)·Zᵀ = L·Lᵀ, the same fit on the m columns of L under a ridge of 1 gives the same scores.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from .._data.blocks import Standardised
from .._data.dataset import InMemory
from .._diagnose.factor import cholesky
from .._driver import drive
from .._history import Monitor
from .._maths.binary import Binary
from .._maths.multinomial import Multinomial
from .._maths.penalty import Penalty
from .._objective import Objective
from .._scaling import Unscaled
from .._types import Floats
from .minimise import Minimiser
from .policy import Goal

# It takes this many columns for each row, and with more rows than this (times √k) G costs more than the search.
_COLUMNS_A_ROW, _MOST_ROWS = 4, 200
_TILE_CELLS, _MOST_STEPS = 2**17, 100
# The small fit aims this much below the tolerance, so that the search has only to confirm it.
_SHARPER = 30


def suits_row_space(objective: Objective, penalty: Penalty) -> bool:
    data, (k, width) = objective.dataset, objective.shape
    is_wide = data.in_memory and not data.sparse and data.n_rows <= min(width / _COLUMNS_A_ROW, _MOST_ROWS * k**0.5)
    is_ridge = is_wide and penalty.smooth and (penalty.l2[1:] > 0).all()
    return bool(is_ridge and type(objective.family) in (Binary, Multinomial))


def start_in_row_space(objective: Objective, penalty: Penalty, theta: Floats, goal: Goal) -> Floats:
    data, applied, m = objective.dataset, objective.applied, objective.dataset.n_rows
    assert isinstance(data, InMemory)
    X, spread = data.rows.X, objective.free / np.append(np.inf, penalty.l2[1:])
    centre, scales, length = applied.centre[1:], (applied.inverse * np.sqrt(spread))[1:], _TILE_CELLS // m + 1

    def half_of_gram(half: int) -> Floats:
        gram = np.zeros((m, m))
        for first in range(half * length, X.shape[1], 2 * length):
            tile = X.values[:, first : first + length] - centre[first : first + length]
            tile *= scales[first : first + length]
            gram += tile @ tile.T
        return gram

    gram = np.add(*data.workers.map(half_of_gram, range(2)))
    if not 0 < gram.trace() < np.inf:
        return theta
    # In units of the columns' mean size, as the search expects.
    unit = np.sqrt(gram.trace()) / m
    lower, same = cholesky(gram + np.eye(m) * (np.finfo(float).eps * gram.trace())), Unscaled.of_width(m)
    rows = data.rows._replace(X=Standardised(np.vstack([np.ones(m), lower.T / unit])), inputs=None)
    free = np.append(objective.free[0], np.ones(m, bool))
    small = replace(
        objective,
        dataset=InMemory(rows, data.workers),
        scaling=same,
        applied=same,
        free=free,
        means=rows.X.weighted_sum(np.full((1, m), 1 / m))[0],
    )
    minimiser = Minimiser(
        small, np.column_stack([theta[:, 0], np.zeros((len(theta), m))]), goal._replace(tol=goal.tol / _SHARPER)
    )
    drive(minimiser.iterates(Penalty(np.append(0.0, np.full(m, unit**-2)))), Monitor(1), _MOST_STEPS)
    shares = solve_triangular(lower, minimiser.theta[:, 1:].T / unit, lower=True, trans="T", check_finite=False)
    theta = np.asarray(applied.standard_gradient(X.weighted_sum(shares.T)) * spread)
    theta[:, 0] = minimiser.theta[:, 0]
    return theta
