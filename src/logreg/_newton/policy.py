"""The search's rules, as pure functions of a small record of its progress. Nothing here sees the data.

Rules 1 to 3 are elsewhere: start from a sample (`start`), step by the curvature (`search`), and begin with the best
cheap one (`ladder`). Rules 4 to 6 are here: when to estimate it again, how long a step to try, and when to stop.

The *decrement* is slope·H⁻¹·slope. For the summed loss it is the squared distance to the optimum in standard errors,
whatever the units or the event rate. A step's *travel* is the root-mean-square change that it makes to the scores.
"""

import math
from enum import Enum, auto
from typing import NamedTuple, Protocol

from .._diagnose.certificate import Tolerance

DEFAULT_TOL = 1e-3
MACHINE_TOL = 1e-12
# Below this cost the tolerance shrinks with it, or tiny weights would stop a fit at once.
_SMALL_COST = 100
# Beside the cost, what rounding leaves of a decrement; and beside l1, of the lasso's conditions.
_DECREMENT_ROUNDING, _KKT_ROUNDING = 1e-27, 1e-9
# Beside a row's weight, a decrement that rows bound for infinity reach with probabilities as close to 0 or 1.
_VANISHED = 1e-10
# Beside the cost, a fall that it cannot show.
_EPSILON = 1e-15
# Beside a row's weight, a loss so small that every row is well on its own side.
_SPLIT = 0.1
# The curvature changes by about this share of the travel, so after this much travel an estimate is stale.
_DRIFT, _STALE = 0.5, 0.3
# An estimate serves for at least this share of its price in steps, or this share if they are slow.
_LEAST_SERVICE, _SLOW_SERVICE = 0.5, 0.25
# How many estimates a better curvature is expected to need.
_ESTIMATES_TO_COME = 2
# A predicted contraction is multiplied by this, to be safe.
_CAUTION = 2
# No step is offered that promises a fall of more than this many times the cost, which cannot be negative.
_BOLDEST = 2
# Far out on the loss's exponential tail, a Newton step shrinks the error by a factor near e^−½ = 0.61.
_TAIL_CONTRACTIONS = 0.5, 0.7
_FIRST_STRETCH, _LONGEST_STRETCH = 4.0, 32.0
# A contraction above this is not Newton's, and the error's estimate cannot be trusted.
_SLOW = 0.4
# A crude curvature's steps are uneven, so their contraction is averaged over this many.
_CRUDE_WINDOW = 8
# No estimate of the error counts on a contraction nearer 1 than this.
_SLOWEST = 0.98
# Without the Hessian's inverse, the largest coefficient's error is judged with this margin.
_COEFFICIENT_MARGIN = 1.5
# Steps without gain until the search has stalled, with a full curvature and a crude one; and until it gives up.
_IDLE_FULL, _IDLE_CRUDE, _IDLE_IN_ALL = 4, 16, 100
# A fall in the cost that is surely more than its rounding.
_COST_ROUNDING = 1e-11
# Beside the cost, a decrement so small that the line search could not see a long step overshoot.
_UNSEEN = 1e-20
# A curvature gets at least this many steps to show its worth, and this many overshoots.
_TRIAL_STEPS, _OVERSHOOTS = 4, 4
# A step overshot if the line search kept less than this share of it.
_OVERSHOT = 0.25
_PASSES_AN_OVERSHOOT = 4
# Before the next proof, the error must fall by this multiple of the last one's shortfall, or else by this factor.
_SURPLUS, _RETRY = 1.2, 30
# The tolerance for a working set that may yet be widened.
_ROUGH_TOL = 0.1
# By this factor a single lasso fit on all its columns aims below the tolerance.
_SHARPER = 10
# The most by which one step may multiply the size of θ.
_MOST_GROWTH = 100
# The most by which the first step, from the intercept alone, is lengthened.
_LONGEST_FIRST = 2.5


class Rung(Protocol):
    """What the rules need to know of an estimator of the curvature."""

    @property
    def price(self) -> float: ...

    @property
    def contraction(self) -> float: ...

    @property
    def full(self) -> bool: ...

    @property
    def exact(self) -> bool: ...


