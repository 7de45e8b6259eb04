import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import table_t
from scipy import sparse

import logreg
from logreg.datasets import make_classification

storages = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
# The larger size takes the compiled route, which starts from a sample of the rows.
sizes = pytest.mark.parametrize("n_rows", [500, 60_000])


def fit_redundant(X, y, match=None, **options):
    with pytest.warns(logreg.CollinearityWarning, match=match) as caught:
        model = logreg.fit(X, y, **options)
    assert len(caught) == 1
    assert model.converged
    return model


@pytest.mark.parametrize(("level", "slope"), [(1, -1), (1, 0), (0, 0), (0.1, 0), (0, 1), (1.7e9, 86400)])
def test_the_later_column_is_named_and_has_no_p_value(level, slope):
    x, y = table_t()
    X = pd.DataFrame({"dose": x, "spare": level + slope * x})
    model = fit_redundant(X, y, "spare")
    assert_allclose(model.theta, [*np.log([1 / 3, 4.5]), 0], rtol=1e-6)
    table = logreg.summary(model, X, y)
    assert_allclose(table.se, [0.365148, 0.487340, np.nan], atol=1e-6)
    assert np.isnan([table.z[2], table.p[2], *table.interval(method="profile")[2]]).all()
    assert table.aic == pytest.approx(2 * 49.413872 + 4)
    assert "redundant" in str(table)


@storages
@sizes
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("cause", ["sum", "one-hot", "constants"])
def test_the_result_is_that_of_the_reduced_model(store, n_rows, n_classes, cause):
    X, y, _ = make_classification(n_rows, 3, n_classes=n_classes)
    levels = np.eye(3)[np.arange(n_rows) % 3]
    reduced = np.c_[X, levels[:, :2]]
    added = {"sum": X @ [0.1, -3, 7] + 2, "one-hot": levels[:, 2], "constants": np.tile([0, 0.3], (n_rows, 1))}[cause]
    full = store(np.c_[reduced, added])
    model, expected = fit_redundant(full, y), logreg.fit(reduced, y)
    assert not model.theta[..., 6:].any()
    assert_allclose(model.theta[..., :6], expected.theta, atol=1e-5)
    assert_allclose(logreg.summary(model, full, y).se[..., :6], logreg.summary(expected, reduced, y).se, rtol=1e-5)


@sizes
def test_a_combination_rounded_to_float32_is_redundant(n_rows):
    X, y, _ = make_classification(n_rows, 2)
    assert fit_redundant(np.c_[X, X @ [0.3, 0.7]].astype(np.float32), y).coef[2] == 0


def test_a_column_that_varies_only_in_weightless_rows_is_constant():
    X, y, _ = make_classification(100, 2)
    held_out = np.arange(100) < 10
    assert fit_redundant(np.c_[X, held_out], y, sample_weight=1.0 * ~held_out).coef[2] == 0


def test_full_one_hot_needs_no_column_dropped_without_an_intercept():
    x, y = table_t()
    assert_allclose(logreg.fit(np.c_[1 - x, x], y, intercept=False).coef, np.log([1 / 3, 1.5]), rtol=1e-6)


def test_a_ridge_shares_the_effect_between_copies():
    x, y = table_t()
    assert_allclose(logreg.fit(np.c_[x, x], y, l2=2).coef, 1.221464 / 2, atol=1e-6)


@storages
@sizes
@pytest.mark.parametrize("kind", ["powers of a year", "timestamps", "near copies", "differ in two rows"])
def test_awkward_columns_are_kept_and_solved_accurately(store, n_rows, kind):
    X, y, _ = make_classification(n_rows, 2)
    a, b = (X * 4).round().T
    pair = np.isin(np.arange(n_rows), [np.argmin(y), np.argmax(y)])
    awkward, plain = {
        "powers of a year": ((2000 + a[:, None]) ** [1, 2, 3], a[:, None] ** [1, 2, 3]),
        "timestamps": (np.c_[1.7e9 + 86400 * a, 1.7e9 + 86400 * a + b], np.c_[a, b]),
        "near copies": (np.c_[a, a + b / 2**24], np.c_[a, b / 2**24]),
        "differ in two rows": (np.c_[a, a + pair], np.c_[a, pair]),
    }[kind]
    model, expected = logreg.fit(store(awkward), y, optimizer=logreg.Newton(max_iter=100)), logreg.fit(plain, y)
    assert model.converged
    assert_allclose(model.predict_proba(awkward), expected.predict_proba(plain), atol=1e-5)
    assert logreg.summary(model, store(awkward), y).se[-1] == pytest.approx(
        logreg.summary(expected, plain, y).se[-1], rel=1e-5
    )


def test_separation_and_redundancy_are_both_reported():
    x, y = np.repeat([0.0, 1.0], [20, 5]), np.repeat([0, 1], [10, 15])
    with pytest.warns(logreg.CollinearityWarning, match="copy"), pytest.warns(logreg.SeparationWarning, match="dose"):
        model = logreg.fit(pd.DataFrame({"dose": x, "copy": x}), y)
    assert model.separated == {"dose": 1}
    assert model.coef[1] == 0


@pytest.mark.parametrize("shape", [(20, 50), (40_000, 20_000)])
def test_a_wide_problem_is_told_to_use_a_penalty(shape):
    with pytest.raises(ValueError, match="l2="):
        logreg.fit(sparse.eye_array(*shape, format="csr"), np.arange(shape[0]) % 2)


def test_textbook_descent_names_a_redundant_column_that_it_cannot_drop():
    x, y = table_t()
    with pytest.warns(logreg.CollinearityWarning, match="x2.*share out"):
        model = logreg.fit(np.c_[x, x], y, optimizer=logreg.BatchGD(alpha=1.0))
    assert model.converged
    assert_allclose(model.coef, np.log(4.5) / 2, atol=1e-6)
