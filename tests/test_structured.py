"""The methods for particular shapes: lasso paths, many classes, thousands of levels, and far more columns than rows."""

import pickle
import tracemalloc
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import logreg
from logreg._diagnose import eliminated, factor, forms
from logreg._diagnose.certificate import Tolerance, certify
from logreg._inputs.reading import Reading
from logreg._inputs.table import Data
from logreg._maths.penalty import Penalty
from logreg._newton import curvature, rounded
from logreg._objective import raw_objective
from logreg._problem import prepare


def problem(seed, m, n, k, density=1.0):
    """Correlated columns in uneven units, of which one is a copy and one is empty."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(m, n)) + rng.normal(size=(m, 1)) + 0.5) * (rng.random((m, n)) < density)
    y = (X[:, :8] @ rng.normal(size=(min(n, 8), k)) + rng.gumbel(size=(m, k))).argmax(axis=1)
    y[:k], X[:, -1], X[:, -2] = np.arange(k), 0.0, X[:, 0]
    X *= rng.lognormal(0, 0.5, n)
    return sparse.csr_array(X) if density < 1 else X, y


def loss_and_slopes(theta, X, y, weight, offset=0.0):
    theta = np.atleast_2d(theta)
    scores = X @ theta[:, 1:].T + theta[:, 0] + np.reshape(offset, (-1, 1))
    logs = special.log_softmax(scores if len(theta) > 1 else np.c_[0 * scores, scores], axis=1)
    residuals = ((np.exp(logs) - np.eye(logs.shape[1])[y]) * weight[:, None])[:, -len(theta) :]
    return -weight @ logs[np.arange(len(y)), y], np.c_[residuals.sum(axis=0), (X.T @ residuals).T]


def assert_optimal(model, X, y, weight, l1, l2, intercept=True, offset=0.0):
    """By the KKT conditions. `l1` and `l2` have one entry for each column."""
    theta, (loss, slopes) = np.atleast_2d(model.theta), loss_and_slopes(model.theta, X, y, weight, offset)
    coef, pulls = theta[:, 1:], slopes[:, 1:] + l2 * theta[:, 1:]
    excess = np.where(coef == 0, np.abs(pulls) - l1, np.abs(pulls + l1 * np.sign(coef)))
    assert model.converged
    assert (excess <= 2e-3 * np.where(l1 > 0, l1, l1.max())).all()
    assert np.abs(slopes[:, 0] if intercept else theta[:, 0]).max() <= 2e-3 * l1.max()
    assert model.cost == pytest.approx((loss + (l1 * np.abs(coef) + l2 / 2 * coef**2).sum()) / weight.sum(), rel=1e-8)


SHAPES = [(40, 6, 2, 1), (900, 30, 2, 1), (50, 700, 2, 1), (300, 12, 6, 1), (60, 300, 4, 1), (500, 40, 2, 0.2)]
SHAPES += [(2500, 1500, 2, 0.01), (1200, 900, 5, 0.02)]


@pytest.mark.parametrize("variant", ["plain", "weights and a ridge", "factors", "no intercept", "few strengths"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_model_of_a_path_is_optimal(shape, variant):
    (X, y), (m, n, k, _), rng = problem(len(variant), *shape), shape, np.random.default_rng(1)
    weight, factors, offset, options = np.ones(m), np.ones(n), 0.0, {"n_strengths": 25, "l1_ratio": 1.0}
    if variant == "weights and a ridge":
        weight, options["l1_ratio"] = np.r_[np.ones(k), rng.integers(0, 4, m - k)], 0.6
    elif variant == "factors":
        factors, offset = np.r_[1, 1, 1, 0, rng.uniform(0.5, 2, n - 4)], rng.normal(size=m) * (k == 2)
        options |= {"penalty_factor": factors, "offset": offset if k == 2 else None}
    options |= {"intercept": variant != "no intercept"} | ({"n_strengths": 3} if variant == "few strengths" else {})
    path = logreg.path(X, y, sample_weight=weight, standardize=False, min_ratio=0.01, **options)
    for strength, model in zip(path.strengths, path.models, strict=True):
        l1, l2 = strength * factors * options["l1_ratio"], strength * factors * (1 - options["l1_ratio"])
        assert_optimal(model, X, y, weight, l1, l2, options["intercept"], offset)
        assert not model.theta.flags.writeable


@pytest.mark.parametrize("shape", [(400, 100, 8, 1), (1200, 900, 5, 0.02)], ids=str)
def test_one_lasso_of_many_classes_is_optimal(shape):
    X, y = problem(0, *shape)
    model = logreg.fit(X, y, l1=0.5)
    assert_optimal(model, X, y, np.ones(len(y)), np.full(shape[1], 0.5), 0.0)
    assert model.history.iteration[-1] == model.n_iter


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_path_of_given_strengths_refuses_a_bad_value_outside_its_sample(value):
    X, y, _ = logreg.datasets.make_classification(60_000, 5)
    X[1, 0] = value
    with pytest.raises(ValueError, match="row 1, column 0"):
        logreg.path(X, y, strengths=[100, 10])


def test_a_loose_tolerance_still_checks_every_column():
    X, y = problem(0, 200, 2000, 2)
    loose, tight = (logreg.path(X, y, strengths=[30, 0.3], optimizer=logreg.Newton(tol=tol)) for tol in (0.2, None))
    slopes = loss_and_slopes(loose.theta[-1], X, y, np.ones(200))[1]
    assert np.abs(slopes[:, 1:]).max() <= 0.3 * 1.2
    assert loose.models[-1].cost == pytest.approx(tight.models[-1].cost, rel=0.01)


def test_a_lasso_of_many_classes_keeps_to_max_iter():
    with pytest.warns(logreg.ConvergenceWarning):
        assert logreg.fit(*problem(0, 400, 100, 8), l1=0.5, optimizer=logreg.Newton(max_iter=3)).n_iter == 3


def test_folds_side_by_side_give_the_same_bits():
    X, y = problem(0, 900, 30, 3)
    one, two = (logreg.fit_cv(X, y, n_strengths=10, standardize=False, threads=count) for count in (1, 2))
    assert_array_equal(one.scores, two.scores)
    assert_array_equal(one.path.theta, two.path.theta)


def distance_in_errors(model, X, y, l2):
    """Newton's decrement, from the whole Hessian."""
    Z, theta, p = np.c_[np.ones(len(y)), X], np.atleast_2d(model.theta), model.predict_proba(X)
    ridge, p = l2 * (np.arange(Z.shape[1]) > 0), p[:, -len(theta) :]
    slope = (loss_and_slopes(theta, X, y, np.ones(len(y)))[1] + ridge * theta).ravel()
    spread = (p[:, :, None] * Z[:, None]).reshape(len(y), -1)
    hessian = np.diag(np.tile(ridge, len(theta))) - spread.T @ spread
    for c, own in enumerate(np.split(np.arange(theta.size), len(theta))):
        hessian[np.ix_(own, own)] += Z.T @ (p[:, [c]] * Z)
    return np.sqrt(slope @ np.linalg.lstsq(hessian, slope, 1e-12)[0])


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize(("m", "n", "k"), [(12_000, 6, 90), (13_000, 50, 16)])
def test_many_classes(m, n, k, l2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n))
    y = (X @ rng.normal(size=(n, k)) / n**0.5 + rng.gumbel(size=(m, k))).argmax(axis=1)
    model = logreg.fit(X := X * np.geomspace(0.1, 100, n) + 3, y, l2=l2)
    assert model.converged
    assert distance_in_errors(model, X, y, l2) < 0.01