class Goal(NamedTuple):
    tol: float
    """The error allowed in each coefficient, in standard errors."""
    least_weight: float
    bounded: bool = False
    """Whether an optimum is known to exist."""

    @property
    def vanished(self) -> float:
        return _VANISHED * self.least_weight

    def decrement(self, cost: float) -> float:
        return max(self.tol**2 * min(1.0, abs(cost) / _SMALL_COST), _DECREMENT_ROUNDING * abs(cost), 1e-300)

    def tolerance(self, cost: float) -> Tolerance:
        """What must be proved. By default that is a cost within 1e-8 of the optimum's."""
        excess = max(self.tol**2 / _SMALL_COST, _DECREMENT_ROUNDING) * abs(cost)
        return Tolerance(max(excess, 1e-300), max(self.tol, _KKT_ROUNDING))

    def for_working_set(self, new_part: bool, whole_lasso: bool) -> "Goal":
        """Rough on a `new_part` of the columns, which may yet be widened.

        Sharp for a single lasso on all columns with a full curvature. Its steps gain much, and an entry near 0 has to
        show on which side of its threshold it falls.
        """
        if new_part:
            return self._replace(tol=max(self.tol, _ROUGH_TOL))
        return self._replace(tol=max(self.tol / _SHARPER, min(self.tol, MACHINE_TOL))) if whole_lasso else self

    def relaxed(self) -> "Goal":
        """For when rounding stands in the way of a tolerance that is tighter than the default."""
        return self._replace(tol=max(self.tol, DEFAULT_TOL))


class Progress(NamedTuple):
    decrements: tuple[float, ...] = ()
    """The latest, back to the last step of an odd length."""
    cost: float = math.inf
    moved: float = 0.0
    """The travel since the curvature was estimated."""
    age: int = 0
    """Steps since then."""
    short_steps: int = 0
    """Taken with this estimator. Long ones say nothing of its worth."""
    overshoots: int = 0
    idle: int = 0
    """Steps since the decrement or the cost was last at a new low."""
    lows: tuple[float, float] = (math.inf, math.inf)
    was_newton: bool = False
    """Whether the last step was a whole one, with a fresh and full curvature."""
    in_tail: bool = False
    near_tail: bool = False
    """Whether the tail has been seen, and not yet left by a Newton step that gained much."""
    stretch: float = _FIRST_STRETCH
    """How many Newton steps to take at once in the tail."""
    target: float = math.inf
    """After a failed proof, the decrement at which to try again."""


class Ending(Enum):
    CLOSE = auto()
    STALLED = auto()
    UNBOUNDED = auto()
    """The decrement has vanished, but slowly, as it does when the classes are separated."""
    SINGULAR = auto()
    EXHAUSTED = auto()


class Action(Enum):
    KEEP = auto()
    REFRESH = auto()
    UPGRADE = auto()


def contraction(progress: Progress, rung: Rung) -> float:
    """By what factor the last steps shrank the error, on average; NaN if that is not known."""
    recent = progress.decrements[-2 if rung.full else -_CRUDE_WINDOW - 1 :]
    return (recent[-1] / recent[0]) ** (0.5 / (len(recent) - 1)) if len(recent) > 1 and recent[0] else math.nan


def passes_needed(factor: float, contraction: float) -> float:
    """To shrink the error by a factor."""
    if factor <= 1:
        return 0.0
    return (
        math.ceil(math.log(factor) / -math.log(max(contraction, 1e-16)))
        if contraction < 1 and factor < math.inf
        else math.inf
    )


def measured(progress: Progress, decrement: float, cost: float, rung: Rung) -> Progress:
    """The record once a new point's step is known."""
    previous, (least_decrement, least_cost) = progress.decrements, progress.lows
    gained = decrement < least_decrement / 2 or cost < least_cost - _COST_ROUNDING * abs(cost)
    low, high = _TAIL_CONTRACTIONS
    newton_twice = progress.was_newton and not progress.age and rung.full
    gain = math.sqrt(decrement / previous[-1]) if newton_twice and previous and previous[-1] else math.nan
    return progress._replace(
        decrements=(*previous[-_CRUDE_WINDOW:], decrement),
        cost=cost,
        idle=0 if gained else progress.idle + 1,
        lows=(min(decrement, least_decrement), min(cost, least_cost)) if gained else progress.lows,
        in_tail=low < gain < high,
        near_tail=progress.in_tail or (progress.near_tail and not (gain < low and len(previous) > 1)),
    )


