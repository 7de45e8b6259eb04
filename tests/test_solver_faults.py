"""Problems on which a solver stalls or goes wrong quietly, judged by checks that share no code with the library."""

import warnings
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from differential import Problem, Reference, faults_of
from numpy.testing import assert_allclose
from oracles import binary_data, draw_labels, exact_newton, multiclass_data
from scipy import optimize, sparse
from sklearn.datasets import load_breast_cancer, load_digits

import logreg

# Damped Newton steps need a few dozen on any problem here.
STEPS = 150


def in_partitions(X):
    return da.from_array(X, chunks=(len(X) // 2 + 1, -1))


anywhere = pytest.mark.parametrize("place", [np.asarray, in_partitions], ids=["in memory", "Dask"])


def fit_and_warnings(X, y, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return logreg.fit(X, y, optimizer=logreg.Newton(max_iter=STEPS), **options), caught


def checked_fit(place, X, y, **options):
    """The fit, once its status, warnings, cost and optimality have passed the differential test's checks."""
    model, caught = fit_and_warnings(place(X), y, **options)
    assert faults_of(Problem(X, y, options, ""), model, caught) == []
    return model


def with_fill_values(fill, columns, dtype=np.float64):
    """The last row holds the fill values. At the optimum of the other rows its loss is 0, so it changes nothing."""
    rng = np.random.default_rng(11)
    X = rng.normal(size=(350, 3))
    y = draw_labels(X, [-0.4, -1.3, 0.6, -0.9], rng)
    X[-1, columns], y[-1] = fill, 0
    return X.astype(dtype), y


@anywhere
@pytest.mark.parametrize(
    ("fill", "columns", "dtype"),
    [(999_999_999, [0, 2], np.float32), (1e21, [0, 2], np.float64), (1e36, [0], np.float64)],
)
def test_a_row_of_fill_values_makes_no_column_redundant(place, fill, columns, dtype):
    X, y = with_fill_values(fill, columns, dtype)
    model, caught = fit_and_warnings(place(X), y)
    assert (model.status, [str(warning.message) for warning in caught]) == ("converged", [])
    theta, errors = exact_newton(X[:-1], y[:-1])
    assert_allclose(model.theta / errors, theta / errors, atol=2e-3)


@anywhere
@pytest.mark.parametrize("fill", [999_999_999, 1e14])
def test_one_huge_value_does_not_stop_the_lasso_short(place, fill):
    X, y = with_fill_values(fill, [0])
    model, _ = fit_and_warnings(place(X), y, l1=2.0)
    others = Reference(Problem(X[:-1], y[:-1], {"l1": 2.0}, ""))
    assert model.converged
    assert others.newton_step(others.scaled(model.theta))[2] < 2e-3


@anywhere
def test_columns_far_off_centre_do_not_stop_the_lasso_short(place):
    X, y = binary_data(30_000, 6)
    offset = np.random.default_rng(1).normal(25, 1, len(y))
    checked_fit(place, X + 1e6, y, l1=20.0, intercept=False, offset=offset)


@anywhere
@pytest.mark.parametrize("level", [-9, 7])
def test_an_offset_far_from_zero_hides_no_redundant_column(place, level):
    X, y = binary_data(3000, 3, seed=2)
    X, offset = np.c_[X, X[:, 0] - X[:, 2]], np.random.default_rng(3).normal(level, 0.5, len(y))
    model = checked_fit(place, X, y, offset=offset)
    errors = logreg.summary(model, place(X), y, offset=offset).se
    assert_allclose(errors[:-1], exact_newton(X[:, :-1], y, offset=offset)[1], rtol=1e-4)


def with_a_rare_flag(seed, n_flagged, base):
    """Every flagged row is an event, so the flag's coefficient has no finite optimum."""
    X, y = binary_data(30_000, 2, seed)
    flagged = np.random.default_rng(seed).choice(np.flatnonzero(y), n_flagged, replace=False)
    X[:, 1] = base
    X[flagged, 1] += 1
    return X, y


@anywhere
@pytest.mark.parametrize("seed", range(4))
def test_one_flagged_row_separates_when_the_flag_is_a_year(place, seed):
    X, y = with_a_rare_flag(seed, 1, 2019)
    assert fit_and_warnings(place(X), y)[0].status == "separated"


@pytest.mark.parametrize("base", [0, 7, 2019])
@pytest.mark.parametrize("seed", range(2))
def test_a_rare_flag_separates_in_any_coding_beside_many_levels(seed, base):
    X, y = with_a_rare_flag(seed, 6, base)
    frame = pd.DataFrame({"dose": X[:, 0], "flag": X[:, 1], "ward": pd.Categorical(np.arange(len(y)) % 50)})
    with pytest.warns(logreg.SeparationWarning, match="flag"):
        assert logreg.fit(frame, y).status == "separated"


def near_copies_with_a_far_row(seed):
    rng = np.random.default_rng(seed)
    X, y = multiclass_data(24, 3, 3, seed)
    X[:, 1] = X[:, 0] + 1e-5 * rng.normal(size=24)
    X[5, :2] *= 1e7
    return X * [10, 4000, 9000], y


@anywhere
@pytest.mark.parametrize("seed", range(2))
def test_a_small_ridge_with_a_far_row_does_not_stall(place, seed):
    checked_fit(place, *near_copies_with_a_far_row(seed), l2=50.0)


def few_rows_of_many_classes(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(56, 16)) * (rng.random((56, 16)) < 0.5)
    X[3, 2] = 1e7
    return X * 10 ** rng.uniform(-5, 1.5, 16), rng.permutation(56) % 8


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("seed", [1, 7])
def test_a_small_lasso_of_many_classes_does_not_stall(store, seed):
    checked_fit(store, *few_rows_of_many_classes(seed), l1=0.02)


def survey(seed):
    """Four answers, a number, and the indicators of all levels of two factors, some levels rare."""
    rng = np.random.default_rng(seed)
    levels = [np.eye(len(shares))[rng.choice(len(shares), 300, p=shares)] for shares in ([0.5] * 2, [0.7, 0.27, 0.03])]
    X = np.column_stack([rng.normal(size=300), *levels])
    return X, (X @ rng.normal(size=(6, 4)) + rng.gumbel(size=(300, 4))).argmax(axis=1)


def test_cross_validating_many_classes_reaches_every_optimum():
    X, y = survey(2)
    X = X / X.std(axis=0)
    result = logreg.fit_cv(X, y)
    assert np.isfinite(result.scores).all()
    assert all(model.converged for model in result.path.models)
    for strength, model in list(zip(result.strengths, result.path.models, strict=True))[::11]:
        reference = Reference(Problem(X, y, {"l1": strength}, ""))
        assert reference.newton_step(reference.scaled(model.theta))[2] < 2e-3


def test_a_separated_model_predicts_as_well_as_a_faint_ridge():
    """Of the many directions that separate these rows, some get only 88% of the others right."""
    X, y = load_digits(return_X_y=True)
    model, _ = fit_and_warnings(X[:900], y[:900])
    assert model.status == "separated"
    assert (model.predict(X[:900]) == y[:900]).all()
    assert (model.predict(X[900:]) == y[900:]).mean() >= 0.915


def test_a_vanishing_ridge_on_separable_rows_ends_promptly():
    X, y = load_breast_cancer(return_X_y=True)
    model, _ = fit_and_warnings(X, y, l2=1e-42)
    assert model.status in ("converged", "separated")
    assert (model.predict(X) == y).all()


def with_a_flagged_pair(distance):
    """Two rows, far out on their own classes' sides, share a flag. Raising one's margin lowers the other's."""
    rng = np.random.default_rng(5)
    X = np.c_[rng.normal(size=80), np.zeros(80)]
    y = draw_labels(X, [0.0, 1.5, 0.0], rng)
    X[:2], y[:2] = [[distance, 1], [-distance, 1]], [1, 0]
    return X, y


@anywhere
def test_a_failed_linear_programme_is_never_taken_for_convergence(monkeypatch, place):
    X, y = with_a_flagged_pair(21)
    assert checked_fit(place, X, y).converged
    calls, failure = [], SimpleNamespace(success=False, status=4, x=None)
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: calls.append(1) or failure)
    model, caught = fit_and_warnings(place(X), y)
    assert calls, "this table no longer needs the linear programme"
    assert model.status == "max_iter"
    assert logreg.ConvergenceWarning in {warning.category for warning in caught}


@anywhere
@pytest.mark.parametrize("distance", [25, 40, 200])
def test_a_flag_on_two_saturated_rows_of_both_classes_does_not_stall(place, distance):
    checked_fit(place, *with_a_flagged_pair(distance))


@pytest.mark.parametrize("share", [1 - 1e-5, 0.5])
def test_more_copies_of_a_column_than_a_working_set_holds(share):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(200, 1))
    y = draw_labels(x, [0.0, 1.0], rng)
    l1 = share * abs(x[:, 0] @ (y - y.mean()))
    model, _ = fit_and_warnings(np.tile(x, 600), y, l1=l1)
    assert model.converged
    assert model.coef.sum() == pytest.approx(logreg.fit(x, y, l1=l1).coef[0], abs=1e-5)