def test_many_classes_still_show_separation_and_redundancy():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8000, 25)), rng.integers(0, 20, 8000)
    with pytest.warns(logreg.CollinearityWarning, match="x26"):
        assert logreg.fit(np.c_[X, X[:, 0] - X[:, 1]], y).converged
    with pytest.warns(logreg.SeparationWarning, match="x26"):
        logreg.fit(np.c_[X, (y == 3) & (X[:, 0] > 1)], y)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"standardize": True}], ids=str)
def test_a_wide_ridge_starts_at_its_optimum(k, options):
    X, y = problem(0, 40, 1500, k)
    model = logreg.fit(X, y, l2=3, **options)
    assert model.n_iter <= 2
    assert_allclose(model.theta, logreg.fit(sparse.csr_array(X), y, l2=3, **options).theta, atol=1e-4)


def levels(n_levels, rows_each):
    rng, m = np.random.default_rng(0), n_levels * rows_each
    frame = pd.DataFrame({"x": rng.normal(2000, 5, m), "g": pd.Categorical(np.arange(m) % n_levels)})
    frame["h"] = rng.choice(list("abc"), m)
    return frame.assign(y=1 * ((frame.x - 2000) / 10 + rng.logistic(size=m) > 0))


def test_thousands_of_levels_need_no_dense_hessian():
    frame = levels(4000, 40)
    logreg.fit(frame[:8000], "y", l2=1)
    tracemalloc.start()
    model = logreg.fit(frame, "y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    residuals = frame.y - model.predict_proba(frame)[:, 1]
    assert model.converged
    assert max(residuals.groupby(frame[name], observed=True).sum().abs().max() for name in "gh") < 1e-4
    assert peak < 8 * 4000**2


@pytest.mark.parametrize("pure", [[5, 700], [0, 9]])
def test_thousands_of_levels_still_show_separation(pure):
    frame = levels(1100, 40)
    frame.loc[frame.g.isin(pure), "y"] = 1
    with pytest.warns(logreg.SeparationWarning):
        model = logreg.fit(frame, "y")
    assert dict(model.separated) == {"g=5": 1, "g=700": 1} if 0 not in pure else model.separated["intercept"] == 1


def test_thousands_of_levels_still_show_redundancy():
    frame = levels(1100, 40)
    with pytest.warns(logreg.CollinearityWarning, match="'z'"):
        assert logreg.fit(frame.assign(z=frame.g.astype(int) % 7), "y").converged


LEVEL_FAULTS = {
    "a separated reference": lambda frame: frame.assign(y=frame.y.where(frame.g != 0, 1)),
    "regions after": lambda frame: frame.assign(region=(frame.g.astype(int) % 9).astype("category")),
    "regions before": lambda frame: frame.assign(r=(frame.g.astype(int) % 9).astype("category"))[["r", *frame]],
    "a copy": lambda frame: frame.assign(a=np.cos(frame.index), b=3 - 2 * np.cos(frame.index)),
    "a constant of each level, and separation": lambda frame: frame.assign(
        z=np.cos(frame.g.astype(int)), y=frame.y.where(~frame.g.isin([0, 2]), 0)
    ),
}


@pytest.mark.parametrize("name", LEVEL_FAULTS)
def test_thousands_of_levels_are_diagnosed_as_by_a_dense_hessian_but_without_one(name, monkeypatch):
    frame = LEVEL_FAULTS[name](levels(1100, 40))
    with monkeypatch.context() as patch:
        patch.setattr(forms.Form, "matrix", None)
        patch.setattr(curvature.Full, "collect", None)
        with pytest.warns((logreg.SeparationWarning, logreg.CollinearityWarning)) as warned:
            model = logreg.fit(frame, "y")
    monkeypatch.setattr(eliminated, "_LEAST_WIDTH", 10**9)
    with pytest.warns((logreg.SeparationWarning, logreg.CollinearityWarning)) as expected:
        dense = logreg.fit(frame, "y")
    redundant = [
        [str(w.message) for w in each if w.category is logreg.CollinearityWarning] for each in (warned, expected)
    ]
    assert redundant[0] == redundant[1]
    assert (model.status, dict(model.separated)) == (dense.status, dict(dense.separated))
    assert_allclose(model.predict_proba(frame), dense.predict_proba(frame), atol=1e-4)


def test_dask_with_very_many_levels():
    frame = levels(13_000, 3)
    lazy = logreg.fit(dd.from_pandas(frame, npartitions=3), "y", l2=1)
    assert_allclose(lazy.theta, logreg.fit(frame, "y", l2=1).theta, atol=1e-3, rtol=1e-4)


def test_a_large_matrix_is_factored_in_panels(monkeypatch):
    root = np.random.default_rng(0).normal(size=(50, 60))
    monkeypatch.setattr(factor, "_LONG_CALL", 10)
    monkeypatch.setattr(factor, "_PANEL", 16)
    assert_allclose(factor.cholesky(root @ root.T), np.linalg.cholesky(root @ root.T), atol=1e-10)


ROUNDED_CASES = {
    "plain": lambda X, rng: (X, {}),
    "by column": lambda X, rng: (np.asfortranarray(X), {}),
    "no intercept": lambda X, rng: (X, {"intercept": False}),
    "weights": lambda X, rng: (X, {"sample_weight": rng.integers(3, size=len(X)) * 1.0}),
    "an offset": lambda X, rng: (X, {"offset": rng.normal(size=len(X))}),
    "a fill value": lambda X, rng: (np.where(np.arange(X.size).reshape(X.shape) == 3, 999999999.0, X), {}),
}


@pytest.mark.parametrize("name", ROUNDED_CASES)
@pytest.mark.parametrize("shape", [(6000, 400), (700, 2500)])
def test_a_rounded_copy_only_leads_the_way(name, shape, monkeypatch):
    X, y = problem(0, *shape, 2)
    X, options = ROUNDED_CASES[name](X, np.random.default_rng(1))
    exact, copies, make = logreg.fit(X, y, l2=3, optimizer=logreg.Newton(tol=1e-6), **options), [], rounded._rounded
    monkeypatch.setattr(rounded, "_LEAST_ENTRIES", 0)
    monkeypatch.setattr(rounded, "_rounded", lambda objective: copies.append(make(objective)) or copies[-1])
    model = logreg.fit(X, y, l2=3, **options)
    assert copies[0] is not None
    assert model.converged
    assert model.cost == pytest.approx(exact.cost, rel=1e-8)
    assert_allclose(model.theta, exact.theta, atol=1e-3)
    assert_array_equal(logreg.fit(X, y, l2=3, threads=1, **options).theta, model.theta)
    weight, first = options.get("sample_weight", np.ones(len(y))), model.history.theta[0]
    loss = loss_and_slopes(first, X, y, weight, options.get("offset", 0.0))[0]
    assert model.history.cost[0] * weight.sum() == pytest.approx(loss + 1.5 * first[1:] @ first[1:], rel=1e-9)


def test_a_rounded_copy_takes_under_a_quarter_of_x():
    X, y = problem(0, 8000, 1500, 2)
    logreg.fit(X, y, l2=100)  # loads the compiled loops
    tracemalloc.start()
    logreg.fit(X, y, l2=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.nbytes / 8 < peak < X.nbytes / 4


@pytest.mark.parametrize("row", [0, 1, 77_777])
def test_a_wild_row_outside_the_sample_counts(row):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 20))
    y = 1 * (rng.random(len(X)) < special.expit(X[:, 0]))
    X[row, 0], y[row] = 1e5, 0
    model = logreg.fit(X, y)
    slopes = loss_and_slopes(model.theta, X, y, np.ones(len(y)))[1][0]
    Z, p = np.c_[np.ones(len(y)), X], model.predict_proba(X)
    assert model.converged
    assert slopes @ np.linalg.solve(Z.T * p.prod(axis=1) @ Z, slopes) < 1e-4


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("k", [2, 3])
def test_a_path_keeps_its_models_through_pickle(l1_ratio, k):
    path = logreg.path(*problem(0, 200, 9, k), l1_ratio, n_strengths=12, standardize=True)
    copy = pickle.loads(pickle.dumps(path))
    assert path.models is path.models
    assert_array_equal([model.theta for model in copy.models], path.theta)
    assert [model.cost for model in copy.models] == [model.cost for model in path.models]
    assert not any(model.theta.flags.writeable for model in copy.models)
    path.theta[:] = 0
    assert path.models[-1].coef.any()