def ending(progress: Progress, goal: Goal, rung: Rung, largest: float, polished: bool) -> Ending | None:
    """Rule 6: whether to stop and try for a proof.

    `largest` is the most that one entry adds to the decrement on its own. A `polished` result gets one more step.
    """
    decrement, rate = progress.decrements[-1], contraction(progress, rung)
    if progress.idle > _IDLE_IN_ALL:
        return Ending.EXHAUSTED
    if progress.idle and not progress.idle % (_IDLE_FULL if rung.full else _IDLE_CRUDE):
        return Ending.STALLED
    slow = rung.full and not rate <= _SLOW  # an unknown rate counts as slow
    vanished = progress.cost <= goal.vanished or (slow and has_vanished(progress, goal))
    if vanished and not goal.bounded:
        return Ending.UNBOUNDED
    if decrement > progress.target or _stretching(progress) or (rate > _SLOW and rung.full and not goal.bounded):
        return None
    # The steps to come add up to a geometric series.
    rate = min(rate if rate == rate else rung.contraction, _SLOW if rung.full else _SLOWEST)
    error = min(decrement, _COEFFICIENT_MARGIN**2 * largest) / (1 - rate) ** 2
    if polished and not slow and len(progress.decrements) > 1:
        error = decrement = after_one_more(decrement, rate, quadratic=progress.was_newton)
    close = error <= goal.decrement(progress.cost) and decrement <= (1 - rate) * goal.tolerance(progress.cost).excess
    return Ending.CLOSE if close else None


def has_vanished(progress: Progress, goal: Goal) -> bool:
    return progress.decrements[-1] <= max(goal.vanished, _EPSILON * progress.cost)


def _stretching(progress: Progress) -> bool:
    return progress.in_tail and progress.decrements[-1] > _UNSEEN * progress.cost


def after_one_more(decrement: float, rate: float, quadratic: bool) -> float:
    """The decrement after a step that shrinks the error as the last did or, with a fresh Hessian, by that squared."""
    return decrement * (_CAUTION * (rate * rate if quadratic else rate)) ** 2


def step_length(progress: Progress, goal: Goal, cold_weight: float) -> float:
    """Rule 5. `cold_weight` is the rows' weight if θ is the intercept alone and the curvature is full, else 0."""
    decrement = progress.decrements[-1]
    if _stretching(progress):  # go no further than it takes to tell whether the tail ends
        room = 2 + math.log(max(decrement / goal.vanished, 1.0))
        return progress.stretch if goal.bounded else min(progress.stretch, room)
    if decrement / 2 > _BOLDEST * progress.cost > 0:
        return _BOLDEST * progress.cost / (decrement / 2)
    return first_length(decrement, cold_weight) if cold_weight else 1.0


def within_reach(length: float, step_size: float, theta_size: float) -> float:
    """Along a direction with no curvature a step can be so long that the scores keep none of their digits."""
    reach = _MOST_GROWTH * (1 + theta_size)
    return reach / step_size if length * step_size > reach else length


def first_length(decrement: float, weight: float) -> float:
    """From the intercept alone, this multiple of Newton's step is exact for normally distributed classes."""
    return 1 / max(1 - decrement / weight, 1 / _LONGEST_FIRST)


def outward_factor(loss: float, goal: Goal) -> float | None:
    """If θ splits the classes, the multiple of it at which the loss vanishes: the loss falls as e^−margin."""
    share = loss / goal.least_weight
    return math.log(_VANISHED / 2) / math.log(2 * share) if _VANISHED < share < _SPLIT else None


def curvature_action(progress: Progress, goal: Goal, travel: float, rung: Rung, better: Rung | None) -> Action:
    """Rule 4: what to collect in the coming pass, which is `travel` away."""
    to_go = math.sqrt(progress.decrements[-1] / min(progress.target, _aim(goal, progress.cost, rung)))
    if better and _worth_upgrading(progress, to_go, rung, better):
        return Action.UPGRADE
    return Action.REFRESH if _worth_refreshing(progress, to_go, travel, rung) else Action.KEEP


def _worth_upgrading(progress: Progress, to_go: float, rung: Rung, better: Rung) -> bool:
    """`to_go` is the factor by which the error has yet to shrink."""
    # A crude curvature is expected to overshoot at times, so it stays until that has cost as much as the next.
    if progress.overshoots > (_OVERSHOOTS if rung.full else max(_OVERSHOOTS, better.price / _PASSES_AN_OVERSHOOT)):
        return True
    observed = contraction(progress, rung)
    if progress.in_tail:
        return False
    if rung.full and math.isnan(observed):  # as at each new strength of a path: expect as many passes again
        return progress.short_steps >= _ESTIMATES_TO_COME * better.price + _TRIAL_STEPS
    paid_for = progress.short_steps >= max(_TRIAL_STEPS, better.price)
    return paid_for and passes_needed(to_go, observed) > _ESTIMATES_TO_COME * better.price + _TRIAL_STEPS


