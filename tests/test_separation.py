import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from oracles import table_t
from scipy import optimize, sparse

import logreg
from logreg.datasets import load, make_classification

storages = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
# The larger size takes the compiled route, which starts from a sample of the rows.
sizes = pytest.mark.parametrize("n_rows", [600, 200_000])

QUASI = np.repeat([0.0, 1.0], [20, 5])[:, None], np.repeat([0, 1], [10, 15])
COMPLETE = np.arange(8.0)[:, None], np.repeat([0, 1], 4)
THREE = np.r_[1:5, 10:14, 11:15][:, None] * 1.0, np.repeat(["A", "B", "C"], 4)


def fit_separated(X, y, match=None, **options):
    with pytest.warns(logreg.SeparationWarning, match=match) as caught:
        model = logreg.fit(X, y, **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert model.status == "separated"
    assert not model.converged
    assert np.isfinite(model.theta).all()
    assert model.n_iter < 100
    return model


def is_separable(X, y):
    """Whether some direction raises a row's own score above a rival's, and lowers none."""
    classes, codes = np.unique(y, return_inverse=True)
    unit, rows = np.eye(len(classes)), np.c_[np.ones(len(X)), X]
    margins = np.array([np.kron(unit[c] - rival, row) for row, c in zip(rows, codes, strict=True) for rival in unit])
    return -optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-6


@storages
@pytest.mark.parametrize("n_classes", [2, 4])
@given(data=st.data())
def test_verdict_is_that_of_a_linear_programme(store, n_classes, data):
    shape = data.draw(st.tuples(st.integers(5, 10 * n_classes), st.integers(1, 3)))
    X = data.draw(arrays(float, shape, elements=st.integers(-2, 2), fill=st.nothing()))
    y = data.draw(arrays(int, len(X), elements=st.integers(0, n_classes - 1), fill=st.nothing()))
    assume(len(set(y)) > 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", logreg.SeparationWarning)
        warnings.simplefilter("ignore", logreg.CollinearityWarning)
        model = logreg.fit(store(X), y)
    assert model.status == ("separated" if is_separable(X, y) else "converged")
    assert bool(model.separated) != model.converged


@storages
@pytest.mark.parametrize("sign", [1, -1])
def test_quasi_separation_leaves_the_intercept_at_its_limit(store, sign):
    X, y = QUASI
    model = fit_separated(store(sign * X), y)
    assert model.separated == {model.names[1]: sign}
    assert model.intercept == pytest.approx(0, abs=1e-6)
    assert_allclose(model.predict_proba([[0], [sign]])[:, 1], [0.5, 1], atol=1e-6)


def test_warning_names_the_column_and_the_remedies():
    X, y = QUASI
    assert fit_separated(pd.DataFrame(X, columns=["dose"]), y, r"dose.*l2=.*firth=True").separated == {"dose": 1}


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (0, 1e-9), (0, 1e9), (1.7e9, 86400), (1e6, 1)])
def test_complete_separation_in_any_units(shift, scale):
    X, y = shift + scale * COMPLETE[0], COMPLETE[1]
    model = fit_separated(X, y)
    assert model.separated[model.names[1]] == 1
    assert_allclose(model.predict_proba(X)[:, 1], y, atol=1e-4)


@storages
def test_a_separated_class_is_named(store):
    X, y = THREE
    probabilities = fit_separated(store(X), y, "Class 'A' is separated").predict_proba(X)
    assert_allclose(probabilities[:4, 0], 1, atol=1e-5)
    assert_allclose(probabilities[4:, 1:], logreg.fit(X[4:], y[4:]).predict_proba(X[4:]), atol=1e-5)


