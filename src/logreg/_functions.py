"""The textbook functions."""

import math
from typing import Any

import numpy as np

from ._data.blocks import COMPILED_WORK, Dense
from ._inputs.arrays import as_numbers, as_theta, check_finite_theta, check_number, is_lazy
from ._inputs.reading import Data, Reading
from ._losses import BINARY, COMPILED_EXP_SIZE, logistic
from ._objective import raw_objective
from ._problem import prepare
from ._types import Floats

_SHARE_OF_A_FIT = 0.5


def sigmoid(z: Any) -> Any:
    """1 / (1 + e^−z) for a number or an array, accurate in both tails.

    >>> sigmoid(0)
    0.5
    """
    if is_lazy(z):
        return (z.map_blocks if hasattr(z, "map_blocks") else z.map_partitions)(sigmoid)
    scores = np.asarray(as_numbers(z, "z"), np.float64)
    if scores.size < COMPILED_EXP_SIZE:
        with np.errstate(under="ignore"):
            return logistic(scores) if scores.ndim else float(logistic(scores))
    from ._data.compiled import frozen
    from ._kernels.elementary import fill_logistic

    out = np.empty(scores.shape)
    fill_logistic(frozen(scores).reshape(-1), out.reshape(-1))
    return out


def cost(theta: Any, X: Any, y: Any, l2: float = 0.0, *, sample_weight: Any = None, offset: Any = None) -> float:
    """J(θ): the mean log-loss plus l2/(2m) times the squares of all coefficients but the intercept.

    >>> round(cost([0.0, 0.0], [[1.0], [2.0]], [0, 1]), 4)
    0.6931
    """
    return _cost_and_gradient(theta, X, y, l2, sample_weight, offset)[0]


def gradient(theta: Any, X: Any, y: Any, l2: float = 0.0, *, sample_weight: Any = None, offset: Any = None) -> Floats:
    """∇J(θ), shaped as `theta`.

    >>> gradient([0.0, 0.0], [[1.0], [2.0]], [0, 1])
    array([ 0.  , -0.25])
    """
    return _cost_and_gradient(theta, X, y, l2, sample_weight, offset)[1]


@np.errstate(all="ignore")
def _cost_and_gradient(theta: Any, X: Any, y: Any, l2: float, sample_weight: Any, offset: Any) -> tuple[float, Floats]:
    rows = as_theta(theta)
    l2 = check_number(l2, "l2")
    loss = math.nan
    if sample_weight is None and offset is None and _plain_and_small(rows, X, y):
        loss, slope, _ = Dense(X).loss_and_gradient(BINARY, rows, y, None, None, False)
        weight = float(len(y))
    if not math.isfinite(loss):
        loss, slope, weight = _checked_sums(rows, Data(X, y, sample_weight, offset))
    if l2:
        coef = rows[:, 1:]
        loss += l2 / 2 * float(np.vdot(coef, coef))
        slope[:, 1:] += l2 * coef
    slope /= weight
    return loss / weight, slope.reshape(np.shape(theta))


def _plain_and_small(theta: Floats, X: Any, y: Any) -> bool:
    """Whether the arguments need no reading. These functions are called in users' own loops."""
    return (
        type(X) is type(y) is np.ndarray
        and 0 < y.size < COMPILED_WORK // (15 + theta.size)
        and y.ndim == len(theta) == 1
        and X.shape == (len(y), theta.size - 1)
        and X.dtype.kind in "fiub"
        and y.dtype.kind in "fiub"
        and np.count_nonzero(y) == np.count_nonzero(y == 1)
    )


def _checked_sums(theta: Floats, data: Data) -> tuple[float, Floats, float]:
    check_finite_theta(theta)
    problem = prepare(data, Reading(theta_shape=theta.shape, products_only=True, repeats=_SHARE_OF_A_FIT))
    with problem.working():
        point = raw_objective(problem).evaluate_first(theta)
    return point.loss, point.gradient, problem.weight