RIDGE_OPTIONS = {
    "plain": {},
    "no intercept": {"intercept": False},
    "a spared column": {"penalty_factor": [1, 0, *[2] * 18], "standardize": True},
    "weights": {"sample_weight": np.resize([0, 1e-3, 2e-3], 1200)},
}


@pytest.mark.parametrize("name", RIDGE_OPTIONS)
@pytest.mark.parametrize(("k", "density"), [(2, 1.0), (2, 0.4), (4, 1.0)])
def test_a_compiled_ridge_path_is_that_of_single_fits(name, k, density):
    (X, y), options = problem(0, 1200, 20, k, density), {"standardize": False} | RIDGE_OPTIONS[name]
    path = logreg.path(X, y, 0, n_strengths=15, **options)
    assert all(model.converged and len(model.history) == 1 for model in path.models)
    for strength, model in zip(path.strengths[::2], path.models[::2], strict=True):
        single = logreg.fit(X, y, l2=strength, **options)
        assert model.cost == pytest.approx(single.cost, rel=1e-11)
        assert_allclose(model.theta, single.theta, atol=1e-6)


@pytest.mark.parametrize("seed", [0, 24])
def test_a_ridge_path_of_many_classes_survives_a_wild_value(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 8))
    y = (X @ rng.normal(size=(8, 4)) + rng.gumbel(size=(300, 4))).argmax(axis=1)
    X[0, 0] = 1e12
    path = logreg.path(X, y, 0, np.geomspace(1e3, 10, 5), standardize=False)
    assert path.models[-1].cost == pytest.approx(logreg.fit(X, y, l2=10).cost, rel=1e-8)


