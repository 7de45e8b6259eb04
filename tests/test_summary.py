import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import table_t
from scipy import sparse, stats

import logreg
from logreg.datasets import make_classification

STATISTICS = "loglik", "null_loglik", "aic", "bic", "mcfadden_r2", "lr_statistic", "lr_p"


def summarise(X, y, cov="model", cluster=None, sample_weight=None, offset=None, weights_are=None, **options):
    rows = {"sample_weight": sample_weight, "offset": offset}
    return logreg.summary(
        logreg.fit(X, y, **rows, **options), X, y, cov=cov, cluster=cluster, weights_are=weights_are, **rows
    )


def figures(table):
    effects = table.marginal_effects()
    arrays = table.theta, table.se, table.p, table.interval(), effects.effects, effects.se
    return np.concatenate([*map(np.ravel, arrays), [getattr(table, name) for name in STATISTICS]])


def test_table_t():
    table = summarise(*table_t())
    assert_allclose(table.se, [0.365148, 0.487340], atol=1e-6)
    assert_allclose(table.odds_ratios, [1 / 3, 4.5], rtol=1e-6)
    assert_allclose([table.p[1], table.loglik], [0.002027, -49.413872], atol=1e-6)
    assert_allclose(table.interval()[1], [0.548909, 2.459246], atol=1e-6)
    assert_allclose(table.interval(method="profile")[1], [0.573523, 2.494885], atol=1e-5)


def test_admissions(shared):
    data = pd.read_csv(shared / "classic/admissions.csv", dtype={"rank": "category"})
    table = summarise(data[["gre", "gpa", "rank"]], data.admit)
    assert_allclose(table.theta, [-3.989979, 0.002264, 0.804038, -0.675443, -1.340204, -1.551464], atol=1e-6)
    assert_allclose(table.se, [1.139951, 0.001094, 0.331819, 0.316490, 0.345306, 0.417832], rtol=1e-4, atol=1e-6)
    lower = [-6.271620, 0.000138, 0.160296, -1.300889, -2.027671, -2.400027]
    upper = [-1.792547, 0.004436, 1.464143, -0.056746, -0.670372, -0.753543]
    assert_allclose(table.interval(method="profile").T, [lower, upper], atol=1e-3)
    assert_allclose([-2 * table.loglik, -2 * table.null_loglik, table.aic], [458.52, 499.98, 470.52], atol=0.005)


def test_orings(shared):
    data = pd.read_csv(shared / "classic/orings.csv")
    table = summarise(data[["temp"]], data.damage / 6, sample_weight=np.full(len(data), 6))
    assert_allclose([table.theta, table.se], [[11.66299, -0.21623], [3.29626, 0.05318]], rtol=1e-4)


def test_hsbdemo(shared):
    data = pd.read_csv(shared / "classic/hsbdemo.csv", dtype={"ses": pd.CategoricalDtype(["low", "middle", "high"])})
    table = summarise(data[["ses", "write"]], data.prog)
    theta = [[0, 0, 0, 0], [2.852198, -0.533281, -1.162823, -0.057929], [5.218260, 0.291386, -0.982665, -0.113604]]
    se = [[np.nan] * 4, [1.166441, 0.443732, 0.514220, 0.021411], [1.163552, 0.476374, 0.595567, 0.022220]]
    assert_allclose(table.theta, theta, atol=1e-4)
    assert_allclose(table.se, se, rtol=1e-4)
    assert table.loglik == pytest.approx(-179.981726, abs=1e-6)
    assert table.to_frame()["class"].tolist() == ["general"] * 4 + ["vocation"] * 4


