"""Around the search: proving its result, and dealing with what it cannot.

search → widen the lasso's working set → prove → converged
   ↑                                       ↓
   └──── pin redundant columns, look for separation, or aim lower
"""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from .._data.dataset import InMemory
from .._data.rows import Rows
from .._diagnose.certificate import Proof, certify, certify_eliminated, count_violations
from .._diagnose.collinearity import redundant_columns
from .._diagnose.separation import UndecidedError, find_separation
from .._diagnose.star import certify_by_class
from .._driver import Iterate
from .._maths.family import Family
from .._maths.multinomial import Multinomial
from .._maths.penalty import Penalty
from .._maths.subspace import embedded
from .._objective import Objective, Point
from .._scaling import Scaling
from .._status import Status
from .._task import Separation
from .._types import Floats, Indices
from . import policy
from .curvature import Estimator, Sparse
from .ladder import Witnesses, curvatures, exact_estimator, witnesses
from .plain import plain_newton
from .policy import Ending, Goal, Progress
from .quasi_newton import with_added_ridge
from .rounded import by_rounding
from .search import State, estimated_again, search, started
from .stretches import by_continuation
from .working_set import choose_working_set

# After more violations than this, the next working set is likely to fall short too.
_FEW_VIOLATIONS = 20
# From this size on, a proof with a block for each class is tried first.
_MANY_CLASSES, _MANY_ENTRIES = 15, 500

Begin = Callable[[Objective, Penalty, Floats, tuple[Estimator, ...]], State]


class TiedToBoundsError(ValueError):
    """Of redundant columns, by their positions, that are bounded or are made from ones that are."""

    def __init__(self, positions: list[int]) -> None:
        self.positions = positions


def begin_at_theta(objective: Objective, _: Penalty, theta: Floats, ladder: tuple[Estimator, ...]) -> State:
    return started(objective, theta, ladder)