def _worth_refreshing(progress: Progress, to_go: float, travel: float, rung: Rung) -> bool:
    moved, served = progress.moved + travel, progress.age + 1
    if progress.in_tail or progress.near_tail or not rung.price:
        return rung.full or moved > _STALE
    if moved > _STALE:  # but a dear estimate waits while it would soon be stale again
        return travel < _STALE or served >= rung.price
    if rung.exact and rung.price < 1:  # the proof will want one anyway
        return True
    observed = contraction(progress, rung)
    if rung.full and observed > _SLOW + rung.contraction and served >= _SLOW_SERVICE * rung.price:
        return True
    if not rung.full or served < _LEAST_SERVICE * rung.price:
        return False

    def expected(staleness: float) -> float:
        return rung.contraction + _DRIFT * staleness

    kept = max(expected(moved), observed) if progress.age else expected(moved)
    left = to_go * expected(progress.moved + travel / 2)  # after the coming step
    refreshed = expected(travel * expected(moved))
    return passes_needed(left, min(kept, _SLOWEST)) - passes_needed(left, refreshed) > rung.price


def misled(rung: Rung, offered: float, taken: float) -> bool:
    """Whether a step ran into a row that showed no curvature. The next will too, unless that is estimated again."""
    return rung.full and taken < _OVERSHOT * min(offered, 1.0)


def _aim(goal: Goal, cost: float, rung: Rung) -> float:
    """With a crude curvature many coefficients share the decrement, and the cost's tolerance binds first."""
    return goal.decrement(cost) if rung.full else goal.tolerance(cost).excess


def stepped(progress: Progress, rung: Rung, action: Action, offered: float, taken: float, travel: float) -> Progress:
    """The record after a step, for which the line search was offered one length and took another."""
    stretch = progress.stretch
    if progress.in_tail:
        stretch = min(2 * stretch, _LONGEST_STRETCH) if taken == offered else max(2.0, stretch / 4)
    kept, upgraded = action is Action.KEEP, action is Action.UPGRADE
    return progress._replace(
        decrements=() if upgraded or (taken != 1 and rung.full) else progress.decrements,
        moved=(progress.moved + travel * taken / offered) * kept,
        age=(progress.age + 1) * kept,
        short_steps=0 if upgraded else progress.short_steps + (travel < _STALE and not progress.in_tail),
        overshoots=0 if upgraded else progress.overshoots + (taken < _OVERSHOT * offered),
        was_newton=rung.full and taken == 1 and not progress.age and not progress.moved,
        stretch=stretch,
    )


def worth_better_witnesses(progress: Progress, rung: Rung, shortfall: float, price: float, stalled: bool) -> bool:
    """Whether they cost less than the passes that would make up a proof's shortfall."""
    rate = contraction(progress, rung)
    return stalled or passes_needed(shortfall, min(rate if rate == rate else rung.contraction, _SLOWEST)) > price


def worth_proving(progress: Progress, goal: Goal, ending: Ending | None) -> bool:
    """Not with columns that may be redundant, nor once the whole cost has vanished."""
    return ending is not Ending.SINGULAR and (goal.bounded or progress.cost > goal.vanished)


def bound_for_infinity(progress: Progress, goal: Goal, runaway: bool) -> bool:
    """Whether a proof failed as it does along a separation, where neither more rows nor more digits would help."""
    return runaway and (progress.in_tail or progress.near_tail) and not goal.bounded


def after_failed_proof(progress: Progress, shortfall: float, runaway: bool) -> Progress:
    """A `runaway` step shows the tail."""
    factor = _SURPLUS * shortfall if shortfall < math.inf else _RETRY
    return progress._replace(
        target=max(progress.decrements[-1] / factor / factor, 1e-300),
        in_tail=progress.in_tail or runaway,
    )


def may_be_separated(progress: Progress, ending: Ending | None, last_rung: bool) -> bool:
    """Whether to test for separation. A stall is cause enough only once it has lasted, with the best curvature."""
    if ending is Ending.STALLED:
        return last_rung and progress.idle > 2 * _IDLE_FULL
    return ending in (Ending.UNBOUNDED, Ending.EXHAUSTED)


def is_stale(progress: Progress) -> bool:
    return progress.moved > _STALE
