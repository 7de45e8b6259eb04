"""Predictions, margins and effects by variable, beside predictions on altered rows and a numerical delta method."""

import dataclasses
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import logreg

TERMS = "cr(age, knots=[35, 55]) * smoke + race * log(income) + C(site)"


def delta_method(model, summary, statistic):
    """A statistic of the model, and its standard error."""
    flat, known = model.theta.ravel(), np.flatnonzero(np.isfinite(summary.se.ravel()))
    gradient = []
    for at in known:
        step = 1e-4 * summary.se.ravel()[at] * (np.arange(flat.size) == at)
        up, down = (dataclasses.replace(model, theta=(flat + s).reshape(model.theta.shape)) for s in (step, -step))
        gradient.append((statistic(up) - statistic(down)) / (2 * step[at]))
    variance = np.einsum("i...,ij,j...->...", gradient, summary.covariance[np.ix_(known, known)], gradient)
    return statistic(model), np.sqrt(variance)


def shown(model, frame):
    p = model.predict_proba(frame).T
    return p[1] if len(p) == 2 else p


def mean_at(model, frame, name, value, weights=None):
    return np.average(shown(model, frame.assign(**{name: value})), axis=-1, weights=weights)


@pytest.fixture(params=["plain", "three classes", "survey", "offset"])
def case(request, people):
    weight = "site" if request.param == "survey" else None
    formula = f"{'vote' if request.param == 'three classes' else 'y'} ~ {TERMS}"
    people["exposure"] = np.linspace(-1, 1, len(people))
    model = logreg.fit(formula + " + offset(exposure)" * (request.param == "offset"), people, sample_weight=weight)
    summary = logreg.summary(
        model, people, **({"cluster": people.index // 10, "weights_are": "sampling"} if weight else {})
    )
    return model, summary, people, weight and people[weight]


@pytest.mark.parametrize(("name", "at"), [("race", None), ("smoke", None), ("site", [3, 1]), ("age", [25, 50, 80])])
def test_margins_and_their_comparisons(case, name, at):
    model, summary, frame, weights = case
    margins = summary.margins(name, at)

    def means(model):
        return np.stack([mean_at(model, frame, name, value, weights) for value in margins.values], axis=-1)

    assert margins.names == tuple(f"{name}={value}" for value in at or sorted(set(frame[name])))
    for table, statistic in [
        (margins, means),
        (margins.differences(), lambda model: means(model)[..., 1:] - means(model)[..., :1]),
        (margins.ratios(), lambda model: means(model)[..., 1:] / means(model)[..., :1]),
    ]:
        assert_allclose([table.estimate, table.se], delta_method(model, summary, statistic), rtol=1e-5)
        assert len(table.to_frame()) == table.estimate.size
        assert table.names[0] in table._repr_html_()
    reach = stats.t.ppf(0.975, min(summary.df, 1e12)) * table.se / table.estimate
    assert_allclose(np.log(table.interval()), np.log(table.estimate)[..., None] + reach[..., None] * [-1, 1], atol=1e-9)


def test_effects_go_through_every_term_of_a_variable(case):
    model, summary, frame, weights = case

    def effects(model):
        def change(name, a, b):
            return mean_at(model, frame, name, b, weights) - mean_at(model, frame, name, a, weights)

        slopes = {name: change(name, frame[name] - 1e-3, frame[name] + 1e-3) / 2e-3 for name in ("age", "income")}
        race = [change("race", "black", level) for level in ("other", "white")]
        site = [change("site", 1, level) for level in (2, 3)]
        return np.stack([slopes["age"], change("smoke", 0, 1), *race, slopes["income"], *site], axis=-1)

    found = summary.marginal_effects()
    assert found.names == ("age", "smoke", "race=other", "race=white", "income", "site=2", "site=3")
    assert_allclose([found.estimate, found.se], delta_method(model, summary, effects), rtol=2e-5)


def test_predictions_have_limits_on_the_log_odds_scale(case):
    model, summary, frame, _ = case
    found = summary.predict(frame[:7])
    log_odds, se = delta_method(model, summary, lambda model: special.logit(shown(model, frame[:7])))
    assert_allclose([found.estimate, found.se], delta_method(model, summary, lambda m: shown(m, frame[:7])), rtol=1e-5)
    reach = stats.t.ppf(0.95, min(summary.df, 1e12)) * se[..., None] * [-1, 1]
    assert_allclose(found.interval(0.9), special.expit(log_odds[..., None] + reach), rtol=1e-5)
    assert "540 more rows" in str(summary.predict(frame)) or len(model.classes) > 2


def test_dask_and_sparse_cells_give_the_same(people):
    people["town"] = people.index % 25
    formula = "y ~ C(town) * smoke + log(age):C(town)"
    frame = pd.concat([people, people.assign(y=1 - people.y)[::2], people.assign(smoke=1 - people.smoke)[1::2]])
    model = logreg.fit(formula, frame)
    summary, lazy = (
        logreg.summary(model, frame),
        logreg.summary(model, dd.from_pandas(frame.reset_index(), npartitions=2)),
    )
    assert_allclose(summary.margins("smoke").estimate, [mean_at(model, frame, "smoke", value) for value in (0, 1)])
    slope = (mean_at(model, frame, "age", frame.age + 1e-3) - mean_at(model, frame, "age", frame.age - 1e-3)) / 2e-3
    assert summary.marginal_effects().estimate[-1] == pytest.approx(slope, rel=1e-6)
    assert_allclose(lazy.marginal_effects().se, summary.marginal_effects().se, rtol=1e-6)


def test_margins_without_a_formula(people):
    frame = people[["age", "race", "y"]]
    model = logreg.fit(frame, "y")
    assert_allclose(
        logreg.summary(model, frame).margins("race").estimate,
        [mean_at(model, frame, "race", level) for level in ("black", "other", "white")],
    )
    X = people[["age", "smoke"]].to_numpy()
    model = logreg.fit(X, people.y)
    margin = logreg.summary(model, X, people.y).margins("x1", 30).estimate[0]
    assert margin == pytest.approx(model.predict_proba(np.column_stack([np.full(len(X), 30), X[:, 1]]))[:, 1].mean())


def test_text_inside_an_expression_has_its_levels(people):
    model = logreg.fit("y ~ I(race == 'black') * age", people)
    margins = logreg.summary(model, people).margins("race")
    assert_allclose(margins.estimate, [mean_at(model, people, "race", level) for level in ("black", "other", "white")])


@pytest.mark.parametrize("term", ["I(site > 1)", "I(1.0 * (site > 1))", "I(1.0 * (site > 1.5))", "sqrt(site - 1)"])
def test_a_step_has_no_derivative_but_has_margins(people, term):
    summary = logreg.summary(logreg.fit(f"y ~ {term} + age", people), people)
    effects = summary.marginal_effects()
    assert np.isnan(effects.estimate).tolist() == [True, False]
    assert "margins, with at=" in " ".join(str(effects).split())
    assert np.isfinite(summary.margins("site", [1, 2]).differences().se).all()


def test_what_an_empty_cell_hides_is_not_estimated(people):
    frame = people[(people.race != "black") | (people.site != 1)]
    with warnings.catch_warnings(action="ignore"):
        summary = logreg.summary(logreg.fit("y ~ race * C(site)", frame), frame)
    assert np.isnan(summary.margins("race").estimate).tolist() == [True, False, False]
    assert np.isfinite(summary.margins("race", ["other", "white"]).ratios().p).all()
    assert (
        np.isnan(summary.predict(people).estimate).tolist() == ((people.race == "black") & (people.site == 1)).tolist()
    )


@pytest.mark.parametrize("cov", ["model", "robust"])
def test_separation_gives_no_false_precision(people, cov):
    people.loc[people.race == "white", "y"] = 1
    with warnings.catch_warnings(action="ignore"):
        summary = logreg.summary(logreg.fit("y ~ race + age", people), people, cov=cov)
    assert np.isnan(summary.margins("race").se).tolist() == [False, False, True]
    assert np.isnan(summary.predict(people).se).tolist() == (people.race == "white").tolist()
    assert np.isnan(summary.contrast([{"race=white": 1}, {"age": 10}]).se).tolist() == [True, False]


@pytest.mark.parametrize("weight", [1e-6, 1.5, 1e7])
def test_a_separated_reference_spoils_only_its_own_estimates(people, weight):
    people.loc[people.race == "black", "y"], people["w"] = 0, weight
    with warnings.catch_warnings(action="ignore"):
        first, last = (
            logreg.summary(logreg.fit(f"y ~ {race} + age", people, sample_weight="w"), people, weights_are="sampling")
            for race in ("race", "C(race, levels=['other', 'white', 'black'])")
        )
    assert_allclose(first.margins("race").se, last.margins("race").se[[2, 0, 1]], rtol=1e-4)
    assert np.isnan(first.margins("race").se).tolist() == [True, False, False]
    assert first.contrast({"race=white": 1, "race=other": -1}).se[0] == pytest.approx(last.se[1], rel=1e-4)
    assert np.isnan(first.predict(people).se).tolist() == (people.race == "black").tolist()


def test_levels_within_the_levels_of_another_column_cannot_be_set(people):
    people["group"] = np.where(people.race == "black", "a", "b")
    with warnings.catch_warnings(action="ignore"):
        summary = logreg.summary(logreg.fit("y ~ group + race + age", people), people)
    assert np.isnan(summary.marginal_effects().estimate).tolist() == [True, True, True, False]


def test_a_steep_transform_has_its_derivative_at_zero(people):
    people["pay"] = 1000 * people.income * (people.index % 10 > 0)
    model = logreg.fit("y ~ log1p(pay)", people)
    p = model.predict_proba(people)[:, 1]
    expected = np.mean(p * (1 - p) * model.coef[0] / (1 + people.pay))
    assert logreg.summary(model, people).marginal_effects().estimate[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "made",
    [
        "(age - 45)**2",
        "(age**2 - 2000) / 1300",
        "(age - 40) * (income - 20)",
        "(age + 2000)**2",
        "age * (race == 'black')",
    ],
)
def test_a_hand_made_product_is_refused_however_it_is_centred(people, made):
    frame = people[["age", "income", "race", "smoke", "y"]].assign(made=people.eval(made, engine="python").round(4))
    summary = logreg.summary(logreg.fit(frame, "y"), frame)
    with pytest.raises(ValueError, match="made is made from age"):
        summary.margins("age", [30])
    assert np.isfinite(summary.margins("smoke").se).all()


def test_a_change_to_the_frame_does_not_reach_a_summary(people):
    summary = logreg.summary(logreg.fit("y ~ age * smoke", people), people)
    before = summary.margins("smoke").estimate
    people.loc[:, "age"] = 0.0
    assert_allclose(summary.margins("smoke").estimate, before)


@pytest.mark.parametrize(
    ("name", "at", "message"),
    [
        ("agee", None, "'age', 'race', 'income'"),
        ("race", ["Black"], "'black', 'other', 'white'"),
        ("age", None, r"at=\["),
        ("age", ["old"], "finite numbers"),
        ("age", [], "at least one"),
        ("age", [-1], r"log\(age\) is not a number"),
        ("income", [3], "offset"),
    ],
)
def test_a_bad_request_lists_what_is_valid(people, name, at, message):
    summary = logreg.summary(logreg.fit("y ~ log(age) + race + income + offset(income / 50)", people), people)
    with pytest.raises(ValueError, match=message):
        summary.margins(name, at)


def test_a_penalised_model_has_none_of_these(people):
    summary = logreg.summary(logreg.fit("y ~ race", people, l2=1), people)
    for call in (summary.terms, summary.diagnostics, lambda: summary.margins("race"), lambda: summary.predict(people)):
        with pytest.raises(ValueError, match="penalty"):
            call()
