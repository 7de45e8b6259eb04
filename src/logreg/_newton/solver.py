"""Everything around the Newton loop: coordinates, a start from a sample, and the lasso's working set."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count

import numpy as np

from .. import _limits
from .._history import Monitor
from .._objective import Objective, measure_columns, null_loss, null_theta, standard_objective
from .._penalty import Penalty, PenaltySettings
from .._problem import Problem
from .._status import Status
from .._task import Outcome, Task
from .._types import Floats, Indices
from .collinearity import examine
from .curvature import Full
from .firth import FirthObjective
from .plain import MOST_STEPS, plain_newton
from .sampling import draw_sample, steer
from .schedule import Rung, ladder
from .search import Search
from .stopping import DEFAULT_TOL, MACHINE_TOL, Goal

# Rows × coefficients² up to which machine precision costs no more than a moment.
_SMALL_WORK = 3e7


def too_wide_without_penalty(problem: Problem, n_columns: int) -> str:
    """Why so many unpenalised columns cannot be checked for separation and collinearity, or ""."""
    size = problem.shape[0] * (n_columns + 1)
    if n_columns > max(problem.dataset.n_rows, 1):
        reason = (
            f"X has more columns ({n_columns:,}) than rows ({problem.dataset.n_rows:,}), so the optimum is not unique"
        )
    elif size > _limits.HESSIAN_COEFFICIENTS:
        reason = f"{size:,} coefficients are past the limit of {_limits.HESSIAN_COEFFICIENTS:,} that can be checked"
    else:
        return ""
    return f"{reason} without a penalty. Add one, such as l2=1."


class Solver:
    """Solves one problem for one penalty after another."""

    def __init__(self, task: Task, max_iter: int, tol: float | None) -> None:
        self.task, self.max_iter = task, max_iter
        problem, settings = task.problem, task.penalty
        data = problem.dataset
        if settings.absent or settings.factors is not None:
            spared = data.n_columns if settings.absent else int(np.count_nonzero(settings.factors == 0))
            if message := too_wide_without_penalty(problem, spared):
                raise ValueError(message)
        self._sample = None if task.start is not None or task.firth else draw_sample(problem)
        estimable = not (settings.standardize or (data.sparse and data.in_memory))
        typical, moments, _ = self._columns = measure_columns(problem, self._sample if estimable else None)
        self.variance = moments.variance
        # An outlier drags the mean far from the other rows; but coordinate descent needs the mean.
        self.objective = standard_objective(problem, task.intercept, moments.mean if settings.l1 else typical, moments)
        self.theta = null_theta(problem, task.intercept)
        if tol is None:
            small = not data.compiled and data.n_rows * self.theta.size**2 <= _SMALL_WORK
            tol = MACHINE_TOL if small else DEFAULT_TOL
        self.goal = Goal(tol, problem.least_weight)
        self._search: Search | None = None
        self._positions: Indices | None = None
        self._cold = True
        self._fallback = self.theta

    def penalty(self, settings: PenaltySettings) -> Penalty:
        return settings.in_coordinates(self.objective.scaling.inverse, self.variance)

    def solve(self, settings: PenaltySettings, monitor: Monitor) -> Outcome:
        penalty = self.penalty(settings)
        monitor.to_user = self.objective.scaling.raw_theta
        self._monitor = monitor
        if self.task.firth:
            return self._solve_firth(penalty)
        spared = self.spared_fit if not settings.absent and settings.factors is not None else None
        if self._cold and self.task.start is not None:
            self._fallback, self.theta = self.theta, self.objective.start_from(self.task.start)
            if penalty.l1 is None and len(self.theta) > 1:
                self.theta -= self.theta.mean(axis=0)
        elif self._search is None and not settings.l1 and spared is None and self.max_iter > MOST_STEPS:
            self.theta, loss = plain_newton(self.objective, self.theta, penalty.l2, self.goal, self._reporter())
            if loss is not None:
                theta = self.objective.scaling.raw_theta(self.theta)
                return Outcome(theta, loss, penalty.value(self.theta), Status.CONVERGED)
        if settings.l1 and not settings.absent:
            status, search = self._solve_lasso(penalty)
        else:
            if self._search is None:
                self._start_search(penalty, self._live_positions(), not settings.absent)
            status, search = self._run(penalty, exists=not settings.absent)
        self._cold = False
        separation, redundant = search.separation, self._embedded(search.hessian.redundant)
        if separation and self._positions is not None:
            separation = separation.embedded(self._positions, self.theta)
        if spared is not None:
            separation, redundant = spared.separation, spared.hessian.redundant
        if len(self.objective.pinned):
            constant = self.objective.pinned[penalty.spared()[self.objective.pinned]]
            redundant = sorted({*redundant, *constant.tolist()} - {0})
        return Outcome(
            self.objective.scaling.raw_theta(self.theta),
            max(search.loss, 0.0),
            penalty.value(self.theta),
            Status.SEPARATED if separation else status,
            "Raise max_iter in Newton(), or add a penalty such as l2=1.",
            redundant,
            separation,
        )

    def solve_each(self, penalties: list[PenaltySettings]) -> Iterator[tuple[Outcome, Monitor]]:
        for settings in penalties:
            monitor = Monitor(self.theta.size)
            yield self.solve(settings, monitor), monitor

    def spared_gradient(self) -> Floats:
        """The gradient where every penalised coefficient is 0 and the others are at their best."""
        _ = self.spared_fit
        return self.objective.evaluate_first(self.theta).gradient

    @cached_property
    def spared_fit(self) -> Search:
        """The fit of the unpenalised entries alone. Only they can be redundant or run to infinity."""
        factors = self.task.penalty.factors
        positions = np.flatnonzero(np.append(True, False if factors is None else factors == 0))
        objective = self.objective.restricted(positions)
        search = Search(objective, self.theta[:, positions], ladder(objective, False, False), self.goal)
        if objective.free.any():
            search.run(Penalty(np.zeros(len(positions))), max(self.max_iter, 200), False)
        self.theta = self.theta.copy()
        self.theta[:, positions] = search.theta
        search.hessian.redundant = positions[search.hessian.redundant].tolist()
        search.separation = search.separation and search.separation.embedded(positions, self.theta)
        self.objective = self.objective.pinning(search.hessian.redundant)
        return search

    def _live_positions(self) -> Indices | None:
        """When most columns are empty, the others: work on θ should not outweigh work on X."""
        if 2 * len(self.objective.pinned) < len(self.objective.free) or len(self.objective.free) < 100:
            return None
        return np.flatnonzero(np.append(True, self.objective.free[1:]))

    def _start_search(self, penalty: Penalty, positions: Indices | None, penalised: bool) -> None:
        self._positions = positions
        objective = self.objective if positions is None else self.objective.restricted(positions)
        theta = self.theta if positions is None else self.theta[:, positions]
        rungs = ladder(objective, penalised, penalty.l1 is not None)
        if self.goal.tol == MACHINE_TOL:
            rungs = [rung for rung in rungs if isinstance(rung.estimator, Full)] or rungs
        self._search = search = Search(objective, theta, rungs, self.goal)
        if self._cold and (self._sample or self.task.start is not None):
            fallback = self._fallback if positions is None else self._fallback[:, positions]
            search.fallback = fallback, null_loss(self.task.problem.class_totals)
        if self._sample is not None and self._cold and positions is None:
            steer(search, self._sample, self.task.problem, self._columns, penalty)
        self._sample = None

    def _run(self, penalty: Penalty, exists: bool) -> tuple[Status, Search]:
        search, positions = self._search, self._positions
        assert search is not None
        if not search.hessian.objective.free.any():
            search.loss = search.hessian.objective.evaluate_first(search.theta).loss
            return Status.CONVERGED, search
        penalty = penalty if positions is None else penalty.restricted(positions)
        status = search.run(penalty, self.max_iter - self._monitor.iteration, exists, self._reporter())
        self.theta = self._whole(search.theta)
        return status, search

    def _reporter(self) -> Callable[[Floats, float], None]:
        monitor, weight = self._monitor, self.task.problem.weight
        steps = count(monitor.iteration)

        def report(theta: Floats, cost: float) -> None:
            monitor.report(next(steps), self._whole(theta), cost / weight)

        return report

    def _whole(self, theta: Floats) -> Floats:
        if self._positions is None:
            return theta
        whole = np.zeros(self.theta.shape)
        whole[:, self._positions] = theta
        return whole

    def _embedded(self, positions: list[int]) -> list[int]:
        return positions if self._positions is None else self._positions[positions].tolist()

    def _solve_lasso(self, penalty: Penalty) -> tuple[Status, Search]:
        """Solve on a working set of columns, and widen it until no column outside wants to move."""
        assert penalty.l1 is not None
        while True:
            if self._search is None:
                self._choose_working_set(penalty, self.objective.evaluate_first(self.theta).gradient)
            status, search = self._run(penalty, exists=True)
            if self._positions is None or status != Status.CONVERGED:
                return status, search
            gradient = self.objective.evaluate(self.theta).gradient
            wanting = (np.abs(gradient) > penalty.l1 * (1 + 1e-12)).any(axis=0)
            wanting[self._positions] = False
            if not wanting.any():
                return status, search
            self._cold = False
            self._choose_working_set(penalty, gradient)

    def _choose_working_set(self, penalty: Penalty, gradient: Floats) -> None:
        assert penalty.l1 is not None
        urge = np.abs(gradient).max(axis=0) / penalty.l1
        needed = (penalty.l1 == 0) | (np.count_nonzero(self.theta, axis=0) > 0)
        urge[needed] = np.inf
        size = 2 * np.count_nonzero(needed) + 60
        positions = np.sort(np.argpartition(-urge, size)[:size]) if 3 * size < 2 * len(urge) else None
        self._start_search(penalty, positions, True)

    def _solve_firth(self, penalty: Penalty) -> Outcome:
        basis, redundant = examine(self.objective)
        objective: Objective = FirthObjective.of(self.objective.pinning(redundant), basis)
        rung = Rung(Full(objective.applied, self.theta.size**2, basis=basis), 0.0, 0.0)
        self._search = Search(objective, self.theta, [rung], self.goal)
        status, search = self._run(penalty, exists=True)
        if status == Status.CONVERGED and search.hessian.collected[0] < 5 * self.theta.size:
            # With few rows to a coefficient there can be a second peak, nearer the plain likelihood's.
            rough = Search(self.objective.pinning(redundant), self.theta, [rung], self.goal, steering=True)
            rough.run(penalty, 4, True)
            other = Search(objective, rough.theta, [rung], self.goal)
            usable = objective.evaluate(rough.theta).loss < np.inf
            if usable and other.run(penalty, 200, True) == Status.CONVERGED and other.loss < search.loss - 1e-9:
                self.theta = other.theta
        return Outcome(
            objective.scaling.raw_theta(self.theta),
            self.objective.evaluate(self.theta).loss,
            0.0,
            status,
            "Raise max_iter in Newton().",
            [j for j in objective.pinned.tolist() if j],
        )