@pytest.mark.parametrize("table", [QUASI, COMPLETE, THREE])
@pytest.mark.parametrize("penalty", [{"l2": 1e-6}, {"l2": 1}, {"l1": 1e-3}])
def test_any_penalty_gives_an_optimum(table, penalty):
    model = logreg.fit(*table, **penalty)
    assert model.converged
    assert not model.separated


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_column_that_the_penalty_spares_can_still_separate(penalty):
    X, y = QUASI
    model = fit_separated(np.c_[X, np.cos(np.arange(25))], y, penalty_factor=[0, 1], **{penalty: 1})
    assert model.separated == {model.names[1]: 1}


def test_only_rows_with_weight_count():
    X, y = np.r_[QUASI[0], [[1]]], np.r_[QUASI[1], 0]
    fit_separated(X, y, sample_weight=np.r_[np.ones(25), 0])
    assert logreg.fit(X, y, sample_weight=np.r_[np.ones(25), 1e-6]).coef == pytest.approx(np.log(5e6))


def test_a_proportion_is_both_classes():
    fit_separated([0, 1], [0.5, 1.0], sample_weight=[20, 5])
    assert logreg.fit([0, 1], [0.5, 0.8], sample_weight=[20, 5]).coef == pytest.approx(np.log(4))


def test_endometrial(shared):
    table = pd.read_csv(shared / "classic/endometrial.csv")
    model = fit_separated(table[["NV", "PI", "EH"]], table.HG, "NV")
    assert model.separated == {"NV": 1}
    assert_allclose(model.theta[[0, 2, 3]], [4.30452, -0.04218, -2.90261], atol=1e-5)


@storages
@sizes
@pytest.mark.parametrize("cause", ["rare column", "reference level", "combination"])
def test_finite_coefficients_are_those_of_the_overlapping_rows(store, n_rows, cause):
    X, y, _ = make_classification(n_rows, 3)
    rare = np.isin(np.arange(n_rows), [7, 301, 555])
    y[rare] = 1
    odd = np.arange(n_rows) % 2 == 1
    added, within, signs = {
        "rare column": ([rare], [], {4: 1}),
        "reference level": ([odd & ~rare, ~odd & ~rare], [odd], {0: 1, 4: -1, 5: -1}),
        "combination": ([odd + 1.0 * rare, odd], [odd], {4: 1, 5: -1}),
    }[cause]
    model = fit_separated(store(np.column_stack([X, *added])), y)
    limit = logreg.fit(np.column_stack([X, *within])[~rare], y[~rare])
    assert model.separated == {model.names[j]: sign for j, sign in signs.items()}
    assert_allclose(model.coef[:3], limit.coef[:3], atol=1e-5)


@sizes
def test_a_level_that_one_class_never_has(n_rows):
    X, y, _ = make_classification(n_rows, 2, n_classes=3)
    level = (np.arange(n_rows) < 40) & (y != 2)
    model = fit_separated(pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "level": level * 1.0}), y, "level")
    assert model.separated == {"level (2 vs 0)": -1}


@sizes
def test_complete_separation_by_a_plane(n_rows):
    X = make_classification(n_rows, 3)[0]
    y = X @ [1, -2, 0.5] > 0.3
    assert_array_equal(fit_separated(X, y).predict(X), y)


def test_a_rare_class_beyond_a_threshold_is_found_promptly():
    X, y, _ = make_classification(200_000, 3, n_classes=3)
    fit_separated(X, np.where(X[:, 0] > 3.5, 3, y), "Class 3 is", optimizer=logreg.Newton(max_iter=100))


def test_unequal_weights_are_diagnosed_promptly():
    X = [[29.7, 0], [0, 0], [0, 0], [0.6, 16.4], [0, 1.6], [9.7, 0.6], [0, 28.7], [18.4, 0]]
    model = fit_separated(X, [0, 0, 1, 0, 1, 0, 0, 0], sample_weight=[1, 1e3, 1e3, 1e3, 0.01, 1e3, 1e3, 1])
    assert model.separated == {model.names[1]: -1}


