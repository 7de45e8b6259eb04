"""The step for the lasso or bounds: to the minimum of a quadratic model of the loss plus the penalty itself.

This is the proximal Newton method of Lee, Sun and Saunders (2014). Coordinate descent finds the model's support.
Among correlated columns it then crawls, and an active-set method finishes exactly.
"""

import numpy as np

from .._diagnose.factor import cholesky
from .._maths.penalty import Penalty
from .._types import Floats, Mask
from .curvature import DOUBLE_ROUNDING, SINGLE_ROUNDING, Curvature
from .quasi_newton import Memory

# The BFGS pairs that correct a full matrix, and a diagonal. Each adds to the cost of a sweep.
_PAIRS_FULL, _PAIRS_DIAGONAL = 3, 8
# Sweeps of coordinate descent: at most, and before an exact finish.
_MOST_SWEEPS, _FIRST_SWEEPS = 30, 8
# Between factorisations the active set admits this many entries; and there are at most this many factorisations.
_ADMISSIONS, _FACTORISATIONS = 100, 20
_NO_MATRIX = np.empty((0, 0))


def proximal_step(
    theta: Floats, slope: Floats, penalty: Penalty, movable: Mask, curvature: Curvature, memory: Memory, exact: bool
) -> tuple[Floats, float]:
    """The step and its decrement. The model's Hessian is matrix + diag(extra) + factors·diag(signs)·factorsᵀ."""
    from .._kernels import lasso

    l1 = np.zeros(theta.size) if penalty.l1 is None else np.tile(penalty.l1, len(theta))
    lower, upper = (np.where(movable, end, theta).ravel() for end in penalty.bounds or (-np.inf, np.inf))
    full = curvature.matrix.ndim == 2
    matrix, extra = _NO_MATRIX, curvature.diagonal.ravel() + 1e-300
    if full:
        matrix, own = np.ascontiguousarray(curvature.matrix), curvature.matrix.diagonal()
        extra = np.maximum(extra - own, np.tile(penalty.l2, len(theta))) + 1e-300
        extra += own * (DOUBLE_ROUNDING if exact else SINGLE_ROUNDING)
    elif memory:  # as L-BFGS does, fit the diagonal's size to the latest pair
        extra = extra * (memory[-1].change.dot(memory[-1].change / extra) / memory[-1].product)
    factors, signs = _low_rank(matrix, extra, memory[-_PAIRS_FULL if full else -_PAIRS_DIAGONAL :])
    start, slope = theta.ravel(), slope.ravel()
    target, model_slope = start.copy(), slope.copy()
    model = lasso.Model(matrix, extra, factors, signs, l1, lower, upper, start)
    settled = lasso.descend(model, target, model_slope, _FIRST_SWEEPS if exact else _MOST_SWEEPS)
    # Without the lasso's zeros, descent can seem settled while it only crawls.
    for _ in range(_FACTORISATIONS if full and (exact or not settled or penalty.l1 is None) else 0):
        support = np.flatnonzero(((target != 0) | (l1 == 0)) & (lower < target) & (target < upper))
        block = matrix[support].take(support, axis=1) + (factors[support] * signs) @ factors[support].T
        block.ravel()[:: len(support) + 1] += extra[support]
        factor = np.zeros((len(support) + _ADMISSIONS,) * 2)
        factor[: len(support), : len(support)] = cholesky(block).T if len(support) else 0.0
        if lasso.finish(model, target, model_slope, support, factor):
            break
        lasso.descend(model, target, model_slope, _FIRST_SWEEPS)
    move = target - start
    decrement = float(move @ (model_slope - slope) + signs @ (move @ factors) ** 2)
    # Along a move that only the penalty resists there is no curvature, but still a gain.
    step = move.reshape(theta.shape)
    return step, max(decrement, -float(move @ slope) - penalty.l1_change(theta, step), 0.0)


def _low_rank(matrix: Floats, extra: Floats, pairs: Memory) -> tuple[Floats, Floats]:
    """The factors and signs of the BFGS updates."""
    factors, signs = np.zeros((2 * len(pairs), len(extra))), np.array([1.0, -1.0] * len(pairs))
    for index, (move, change, product) in enumerate(pairs):
        predicted = extra * move + (signs * (factors @ move)) @ factors + (matrix @ move if len(matrix) else 0.0)
        size = move.dot(predicted)
        if size > 0:
            factors[2 * index : 2 * index + 2] = change / np.sqrt(product), predicted / np.sqrt(size)
    return np.ascontiguousarray(factors.T), signs