# 24,000 rows take the compiled route.
@pytest.mark.parametrize(("n_rows", "n_classes"), [(300, 2), (300, 4), (24_000, 2), (24_000, 3)])
@pytest.mark.parametrize("errors", ["nonrobust", "HC0", "cluster"])
def test_against_statsmodels(n_rows, n_classes, errors):
    X, y, _ = make_classification(n_rows, 3, n_classes=n_classes, correlation=0.5)
    X = X * [1, 10, 0.1] + [0, 30, 1]
    groups = np.random.default_rng(0).integers(40, size=n_rows)
    peer = (sm.Logit if n_classes == 2 else sm.MNLogit)(y, sm.add_constant(X))
    peer = peer.fit(
        disp=0, tol=1e-12, cov_type=errors, **{"cov_kwds": {"groups": groups}} if errors == "cluster" else {}
    )
    null = np.bincount(y) @ np.log(np.bincount(y) / n_rows)
    ratio = 2 * (peer.llf - null)
    expected = peer.llf, null, peer.aic, peer.bic, 1 - peer.llf / null, ratio, stats.chi2.sf(ratio, peer.df_model)
    options = {"nonrobust": {}, "HC0": {"cov": "robust"}, "cluster": {"cluster": groups}}[errors]
    rows, margins = slice(n_classes > 2, None), peer.get_margeff()
    for store in (np.asarray, sparse.csr_array):
        table = summarise(store(X), y, **options)
        assert_allclose(table.se[rows], peer.bse.T, rtol=1e-6)
        assert_allclose(table.z[rows], peer.tvalues.T, rtol=1e-6, atol=1e-5)
        assert_allclose(table.p[rows], peer.pvalues.T, atol=1e-5)
        assert_allclose(table.interval(0.9)[rows], peer.conf_int(0.1), rtol=1e-6, atol=1e-6)
        assert_allclose([getattr(table, name) for name in STATISTICS], expected, rtol=1e-6)
        effects = table.marginal_effects()
        assert_allclose(effects.effects, margins.margeff.T, rtol=1e-6, atol=1e-8)
        assert_allclose(effects.se, margins.margeff_se.T, rtol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_offset_against_statsmodels(intercept):
    X, y, _ = make_classification(200, 2)
    offset = np.sin(np.arange(200)) + 1
    table = summarise(X, y, offset=offset, intercept=intercept)
    peer = sm.Logit(y, sm.add_constant(X) if intercept else X, offset=offset).fit(disp=0)
    null = sm.Logit(y, np.ones(200), offset=offset)
    assert_allclose(table.se[1 - intercept :], peer.bse, rtol=1e-6)
    assert table.aic == pytest.approx(peer.aic)
    assert table.null_loglik == pytest.approx(null.fit(disp=0).llf if intercept else null.loglike([0]))
    assert table.lr_df == 2


@pytest.mark.parametrize("n_rows", [60, 30_000])
def test_profile_limits_raise_the_deviance_by_the_quantile(n_rows):
    X, y, _ = make_classification(n_rows, 3, correlation=0.6)
    table = summarise(X, y)
    for (j, _), limit in np.ndenumerate(table.interval(0.99, "profile")[1:]):
        held = logreg.fit(np.delete(X, j, axis=1), y, offset=limit * X[:, j])
        assert 2 * (held.cost * n_rows + table.loglik) == pytest.approx(stats.chi2.ppf(0.99, 1), abs=1e-3)


def test_profile_limits_of_a_saturated_model_are_those_of_each_pair_of_classes():
    x, y = table_t()
    table = summarise(np.r_[x, 0, 0, 0, 1, 1], np.r_[y, [2] * 5])
    assert_allclose(table.interval(method="profile")[1, 1], [0.573523, 2.494885], atol=1e-5)


@pytest.mark.parametrize(("n_classes", "firth"), [(2, False), (2, True), (3, False)])
@pytest.mark.parametrize("errors", ["model", "robust", "cluster"])
def test_weights_equal_expanded_rows(n_classes, firth, errors):
    X, y, _ = make_classification(120, 2, n_classes=n_classes)
    weight, groups = np.arange(120) % 4, np.arange(120) % 12

    def of(rows, **weights):
        options = {"cluster": groups[rows]} if errors == "cluster" else {"cov": errors}
        return summarise(X[rows], y[rows], firth=firth, **options, **weights)

    weighted = of(slice(None), sample_weight=weight, weights_are="counts")
    assert_allclose(figures(weighted), figures(of(np.repeat(np.arange(120), weight))), rtol=1e-6, atol=1e-7)
    assert "weights are counts" in str(weighted)


@pytest.mark.parametrize("cov", ["model", "robust"])
@pytest.mark.parametrize(
    ("x", "y", "weight"), [([0, 0, 1, 1], [1, 0, 1, 0], [10, 30, 24, 16]), ([0, 1], [0.25, 0.6], [40, 40])]
)
def test_counts_and_proportions_equal_the_rows(x, y, weight, cov):
    counted = summarise(x, y, cov, sample_weight=weight, weights_are="counts")
    assert_allclose(figures(counted), figures(summarise(*table_t(), cov)), rtol=1e-6)


def test_clusters_may_be_text_and_the_correction_is_stated():
    X, y, _ = make_classification(100, 2)
    groups = np.arange(100) % 9
    table = summarise(X, y, cluster=pd.Series(groups).map("site {}".format))
    assert_allclose(table.se, summarise(X, y, cluster=groups).se)
    assert "9 clusters" in str(table)
    assert "G/(G-1)" in str(table)


@pytest.mark.parametrize("n_rows", [200, 60_000])
@pytest.mark.parametrize("cov", ["model", "robust"])
def test_a_separated_coefficient_has_no_error_and_the_others_take_their_limits(n_rows, cov):
    X, y, _ = make_classification(n_rows, 2)
    rare = np.isin(np.arange(n_rows), np.flatnonzero(y)[:3])
    with pytest.warns(logreg.SeparationWarning):
        table = summarise(np.c_[X, rare], y, cov)
    limit = summarise(X[~rare], y[~rare], cov)
    assert_allclose(table.se, [*limit.se, np.nan], rtol=1e-5)
    assert np.isnan([table.z[3], table.p[3]]).all()
    assert table.to_frame().note.tolist() == ["", "", "", "separated"]
    if cov == "model":
        assert_allclose(table.interval(method="profile")[:3], limit.interval(method="profile"), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"l2": 1}, "penalty"), ({"l1": 1}, "penalty"), ({"class_weight": "balanced"}, "class_weight")],
)
def test_p_values_are_withheld_with_a_reason(options, reason):
    table = summarise(*table_t(), **options)
    assert np.isnan([*table.se, *table.z, *table.p, *table.interval().ravel(), table.lr_p]).all()
    assert np.isfinite([table.loglik, table.aic, table.bic]).all()
    assert f"{table.theta[1]:.6g}" in str(table)
    assert reason in str(table)
    with pytest.raises(ValueError, match=reason):
        table.marginal_effects()


