"""The proof of `converged`. It takes a θ and its gradient on all rows, and owes nothing to how θ was found.

Take any of the rows, the *witnesses*, and any of θ's entries that include the unpenalised ones. With H the witnesses'
Hessian in those entries, ridge included, and g the cost's slope, let d = H⁻¹·g. Moving the witnesses' fitted
probabilities to first order along −d gives new residuals, whose gradient cancels g in those entries. If no
probability changes by as much as itself, they are a feasible point of the dual problem. By Fenchel's duality:

- an optimum exists, so the classes are not separated;
- those entries leave the cost at most g·d above it;
- any other entry adds what its penalty allows for its slope e, which is what remains of g: e²/(2·l2) for a ridge.

The lasso has no curvature to give, so there e must meet the KKT conditions to within a share of l1. That proves θ
optimal for penalty factors that are off by no more than that share. It is proved within the working set, and the other
columns must meet the KKT conditions at θ itself.

An entry that rests on a bound has its slope cancelled by a Lagrange multiplier, and then counts as any other.

Few witnesses and few entries make the proof cheap, and many make it sharp.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr

from .._data.blocks import Block
from .._data.dataset import Largest
from .._data.rows import Rows
from .._maths.family import Family
from .._maths.penalty import Penalty
from .._maths.subspace import CentredSubspace
from .._objective import SUM_ROUNDING, Objective, Point
from .._scaling import Scaling
from .._types import Floats, Indices, Mask
from .collinearity import robust_scaling
from .eliminated import Eliminated, sparse_matrix
from .factor import WELL_CONDITIONED, Factor, factor_hessian
from .forms import hessian_form

# The largest relative change of a probability that is accepted. Feasibility ends at 1, and this leaves a margin.
FEASIBLE = 0.5
# A copy of a column in the working set shares its error, so this share of l1 is taken for a tie.
TIE = 1e-6
# Beside the rows' weight, so much curvature in each entry that the slope's rounding cannot matter.
_LEAST_CURVATURE = 1e-9
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Tolerance(NamedTuple):
    excess: float
    """How far the summed cost may be above the optimum."""
    kkt: float
    """The share of l1 by which the lasso's conditions may be violated."""


class Proof(NamedTuple):
    shortfall: float
    """How many times smaller the slope would have to be: 1 or less is a proof. Infinite if no slope would do."""
    point: Point
    """The θ that it is about."""
    runaway: bool = False
    """Whether Newton's step is too long to prove anything, as in the loss's exponential tail."""
    doubtful: bool = False
    """Whether the Hessian was so ill conditioned that columns may be redundant."""


def certify(
    witnesses: Objective,
    penalty: Penalty,
    point: Point,
    curved: Mask,
    tolerance: Tolerance,
    hessian: Floats | None = None,
    polish: bool = False,
    overlapping: bool = False,
) -> Proof:
    """`curved` marks the entries whose curvature is used. `hessian` is the witnesses' exact one at θ, if it is known.

    With `polish`, for all rows, all entries and a smooth penalty, the proof is about θ − d, which is nearer still.
    If the classes are known to be `overlapping`, an optimum exists, so the slope's rounding can do no harm.
    """
    theta, gradient = point.theta, point.gradient + penalty.l2 * point.theta
    slope, columns = penalty.subgradient(theta, gradient), None
    if hessian is None:
        columns = np.flatnonzero(np.append(True, curved[:, 1:].any(axis=0)))
        columns = None if len(columns) == theta.shape[1] else columns
        hessian = hessian_form(witnesses, theta).matrix(columns)
    factor = factor_hessian(witnesses, theta, hessian, penalty.l2, movable=curved, columns=columns)
    # A lost coordinate has no curvature to offer, so a penalty must answer for it.
    if _lacks_curvature(factor, penalty) and penalty.active:
        curved = factor.subspace.mask() & ~_tied(factor.null_space() * ~penalty.spared())
        factor = factor_hessian(witnesses, theta, hessian, penalty.l2, movable=curved, columns=columns)
    doubtful = factor.conditioning < WELL_CONDITIONED
    if _lacks_curvature(factor, penalty) or not factor.accurate:
        return Proof(math.inf, point, doubtful=doubtful)
    noise = 0 * slope if overlapping else _gradient_noise(witnesses, point, factor.subspace.expand(factor.sizes))
    steps = factor.solve(np.array([slope, noise]))
    left_to_penalty = witnesses.movable & ~penalty.spared()
    if penalty.smooth and not len(factor.lost):
        left_to_penalty &= ~curved
    needs_product = bool(np.count_nonzero(left_to_penalty))
    change, product = _effects_of(witnesses, theta, steps, needs_product, polish, overlapping)
    if not change <= FEASIBLE:
        return Proof(math.inf, point, True, doubtful)
    step = steps[0]
    if penalty.smooth and isinstance(factor.subspace, CentredSubspace):  # d cannot see a shift of all classes
        shift = np.broadcast_to(theta.mean(axis=0), theta.shape)
        if penalty.value(shift) > tolerance.excess / 2:
            return Proof(math.inf, point, doubtful=doubtful)
    if polish and not needs_product:
        return _after_step(point, step, penalty.l2, change, tolerance)._replace(doubtful=doubtful)
    shortfall = math.sqrt(abs(float(np.vdot(slope, step))) / tolerance.excess)
    if needs_product:
        left = np.abs(penalty.subgradient(theta, gradient - product - penalty.l2 * step)) * left_to_penalty
        shortfall = math.hypot(shortfall, _penalty_shortfall(penalty, left, tolerance))
    return Proof(shortfall, point, doubtful=doubtful)


