"""The public `sigmoid`, `cost` and `gradient`: the textbook's own for small plain arrays, else the objective's."""

import math
from typing import Any

import numpy as np

from ._data.choice import COMPILED_WORK, work_of
from ._inputs.arrays import as_numbers, as_theta, check_finite_theta, check_number, is_lazy
from ._inputs.coding import Coding
from ._inputs.reading import Reading
from ._inputs.table import Data
from ._maths import textbook
from ._model import Model, as_fitted, whole_theta
from ._objective import raw_objective
from ._problem import NotFiniteError, Problem, prepare
from ._types import Floats

_SHARE_OF_A_FIT = 0.5
# Below this many values NumPy's exp is quick enough not to be worth loading the compiler.
_COMPILED_EXP_SIZE = 50_000


def sigmoid(z: Any) -> Any:
    """1 / (1 + e^−z) for a number or an array, accurate in both tails.

    >>> sigmoid(0)
    0.5
    """
    if is_lazy(z):
        return (z.map_blocks if hasattr(z, "map_blocks") else z.map_partitions)(sigmoid)
    scores = np.asarray(as_numbers(z, "z"), np.float64)
    if scores.size < _COMPILED_EXP_SIZE:
        with np.errstate(under="ignore", over="ignore"):
            return textbook.sigmoid(scores) if scores.ndim else float(textbook.sigmoid(scores))
    from ._data.compiled import frozen
    from ._kernels.elementary import fill_logistic

    out = np.empty(scores.shape)
    fill_logistic(frozen(scores).reshape(-1), out.reshape(-1))
    return out


@np.errstate(all="ignore")
def cost(
    theta: Any,
    X: Any,
    y: Any = None,
    l2: float = 0.0,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    conditional_on: Any = None,
) -> float:
    """J(θ): the mean log-loss plus l2/(2m) times the squares of all coefficients but the intercept.

    `theta` may be a model, which reads the rows with its own levels and classes.

    >>> round(cost([0.0, 0.0], [[1.0], [2.0]], [0, 1]), 4)
    0.6931
    """
    model = theta if isinstance(theta, Model) else None
    rows, l2 = as_theta(model.theta if model else theta), check_number(l2, "l2")
    if model is sample_weight is offset is conditional_on is None and _are_plain(rows, X, y):
        value = textbook.cost(rows[0], X, y, l2)
        if value < math.inf and _is_finite(rows, X):
            return value
    problem = _checked(rows, model, l2, Data(X, y, sample_weight, offset, conditional_on=conditional_on))
    with problem.working():
        loss = raw_objective(problem).loss_at(whole_theta(model) if model else rows)
        if not loss < math.inf:
            raise NotFiniteError
    return (loss + l2 / 2 * float(np.vdot(rows[:, 1:], rows[:, 1:])) if l2 else loss) / problem.weight


@np.errstate(all="ignore")
def gradient(
    theta: Any,
    X: Any,
    y: Any = None,
    l2: float = 0.0,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    conditional_on: Any = None,
) -> Floats:
    """∇J(θ), shaped as `theta`.

    >>> gradient([0.0, 0.0], [[1.0], [2.0]], [0, 1])
    array([ 0.  , -0.25])
    """
    model = theta if isinstance(theta, Model) else None
    rows, l2 = as_theta(model.theta if model else theta), check_number(l2, "l2")
    shape = np.shape(model.theta if model else theta)
    if model is sample_weight is offset is conditional_on is None and _are_plain(rows, X, y) and _is_finite(rows, X):
        return textbook.gradient(rows[0], X, y, l2).reshape(shape)
    problem = _checked(rows, model, l2, Data(X, y, sample_weight, offset, conditional_on=conditional_on))
    with problem.working():
        slope = problem.family.coefficients(
            raw_objective(problem).evaluate_first(whole_theta(model) if model else rows).gradient
        )
    slope[:, 1:] += l2 * rows[:, 1:]
    return (slope / problem.weight).reshape(shape)


def _are_plain(theta: Floats, X: Any, y: Any) -> bool:
    """Whether the arguments are small arrays with 0/1 labels. In users' own loops, reading them would take longest."""
    if not (type(X) is type(y) is np.ndarray and X.dtype.kind in "fiub" and y.dtype.kind in "fiub"):
        return False
    fits = y.ndim == len(theta) == 1 and X.shape == (len(y), theta.size - 1)
    return (
        fits and 0 < work_of(len(y), X.size, False) < COMPILED_WORK and np.count_nonzero(y) == np.count_nonzero(y == 1)
    )


def _is_finite(theta: Floats, X: Any) -> bool:
    return bool(np.vdot(X, X) + np.vdot(theta, theta) < math.inf)


def _checked(theta: Floats, model: Model | None, l2: float, data: Data) -> Problem:
    check_finite_theta(theta)
    data, reading = as_fitted(model, data, "its cost") if model else (data.opened(), Reading(theta=theta))
    return prepare(data, reading._replace(coding=Coding(penalised=l2 > 0), products_only=True, repeats=_SHARE_OF_A_FIT))
