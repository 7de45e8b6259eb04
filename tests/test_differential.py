"""A quick set of the random problems in `differential.py`, and a check that its verdict can be "wrong"."""

from dataclasses import replace

import numpy as np
import pytest
from differential import Problem, draw_problem, faults_of, fitted

import logreg
from logreg.datasets import make_classification

GUARDS = {
    91: "a wide lasso in mixed units: the diagonal gives way to a full curvature",
    132: "a wide lasso with heavy tails, far off-centre: the kinks do not mislead the line search",
    258: "a lasso of eight classes with a fill value: the curvature is estimated again after an overshoot",
    338: "a ridge with a fill value: a tiny gradient far from the optimum is not taken for convergence",
    497: "a small sparse lasso of eight classes: its steps are priced, so it does not stay on the diagonal",
    727: "rows saturated beyond rounding that are not separated: the proof still holds",
    1083: "a separated fit neither ends at a crude curvature's stall, nor leaps to where θ has no digits",
    1319: "a lasso whose support has entries with next to no curvature is proved, and never called separated",
    1559: "a saturated column coded 2019/2020 has a slope of pure rounding, which must not drive θ outward",
    1707: "a separation among very unequal weights ends before rounding takes over",
    2332: "the same with three classes and a fill value",
    4296: "a separation that a fill value hides at first is found at the end",
}


@pytest.mark.parametrize("seed", [*range(1000, 1040), *GUARDS])
def test_the_fit_is_the_optimum_or_says_that_there_is_none(seed):
    problem = draw_problem(seed)
    model, caught, _ = fitted(problem)
    assert faults_of(problem, model, caught) == [], GUARDS.get(seed, problem.traits)


@pytest.mark.parametrize("options", [{}, {"l2": 1.0}, {"l1": 1.0}], ids=str)
def test_the_verdict_rejects_a_point_near_the_optimum(options):
    X, y, _ = make_classification(300, 3)
    model, problem = logreg.fit(X, y, **options), Problem(X, y, options, "")
    assert faults_of(problem, model, []) == []
    assert any("can fall" in fault for fault in faults_of(problem, replace(model, theta=model.theta * 1.001), []))


def test_the_verdict_rejects_convergence_on_separable_rows():
    X, y = np.arange(10.0)[:, None], np.arange(10) // 5
    problem = Problem(X, y, {}, "")
    model, caught, _ = fitted(problem)
    assert any("separable" in fault for fault in faults_of(problem, replace(model, status="converged"), caught))
