"""From an optimizer's outcome to a model. This is the one place that warns about a fit."""

import warnings
from typing import TypeAlias

import numpy as np

from ._history import History, Monitor
from ._maths.families import family_for
from ._model import Model, cut_names, family_of
from ._problem import Problem
from ._record import FitRecord
from ._stack import Stack
from ._status import CollinearityWarning, ConvergenceWarning, SeparationWarning, Status
from ._task import Outcome, Separation, Task
from ._types import Floats, Indices
from ._wording import listed

# Beside its terms, a sum that is only their rounding.
_ROUNDING = 1e-7

Concerns: TypeAlias = dict[type[Warning], str]


def _by_convention(task: Task, thetas: Floats) -> Floats:
    """Where several θs give the same probabilities and the penalty does not choose, a convention does. In place."""
    settings, family = task.penalty, task.problem.family
    if thetas.shape[1] > 1:
        spared = np.flatnonzero(np.append(True, settings.spared(thetas.shape[2] - 1)))
        choose = family.against_first if settings.absent or settings.bounds else family.centred
        thetas[..., spared] = choose(thetas[..., spared])
    return thetas


def build_stack(task: Task, first: Outcome, thetas: Floats, losses: Floats, costs: Floats, steps: Indices) -> Stack:
    """Of optima that differ from the `first` only in these."""
    like, thetas, weight = build_model(task, first, Monitor(1)), _by_convention(task, thetas), task.problem.weight
    return Stack(like, thetas[:, 0] if thetas.shape[1] == 1 else thetas, (losses / weight, costs / weight, steps))


def build_model(task: Task, outcome: Outcome, monitor: Monitor) -> Model:
    problem, settings = task.problem, task.penalty
    cost = (outcome.loss + outcome.penalty) / problem.weight
    history = monitor.history(outcome.theta, cost)
    family, thetas = problem.family, history.theta
    thetas = thetas if len(outcome.theta) == 1 else _by_convention(task, thetas.copy())
    cuts, thetas = family.cuts(thetas[-1]), family.coefficients(thetas)
    separation, on_bound = outcome.separation, _on_bounds(task, outcome, thetas[-1])
    thetas = thetas[:, 0] if thetas.shape[1] == 1 else thetas
    record = FitRecord(
        task.weight_seen + problem.weight,
        outcome.loss / problem.weight,
        not settings.absent,
        task.estimate.adjusted,
        task.intercept,
        problem.has_offset,
        None if problem.class_factors is None else tuple(problem.class_factors.tolist()),
        tuple(outcome.redundant),
        () if separation is None else tuple(np.flatnonzero(family.coefficients(separation.prominence)).tolist()),
        problem.named or None,
        problem.n_dropped,
        family.couples_rows,
        on_bound,
    )
    return Model(
        thetas[-1].copy() if len(thetas) > 1 else thetas[0],
        problem.classes.copy(),
        cost,
        outcome.status,
        monitor.iteration,
        History(history.iteration, history.cost, thetas, history.steps_per_pass),
        problem.schema,
        record,
        {} if separation is None else _infinite_coefficients(problem, separation),
        outcome.online,
        cuts,
    )


def _on_bounds(task: Task, outcome: Outcome, theta: Floats) -> tuple[int, ...]:
    if (bounds := task.penalty.bounds) is None:
        return ()
    reached = bounds.reached(theta)
    reached[:, list(outcome.redundant)] = False
    reached[0] &= len(theta) == 1 or not task.penalty.absent  # the first class is the reference
    return tuple(np.flatnonzero(reached).tolist())


def _infinite_coefficients(problem: Problem, separation: Separation) -> dict[str, int]:
    """The most prominent first, and intercepts last."""
    names, labels = problem.schema.names, problem.classes.tolist()
    direction, prominence = map(problem.family.coefficients, (separation.direction, separation.prominence))
    entries = sorted(zip(*np.nonzero(direction), strict=True), key=lambda at: (not at[1], -prominence[at]))
    infinite = {
        names[j] if len(direction) == 1 else f"{names[j]} ({labels[c]} vs {labels[0]})": direction[c, j]
        for c, j in entries
    }
    if (cuts := problem.family.cuts(separation.direction)) is not None:
        moving = np.abs(cuts) > _ROUNDING * np.abs(separation.direction[:, 0]).max()
        infinite |= {
            name: cut for name, cut, moves in zip(cut_names(problem.classes), cuts, moving, strict=True) if moves
        }
    return {name: int(np.sign(value)) for name, value in infinite.items()}


def concerns_about(task: Task, outcome: Outcome, model: Model, ones: list[int]) -> Concerns:
    """`ones` are the positions in θ of any columns of ones."""
    found = (_collinearity(task, outcome, ones), _ending(task, outcome, model))
    return {category: message for category, message in found if message}


def warn(concerns: Concerns) -> None:
    """Call this straight from a public function, so that the warnings point at its caller."""
    for category, message in concerns.items():
        warnings.warn(message, category, stacklevel=3)


def _collinearity(task: Task, outcome: Outcome, ones: list[int]) -> tuple[type[Warning], str]:
    schema, sentences = task.problem.schema, []
    if outcome.redundant:
        effect = "Each gets the coefficient 0, which changes no prediction. Drop them from X to silence this."
        if outcome.theta[:, list(outcome.redundant)].any():
            effect = "These steps share out their effect arbitrarily: drop them from X, or use the default optimizer."
        constant = "constant" + " within every group" * task.problem.family.couples_rows
        sentences.append(
            f"Redundant, being {constant} or a combination of earlier columns: "
            f"{listed(schema.describe(j - 1) for j in outcome.redundant)}. {effect}"
        )
    if ones:
        sentences.append(
            f"X holds a column of ones, {listed(schema.describe(j - 1) for j in ones)}, which repeats the "
            "intercept: leave it out, or fit without an intercept."
        )
    return CollinearityWarning, " ".join(sentences)


def _ending(task: Task, outcome: Outcome, model: Model) -> tuple[type[Warning], str]:
    if outcome.separation:
        infinite = listed(f"{name} -> {'+' if sign > 0 else '-'}inf" for name, sign in model.separated.items())
        classes = outcome.separation.classes if model.theta.ndim == 2 else ()
        apart = listed(map(repr, model.classes[list(classes)].tolist()))
        some_apart = 0 < len(classes) < len(model.classes)
        what = f"Class {apart} is separated from the others" if some_apart else "The classes are separated"
        remedies = "l2= (such as l2=1)"
        if family_of(model) == family_for(len(model.classes)) and not task.penalty.bounds:
            remedies += " or, for two classes, firth=True" if apart else " or firth=True"
        return SeparationWarning, (
            f"{what}, so no finite optimum exists: {infinite}. The model still predicts, but those coefficients "
            f"have no meaningful size. For finite ones, use {remedies}."
        )
    if outcome.caution:
        return ConvergenceWarning, outcome.caution
    if outcome.status == Status.DIVERGED:
        return ConvergenceWarning, f"The fit diverged. {outcome.advice}"
    if outcome.status == Status.MAX_ITER:
        return ConvergenceWarning, f"The fit did not converge in {model.n_iter:,} steps. {outcome.advice}"
    return Warning, ""
