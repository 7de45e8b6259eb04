"""The proof of `converged`, given points that no search made. Whatever it accepts must be that close to the optimum."""

from dataclasses import replace

import numpy as np
import pytest
from differential import Problem, Reference

import logreg
from logreg._diagnose.certificate import Tolerance, certify
from logreg._inputs.reading import Reading
from logreg._inputs.table import Data
from logreg._maths.penalty import Penalty
from logreg._objective import raw_objective
from logreg._problem import prepare


def objective_of(X, y):
    return raw_objective(prepare(Data(X, y, None, None).opened(), Reading(), 1))


def table(n_classes, m=400, n=3):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(m, n))
    return X, (X[:, :3] @ rng.normal(size=(3, n_classes)) + rng.gumbel(size=(m, n_classes))).argmax(axis=1)


@np.errstate(all="ignore")  # as during a fit
def shortfall(objective, theta, penalty, excess, n_witnesses=None, curved=True):
    witnesses = replace(objective, dataset=objective.dataset.subset(n_witnesses)) if n_witnesses else objective
    entries = objective.movable & (penalty.differentiable_at(theta) if curved else penalty.spared())
    return certify(witnesses, penalty, objective.evaluate(theta), entries, Tolerance(excess, 1e-3)).shortfall


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_witnesses", [None, 100])
@pytest.mark.parametrize(("l2", "curved"), [(0.0, True), (2.0, True), (2.0, False)])
def test_the_bound_is_never_below_the_excess_cost(n_classes, n_witnesses, l2, curved):
    X, y = table(n_classes)
    objective, penalty = objective_of(X, y), Penalty(np.array([0, l2, l2, l2]))
    best, rng, bounds = np.atleast_2d(logreg.fit(X, y, l2=l2).theta), np.random.default_rng(0), []

    def cost(theta):
        return objective.loss_at(theta) + penalty.value(theta)

    for distance in 10.0 ** np.arange(-5, 1, 0.5):
        theta = objective.family.centred(best + distance * rng.normal(size=best.shape))
        bounds.append(shortfall(objective, theta, penalty, 1.0, n_witnesses, curved) ** 2)
        assert bounds[-1] >= cost(theta) - cost(best) > 0
    assert bounds[0] < 1e-4


@pytest.mark.parametrize("slope", [5.0, 50.0, 500.0, 5000.0])
def test_no_point_along_a_separation_is_proved(slope):
    objective = objective_of(np.array([[-2.0], [-1], [0], [0], [1], [2]]), [0, 0, 0, 1, 1, 1])
    assert shortfall(objective, np.array([[0.0, slope]]), Penalty.none(2), 1.0) == np.inf


def test_a_small_decrement_behind_a_fill_value_is_not_proved():
    X, y = table(2, n=3)
    best = logreg.fit(X, y).theta
    X[0, 0], y[0] = 1e9, best[1] > 0
    theta = np.insert(logreg.fit(X[1:, 1:], y[1:]).theta, 1, np.sign(best[1]) * 12e-9)[None]
    reference = Reference(Problem(X, y, {}, ""))
    assert reference.newton_step(reference.scaled(theta))[1] < 1e-3
    assert reference.cost(reference.scaled(theta)) > reference.cost(reference.scaled(best)) + 1
    assert shortfall(objective_of(X, y), theta, Penalty.none(4), 1e-2) > 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_lasso_is_proved_for_its_own_strength_alone(n_classes):
    X, y = table(n_classes, n=6)
    objective, theta = objective_of(X, y), np.atleast_2d(logreg.fit(X, y, l1=8).theta)
    for l1, proved in ((8.0, True), (7.9, False), (8.1, False)):
        penalty = Penalty(np.zeros(7), np.append(0.0, np.full(6, l1)))
        assert (shortfall(objective, theta, penalty, 1e-6) <= 1) == proved


def test_the_last_step_may_not_bring_back_a_row_that_has_underflowed():
    x, y = np.append(np.tile([-1.0, 1.0], 200), 1e12), np.append(np.arange(400) % 4 < 2, True)
    y[0] = y[2] = y[4] = y[6] = True  # without the last row, the slope is a little below 0
    objective, theta = objective_of(x[:, None], y), np.array([[0.02, 1e-9]])
    point, tolerance = objective.evaluate(theta), Tolerance(1.0, 1e-3)
    with np.errstate(all="ignore"):
        assert certify(objective, Penalty.none(2), point, objective.movable, tolerance).shortfall <= 1
        assert certify(objective, Penalty.none(2), point, objective.movable, tolerance, polish=True).shortfall > 1
