"""Bounded fits meet the conditions for an optimum, which are stated here apart from the solver."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import logreg
from logreg.sklearn import LogisticRegression


def table(seed, m=300, n=8, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n)) + rng.normal(size=(m, 1))
    y = (X @ rng.normal(size=(n, n_classes)) / np.sqrt(n) + rng.gumbel(size=(m, n_classes))).argmax(axis=1)
    return X, y


def assert_optimal(model, X, y, lower, upper, l1=0.0, l2=0.0):
    """No entry can move within its bounds to a lower cost."""
    coef, slope = np.atleast_2d(model.coef), np.atleast_2d(len(y) * logreg.gradient(model.theta, X, y, l2))
    if len(coef) > 1 and not (l1 or l2):  # the first class is the reference
        assert not coef[0].any()
        coef, slope = coef[1:], slope[1:]
    up, down = slope[:, 1:] + np.where(coef >= 0, l1, -l1), -slope[:, 1:] + np.where(coef <= 0, l1, -l1)
    tolerance = 1e-4 * np.sqrt(len(y))
    assert model.converged
    assert ((coef >= lower) & (coef <= upper)).all()
    assert np.abs(slope[:, 0]).max() < tolerance
    assert (up[coef < upper] > -tolerance).all()
    assert (down[coef > lower] > -tolerance).all()


@pytest.mark.parametrize("bounds", [(0, np.inf), (-0.2, 0.1), (0.05, 0.3)])
@pytest.mark.parametrize("penalty", [{}, {"l2": 2.0}, {"l1": 4.0}, {"l1": 2.0, "l2": 1.0}])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_bounded_fit_is_optimal(bounds, penalty, n_classes, store):
    for seed in range(3):
        X, y = table(seed, n_classes=n_classes)
        assert_optimal(logreg.fit(store(X), y, bounds=bounds, **penalty), X, y, *bounds, **penalty)


@pytest.mark.parametrize(("m", "n", "l2"), [(60_000, 20, 0.0), (60, 600, 1.0)])
def test_long_and_wide_fits_are_optimal(m, n, l2):
    X, y = table(0, m, n)
    assert_optimal(logreg.fit(X, y, l2=l2, bounds=(0, None)), X, y, 0, np.inf, l2=l2)


def test_dask_paths_folds_and_the_estimator_keep_the_bounds():
    X, y = table(0)
    assert_optimal(logreg.fit(da.from_array(X, (100, 8)), y, bounds=(0, None)), X, y, 0, np.inf)
    assert_optimal(LogisticRegression(bounds=(0, None)).fit(X, y).model_, X, y, 0, np.inf, l2=1.0)
    path = logreg.fit_cv(X, y, n_strengths=8, bounds=(0, None)).path
    for strength, model in zip(path.strengths, path.models, strict=True):
        assert_optimal(model, X, y, 0, np.inf, l1=strength)
    assert [model.coef.any() for model in path.models[:2]] == [False, True]


def test_a_coefficient_on_its_bound_has_no_p_value(people, tmp_path):
    bound = logreg.fit("y ~ age + income", people).theta[1] + 0.01
    logreg.fit("y ~ age + income", people, bounds={"age": (bound, None)}).save(tmp_path / "model.json")
    summary = logreg.summary(logreg.load(tmp_path / "model.json"), people)
    offset = bound * people.age
    fixed = logreg.summary(logreg.fit("y ~ income", people, offset=offset), people, offset=offset)
    assert summary.theta[1] == bound
    assert np.isnan([summary.p[1], summary.terms().p[0], summary.contrast({"age": 1}).p[0], summary.lr_p]).all()
    assert_allclose(summary.se[[0, 2]], fixed.se, 1e-6)
    assert summary.to_frame().note.tolist() == ["", "at bound", ""]
    with pytest.raises(ValueError, match="bound"):
        summary.interval(method="profile")


def test_a_bound_ends_a_separation_on_its_own_side_only():
    X, y = table(0)
    X[:, 0] = y * (X[:, 1] > 0)
    model = logreg.fit(X, y, bounds=(None, 4))
    assert (model.converged, model.coef[0]) == (True, 4)
    with pytest.warns(logreg.SeparationWarning):
        assert logreg.fit(X, y, bounds=(0, None)).separated[model.names[1]] == 1


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [({"age": (1, 0)}, "no value"), ({"intercept": (0, 1)}, "intercept"), ({"ag": (0, 1)}, "'ag'"), (3, "pair")],
)
def test_bad_bounds_are_refused(people, bounds, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        logreg.fit("y ~ age + income", people, bounds=bounds)


def test_a_penalty_does_not_undo_a_bound_on_a_level():
    frame = pd.DataFrame({"c": list("pqr") * 20, "y": [0, 1, 0] * 12 + [1, 0, 1] * 8})
    plain, faint = (logreg.fit("y ~ c", frame, bounds={"c=q": (None, 0)}, l2=l2) for l2 in (0, 1e-6))
    assert plain.names == faint.names
    assert_allclose(faint.theta, plain.theta, atol=1e-5)
    assert "c=p" in logreg.fit("y ~ c", frame, bounds={"c=p": (0, 0)}, l2=1).names


@pytest.mark.parametrize("penalty", [{"l2": 1.0}, {"l1": 1.0}, {"l1": 1.0, "standardize": True}])
def test_a_constant_column_rests_on_the_bound_nearest_zero(penalty):
    X, y = table(0)
    wider = np.column_stack([X, np.full(len(y), 3.0)])
    model, without = (logreg.fit(each, y, bounds=(0.1, None), **penalty) for each in (wider, X))
    assert model.converged
    assert_allclose(model.theta, [without.intercept - 0.3, *without.coef, 0.1], atol=1e-6)
    with pytest.raises(ValueError, match=r"x9.*undecided"):
        logreg.fit(wider, y, bounds=(0.1, None))


@pytest.mark.parametrize("bounds", [(0, np.inf), (-0.02, 0.02), (0.001, 1)])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_wide_ridge_is_optimal_in_a_few_times_the_steps_of_an_unbounded_one(bounds, n_classes, store):
    X, y = table(1, 200, 1500, n_classes)
    X *= np.random.default_rng(0).random(X.shape) < 0.3
    model = logreg.fit(store(X), y, l2=1, bounds=bounds)
    assert_optimal(model, X, y, *bounds, l2=1)
    assert model.n_iter <= 4 * logreg.fit(sparse.csr_array(X), y, l2=1).n_iter  # a dense one starts at its optimum


@pytest.mark.parametrize("l2", [0, 1])
def test_a_small_fit_of_several_classes_takes_no_idle_steps(l2):
    X, y = table(0, 1000, 10, 3)
    assert logreg.fit(X, y, l2=l2, bounds=(-100, 100)).n_iter <= logreg.fit(X, y, l2=l2).n_iter + 1
