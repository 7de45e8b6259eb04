"""The one loop of the default optimizer: a step from the curvature, a line search, and perhaps a new curvature.

The rules are in `policy`, and whether θ is the optimum is for `_diagnose` to say.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from .._diagnose.factor import WELL_CONDITIONED
from .._maths.penalty import Penalty
from .._objective import Objective, Point
from .._types import Floats
from . import policy
from .curvature import SINGLE_ROUNDING, Curvature, Estimator
from .line_search import line_search
from .policy import Action, Ending, Goal, Progress
from .proximal import proximal_step
from .quasi_newton import Memory, projected_step, quasi_newton_step, remembering


class State(NamedTuple):
    """All that a search knows. Another can take it up, with the next penalty of a path or a tighter target."""

    point: Point
    ladder: tuple[Estimator, ...]
    """The estimator in use, and then the better ones."""
    sums: Any
    """What it last collected."""
    memory: Memory = ()
    progress: Progress = Progress()
    ending: Ending | None = None

    @property
    def exact_hessian(self) -> Floats | None:
        """If it happens to be known at this very θ."""
        if not (self.ladder[0].exact and self.sums is self.point.collected):
            return None
        _, hessian, _ = self.sums
        return cast(Floats, hessian)


def started(objective: Objective, theta: Floats, ladder: tuple[Estimator, ...]) -> State:
    point = objective.evaluate_first(theta, ladder[0])
    return State(point, ladder, point.collected)


def estimated_again(objective: Objective, state: State, upgrade: bool) -> State:
    """At the same θ."""
    ladder = state.ladder[1:] if upgrade else state.ladder
    progress = state.progress._replace(decrements=(), moved=0.0, age=0, short_steps=0, overshoots=0, was_newton=False)
    return started(objective, state.point.theta, ladder)._replace(progress=progress)


def search(objective: Objective, penalty: Penalty, state: State, goal: Goal, suspicious: bool) -> Iterator[State]:
    """Yields the state before each step, and last one that has an `ending`.

    A state that had ended takes at least one more step. If `suspicious`, columns may be redundant.
    """
    curvature: Curvature | None = None
    resumed = state.ending is not None
    while True:
        point, ladder, sums, memory, progress, _ = state
        rung = ladder[0]
        curvature = curvature or rung.curvature(sums, objective, penalty, point)
        if curvature.conditioning < (WELL_CONDITIONED if rung.exact else 2 * SINGLE_ROUNDING):
            if suspicious:
                yield state._replace(ending=Ending.SINGULAR)
                return
            if len(ladder) > 1 and rung.share is not None:
                state, curvature = estimated_again(objective, state, upgrade=True), None
                continue

        cost = point.loss + penalty.value(point.theta)
        step, decrement = _step(objective, penalty, point, curvature, memory, rung, progress)
        if not (resumed and progress.decrements):
            progress = policy.measured(progress, decrement, cost, rung)
        if not goal.bounded and (far := scaled_out(objective, penalty, point.theta, point.loss, goal)):
            yield State(far, ladder, sums, (), progress._replace(cost=far.loss), Ending.UNBOUNDED)
            return
        if not resumed:
            largest = float((step * step * curvature.diagonal).max())
            polished = rung.exact and penalty.smooth and objective.has_exact_hessian and not progress.age
            if ending := policy.ending(progress, goal, rung, largest, polished):
                yield State(point, ladder, sums, memory, progress, ending)
                return
        resumed = False
        yield State(point, ladder, sums, memory, progress)

        cold = rung.full and penalty.l1 is None and len(progress.decrements) == 1 and not point.theta[:, 1:].any()
        length = policy.step_length(progress, goal, objective.weight * objective.family.rank if cold else 0.0)
        length = policy.within_reach(length, float(abs(step).max()), float(abs(point.theta).max()))
        mass, *_ = sums
        travel = length * math.sqrt(decrement / (mass + 1e-300))
        action = policy.curvature_action(progress, goal, travel, rung, ladder[1] if len(ladder) > 1 else None)
        ladder = ladder[1:] if action is Action.UPGRADE else ladder
        probe = None if action is Action.KEEP else ladder[0]
        found = line_search(objective, penalty, point, cost, step, decrement, length, probe)

        if found is None:  # start afresh here, or else with a better curvature, or else give up
            fresh = not memory and sums is point.collected
            if fresh and len(state.ladder) == 1:
                yield state._replace(progress=progress, ending=Ending.EXHAUSTED)
                return
            state, curvature = estimated_again(objective, state._replace(progress=progress), upgrade=fresh), None
            continue
        new, taken = found
        if probe is None and policy.misled(rung, length, taken):
            probe, action = rung, Action.REFRESH
        if probe and new.collected is None:
            new = objective.evaluate(new.theta, probe)
        if probe and probe.full and objective.has_exact_hessian:
            memory = ()  # the new estimate knows more
        else:
            memory = remembering(memory, new.theta - point.theta, new.gradient - point.gradient, penalty.l2)
        if probe:
            sums, curvature = new.collected, None
        state = State(new, ladder, sums, memory, policy.stepped(progress, rung, action, length, taken, travel))


def scaled_out(objective: Objective, penalty: Penalty, theta: Floats, loss: float, goal: Goal) -> Point | None:
    """A multiple of θ with no loss to speak of, if there is one. An offset does not scale, so it is checked."""
    factor = policy.outward_factor(loss, goal)
    return (
        far if factor and (far := objective.evaluate(penalty.feasible(factor * theta))).loss <= goal.vanished else None
    )


def _step(
    objective: Objective,
    penalty: Penalty,
    point: Point,
    curvature: Curvature,
    memory: Memory,
    rung: Estimator,
    progress: Progress,
) -> tuple[Floats, float]:
    """Rule 2: the step to the minimum of the local model, and its decrement."""
    slope = point.gradient + penalty.l2 * point.theta
    movable, solve = objective.movable, curvature.solve
    if penalty.bounds is None and solve:
        step, decrement = quasi_newton_step(slope, solve, memory, rescale=not rung.full or policy.is_stale(progress))
        # L-BFGS can magnify rounding into a shift of all classes, which no later step would undo.
        return objective.family.centred(step) if len(step) > 1 and penalty.active else step, decrement
    if penalty.bounds and solve and (found := projected_step(point.theta, slope, penalty.bounds, solve, memory)):
        return found
    if penalty.l1 is None and rung.full and objective.family.rank > 1:
        movable = movable.copy()
        movable[0, 0] = False  # only rounding would steer a common shift of the intercepts, and it would never settle
    return proximal_step(point.theta, slope, penalty, movable, curvature, memory, rung.exact)


def last_state(states: Iterator[State], most_steps: int) -> State:
    """For a search that needs no proof and no history."""
    return next(state for steps, state in enumerate(states) if state.ending or steps == most_steps)