class Minimiser:
    """Minimises one objective under one penalty after another, each time from where it last ended."""

    def __init__(
        self,
        objective: Objective,
        theta: Floats,
        goal: Goal,
        begin: Begin = begin_at_theta,
        redundant: list[int] | None = None,
        may_detour: bool = False,
    ) -> None:
        """If it `may_detour`, a lasso can be reached by way of stronger ones, and a ridge by way of a rounded X."""
        self.objective, self.theta, self.goal = objective, theta, goal
        self.redundant = redundant
        """None until the columns have been examined."""
        self.separation: Separation | None = None
        self.undecided = False
        """Whether the test for separation failed."""
        self._overlapping = False  # whether the test has shown that the classes are not separated
        self._begin, self._may_detour = begin, may_detour
        self._working: tuple[Indices | None, Objective] = None, objective
        self._last: tuple[State, Penalty] | None = None
        self._subsets: dict[int, InMemory] = {}

    def iterates(self, penalty: Penalty, prove: bool = True) -> Iterator[Iterate]:
        """The last has a status. Without `prove`, for a problem known to have no optimum, being close will do."""
        steps, self.theta = 0, penalty.feasible(self.theta)
        if self._last is None:
            shortcut = by_continuation if self._may_detour and prove and penalty.l1 is not None else plain_newton
            for iterate in shortcut(self.objective, penalty, self.theta, self.goal):
                self.theta, steps = iterate.theta, iterate.steps
                yield iterate
            for state in by_rounding(self.objective, penalty, self.theta, self.goal) if self._may_detour else ():
                self.theta, self._last, steps = state.point.theta, (state, penalty), steps + 1
                yield Iterate(steps - 1, self.theta, state.point.loss, state.point.loss + penalty.value(self.theta))
        yield from self._searched(penalty, prove, count(steps))

    def _searched(self, penalty: Penalty, prove: bool, steps: Iterator[int]) -> Iterator[Iterate]:
        goal = self.goal._replace(bounded=self.goal.bounded or penalty.active)
        state, level = self._resumed(penalty), 0
        while True:
            state, point = yield from self._settled(penalty, state, goal, steps)
            proof = Proof(math.inf, point, doubtful=True)  # with no proof, nothing vouches for the columns
            if prove and policy.worth_proving(state.progress, goal, state.ending):
                proof, level = self._proof(penalty, state, goal, level)
            # A sparse factor's rounding can make the last steps along a separation look like convergence.
            is_hidden = isinstance(state.ladder[0], Sparse) and proof.runaway and not goal.bounded
            if is_hidden and state.ending is Ending.CLOSE and policy.has_vanished(state.progress, goal):
                state = state._replace(ending=Ending.UNBOUNDED)
            if self._suspicious(penalty) and proof.doubtful:
                state = self._without_redundant_columns(penalty, state)
                continue
            status: Status | None = None
            tested = False
            if proof.shortfall <= 1 or not prove:
                status, point = Status.CONVERGED, proof.point if penalty.smooth else point
            elif state.ending is Ending.EXHAUSTED and goal.bounded:
                status = Status.MAX_ITER
            elif not goal.bounded and policy.may_be_separated(state.progress, state.ending, len(state.ladder) == 1):
                status, tested = self._diagnosis(penalty, point, state.ending), True
                # If it looked unbounded and yet the classes overlap, an optimum exists.
                goal = goal._replace(bounded=state.ending is Ending.UNBOUNDED)
            if status and self._overlapping and not tested:  # more rows may have escaped since that was tested
                status = self._diagnosis(penalty, point, None) or status
            if status:
                self.theta = point.theta
                yield Iterate(next(steps), point.theta, point.loss, point.loss + penalty.value(point.theta), status)
                return
            misled = proof.runaway and not policy.bound_for_infinity(state.progress, goal, proof.runaway)
            state = state._replace(progress=policy.after_failed_proof(state.progress, proof.shortfall, proof.runaway))
            if (state.ending is Ending.STALLED or misled) and len(state.ladder) > 1:
                state = estimated_again(self._working[1], state, upgrade=True)._replace(ending=state.ending)

    def _settled(
        self, penalty: Penalty, state: State, goal: Goal, steps: Iterator[int]
    ) -> Generator[Iterate, None, tuple[State, Point]]:
        """Search until no column outside the working set wants to move. The point is that of all columns."""
        new_set = first = self._last is None
        while True:
            positions, part = self._working
            rough = new_set and positions is not None
            aim = goal.for_working_set(
                rough, first and positions is None and penalty.l1 is not None and state.ladder[0].full
            )
            for state in search(part, penalty.restricted(positions), state, aim, self._suspicious(penalty)):  # noqa: B020
                self.theta, self._last = (
                    embedded(state.point.theta, positions, self.objective.shape[1]),
                    (state, penalty),
                )
                if state.ending is None:
                    yield Iterate(next(steps), self.theta, state.point.loss, state.progress.cost)
            point = state.point if positions is None else self.objective.evaluate(self.theta)
            violations = count_violations(self.objective, penalty, point, positions, goal.tolerance(point.loss).kkt)
            if not (violations or rough):
                return state, point
            if violations:  # marked as ended, so that it takes at least one step
                state = self._started(penalty, point, violations)._replace(ending=state.ending)
            new_set = violations > _FEW_VIOLATIONS

    def _suspicious(self, penalty: Penalty) -> bool:
        """Whether columns may be redundant."""
        return self.redundant is None and not penalty.active

    def _resumed(self, penalty: Penalty) -> State:
        if self._last is None:
            return self._started(penalty, None if penalty.l1 is None else self.objective.evaluate_first(self.theta), 0)
        state, earlier = self._last
        memory = with_added_ridge(
            state.memory, (penalty.l2 - earlier.l2)[self._working[0] if self._working[0] is not None else slice(None)]
        )
        old = state.progress
        return state._replace(
            memory=memory, progress=Progress(moved=old.moved, age=old.age, short_steps=old.short_steps), ending=None
        )

    def _started(self, penalty: Penalty, point: Point | None, violations: int) -> State:
        """A new search from θ. The lasso's covers only a working set of columns, chosen by the gradient at `point`."""
        positions = None if point is None else choose_working_set(self.objective, penalty, point, violations)
        part = self.objective if positions is None else self.objective.restricted(positions)
        penalty, begin = penalty.restricted(positions), self._begin if positions is None else begin_at_theta
        self._working, self._begin, self._subsets = (positions, part), begin_at_theta, {}
        ladder = (
            curvatures(part, penalty, self.goal.tol >= policy.DEFAULT_TOL)
            if part.has_exact_hessian
            else (exact_estimator(part),)
        )
        return begin(part, penalty, self.theta if positions is None else self.theta[:, positions], ladder)

    def _without_redundant_columns(self, penalty: Penalty, state: State) -> State:
        self.redundant = redundant_columns(self.objective)
        if not self.redundant:
            return state._replace(ending=None)
        if penalty.bounds and (limited := penalty.bounds.limited).any():
            # Holding a column at 0 loses nothing only if the columns that stand in for it are free of bounds.
            unlimited = redundant_columns(self.objective.pinning(np.flatnonzero(limited).tolist()))
            if tied := sorted(set(self.redundant) - set(unlimited)):
                raise TiedToBoundsError(tied)
        # Setting their coefficients to 0 could leave wild scores, so start again from 0 unless they are 0.
        if self.theta[:, self.redundant].any():
            self.theta = penalty.feasible(self.objective.origin)
        self.objective = self.objective.pinning(self.redundant)
        return self._started(penalty, None, 0)

    def _proof(self, penalty: Penalty, state: State, goal: Goal, level: int) -> tuple[Proof, int]:
        """Try ever better witnesses, from the `level` reached so far, while they cost less than searching on."""
        (positions, objective), point = self._working, state.point
        penalty, stalled = penalty.restricted(positions), state.ending is not Ending.CLOSE
        rounding = state.ending in (Ending.STALLED, Ending.EXHAUSTED)
        tolerance = (goal.relaxed() if rounding else goal).tolerance(state.progress.cost)
        spared = objective.movable & penalty.spared()
        curved = objective.movable & penalty.differentiable_at(point.theta)
        polish = penalty.smooth and objective.has_exact_hessian and not self._overlapping
        if polish and (hessian := state.exact_hessian) is not None:
            return certify(objective, penalty, point, curved, tolerance, hessian, polish, self._overlapping), level
        cheap = None
        if level == 0 and _has_many_free_classes(objective, penalty):
            cheap = certify_by_class(objective, point, tolerance)
        elif polish and isinstance(state.ladder[0], Sparse):
            cheap = certify_eliminated(objective, penalty.l2, point, tolerance)
            if cheap.runaway and not (goal.bounded or rounding):  # separation is far cheaper to show than a dense proof
                return cheap, level
        if cheap and (cheap.shortfall <= 1 or (cheap.shortfall < math.inf and not stalled)):
            return cheap, level
        sizes = (int(np.count_nonzero(mask)) for mask in (spared, curved, curved.any(axis=0)))
        options = witnesses(objective, *sizes)
        while True:
            level = min(level, len(options) - 1)
            chosen = options[level]
            rows = self._witnesses(chosen, point.theta)
            whole = polish and chosen.n_rows is None
            proof = certify(
                rows, penalty, point, curved if chosen.curved else spared, tolerance, None, whole, self._overlapping
            )
            if proof.shortfall > 1 and rounding and chosen is options[-1] and penalty.active:
                # Entries with next to no curvature can spoil a proof that the penalty alone would carry.
                return min(
                    proof, certify(objective, penalty, point, spared, tolerance), key=lambda p: p.shortfall
                ), level
            hopeless = state.ending is Ending.UNBOUNDED or policy.bound_for_infinity(
                state.progress, goal, proof.runaway
            )
            if proof.shortfall <= 1 or (hopeless and not proof.doubtful) or chosen is options[-1]:
                return proof, level
            price = options[level + 1].price
            if not policy.worth_better_witnesses(state.progress, state.ladder[0], proof.shortfall, price, stalled):
                return proof._replace(doubtful=False), level  # a few rows' conditioning is no cause for suspicion
            level += 1

    def _witnesses(self, chosen: Witnesses, theta: Floats) -> Objective:
        objective = self._working[1]
        data = objective.dataset
        if chosen.n_rows is None:
            return objective
        if chosen.drawn:
            arguments = objective.family, objective.applied.raw_theta(theta), objective.applied
            drawn = data.total(_important_rows, *arguments, chosen.n_rows / data.n_rows, width=len(theta))
            return replace(objective, dataset=InMemory.stacked(drawn, data.workers))
        if chosen.n_rows not in self._subsets:
            self._subsets = {chosen.n_rows: data.subset(chosen.n_rows)}
        return replace(objective, dataset=self._subsets[chosen.n_rows])

    def _diagnosis(self, penalty: Penalty, point: Point, ending: Ending | None) -> Status | None:
        """None if the classes are not separated and the search should go on."""
        try:
            self.separation = find_separation(self.objective, point.theta, penalty.bounds)
        except UndecidedError:
            self.undecided = True
        self._overlapping = not (self.separation or self.undecided)
        if self.separation:
            return Status.SEPARATED
        return Status.MAX_ITER if self.undecided or ending is Ending.EXHAUSTED else None


def _has_many_free_classes(objective: Objective, penalty: Penalty) -> bool:
    is_free = type(objective.family) is Multinomial and penalty.smooth and not penalty.active
    return is_free and objective.shape[0] >= _MANY_CLASSES and objective.shape[0] * objective.shape[1] >= _MANY_ENTRIES


def _important_rows(rows: Rows, family: Family, theta: Floats, scaling: Scaling, share: float) -> list[Rows]:
    mass = rows.weighted(family.variances(family.terms(rows.scores(theta), rows.y)[2]).sum(axis=0))
    return [rows.take(rows.with_fellows(rows.X.drawn(mass, rows.X.norms(scaling), share)[0]))]
