"""The search's rules, with no data: records of progress go in, and decisions come out."""

import math
from types import SimpleNamespace

import pytest

from logreg._newton import policy
from logreg._newton.policy import Action, Ending, Goal, Progress

EXACT = SimpleNamespace(price=3.0, contraction=0.0, full=True, exact=True)
THINNED = SimpleNamespace(price=1.0, contraction=0.03, full=True, exact=False)
CRUDE = SimpleNamespace(price=0.5, contraction=0.7, full=False, exact=False)
DEAR = SimpleNamespace(price=30.0, contraction=0.0, full=True, exact=True)
GOAL, BOUNDED = Goal(1e-3, 1.0), Goal(1e-3, 1.0, bounded=True)
COST = 1e5


def record(*decrements, **fields):
    return Progress(decrements=decrements, **{"cost": COST} | fields)


def shrinking(contraction, start=100.0):
    return [start * contraction ** (2 * step) for step in range(9)]


def ending(progress, goal=GOAL, rung=EXACT):
    return policy.ending(progress, goal, rung, largest=progress.decrements[-1], polished=False)


def after_newton_steps(*decrements):
    progress = Progress()
    for decrement in decrements:
        progress = policy.measured(progress, decrement, COST, EXACT)
        stepped = policy.stepped(progress, EXACT, Action.REFRESH, 1.0, 1.0, 0.01)
        progress, last = stepped, progress
    return last


def test_the_contraction_is_of_the_error_and_not_its_square():
    assert policy.contraction(record(100.0, 1.0), EXACT) == pytest.approx(0.1)
    assert policy.contraction(record(*shrinking(0.8)), CRUDE) == pytest.approx(0.8)
    assert math.isnan(policy.contraction(record(1.0), EXACT))


@pytest.mark.parametrize(
    ("factor", "contraction", "passes"), [(0.5, 0.9, 0), (900, 0.1, 3), (10, 1.0, math.inf), (10, 0.0, 1)]
)
def test_the_passes_that_are_needed(factor, contraction, passes):
    assert policy.passes_needed(factor, contraction) == passes


def test_the_search_ends_within_the_tolerance_and_not_before():
    assert ending(record(1e-3, 1e-7)) is Ending.CLOSE
    assert ending(record(1e-1, 1e-5)) is None


def test_slow_steps_have_further_to_go_than_their_decrement_says():
    assert ending(record(*shrinking(0.5, 5e-3)), BOUNDED, CRUDE) is Ending.CLOSE
    assert ending(record(*shrinking(0.97, 1e-7)), BOUNDED, CRUDE) is None


def test_tiny_weights_do_not_end_a_search_at_once():
    assert ending(record(1e-3, 1e-7, cost=1e-4)) is None


def test_a_decrement_that_vanishes_slowly_is_unbounded_unless_an_optimum_is_known():
    progress = record(2.7e-11, 1e-11)
    assert ending(progress) is Ending.UNBOUNDED
    assert ending(progress, BOUNDED) is Ending.CLOSE
    assert ending(record(1e-5, 1e-11)) is Ending.CLOSE


def test_steps_without_gain_stall_and_then_exhaust_the_search():
    endings = [after_newton_steps(*[1.0] * count) for count in range(1, 103)]
    assert [ending(progress) for progress in endings[:5]] == [None] * 4 + [Ending.STALLED]
    assert ending(endings[-1]) is Ending.EXHAUSTED


def test_a_failed_proof_sets_a_lower_target():
    progress = policy.after_failed_proof(record(1e-3, 1e-7), 10.0, runaway=False)
    assert ending(progress._replace(decrements=(1e-7, 1e-8)), BOUNDED) is None
    assert ending(progress._replace(decrements=(1e-7, 1e-10)), BOUNDED) is Ending.CLOSE


def test_the_tail_is_known_by_newtons_steps_and_is_taken_in_longer_ones():
    tail, sound = after_newton_steps(1.0, 1 / math.e), after_newton_steps(1.0, 0.01)
    assert policy.step_length(tail, GOAL, 0.0) > 1 == policy.step_length(sound, GOAL, 0.0)
    kept = policy.stepped(tail, EXACT, Action.REFRESH, tail.stretch, tail.stretch, 1.0)
    cut = policy.stepped(tail, EXACT, Action.REFRESH, tail.stretch, 1.0, 1.0)
    assert cut.stretch < tail.stretch < kept.stretch


def test_a_step_that_promises_a_negative_cost_is_shortened():
    assert policy.step_length(record(100 * COST), GOAL, 0.0) < 0.1


def test_a_curvature_is_kept_until_it_is_stale():
    assert policy.curvature_action(record(1.0, 1e-3, age=1), GOAL, 1e-4, THINNED, EXACT) is Action.KEEP
    assert policy.curvature_action(record(1e3, 1.0, moved=0.25), GOAL, 0.1, THINNED, EXACT) is Action.REFRESH


def test_a_dear_curvature_waits_while_the_steps_are_long():
    assert policy.curvature_action(record(1e4, 1e3), GOAL, 1.0, DEAR, None) is Action.KEEP


@pytest.mark.parametrize(
    ("contraction", "tried", "action"), [(0.95, 30, Action.UPGRADE), (0.95, 10, Action.KEEP), (0.5, 30, Action.KEEP)]
)
def test_an_upgrade_waits_until_the_passes_spent_and_to_come_pay_for_it(contraction, tried, action):
    progress = record(*shrinking(contraction), short_steps=tried)
    assert policy.curvature_action(progress, BOUNDED, 1e-3, CRUDE, DEAR) is action


def test_only_a_full_curvature_is_blamed_for_an_overshoot():
    assert policy.misled(EXACT, 1.0, 0.01)
    assert not policy.misled(EXACT, 8.0, 1.0)
    assert not policy.misled(CRUDE, 1.0, 0.01)


def test_a_theta_is_scaled_out_only_once_it_splits_the_classes():
    assert policy.outward_factor(math.log(2), GOAL) is None
    assert 0.01 ** policy.outward_factor(0.01, GOAL) < GOAL.vanished


def test_a_contraction_within_rounding_of_one_is_no_division_by_zero():
    assert policy.passes_needed(10, 1 - 2.0**-53) > 1e15


def test_a_step_cannot_carry_theta_beyond_its_digits():
    assert policy.within_reach(1.0, 1e20, 1e4) * 1e20 < 1e7
    assert policy.within_reach(4.0, 10.0, 0.0) == 4


def test_a_runaway_step_in_the_tail_buys_no_better_proof_unless_an_optimum_exists():
    tail = record(1e-8, near_tail=True)
    assert policy.bound_for_infinity(tail, GOAL, runaway=True)
    assert not policy.bound_for_infinity(tail, BOUNDED, runaway=True)
    assert not policy.bound_for_infinity(record(1e-8), GOAL, runaway=True)


def test_a_vanished_cost_is_not_worth_a_proof_unless_an_optimum_exists():
    assert policy.worth_proving(record(1e-12), GOAL, Ending.UNBOUNDED)
    assert not policy.worth_proving(record(1e-12, cost=1e-12), GOAL, Ending.UNBOUNDED)
    assert policy.worth_proving(record(1e-12, cost=1e-12), BOUNDED, Ending.CLOSE)
