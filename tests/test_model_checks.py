"""`diagnostics` and `validate`, beside statsmodels and scikit-learn, and the pictures that go with them."""

import warnings

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn import metrics

import logreg
from logreg import plot

matplotlib.use("Agg")

FORMULA = "y ~ age + race * smoke"


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def texts_of(ax):
    ax.figure.canvas.draw()
    return "\n".join(text.get_text() for text in ax.figure.findobj(matplotlib.text.Text))


@pytest.mark.parametrize("place", [lambda frame: frame, lambda frame: dd.from_pandas(frame, npartitions=3)])
@pytest.mark.parametrize("grouped", [False, True])
def test_residuals_and_influence_are_statsmodels(people, place, grouped):
    people["n"] = 1 + grouped * people.site
    people["share"] = (people.y + grouped * (people.income > 20)) / people.n
    formula = FORMULA.replace("y ~", "share ~")
    checks = logreg.summary(logreg.fit(formula, place(people), sample_weight="n"), place(people)).diagnostics()
    theirs = smf.glm(formula, people, family=sm.families.Binomial(), var_weights=people.n).fit(tol=1e-12)
    leverage = theirs.get_hat_matrix_diag()
    assert_allclose(
        [checks.residuals, checks.pearson_residuals], [theirs.resid_deviance, theirs.resid_pearson], atol=1e-6
    )
    assert_allclose(checks.leverage, leverage, rtol=1e-5)
    assert_allclose(checks.cooks_distance, theirs.resid_pearson**2 * leverage / (1 - leverage) ** 2 / 7, atol=1e-8)
    assert_allclose([checks.deviance, checks.dispersion], [theirs.deviance, theirs.pearson_chi2 / theirs.df_resid])
    assert "Hosmer-Lemeshow" in str(checks)


def test_dropped_rows_keep_their_numbers(people):
    people.loc[[0, 5], "age"] = np.nan
    checks = logreg.summary(logreg.fit(FORMULA, people, missing="drop"), people).diagnostics()
    assert checks.to_frame().row.tolist() == people.dropna().index.tolist()


@pytest.mark.parametrize("outcome", ["y", "vote"])
def test_counts_check_as_repeated_rows_do(people, outcome):
    formula, repeated = f"{outcome} ~ age + race", people.loc[people.index.repeat(people.site)]
    counted = logreg.fit(formula, people, sample_weight="site")
    a = logreg.summary(counted, people, weights_are="counts").diagnostics()
    b = logreg.summary(logreg.fit(formula, repeated), repeated).diagnostics()
    assert_allclose([a.deviance, a.dispersion, *a.hosmer_lemeshow], [b.deviance, b.dispersion, *b.hosmer_lemeshow])
    assert a.vif == pytest.approx(b.vif)
    assert b.leverage.sum() == pytest.approx(4 * (len(counted.classes) - 1))
    weighted, plain = logreg.validate(counted, people), logreg.validate(counted, repeated, sample_weight=1)
    assert_allclose(weighted.to_frame().value, plain.to_frame().value, atol=1e-6)


def test_sampling_weights_have_no_scale_and_no_test(people):
    a, b = (
        logreg.summary(logreg.fit(FORMULA, people, sample_weight=w), people, sample_weight=w).diagnostics()
        for w in (people.income, 1000 * people.income)
    )
    assert_allclose([a.residuals, a.cooks_distance], [b.residuals, b.cooks_distance], rtol=1e-6)
    assert np.isnan([a.deviance, a.dispersion, a.hosmer_lemeshow.p]).all()


def test_two_predictions_make_no_test_of_fit(people):
    assert np.isnan(logreg.summary(logreg.fit("y ~ smoke", people), people).diagnostics().hosmer_lemeshow.p)


def test_a_terms_inflation_does_not_depend_on_its_coding(people):
    a, b = (
        list(logreg.summary(logreg.fit(f"y ~ {terms}", people), people).diagnostics().vif.values())
        for terms in (
            "race + poly(age, 2) + log(age)",
            "C(race, reference='white') + poly(age, 2, raw=True) + log(age)",
        )
    )
    assert_allclose(a, b, rtol=1e-6)
    assert a[2] > 100 > a[0]


@pytest.mark.parametrize("outcome", ["y", "vote"])
@pytest.mark.parametrize("place", [lambda frame: frame, lambda frame: dd.from_pandas(frame, npartitions=2)])
def test_validation_is_scikit_learns(people, outcome, place):
    model, test = logreg.fit(f"{outcome} ~ C(site) + race * smoke", people[:300], l2=1), people[300:]
    found, p, y = logreg.validate(model, place(test)), model.predict_proba(test), test[outcome]
    p = p[:, 1] if outcome == "y" else p
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, model.predict(test)))
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, p.round(12), multi_class="ovr"))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p))
    assert found.brier == pytest.approx(metrics.brier_score_loss(y, p))
    last, events = p if outcome == "y" else p[:, -1], 1 * (y == model.classes[-1]).to_numpy()
    log_odds = np.log(last / (1 - last))
    slope = sm.Logit(events, sm.add_constant(log_odds)).fit(disp=0).params[1]
    intercept = sm.Logit(events, np.ones(len(y)), offset=log_odds).fit(disp=0).params[0]
    assert_allclose(
        [np.ravel(found.calibration_slope)[-1], np.ravel(found.calibration_intercept)[-1]],
        [slope, intercept],
        rtol=1e-5,
    )


