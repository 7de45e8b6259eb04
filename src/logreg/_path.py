"""Models along falling penalty strengths, each started from the one before."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from ._estimates import MAXIMUM_LIKELIHOOD
from ._history import Monitor
from ._inputs.arrays import as_numbers, check_choice, check_count, check_number
from ._inputs.limits import read_bounds
from ._maths.penalty import PenaltySettings
from ._maths.subspace import embedded
from ._model import Model
from ._newton.solver import Solver
from ._optimizers.newton import Newton
from ._options import (
    DEFAULT_L1_RATIO,
    DEFAULT_N_STRENGTHS,
    PATH_DEFAULTS,
    PathOptions,
    coding_for,
    has_intercept,
    opened_data,
    reading_for,
    showing_options,
    with_defaults,
)
from ._problem import Problem, prepare
from ._report import Concerns, build_model, build_stack, concerns_about, warn
from ._stack import Stack
from ._status import ScaleWarning, Status
from ._task import Outcome, Task
from ._ties import choose_least_norm
from ._types import Floats

# How many times one column's spread may be another's before units decide the order in which columns enter.
_UNEVEN_SPREADS = 10
_HISTORY_THINNING = 16
# A path is about this many default fits' work.
_WORK_IN_FITS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """One model for each strength s, at l1 = s·l1_ratio and l2 = s·(1 − l1_ratio)."""

    strengths: Floats
    _stacks: tuple[Stack, ...]
    l1_ratio: float

    @cached_property
    def models(self) -> tuple[Model, ...]:
        return tuple(model for stack in self._stacks for model in stack.models())

    @property
    def theta(self) -> Floats:
        """Every model's θ, stacked."""
        return np.concatenate([stack.theta for stack in self._stacks])

    def __len__(self) -> int:
        return len(self.strengths)

    def __repr__(self) -> str:
        first, last = self.strengths[[0, -1]]
        return f"Path({len(self)} strengths from {first:.4g} to {last:.4g}, l1_ratio={self.l1_ratio:g})"


def whole_thetas(path: Path) -> Iterator[Floats]:
    """Each model's θ as its family has it, a few at a time."""
    return (stack.whole_thetas for stack in path._stacks)


@dataclass(frozen=True)
class PathSettings:
    l1_ratio: float
    strengths: Any
    n_strengths: int
    options: PathOptions

    def __post_init__(self) -> None:
        if check_number(self.l1_ratio, "l1_ratio") > 1:
            raise ValueError(f"l1_ratio must be between 0 and 1, not {self.l1_ratio}")
        check_count(self.n_strengths, "n_strengths")
        min_ratio, standardize = self.options["min_ratio"], self.options["standardize"]
        if min_ratio is not None and check_number(min_ratio, "min_ratio", positive=True) >= 1:
            raise ValueError(f"min_ratio must be below 1, not {min_ratio}")
        if standardize is not None:
            check_choice(standardize, "standardize", True, False)
        check_choice(self.options["intercept"], "intercept", True, False)
        if not isinstance(self.options["optimizer"], Newton):
            raise ValueError(f"a path needs the default optimizer, Newton(), not {self.options['optimizer']!r}")

    def progress_bar(self, n_paths: int) -> Monitor:
        bar = Monitor(1, self.options["progress"])
        bar.expected = n_paths * (self.n_strengths if self.strengths is None else len(self._given_strengths()))
        bar.unit = " models"
        return bar

    def _task(self, problem: Problem) -> Task:
        problem.check_all_classes_present()
        factors = coding_for(self.options, penalised=True).factors(problem.schema)
        unit = PenaltySettings(1.0 - self.l1_ratio, float(self.l1_ratio), factors, bool(self.options["standardize"]))
        unit = unit._replace(bounds=read_bounds(self.options["bounds"], problem.schema))
        if unit.absent or not problem.dataset.n_columns:
            raise ValueError("no column is penalised, so there is no path: use fit")
        return Task(problem, unit, has_intercept(self.options), MAXIMUM_LIKELIHOOD)

    def strengths_for(self, problem: Problem) -> Floats:
        if self.strengths is not None:
            return self._given_strengths()
        with problem.working():
            return self._default_strengths(self.options["optimizer"].solver(self._task(problem)))

    def trace(self, problem: Problem, bar: Monitor) -> tuple[Path, Concerns]:
        """`bar` counts the models."""
        task = self._task(problem)
        unit = task.penalty
        stacks: list[Stack] = []
        concerns: Concerns = {}
        with problem.working():
            solver = self.options["optimizer"].solver(task)
            strengths = self._default_strengths(solver) if self.strengths is None else self._given_strengths()
            if self.strengths is None and self.options["standardize"] is None:
                concerns = _uneven_spreads(problem, solver.variances, unit.factors)
            for stack in _compiled_stacks(solver, strengths):
                stacks.append(stack)
                bar.count(len(stack.theta), stack.last_cost)
            if stacks and solver.redundant:
                concerns |= concerns_about(task, _optimum(solver, stacks[-1].whole_thetas[-1]), stacks[-1].like, [])
            for strength in strengths[sum(len(stack.theta) for stack in stacks) :].tolist():
                penalty = unit._replace(l2=unit.l2 * strength, l1=unit.l1 * strength)
                # A short history, as there are many.
                monitor = Monitor(_HISTORY_THINNING * math.prod(problem.shape), False, problem.weight)
                outcome = solver.solve(penalty, monitor)
                stacks.append(Stack.of(model := build_model(replace(task, penalty=penalty), outcome, monitor)))
                concerns = concerns_about(task, outcome, model, []) | concerns
                bar.count(1, model.cost)
        strengths.flags.writeable = False
        return Path(strengths, tuple(stacks), float(self.l1_ratio)), concerns

    def _given_strengths(self) -> Floats:
        strengths = np.atleast_1d(as_numbers(self.strengths, "strengths")).astype(np.float64)
        if strengths.ndim != 1 or not len(strengths) or not (np.isfinite(strengths) & (strengths > 0)).all():
            raise ValueError("strengths must be a list of positive, finite numbers")
        return np.sort(strengths)[::-1].copy()

    def _default_strengths(self, solver: Solver) -> Floats:
        problem, settings = solver.task.problem, solver.task.penalty
        # On columns of unit variance, the penalty that a strength of 1 gives each column.
        unit = solver.penalty(settings._replace(l1=1.0, l2=1.0))
        assert unit.l1 is not None
        counted = (unit.l2 > 0) & solver.objective.free
        if not counted.any():
            raise ValueError("every penalised column is constant, so there is no path")
        # Rare sparse columns are tiny, and should not stretch the range.
        smallest = np.median if problem.dataset.sparse else np.max
        if self.l1_ratio:
            theta = unit.feasible(solver.shrunk_theta)
            gradient = solver.objective.evaluate_first(theta).gradient
            largest = float((unit.steepest_falls(gradient)[counted] / unit.l1[counted]).max()) / self.l1_ratio
            largest = max(largest * (1 + 1e-9), 1e-12 * problem.weight / unit.l1[counted].min())
            wide = problem.dataset.n_rows < problem.dataset.n_columns
            ratio = (1e-2 if wide else 1e-4) * min(1.0, 10 * unit.l1[counted].min() / smallest(unit.l1[counted]))
        else:
            # A ridge halves a coefficient when it equals the column's curvature.
            shares = problem.class_totals / problem.weight
            largest = 100 * problem.weight * float(shares @ (1 - shares)) / len(shares) / unit.l2[counted].min()
            ratio = min(1e-6, 1e-2 / problem.dataset.n_rows) * unit.l2[counted].min() / smallest(unit.l2[counted])
        return largest * (self.options["min_ratio"] or ratio) ** (
            np.arange(self.n_strengths) / max(self.n_strengths - 1, 1)
        )


