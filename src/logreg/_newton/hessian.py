"""A search's current estimate of the Hessian: making it, mending it, and knowing when to trust it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._objective import Objective, Point
from .._penalty import Penalty
from .._types import Floats
from .collinearity import examine
from .curvature import Estimator, Full
from .factor import Basis, Factor
from .lasso import LassoStep
from .schedule import Rung, Schedule
from .steps import SmoothStep
from .stopping import STEADY_SCORES, WELL_CONDITIONED


class Hessian:
    """Without `checked`, it is taken to be well conditioned."""

    def __init__(self, objective: Objective, rungs: list[Rung], checked: bool) -> None:
        self.objective = objective
        self.schedule = Schedule(rungs)
        self.basis: Basis | None = None
        self.redundant: list[int] = []
        self.factor: Factor | None = None
        self.diagonal = np.empty(0)
        self._checked = checked
        self._examined = self._sound = self._propped = False

    def probe(self) -> Estimator | None:
        """What a pass must collect for `update`."""
        rung = self.schedule.rungs[0]
        self._asked = None if rung.sample else rung.estimator
        return self._asked

    def update(self, theta: Floats, collected: Any = None) -> None:
        """Take what a pass at θ collected, or else make the estimate now."""
        self._rung = rung = self.schedule.rungs[0]
        self._source = replace(self.objective, dataset=rung.sample) if rung.sample else self.objective
        if self._asked is not rung.estimator:  # the schedule has climbed since
            collected = None
        self.collected: Any = collected or self._source.evaluate(theta, rung.estimator).collected
        self.theta = theta
        self.full = isinstance(rung.estimator, Full)
        self.exact = self.full and rung.contraction == 0
        self.schedule.estimated()

    def stepper(self, penalty: Penalty | None, point: Point) -> SmoothStep | LassoStep:
        """This may find columns to be redundant, and pin them in `objective`."""
        estimator, objective = self._rung.estimator, self.objective
        l2, l1 = penalty or (0 * objective.means, None)
        if not isinstance(estimator, Full):
            curvature = estimator.diagonal(self.collected, objective)
            self.diagonal = curvature + l2
            if l1 is None:
                return SmoothStep(estimator.inverse(self.collected, objective, l2))
            return LassoStep(curvature.ravel(), l1, l2, objective.free, len(self.theta), 1.0)
        if l1 is not None:
            return LassoStep(self.collected[1], l1, l2, objective.free, len(self.theta), 1e-13 if self.exact else 1e-6)
        self.factor = estimator.factor(self._propped_up(point, l2), objective, l2 if penalty else None)
        if self._checked and not (self.exact and self._sound):
            # Single precision steers well above 2e-6, but its rounding can pass for more than that.
            single = 2e-6 if self._sound or self._examined or penalty else 1e-4
            if self.factor.weakest() > (WELL_CONDITIONED if self.exact or objective.dataset.sparse else single):
                self._sound = True
            elif self._mend(penalty is not None):
                self.update(self.theta)
                return self.stepper(penalty, point)
        return SmoothStep(self.factor.solve)

    def _propped_up(self, point: Point, l2: Floats) -> Floats:
        """A column whose rows are all saturated has no curvature. Give it enough to keep its step within reason."""
        matrix: Floats = self.collected[1]
        applied = self.objective.applied
        # Centring the gradient after summing it leaves a rounding error, which must not drive θ either.
        noise = 1e-14 * math.sqrt(self.collected[0] * self.objective.mean_weight)
        least = np.abs(point.gradient + l2 * point.theta) / (10 + 10 * np.abs(point.theta))
        least += noise * np.abs(applied.centre * applied.inverse) - l2
        least *= self.objective.free
        if self.basis is not None:
            least[:, self.basis.positions] = 0.0
        lacking = least.ravel() - matrix.diagonal()
        self._propped = bool(np.maximum.reduce(lacking) > 0)
        return matrix + np.diag(np.maximum(lacking, 0.0)) if self._propped else matrix

    def _mend(self, penalised: bool) -> bool:
        """After a sound Hessian the columns are not to blame, and only more rows or precision can help."""
        if self._examined or (self._sound and not penalised):
            return self.schedule.climb()
        self._examined = True
        self.basis, redundant = examine(self.objective)
        if self.basis is None:
            return self.schedule.climb()
        for rung in self.schedule.rungs:
            if isinstance(rung.estimator, Full):
                rung.estimator.basis = self.basis
        if not penalised:
            self.redundant, self.objective = redundant, self.objective.pinning(redundant)
        return True

    def without_redundant(self, theta: Floats) -> Floats:
        """The same scores, from coefficients that leave the redundant columns out."""
        for position in reversed(self.redundant):
            assert self.basis is not None
            theta = theta - theta[:, [position]] * self.basis.vectors[self.basis.positions == position]
        return theta * self.objective.free

    def holds_at(self, theta: Floats, exists: bool) -> bool:
        """Whether a full estimate still describes θ. If it does after a Newton step, the optimum is finite."""
        if self._propped or (not exists and self.factor is not None and self.factor.weakest() < 1e-12):
            return False
        drift = theta - self.theta
        limit = STEADY_SCORES * (3 if exists else 1) / min(2, len(theta))
        longest_row = self.collected[2]
        if longest_row * math.sqrt(np.vdot(drift, drift)) <= limit:
            return True
        return self._source.scores_stay_within(self.theta, drift, limit)