def test_validation_on_rows_that_decide_little(people):
    model = logreg.fit("y ~ age + smoke", people)
    one_class = logreg.validate(model, people[people.y == 1])
    assert np.isnan([one_class.auc, one_class.calibration_slope]).all()
    assert np.isnan(logreg.validate(logreg.fit("y ~ 1", people), people).calibration_slope)
    perfect = logreg.validate(logreg.Model.from_theta([0, 1]), [-2, -1, 1, 2], [0, 0, 1, 1])
    assert (perfect.auc, perfect.accuracy, perfect.calibration_slope) == (1, 1, np.inf)


def test_validation_reads_rows_as_the_model_does(people):
    model = logreg.fit(FORMULA, people, missing="drop", class_weight="balanced")
    new = people.assign(race=people.race.mask(people.index < 5, "new"), age=people.age.mask(people.index == 9))
    with pytest.raises(ValueError, match="'new'"):
        logreg.validate(model, new)
    found = logreg.validate(model, new, unseen="reference")
    assert (found.n_rows, found.n_dropped) == (599, 1)
    assert logreg.validate(model, people).accuracy == pytest.approx((model.predict(people) == people.y).mean())


def test_the_forest_plot_says_what_it_shows(people):
    summary = logreg.summary(logreg.fit(FORMULA, people), people)
    texts, (lower, upper) = (
        texts_of(plot.odds_ratios(summary, method="profile")),
        np.exp(summary.interval(method="profile")[4]),
    )
    for expected in ("y = 1", "race=black", "profile", f"{summary.odds_ratios[4]:.2f}  ({lower:.2f} to {upper:.2f})"):
        assert expected in texts
    for scale, unit in (("sd", people.age.std()), ({"age": 10}, 10)):
        ax = plot.odds_ratios(summary, scale=scale)
        assert_allclose(ax.lines[0].get_xdata(), np.exp(summary.theta[1:] * [unit, 1, 1, 1, 1, 1]))
        assert "age (per " in texts_of(ax)
    assert [text.get_text() for text in plot.odds_ratios(summary, terms=["smoke"]).get_yticklabels()] == ["smoke"]
    with pytest.raises(ValueError, match="'age', 'smoke'"):
        plot.odds_ratios(summary, scale={"race": 2})


def test_the_forest_plot_draws_a_one_sided_interval(people):
    people["flag"] = 1 * ((people.y == 1) & (people.index < 20))
    with warnings.catch_warnings(action="ignore"):
        ax = plot.odds_ratios(logreg.summary(logreg.fit("y ~ flag + smoke", people), people), method="profile")
    assert "to ∞" in texts_of(ax)
    assert ax.get_xlim()[1] < 1000


@pytest.mark.parametrize("outcome", ["y", "vote"])
@pytest.mark.parametrize("name", ["age", "race", "smoke"])
def test_the_effect_plot_draws_the_margins(people, outcome, name):
    summary = logreg.summary(logreg.fit(f"{outcome} ~ cr(age, df=3) * smoke + race", people), people)
    ax = plot.effect(summary, name)
    margins = summary.margins(name, ax.lines[0].get_xdata() if name == "age" else None)
    assert_allclose([line.get_ydata() for line in ax.lines], np.atleast_2d(margins.estimate))
    assert (ax.get_xlabel(), outcome in ax.get_ylabel()) == (name, True)


def test_the_calibration_plot_draws_deciles(people):
    model = logreg.fit(FORMULA + " + income", people)
    p = pd.Series(model.predict_proba(people)[:, 1])
    expected = pd.DataFrame({"p": p, "y": people.y}).groupby(pd.qcut(p, 10), observed=True).mean()
    ax = plot.calibration(model, people)
    assert_allclose(ax.lines[1].get_xydata(), expected)
    assert "slope 1.00" in texts_of(ax)
    assert len(plot.calibration(logreg.fit("vote ~ age", people), people).lines) == 4


def test_scores_that_differ_only_by_rounding_are_tied():
    X, y = np.array([[0.1, 0.2], [0.3, 0.0]] * 5 + [[-1, 0], [1, 0]]), [1, 0] * 5 + [0, 1]
    assert logreg.validate(logreg.Model.from_theta([0, 1, 1]), X, y).auc == pytest.approx((25 / 2 + 11) / 36)