def test_light_rows_are_separated_too():
    X = [[1, 0, 0], [0, 0, 1], [0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
    X += [[1, 0, 1], [0, 0, 1], [0, 0, 1], [0, 1, 1], [1, 1, 1]]
    y, weight = [1, 0, 1, 0, 1, 1, 1, 1, 1, 0, 1], [1e3, 1e3, 0.01, 1, 1, 0.01, 0.01, 1e3, 1, 0.01, 0.01]
    X = sparse.csr_array(X, dtype=float)
    model = fit_separated(X, y, sample_weight=weight)
    assert logreg.summary(model, X, y, sample_weight=weight).to_frame().note.tolist() == ["separated"] * 4


def test_no_alarm_on_nearly_separable_data(shared):
    assert logreg.fit(*load(shared / "harrington/testSet.txt")).converged


@sizes
def test_no_alarm_when_one_pair_overlaps(n_rows):
    x, y = np.arange(n_rows) - n_rows / 2, np.arange(n_rows) >= n_rows // 2
    y[n_rows // 2 - 1 : n_rows // 2 + 1] = True, False
    model = logreg.fit(x, y)
    assert model.converged
    assert model.coef == pytest.approx(logreg.fit(x[abs(x) < 50], y[abs(x) < 50]).coef, rel=1e-4)


def test_no_alarm_on_very_rare_events():
    model = logreg.fit([0, 0, 1, 1], [1, 0, 1, 0], sample_weight=[10, 999_990, 30, 999_970])
    assert model.converged
    assert_allclose(model.theta, [-11.512915, 1.098632], atol=1e-6)


@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize("outlier", [1e2, 1e6, 1e12, 1e15])
def test_no_alarm_on_an_outlier_that_is_predicted_well(copies, outlier):
    x, y = table_t()
    model = logreg.fit(np.append(np.tile(x, copies), outlier), np.append(np.tile(y, copies), 1))
    assert model.converged
    assert_allclose(model.theta, np.log([1 / 3, 4.5]), atol=1e-5)


@sizes
def test_an_outlier_that_is_predicted_badly_holds_its_coefficient_near_zero(n_rows):
    X, y, _ = make_classification(n_rows, 3, theta=[0.5, 1, 1, -1])
    model = logreg.fit(np.r_[X, [[999_999_999, 0, 0]]], np.r_[y, 0], optimizer=logreg.Newton(max_iter=100))
    assert model.converged
    assert_allclose(model.theta, np.insert(logreg.fit(X[:, 1:], y).theta, 1, 0), atol=1e-4)


def test_no_alarm_and_no_crawl_when_the_overlapping_rows_are_light():
    x = [-0.2, -0.16, 0.15, 0.34, -0.05, 1.29, 1.27, -0.05, -1.34, 1.68, 0.38, -0.37, 0.83, 0.95]
    y = [0, 0, 0, 1, 1, 1, 1, 1, 0, 1, 0, 0, 1, 1]
    weight = [1e3, 1, 0.01, 1e3, 0.01, 1, 1e3, 1e3, 0.01, 1e3, 0.01, 1, 0.01, 1e3]
    model = logreg.fit(x, y, sample_weight=weight, optimizer=logreg.Newton(max_iter=100))
    assert model.converged
    assert_allclose(model.theta, [16.2812, 132.4753], rtol=1e-4)


@pytest.mark.filterwarnings("ignore::logreg.SeparationWarning", "ignore::logreg.ConvergenceWarning")
@pytest.mark.parametrize("table", [QUASI, COMPLETE, THREE], ids=["quasi", "complete", "three"])
@pytest.mark.parametrize(
    "optimizer",
    [
        logreg.Newton(tol=1e-2),
        logreg.BatchGD(),
        logreg.BatchGD(tol=1e-2),
        logreg.BatchGD(alpha=0.02, tol=0.1),
        logreg.SinglePassSGD(),
        logreg.DecayingSGD(),
    ],
    ids=repr,
)
def test_no_optimizer_converges_without_an_optimum(table, optimizer):
    assert not logreg.fit(*table, optimizer=optimizer).converged