def certify_factored(
    objective: Objective, X: Block, point: Point, lower: Floats, drift: float, l2: Floats, tolerance: Tolerance
) -> Proof:
    """The same with `polish`, for one score a row, given the Cholesky factor of an exact Hessian from nearby.

    Each row's variance in that Hessian is within the share `drift` of its variance at θ.
    It asks for so much curvature in every direction, beside the rows' weight, that rounding cannot matter.
    """
    conditioning = lapack.dpocon(lower, objective.weight, "L")[0]
    step = lapack.dpotrs(lower, point.gradient[0] + l2 * point.theta[0], 1)[0][None]
    change = float(np.abs(X.scores(objective.applied.raw_theta(step))).max()) * (1 + drift) + drift
    if not (conditioning >= WELL_CONDITIONED and change <= FEASIBLE):
        return Proof(math.inf, point)
    return _after_step(point, step, l2, change, tolerance)


def certify_eliminated(objective: Objective, l2: Floats, point: Point, tolerance: Tolerance) -> Proof:
    """As `certify` with `polish`, for a Hessian that stays sparse."""
    data, applied, free = objective.dataset, objective.applied, objective.free
    hessian = sparse_matrix(hessian_form(objective, point.theta))
    factor = Eliminated.of(hessian, diagonal := hessian.diagonal() + l2, free)
    step = factor.solve(point.gradient + l2 * point.theta)
    change = data.total(largest_change, applied.raw_theta(step))
    is_curved = factor.conditioning >= WELL_CONDITIONED and diagonal[free].min() >= _LEAST_CURVATURE * objective.weight
    if not (change <= FEASIBLE and is_curved):
        return Proof(math.inf, point, runaway=True)
    return _after_step(point, step, l2, change, tolerance)


def count_violations(
    objective: Objective, penalty: Penalty, point: Point, positions: Indices | None, kkt: float
) -> int:
    """How many columns violate the KKT conditions at 0. They are those that `positions` leaves out of a proof."""
    if positions is None or penalty.l1 is None:
        return 0
    violating = (penalty.steepest_falls(point.gradient) > penalty.l1 * (1 + min(kkt, TIE))) & objective.free
    violating[positions] = False
    return int(np.count_nonzero(violating))


def largest_change(rows: Rows, step: Floats) -> Largest:
    return Largest(rows.counted(np.abs(rows.X.scores(step)).max(axis=0)).max())


