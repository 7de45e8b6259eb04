"""From a task to an outcome: coordinates, the start, unpenalised columns, and the choice among equal answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from .. import _limits
from .._driver import Iterate, drive
from .._history import Monitor
from .._maths.binary import Binary
from .._maths.bounds import Bounds
from .._maths.multinomial import Multinomial
from .._maths.penalty import Penalty, PenaltySettings
from .._maths.subspace import embedded
from .._objective import Objective, given_variances, measure_columns, null_loss, null_theta, standard_objective
from .._problem import Problem
from .._status import Status
from .._task import Outcome, Separation, Task
from .._ties import with_least_norm
from .._types import Floats, Indices
from .._wording import listed
from .curvature import Estimator
from .minimise import Minimiser, TiedToBoundsError
from .peaks import highest_peak
from .policy import DEFAULT_TOL, MACHINE_TOL, Goal
from .row_space import start_in_row_space, suits_row_space
from .search import State, started
from .start import draw_sample, start_from_sample
from .stretches import Stretch, stretches, suits
from .unbounded import with_wide_margins

_ADVICE = "Raise max_iter in Newton(), or add a penalty such as l2=1."
_UNDECIDED = (
    "The fit did not converge. Some coefficients keep growing, as they do when the classes are separated, and the "
    "linear programme that would settle it failed. Add a penalty such as l2=1 on every column, or use firth=True."
)
# Up to this many rows × coefficients², the exact Hessian takes a moment and so does a tighter tolerance.
_MIDDLING_WORK, _MIDDLING_TOL = 3e7, 1e-5
# With more than this many columns, most of them empty, work on θ would outweigh work on X.
_MANY_COLUMNS = 100
# The unpenalised columns' own fit gets at least this many steps.
_SPARED_STEPS = 200
# With fewer steps than this allowed, a fit might end while it is still on its way by other penalties.
_AMPLE_STEPS = 1000


class TooWideError(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason} without a penalty. Add one, such as l2=1."


def too_wide_without_penalty(problem: Problem, n_columns: int) -> str:
    """Why so many unpenalised columns cannot be checked for separation and collinearity, or ""."""
    n_rows, size = problem.dataset.n_rows, problem.shape[0] * (n_columns + 1)
    if n_columns > n_rows:
        return f"X has more columns ({n_columns:,}) than rows ({n_rows:,}), so the optimum is not unique"
    if size > _limits.HESSIAN_COEFFICIENTS:
        return f"{size:,} coefficients are past the limit of {_limits.HESSIAN_COEFFICIENTS:,} that can be checked"
    return ""


def _default_tol(problem: Problem) -> float:
    """As precise as costs no more than a moment."""
    if problem.dataset.n_rows * (problem.shape[0] * problem.shape[1]) ** 2 > _MIDDLING_WORK:
        return DEFAULT_TOL
    return MACHINE_TOL if problem.dataset.small else _MIDDLING_TOL


class Solver:
    """Solves one problem for one penalty after another. They may differ in strength alone."""

    def __init__(self, task: Task, max_iter: int, tol: float | None) -> None:
        self.task, self.max_iter = task, max_iter
        problem, settings = task.problem, task.penalty
        self._spared = np.append(True, settings.spared(problem.dataset.n_columns))
        if reason := too_wide_without_penalty(problem, int(np.count_nonzero(self._spared)) - 1):
            raise TooWideError(reason)
        self._sample = draw_sample(problem) if task.start is None and not task.estimate.adjusted else None
        self._columns = measure_columns(problem, None if settings.standardize else self._sample)
        # Coordinate descent needs centred columns. Otherwise a value that many rows hold keeps the most digits.
        centre = self._columns.robust_means if settings.l1 else self._columns.typical
        self.objective = standard_objective(problem, task.intercept, centre, self._columns.moments)
        self._variances = given_variances(problem, self._columns) if settings.standardize else None
        self._bounds = settings.bounds and self._standard_bounds(settings.bounds)
        self.goal = Goal(_default_tol(problem) if tol is None else tol, problem.least_weight)
        self._null = null_theta(problem, task.intercept)
        self._partly_spared = not settings.absent and bool(self._spared[1:].any())

    def _standard_bounds(self, given: Bounds) -> Bounds:
        """Shaped as θ. Where only differences between classes count, they limit those from the first class."""
        objective, family = self.objective, self.objective.family
        # A constant column's coefficient does nothing, but must still lie within its bounds.
        self.objective = objective = replace(objective, free=objective.free | (given.lower > 0) | (given.upper < 0))
        if family.rank > 1:
            held = np.zeros(objective.shape, bool)
            held[0, 1:] = self._spared[1:]
            self.objective = objective = replace(objective, held=held)
        lower, upper = (end / objective.scaling.inverse for end in given)
        return Bounds(np.where(objective.movable, lower, -np.inf), np.where(objective.movable, upper, np.inf))

    def penalty(self, settings: PenaltySettings) -> Penalty:
        return settings.in_coordinates(self.objective.scaling.inverse, self._variances)._replace(bounds=self._bounds)

    @cached_property
    def spared_fit(self) -> Outcome:
        """Of the unpenalised entries alone, in standard coordinates. Only they can be redundant or infinite."""
        positions = np.flatnonzero(self._spared)
        minimiser = Minimiser(self.objective.restricted(positions), self._null[:, positions], self.goal)
        penalty = Penalty(np.zeros(len(self._spared)), bounds=self._bounds).restricted(positions)
        with self._naming_columns(positions):
            last = drive(minimiser.iterates(penalty), Monitor(1), max(self.max_iter, _SPARED_STEPS))
        outcome = self._outcome(minimiser, last, positions)
        self.objective = self.objective.pinning(outcome.redundant)
        return outcome

    @cached_property
    def _minimiser(self) -> tuple[Minimiser, Indices | None]:
        """And the positions in θ that it covers."""
        theta = self.spared_fit.theta if self._partly_spared else self._null
        objective, positions = self.objective, None
        if self.task.start is not None:
            theta = objective.start_from(self.task.start)
        if self._bounds:
            theta = np.where(self._spared, objective.family.against_first(theta), theta)
        elif (self.task.start is not None or self._partly_spared) and not self.task.penalty.l1:
            theta = objective.family.centred(theta)
        if 2 * len(objective.pinned) > len(objective.free) > _MANY_COLUMNS and self._sample is None:
            positions = np.flatnonzero(np.append(True, objective.free[1:]))
            objective, theta = objective.restricted(positions), theta[:, positions]
        return Minimiser(objective, theta, self.goal, self._begin, may_detour=self.max_iter >= _AMPLE_STEPS), positions

    def _begin(self, objective: Objective, penalty: Penalty, theta: Floats, ladder: tuple[Estimator, ...]) -> State:
        if not theta[:, 1:].any() and suits_row_space(objective, penalty):
            state = started(objective, start_in_row_space(objective, penalty, theta, self.goal), ladder)
        elif self._sample is None:
            state = started(objective, theta, ladder)
        else:
            sample, self._sample = self._sample, None
            state = start_from_sample(objective, penalty, theta, ladder, sample, self._columns)
        # The optimum does not depend on the start, so one that does worse than the intercept alone is dropped.
        cost = state.point.loss + penalty.value(state.point.theta)
        if not state.point.theta[:, 1:].any() or cost <= null_loss(self.task.problem.class_totals):
            return state
        plain = started(objective, penalty.feasible(np.column_stack([self._null[:, 0], 0 * theta[:, 1:]])), ladder)
        return plain if plain.point.loss + penalty.value(plain.point.theta) < cost else state

    @property
    def shrunk_theta(self) -> Floats:
        """The optimum under an infinite penalty, in standard coordinates."""
        is_known = type(self.objective.family) in (Binary, Multinomial) and not self.task.problem.has_offset
        return self._null if is_known and not self._partly_spared else self.spared_fit.theta

    @property
    def variances(self) -> Floats:
        """Of the user's columns."""
        return given_variances(self.task.problem, self._columns)

    def along(self, strengths: Floats) -> Iterator[Stretch]:
        """The optima for the first of these multiples of the task's penalty, in the user's units.

        `solve` goes on from the last.
        """
        unit, spared = self.penalty(self.task.penalty), self.spared_fit if self._partly_spared else None
        if not suits(self.objective, unit) or (spared and spared.status is not Status.CONVERGED):
            return
        theta, scaling, last = self._null if spared is None else spared.theta, self.objective.scaling, None
        if self._sample is not None:  # nothing has read the other rows yet, and the loops would pass over a NaN
            self.objective.evaluate_first(theta)
        for stretch in stretches(self.objective, unit, strengths, theta, self.goal.tolerance(1.0).kkt, self.max_iter):
            yield (last := stretch._replace(theta=scaling.restricted(stretch.positions).raw_theta(stretch.theta)))
        if last is not None:
            start = embedded(last.theta[-1], last.positions, len(self._spared))
            self.task, self._sample = replace(self.task, start=start), None

    @property
    def redundant(self) -> list[int]:
        """The unpenalised columns that are constant or, if others are penalised, are known to be redundant."""
        constant = self.objective.pinned[self._spared[self.objective.pinned]].tolist()
        return sorted(set(constant) - {0})

    def solve(self, settings: PenaltySettings, monitor: Monitor) -> Outcome:
        to_user = monitor.to_user = self.objective.scaling.raw_theta
        if self.task.estimate.adjusted:
            outcome = highest_peak(self.task.estimate, self.objective, self._null, self.goal, self.max_iter, monitor)
            return replace(outcome, theta=to_user(outcome.theta))
        (minimiser, positions), penalty = self._minimiser, self.penalty(settings)
        spared = self.spared_fit if self._partly_spared else None
        hopeless = spared is not None and spared.status is not Status.CONVERGED
        own = penalty.restricted(positions)
        iterates = minimiser.iterates(own, prove=not hopeless)
        with self._naming_columns(positions):
            last = drive(iterates if positions is None else self._embedded(iterates, positions), monitor, self.max_iter)
        if last.status is Status.SEPARATED and minimiser.separation:
            last = with_wide_margins(minimiser, own.bounds, last._replace(theta=minimiser.theta))
        outcome = self._outcome(minimiser, last._replace(theta=minimiser.theta), positions)
        if spared is not None:
            outcome = replace(outcome, redundant=spared.redundant, separation=spared.separation, caution=spared.caution)
            outcome.status = spared.status if hopeless else outcome.status
        outcome.theta, outcome.redundant = to_user(outcome.theta), sorted({*outcome.redundant, *self.redundant} - {0})
        if penalty.l1 is not None:
            least = with_least_norm(
                outcome, self.task, penalty.l1 / self.objective.scaling.inverse, self.objective.free
            )
            within = self._bounds is None or self._bounds.contain(least.theta / self.objective.scaling.inverse)
            outcome = least if within else outcome
        if given := settings.bounds:  # the change of units may have moved an entry off its bound by rounding
            outcome.theta = np.where(self.objective.movable, given.clipped(outcome.theta), outcome.theta)
        return outcome

    @contextmanager
    def _naming_columns(self, positions: Indices | None) -> Iterator[None]:
        try:
            yield
        except TiedToBoundsError as error:
            columns = (
                self.task.problem.schema.describe(at - 1)
                for at in (error.positions if positions is None else positions[error.positions].tolist())
            )
            raise ValueError(
                f"X has columns that are combinations of earlier ones, {listed(columns)}, and bounds leave their "
                "coefficients undecided: drop them, or add a penalty such as l2=1"
            ) from None

    def _outcome(self, minimiser: Minimiser, last: Iterate, positions: Indices | None) -> Outcome:
        """In standard coordinates, for all of θ."""
        theta, redundant = last.theta, minimiser.redundant or []
        separation: Separation | None = minimiser.separation
        if positions is not None:
            theta, redundant = embedded(theta, positions, len(self._spared)), positions[redundant].tolist()
            separation = separation and separation.within(positions, len(self._spared))
        assert last.status is not None
        loss, penalty = max(last.loss, 0.0), last.cost - last.loss
        caution = _UNDECIDED * minimiser.undecided
        return Outcome(theta, loss, penalty, last.status, _ADVICE, redundant, separation, caution=caution)

    def _embedded(self, iterates: Iterator[Iterate], positions: Indices) -> Iterator[Iterate]:
        return (each._replace(theta=embedded(each.theta, positions, len(self._spared))) for each in iterates)