def _optimum(solver: Solver, theta: Floats) -> Outcome:
    return Outcome(theta, 0.0, 0.0, Status.CONVERGED, redundant=solver.redundant)


def _compiled_stacks(solver: Solver, strengths: Floats) -> Iterator[Stack]:
    """For as many of the first strengths as the compiled loops suit."""
    task, inverse = solver.task, solver.objective.scaling.inverse
    l2, l1, _ = solver.penalty(task.penalty)
    l1 = 0 * l2 if l1 is None else l1
    for positions, part, losses, steps in solver.along(strengths):
        own, strengths = strengths[: len(part)], strengths[len(part) :]
        sizes = np.abs(part) / inverse[positions]
        penalties = own * (sizes * (l1[positions] + l2[positions] / 2 * sizes)).sum(axis=(1, 2))
        thetas = embedded(part, positions, len(inverse))
        choose_least_norm(thetas, task, l1 / inverse, solver.objective.free)
        yield build_stack(task, _optimum(solver, thetas[0]), thetas, losses, losses + penalties, steps)


def _uneven_spreads(problem: Problem, variances: Floats, factors: Floats | None) -> Concerns:
    schema = problem.schema
    if problem.dataset.sparse and not schema.levels:  # such as word counts, whose units are all the same
        return {}
    spreads = np.sqrt(variances)
    counted = (spreads > 0) if factors is None else (spreads > 0) & (factors > 0)
    for name in schema.terms_of_levels:
        counted[schema.spans[name].start - 1 : schema.spans[name].stop - 1] = False
    columns = np.flatnonzero(counted)
    # Factors may make up for the units.
    felt = spreads[columns] / (1.0 if factors is None else factors[columns])
    if not len(columns) or any(each.max() <= _UNEVEN_SPREADS * each.min() for each in (spreads[columns], felt)):
        return {}
    least, most = columns[[spreads[columns].argmin(), spreads[columns].argmax()]].tolist()
    return {
        ScaleWarning: (
            f"The columns' standard deviations run from {spreads[least]:.3g} in {schema.describe(least)} to "
            f"{spreads[most]:.3g} in {schema.describe(most)}, so their units help decide which the penalty shrinks "
            "or drops. Pass standardize=True to penalise on a common scale, or standardize=False to keep these units."
        )
    }


@showing_options(PathOptions, PATH_DEFAULTS)
def path(
    X: Any,
    y: Any,
    l1_ratio: float = DEFAULT_L1_RATIO,
    strengths: Any = None,
    n_strengths: int = DEFAULT_N_STRENGTHS,
    **options: Unpack[PathOptions],
) -> Path:
    """Fit at l1 = s·l1_ratio and l2 = s·(1 − l1_ratio) for falling strengths s.

    By default they fall geometrically from the smallest that zeroes every coefficient, to `min_ratio` times that.
    The other arguments are those of `fit`.
    """
    options = with_defaults(options, PATH_DEFAULTS, "path")
    settings = PathSettings(l1_ratio, strengths, n_strengths, options)
    data, outline = opened_data(X, y, options)
    problem = prepare(data, reading_for(options, outline, penalised=True, repeats=_WORK_IN_FITS), options["threads"])
    with settings.progress_bar(1) as bar:
        result, concerns = settings.trace(problem, bar)
    warn(concerns)
    return result