def _after_step(point: Point, step: Floats, l2: Floats, change: float, tolerance: Tolerance) -> Proof:
    """Newton's step leaves a share of the slope that is no more than the probabilities' relative `change`.

    The loss and gradient at θ − d are the quadratic model's: that point is never evaluated.
    """
    theta = point.theta - step
    fall, pull = float(np.vdot(point.gradient, step)), step * l2
    curvature = fall + float(np.vdot(pull, theta))  # the loss's part of g·d
    excess = abs(fall + float(np.vdot(pull, point.theta)))
    return Proof(
        change * math.sqrt(excess / tolerance.excess), Point(theta, point.loss - fall + curvature / 2, -l2 * theta)
    )


def _lacks_curvature(factor: Factor, penalty: Penalty) -> bool:
    """Whether an unpenalised entry is lost."""
    return bool(penalty.spared()[factor.subspace.positions[factor.lost] % len(penalty.l2)].any())


def _tied(flat_directions: Floats) -> Mask:
    """Entries to hold still, one for each direction that has no curvature."""
    pivots = qr(flat_directions.reshape(len(flat_directions), -1), mode="r", pivoting=True)[1]
    tied = np.zeros(flat_directions.shape[1:], bool)
    tied.ravel()[pivots[: len(flat_directions)]] = True
    return tied & flat_directions.any(axis=0)


def _penalty_shortfall(penalty: Penalty, left: Floats, tolerance: Tolerance) -> float:
    """By the ridge's bound or the lasso's conditions, whichever does better."""
    columns = np.flatnonzero(left.any(axis=0))
    left = left[:, columns]
    by_ridge = math.sqrt((left * left / penalty.l2[columns]).sum() / (2 * tolerance.excess))
    by_lasso = math.inf if penalty.l1 is None else (left / penalty.l1[columns]).max(initial=0.0) / tolerance.kkt
    return float(np.fmin(by_ridge, by_lasso))


def _gradient_noise(objective: Objective, point: Point, sizes: Floats) -> Floats:
    """A gradient as large as this one's rounding error, with signs that follow no pattern of the columns.

    Far along a separation the true slope is smaller than that, and Newton's step can be short by chance.
    """
    rounding = objective.gradient_rounding(point, sizes)
    noise: Floats = rounding * np.cos(_GOLDEN_ANGLE * np.arange(rounding.size)).reshape(rounding.shape)
    return noise


def _effects_of(
    witnesses: Objective, theta: Floats, steps: Floats, product: bool, polish: bool, overlapping: bool
) -> tuple[float, Floats]:
    """The largest relative change of a probability under a step and its error together, and H times the step."""
    applied, robust = witnesses.applied, robust_scaling(witnesses) if overlapping else None
    arguments = witnesses.family, applied.raw_theta(theta), applied.raw_theta(steps), product, polish, robust
    change, total = witnesses.dataset.total(_effects, *arguments, size=theta.size, width=2 * len(theta))
    return change, 0 * theta if total is None else applied.standard_gradient(total)


def _effects(
    rows: Rows, family: Family, theta: Floats, steps: Floats, product: bool, polish: bool, robust: Scaling | None
) -> tuple[Largest, Floats | None]:
    changes = rows.X.scores(steps.reshape(-1, theta.shape[1])).reshape(2, len(theta), -1)
    if not product and (bound := len(changes) * family.change_per_score * np.abs(changes).max()) <= FEASIBLE:
        return Largest(bound), None
    scores = rows.scores(theta)
    fitted = family.terms(scores, rows.y)[2]
    shares = family.relative_changes(fitted, changes).sum(axis=0)
    if robust is not None:
        # Holding a probability at 0 alters the slope by its change times the row, which counts a fill value in full.
        shares = shares * (shares * family.variances(fitted) * np.sqrt(rows.X.norms(robust)) > SUM_ROUNDING)
    if polish:  # the step is really taken, so a row whose probabilities have underflowed must stay that far out
        moves, margins = (np.abs(family.margins(values, rows.y)) for values in (changes[0], scores))
        shares = np.maximum(shares, (moves / np.maximum(margins, 1.0)).max(axis=0))
    largest = rows.counted(shares).max()
    total = rows.X.weighted_sum(rows.weighted(family.hessian_times(fitted, changes[0]))) if product else None
    return Largest(largest if largest == largest else math.inf), total