def test_the_log_likelihood_leaves_out_the_penalty():
    table = summarise(*table_t(), l2=1)
    assert table.loglik == pytest.approx(-80 * logreg.cost(table.theta, *table_t()))


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("changed", ["X", "y", "sample_weight", "offset", "no offset", "no weights", "fewer rows"])
def test_other_rows_are_refused(l2, changed):
    X, y, _ = make_classification(100, 2)
    data = {"X": X, "y": y, "sample_weight": 1.0 + np.arange(100) % 3, "offset": np.sin(np.arange(100))}
    model = logreg.fit(**data, l2=l2)
    changes = {name: {name: np.roll(values, 1, axis=0)} for name, values in data.items()}
    changes |= {"no offset": {"offset": None}, "no weights": {"sample_weight": None}}
    changes["fewer rows"] = {name: values[1:] for name, values in data.items()}
    with pytest.raises(ValueError, match=r"summary needs"):
        logreg.summary(model, **data | changes[changed])


@pytest.mark.parametrize("options", [{}, {"firth": True}, {"l2": 1e-6}, {"offset": np.sin(np.arange(120))}], ids=str)
@pytest.mark.parametrize("constant", [1, -2])
def test_a_column_of_ones_is_the_null_models_intercept(options, constant):
    X, y, _ = make_classification(120, 2, theta=[1.5, 1, 0])
    frame = pd.DataFrame({"g": list("abc") * 40, "x": X[:, 0]})
    frame = frame if constant == 1 and "l2" not in options else frame[["x"]]
    own, added = summarise(frame.assign(ones=constant), y, intercept=False, **options), summarise(frame, y, **options)
    for name in (*STATISTICS, "lr_df"):
        assert getattr(own, name) == pytest.approx(getattr(added, name), rel=1e-5, nan_ok=True)


