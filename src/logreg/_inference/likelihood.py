"""The likelihood about a fitted θ: its exact Hessian, and the checks that θ and the rows belong together."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._diagnose.certificate import Tolerance, certify
from .._diagnose.collinearity import redundant_columns
from .._diagnose.factor import WELL_CONDITIONED, Factor, factor_hessian
from .._driver import drive
from .._estimates import estimate_for
from .._history import Monitor
from .._maths.penalty import Penalty
from .._model import Model, record_of, whole_theta
from .._newton.ladder import exact_estimator
from .._newton.minimise import Minimiser
from .._newton.policy import MACHINE_TOL, Goal
from .._newton.start import draw_sample
from .._objective import (
    Columns,
    Objective,
    Point,
    measure_columns,
    null_loss,
    null_theta,
    raw_objective,
    standard_objective,
)
from .._problem import Problem
from .._status import Status
from .._types import Floats, Mask

# A hundredth of a standard error changes no digit that a table shows.
_OPTIMAL_DECREMENT = 1e-4
_MOST_STEPS = 200


def check_same_rows(model: Model, problem: Problem, loss: float) -> None:
    record = record_of(model)
    if record is None:
        return
    if not math.isclose(problem.weight, record.weight, rel_tol=1e-9):
        raise ValueError(
            f"summary needs the rows and sample_weight of the fit: their total weight was {record.weight:,.10g}, "
            f"and these have {problem.weight:,.10g}"
        )
    if not math.isclose(loss / problem.weight, record.loss, rel_tol=1e-7, abs_tol=1e-9 * bool(record.open_entries)):
        raise ValueError(
            f"summary needs the rows, labels, sample_weight and offset of the fit: its mean log-loss was "
            f"{record.loss:.9g}, and these give {loss / problem.weight:.9g}"
        )


def not_optimum_error(model: Model) -> ValueError:
    return ValueError(
        f"the model's theta is not the optimum for these rows (its status is {model.status}), so its standard errors "
        "would be wrong: refit with the default optimizer"
    )


def constant_column(problem: Problem, columns: Columns | None = None) -> int | None:
    """The position in θ of the user's own intercept: the first column that is constant and not 0."""
    typical, moments, _ = columns or measure_columns(problem)
    constant = np.flatnonzero((moments.variance == 0) & (typical != 0))
    return int(constant[0]) + 1 if len(constant) else None


def intercept_only_loss(problem: Problem, intercept: bool) -> float:
    if intercept and not problem.has_offset:
        return null_loss(problem.class_totals)
    objective = raw_objective(problem, intercept).restricted(np.zeros(1, np.intp))
    theta = null_theta(problem, intercept)[:, :1]
    if not intercept:
        return objective.evaluate(theta).loss
    minimiser = Minimiser(objective, theta, Goal(MACHINE_TOL, problem.least_weight, bounded=True), redundant=[])
    return drive(minimiser.iterates(Penalty.none(1)), Monitor(1), _MOST_STEPS).loss


def _held_at_bounds(model: Model, entries: tuple[int, ...]) -> Mask:
    """Shaped as the family's θ, whose last rows are the user's. A bound is on a class's contrast with the first."""
    held = np.zeros(whole_theta(model).shape, bool)
    held.flat[np.array(entries) - model.theta.size] = True
    held[0] |= held.any(axis=0)
    return held


class Likelihood:
    """Create and use it within `problem.working()`."""

    def __init__(self, model: Model, problem: Problem) -> None:
        record = record_of(model)
        self.problem = problem
        self.estimate = estimate_for(bool(record and record.firth))
        columns = measure_columns(problem, draw_sample(problem))
        intercept = not record or record.intercept
        self.plain = standard_objective(problem, intercept, columns.typical, columns.moments)
        self.constant = 0 if intercept else constant_column(problem, columns)
        """The position in θ that the null model keeps."""
        self.theta = self.plain.scaling.standard_theta(whole_theta(model))
        if record and record.at_bounds:
            self.plain = replace(self.plain, held=_held_at_bounds(model, record.at_bounds))
        self.unpinned = self.plain
        """With the redundant columns free."""
        self.plain = self.plain.pinning(record.redundant if record else ())
        self.point, self.factor = self.curvature(self.plain, self.theta)
        check_same_rows(model, problem, self.point.loss)
        if self.factor.conditioning < WELL_CONDITIONED and (redundant := redundant_columns(self.plain)):
            self.plain = self.plain.pinning(redundant)
            self.point, self.factor = self.curvature(self.plain, self.theta)
        self.loss = self.point.loss
        self.n_parameters = self.plain.n_parameters
        self.objective = self.estimate.objective(self.plain)
        if self.objective is not self.plain:
            self.point = self.objective.evaluate(self.theta)
        self._check_optimum(model)

    @property
    def _decrement(self) -> float:
        return float(np.vdot(self.factor.solve(self.point.gradient), self.point.gradient))

    @property
    def least_loss(self) -> float:
        """Of the objective, at the very optimum."""
        return self.point.loss - self._decrement / 2

    @cached_property
    def root(self) -> Floats:
        """R, a stack of θ-shaped arrays in standard coordinates, such that the Hessian's inverse is RᵀR."""
        return self.factor.expand(self.factor.root())

    def _check_optimum(self, model: Model) -> None:
        separated = model.status == Status.SEPARATED
        allowed = _OPTIMAL_DECREMENT * (max(1.0, self.problem.least_weight) if separated else min(1.0, self.loss))
        near = self._decrement <= allowed
        if near and not (model.converged or separated):  # far along a separation, the decrement is small too
            penalty, tolerance = Penalty.none(self.theta.shape[1]), Tolerance(allowed, 0.0)
            near = certify(self.plain, penalty, self.point, self.plain.movable, tolerance).shortfall <= 1
        # A column that is left out must not carry a coefficient.
        if not near or np.atleast_2d(model.theta)[:, self.plain.pinned].any():
            raise not_optimum_error(model)

    def curvature(self, objective: Objective, theta: Floats) -> tuple[Point, Factor]:
        point = objective.evaluate_first(theta, exact_estimator(objective))
        return point, factor_hessian(objective, theta, point.collected[1])

    def to_raw(self, theta: Floats) -> Floats:
        """Linear. With more than two unordered classes, the first is the reference."""
        return self.problem.family.against_first(self.plain.scaling.raw_theta(theta))

    def to_user(self, theta: Floats) -> Floats:
        """The same without any cuts, and so shaped as the model's θ."""
        return self.problem.family.coefficients(self.to_raw(theta))

    @property
    def at_bounds(self) -> bool:
        """Then twice a rise in the loss is no chi-square."""
        return self.plain.held is not None

    def adjusted_null_loss(self) -> float:
        """The penalised loss with every coefficient but the intercept held at 0."""
        theta = np.zeros(self.theta.shape)
        if self.constant is None or not self.plain.free[self.constant]:  # if it is redundant, no entry stands for it
            return self.objective.loss_at(theta) if self.constant is None else math.nan
        theta[0, self.constant] = null_theta(self.problem, True)[0, 0] * np.sign(self.plain.means[self.constant])
        # The penalty acts as one more row for each coefficient.
        growth = 1 + self.n_parameters / self.problem.weight
        for _ in range(100):
            point = self.objective.evaluate(theta)
            step = point.gradient[0, self.constant] / (point.collected[0] * growth)
            if abs(step) < 1e-7:
                break
            theta[0, self.constant] -= np.clip(step, -1, 1)
        return point.loss
