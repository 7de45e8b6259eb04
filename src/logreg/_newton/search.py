"""The one Newton loop: ridge, lasso and Firth, exact or preconditioned."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._objective import Objective, Point
from .._penalty import Penalty
from .._status import Status
from .._task import Separation
from .._types import Floats
from .collinearity import examine
from .curvature import Diagonal, Estimator, Full
from .factor import Basis, Factor
from .line import line_search
from .schedule import Rung, Schedule
from .steps import LassoStep, SmoothStep, new_memory, remember
from .stopping import Goal, recent_contraction

# Curvature changes by at most a factor e^d when no score changes by more than d.
_STEADY_SCORES = 0.5


class Search:
    """Keeps its last pass and Hessian, so that a run with the next penalty of a path starts for free.

    A `steering` search fits a sample, only to give another its start, and checks nothing.
    """

    def __init__(self, objective: Objective, theta: Floats, rungs: list[Rung], goal: Goal, steering: bool = False):
        self.objective = objective
        self.theta = theta
        self.loss = math.inf
        self.goal = goal
        self.steering = steering
        self.schedule = Schedule(rungs)
        self.keeps_memory = False
        self.point: Point | None = None
        self.factor: Factor | None = None
        self.basis: Basis | None = None
        self.redundant: list[int] = []
        self.separation: Separation | None = None
        self.precision = objective.dataset.precision
        self._estimate: tuple[Estimator, Point] | None = None
        self._examined = steering

    def run(self, penalty: Penalty, max_iter: int, exists: bool, report: Callable[[Floats, float], None]) -> Status:
        """`exists` says that the optimum is known to be finite."""
        penalised = penalty.l1 is not None or bool(penalty.l2.any())
        if self.point is None:
            self._begin()
        self._sound = False
        stepper = self._stepper(penalty, penalised)
        memory, decrements = new_memory(self.theta.size), []
        stretch = 2.0
        assert self.point is not None
        cost = self.point.loss + penalty.value(self.point.theta)
        for iteration in range(max_iter + 1):
            point = self.point
            slope = point.gradient + penalty.l2 * point.theta if penalised else point.gradient
            step, decrement = stepper(point.theta, slope, memory)
            decrements.append(decrement)
            self.theta, self.loss = point.theta, point.loss
            full = self._estimate is not None and isinstance(self._estimate[0], Full)
            fresh = self._estimate is not None and self._estimate[1].theta is point.theta
            exact = fresh and full and self._estimate[0].share > 1  # type: ignore[index, union-attr]
            contraction = recent_contraction(decrements, 1 if full else 5)
            # Far out on the loss's exponential tail, each Newton step gains only a factor e.
            in_tail = full and fresh and penalty.l1 is None and 0.5 < contraction < 0.7
            vanished = decrement <= self.goal.vanishing
            must_estimate = self._estimate is None and iteration > 0

            if self.steering:
                if decrement <= self.goal.decrement(cost):
                    self.theta = point.theta + step
                    return Status.CONVERGED
            elif full:
                close = self.goal.reached(decrement, contraction, cost, exact) and (vanished or not in_tail)
                if close or (vanished and not exists):
                    steady = self._is_steady(step, exists, penalised)
                    if fresh and vanished and not (steady or exists):
                        exists = not self._is_separated(step)
                    if self.separation or (close and (steady or (fresh and vanished))):
                        self._take_last_step(step, decrement, penalty)
                        return Status.SEPARATED if self.separation else Status.CONVERGED
                    must_estimate = not steady
            elif self._estimate and self.goal.reached_crudely(step, decrement, contraction, cost, self._diagonal):
                if not exists:
                    must_estimate = self.schedule.climb()
                elif self.goal.certified(penalty, point.theta, slope, cost, self._diagonal):
                    return Status.CONVERGED
            if iteration == max_iter:
                break

            length = 1.0
            if in_tail and decrement > self.goal.vanishing:
                length = min(stretch, 2 + math.log(decrement / self.goal.vanishing))
            mass = self._estimate[1].collected[0] if self._estimate else math.inf
            travel = length * math.sqrt(max(decrement, 0.0) / (mass + 1e-300))
            to_go = math.sqrt(max(decrement, 0.0) / self.goal.decrement(cost))
            wanted = self.schedule.wants_estimate(travel, contraction, to_go, not exists) and self._estimate
            estimator = self.schedule.estimator if must_estimate or wanted or in_tail or self.keeps_memory else None
            found = line_search(self.objective, penalty, point, cost, step, decrement, length, estimator)
            if found is None:
                if not memory and fresh and not self.schedule.climb():
                    return (
                        Status.CONVERGED if exists and self.goal.within_rounding(decrement, cost) else Status.MAX_ITER
                    )
                memory.clear()
                self._estimate_here()
            else:
                self.point, cost, taken = found
                report(self.point.theta, cost)
                stretch = stretch if length == 1 else 2 * stretch if taken == length else 2.0
                if taken != 1:
                    decrements.clear()
                change = self.point.gradient - point.gradient
                move = self.point.theta - point.theta
                if estimator is None or self.keeps_memory or not isinstance(estimator, Full):
                    remember(memory, move, change + penalty.l2 * move if penalised else change)
                if estimator is None:
                    continue
                if isinstance(estimator, Full) and not self.keeps_memory:
                    memory.clear()
                if self.point.collected is None:
                    self._estimate_here()
                else:
                    self._keep_estimate(estimator)
            stepper = self._stepper(penalty, penalised)
        return Status.MAX_ITER

    def _begin(self) -> None:
        """A factor handed over from a sample's search serves for the first step."""
        estimator = None if self.factor else self.schedule.estimator
        self.point = self.objective.evaluate_first(self.theta, estimator)
        if estimator:
            self._keep_estimate(estimator)

    def _keep_estimate(self, estimator: Estimator) -> None:
        assert self.point is not None
        self._estimate = estimator, self.point
        self.schedule.estimated()

    def _estimate_here(self) -> None:
        assert self.point is not None
        self.point = self.objective.evaluate(self.point.theta, self.schedule.estimator)
        self._keep_estimate(self.schedule.estimator)

    def _stepper(self, penalty: Penalty, penalised: bool) -> SmoothStep | LassoStep:
        if self._estimate is None:
            assert self.factor is not None
            return SmoothStep(self.factor.solve, rescale=False)
        estimator, point = self._estimate
        collected: Any = point.collected
        if isinstance(estimator, Diagonal):
            self._diagonal = estimator.entries(collected)[1] + penalty.l2
        elif not isinstance(estimator, Full):
            self._diagonal = np.outer(collected[1].diagonal() / collected[0], collected[2].diagonal()) + penalty.l2
        if penalty.l1 is not None:
            curvature = collected[1] if isinstance(estimator, Full) else (self._diagonal - penalty.l2).ravel()
            jitter = 1e-6 if isinstance(estimator, Full) and estimator.share <= 1 else 1e-13
            return LassoStep(curvature, penalty.l1, penalty.l2, self.objective.free, len(self.theta), jitter)
        if not isinstance(estimator, Full):
            return SmoothStep(estimator.inverse(collected, self.objective, penalty.l2), rescale=True)
        self.factor = estimator.factor(collected[1], self.objective, penalty.l2 if penalised else None)
        single = estimator.share <= 1 and not self.objective.dataset.sparse
        if not self.steering and (estimator.share <= 1 or not self._sound):
            if self.factor.weakest() > (2e-6 if single else 1e-7):
                self._sound = True
            elif self._improve_conditioning(penalised):
                self._estimate_here()
                return self._stepper(penalty, penalised)
        return SmoothStep(self.factor.solve, rescale=False)

    def _improve_conditioning(self, penalised: bool) -> bool:
        """Once a Hessian has been sound the columns are not to blame, and only more precision can help."""
        if self._sound or self._examined:
            return self.schedule.climb()
        self._examined = True
        self.basis, redundant = examine(self.objective, self.precision)
        if self.basis is None:
            return self.schedule.climb()
        for rung in self.schedule.rungs:
            if isinstance(rung.estimator, Full):
                rung.estimator.basis = self.basis
        if redundant and not penalised:
            assert self.point is not None
            self.redundant, theta, free = redundant, self.point.theta, self.objective.free.copy()
            for position in reversed(redundant):  # these directions change no score
                theta = theta - theta[:, [position]] * self.basis.vectors[self.basis.positions == position]
            free[redundant] = False
            self.objective = replace(self.objective, free=free)
            self.point = self.point._replace(theta=theta * free)
        return True

    def _is_steady(self, step: Floats, exists: bool, penalised: bool) -> bool:
        """Whether the Hessian still describes the end of the step. If so, the optimum is finite and near."""
        assert self._estimate is not None
        assert self.point is not None
        if not exists and self.factor is not None and self.factor.weakest() < 1e-12:
            return False
        measured = self._estimate[1]
        drift = self.point.theta + step - measured.theta
        limit = _STEADY_SCORES * (3 if exists else 1) / min(2, len(step))
        if measured.collected[2] * math.sqrt(np.vdot(drift, drift)) <= limit:
            return True
        return self.objective.largest_score(drift) <= limit

    def _is_separated(self, step: Floats) -> bool:
        from .separation import find_separation

        self.separation = find_separation(self.objective, self.theta, step, self.basis)
        return self.separation is not None

    def _take_last_step(self, step: Floats, decrement: float, penalty: Penalty) -> None:
        """So short a step needs no pass: the quadratic model gives its loss to rounding."""
        assert self.point is not None
        self.theta = self.point.theta + step
        curvature = decrement - float(np.vdot(step * penalty.l2, step))
        self.loss = self.point.loss + float(np.vdot(self.point.gradient, step)) + curvature / 2