def test_theta_must_be_the_optimum():
    x, y = table_t()
    for model in (logreg.fit(x, y, optimizer=logreg.SinglePassSGD(0.1)), logreg.Model.from_theta([-1, 1.5])):
        with pytest.raises(ValueError, match="not the optimum"):
            logreg.summary(model, x, y)
    for model in (logreg.fit(x, y, optimizer=logreg.BatchGD()), logreg.Model.from_theta(np.log([1 / 3, 4.5]))):
        assert_allclose(logreg.summary(model, x, y).se, [0.365148, 0.487340], rtol=1e-4)


def test_a_given_theta_far_along_a_separation_is_no_optimum():
    with pytest.raises(ValueError, match=r"not the optimum|separated"):
        logreg.summary(logreg.Model.from_theta([0, 25]), [0, 1], [0.5, 1], sample_weight=[20, 5])


def test_a_separated_column_has_no_marginal_effect():
    with pytest.warns(logreg.SeparationWarning):
        effects = summarise([0, 1], [0.5, 1], sample_weight=[20, 5]).marginal_effects()
    assert np.isnan([effects.effects, effects.se]).all()


def test_too_many_coefficients_are_refused():
    with pytest.raises(ValueError, match=r"500,001 coefficients.*limit"):
        logreg.summary(logreg.Model.from_theta(np.zeros(500_001)), sparse.eye_array(2, 500_000), [0, 1])


@pytest.mark.parametrize(
    ("options", "interval", "message"),
    [
        ({"cov": "HC4"}, {}, "cov"),
        ({"cluster": np.zeros(80)}, {}, "at least two"),
        ({"cluster": np.arange(79)}, {}, "cluster"),
        ({"cluster": np.r_[np.nan, 1:80]}, {}, "missing"),
        ({}, {"level": 95}, "level"),
        ({}, {"level": 0.05}, r"not alpha.*interval\(0.95\)"),
        ({"weights_are": "survey"}, {}, "weights_are"),
        ({}, {"method": "exact"}, "method"),
        ({"cov": "robust"}, {"method": "profile"}, "wald"),
    ],
)
def test_bad_arguments(options, interval, message):
    with pytest.raises(ValueError, match=message):
        summarise(*table_t(), **options).interval(**interval)


@pytest.fixture(scope="module")
def named():
    X, y, _ = make_classification(100, 2)
    return summarise(pd.DataFrame(X * [1, 1e6], columns=["<script>alert(1)</script>", "a & b"]), y)


def test_text_is_aligned(named):
    lines = str(named).split("\n\n")[1].splitlines()
    assert len(lines) == 4
    assert len(set(map(len, lines))) == 1
    assert all(map(str.startswith, lines[1:], named.names))


def test_names_stay_text_in_html(named):
    page = named._repr_html_()
    assert "<table>" in page
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "a &amp; b" in page


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_to_frame(named, backend):
    frame = named.to_frame(backend)
    assert type(frame).__module__.startswith(backend)
    assert tuple(frame["name"]) == named.names
    assert_array_equal([frame["coef"], frame["se"], frame["p"]], [named.theta, named.se, named.p])