def test_a_shift_of_all_classes_is_no_optimum_of_a_ridge():
    X, y = problem(0, 300, 5, 3)
    X, penalty = X[:, :3], Penalty(np.array([0.0, 1, 1, 1]))
    objective, best = raw_objective(prepare(Data(X, y), Reading())), logreg.fit(X, y, l2=1).theta
    points = (objective.evaluate(best + shift * np.eye(4)[1]) for shift in (0, 0.1))
    shortfalls = [certify(objective, penalty, at, objective.movable, Tolerance(1e-6, 1e-3)).shortfall for at in points]
    assert shortfalls[0] <= 1 < shortfalls[1]


def test_a_weak_ridge_does_not_run_down_the_rounded_copy(monkeypatch):
    monkeypatch.setattr(rounded, "_LEAST_ENTRIES", 0)
    X, y, _ = logreg.datasets.make_classification(2000, 1100, seed=0)
    model = logreg.fit(X, y, l2=1e-4)
    assert model.converged
    assert model.history.cost.max() == model.history.cost[0]


@pytest.mark.parametrize("case", ["a faint difference", "uneven scales"])
def test_doubtful_redundancy_among_thousands_of_levels(case, monkeypatch):
    frame, rng = levels(1100, 40), np.random.default_rng(1)
    x, z = rng.normal(size=(2, len(frame)))
    a, b = np.rint(1e8 * x), np.rint(3 * z)
    frame = frame.assign(a=a, b=a + b, c=b) if case == "uneven scales" else frame.assign(a=x, b=x + 1e-12 * z)
    with warnings.catch_warnings(action="ignore"):
        model = logreg.fit(frame, "y")
        monkeypatch.setattr(eliminated, "_LEAST_WIDTH", 10**9)
        assert_array_equal(model.theta == 0, logreg.fit(frame, "y").theta == 0)
