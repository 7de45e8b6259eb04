"""Among the lasso's tied optima, the one of least Euclidean norm.

Some moves of θ change no probability: adding one number to all the levels of a column and taking it from the
intercept, or adding one number to a column's coefficient in every class. The L1 penalty can be flat along such a
move, and then the point at which a search stops would depend on the order of the levels or classes.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ._inputs.schema import Schema
from ._task import Outcome, Task
from ._types import Floats, Indices, Mask

# Penalties that differ by less than this share are tied.
_TIED = 1e-9
# After a move, an entry this small beside the move is 0.
_ROUNDING = 1e-11
# The weight that holds an entry at 0 in a least-squares fit. One refinement squares the error that it leaves.
_HOLDING_WEIGHT = 1e8
_MOST_ACTIVE_SETS = 50
# With more columns than this, finding the ties among interactions would take longer than the fit.
_MOST_INTERACTING = 1000


def with_least_norm(outcome: Outcome, task: Task, l1: Floats, free: Mask) -> Outcome:
    """`l1` is the strength on each entry of a row of θ, in the user's units. Entries that aren't `free` are 0."""
    if task.penalty.l2 or not l1.any():
        return outcome
    whole = outcome.theta.copy()
    theta = whole[-len(task.problem.family.coefficients(whole)) :]
    choose_least_norm(theta[None], task, l1, free)
    return replace(outcome, theta=whole, penalty=float((np.abs(theta) @ l1).sum()))


def choose_least_norm(thetas: Floats, task: Task, l1: Floats, free: Mask) -> None:
    """The same in place, for a stack of θs. Only the ratios of `l1` matter."""
    if task.penalty.l2:  # a ridge leaves no ties
        return
    schema, k = task.problem.schema, thetas.shape[1]
    intercept = task.intercept or task.problem.family.couples_rows  # a constant added to a whole group changes nothing
    groups = _groups_that_sum_to_one(schema, intercept, free)
    if k > 1:  # while most of a column's entries are 0, so is its median
        models, used = np.nonzero((2 * np.count_nonzero(thetas, axis=1) >= k) & (l1 > 0))
        thetas[models, :, used] = _best_shift(thetas[models, :, used].T, np.ones(k))[0].T
    if interactions := _trades_in_interactions(schema, intercept, free):
        for theta in thetas:
            _shift_together(theta, l1, *interactions)
    elif intercept and k == 1:
        for levels in groups[1:]:
            shifted, shift = _best_shift(thetas[:, 0, levels].T, l1[levels])
            thetas[:, 0, levels] = shifted.T
            thetas[:, 0, 0] += shift
    elif len(groups) > 1:
        for theta in thetas:
            _shift_together(theta, l1, np.concatenate(groups), _trades(tuple(map(len, groups))))
    thetas[..., 0] *= task.intercept


def _groups_that_sum_to_one(schema: Schema, intercept: bool, free: Mask) -> list[Indices]:
    """Positions in θ whose columns sum to 1 in every row: the intercept's first, then each whole set of levels."""
    whole = schema.all_levels.intersection(schema.terms_of_levels)
    spans = [span for name, span in schema.spans.items() if name in whole] if whole else []
    groups = [np.flatnonzero(free[span]) + span.start for span in spans]
    return [np.zeros(1, np.intp)] * intercept + [group for group in groups if len(group)]


def _best_shift(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each column, value − c and the c that minimises Σ weight·|value − c| and then Σ (value − c)².

    The first is least between the lower and upper weighted medians, and the second at the mean.
    """
    order = np.argsort(values, axis=0)
    ranked, shares = np.take_along_axis(values, order, 0), np.cumsum(weights[order], axis=0) / weights.sum()
    lower, upper = (
        ranked[(shares < half).sum(axis=0), np.arange(values.shape[1])] for half in (0.5 - _TIED, 0.5 + _TIED)
    )
    shift = np.clip(values.mean(axis=0), lower, upper)
    return np.where(np.abs(values - shift) <= _ROUNDING * np.abs(shift), 0.0, values - shift), shift


@lru_cache(maxsize=1)  # a path asks for the same ones again and again
def _trades(sizes: tuple[int, ...]) -> Any:
    """Independent moves within a row of θ, as sparse columns over the groups' entries."""
    from scipy import sparse

    group = np.repeat(np.arange(len(sizes)), sizes)
    members = sparse.csc_array((np.ones(len(group)), (np.arange(len(group)), group)))
    return members[:, 1:] - members[:, :1] @ sparse.csc_array(np.ones((1, len(sizes) - 1)))


def _trades_in_interactions(schema: Schema, intercept: bool, free: Mask) -> tuple[Indices, Any] | None:
    """Positions in θ and their moves, where an interaction's cells add up to other terms."""
    if all(len(schema.factors_of[name]) == 1 for name in schema.all_levels) or len(free) > _MOST_INTERACTING:
        return None
    from scipy import linalg, sparse

    relations = schema.relations
    if not intercept:
        relations = relations @ linalg.null_space(relations[:1])
    positions = np.flatnonzero(
        np.append(intercept, free[1:]) & (np.abs(relations) > _TIED).any(axis=1)
    )  # an empty cell is free to be 0
    return (positions, sparse.csc_array(linalg.orth(relations[positions]))) if len(positions) else None


def _shift_together(theta: Floats, l1: Floats, positions: Indices, trades: Any) -> None:
    """Where moves share entries: with many classes or interactions, or for want of an intercept."""
    from scipy import optimize, sparse

    k, first, moves = len(theta), int(positions[0] == 0), trades
    if not theta[:, positions[first:]].any():
        return
    if k > 1:
        across_classes = sparse.kron(np.ones((k, 1)), sparse.eye_array(len(positions), format="csc")[:, first:])
        moves = sparse.hstack([sparse.kron(sparse.eye_array(k, k - 1), trades), across_classes], format="csc")
    start, limits = theta[:, positions].ravel(), np.tile(l1[positions] / l1[positions].max(), len(theta))
    # The dual of minimising the penalty over the moves. Its solution marks out the set of ties: an entry whose
    # subgradient is at its limit keeps that sign, and any other stays 0.
    linprog: Any = optimize.linprog
    dual = linprog(-start, A_eq=moves.T, b_eq=np.zeros(moves.shape[1]), bounds=np.column_stack([-limits, limits]))
    if dual.success:
        zero = np.abs(dual.x) < limits * (1 - _TIED)
        least = _least_squares_with_signs(start, moves, np.tile(positions > 0, len(theta)), zero, np.sign(dual.x))
        if least is not None and limits @ np.abs(least) <= limits @ np.abs(start) * (1 + _TIED):
            theta[:, positions] = least.reshape(len(theta), -1)


def _least_squares_with_signs(start: Floats, moves: Any, counted: Mask, zero: Mask, signs: Floats) -> Floats | None:
    """Minimise the squares of the counted entries of start + moves·c, by a primal-dual active-set method."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import factorized

    held = zero
    for _ in range(_MOST_ACTIVE_SETS):
        weighted = moves.T @ diags_array(counted + _HOLDING_WEIGHT * held)
        solve = factorized((weighted @ moves).tocsc())
        nearly = start - moves @ solve(weighted @ start)
        wanted = zero | (signs * nearly < 0)
        if (wanted == held).all():
            least = nearly - moves @ solve(weighted @ (nearly + held * nearly))
            return np.where(held | (np.abs(least) < _ROUNDING * np.abs(start).max()), 0.0, least)
        held = wanted
    return None
