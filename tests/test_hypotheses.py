"""Tests of terms, comparisons, contrasts and the further sandwiches, beside plain refits and textbook formulas."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import logreg

outcomes = pytest.mark.parametrize("outcome", ["y", "vote"])


def summarised(formula, frame, firth=False, **options):
    with warnings.catch_warnings(action="ignore"):
        return logreg.summary(logreg.fit(formula, frame, firth=firth), frame, **options)


def deviance(formula, frame):
    return -2 * summarised(formula, frame).loglik


def wald(summary, names):
    width = len(summary.names)
    at = [
        c * width + summary.names.index(name)
        for c in range(summary.theta.ndim - 1, summary.theta.size // width)
        for name in names
    ]
    values = summary.theta.ravel()[at]
    return values @ np.linalg.solve(summary.covariance[np.ix_(at, at)], values)


@outcomes
@pytest.mark.parametrize("copies", [1, 60])
def test_terms_are_of_type_two(people, outcome, copies):
    frame = pd.concat([people] * copies)
    terms = summarised(f"{outcome} ~ race * smoke + cr(age, df=3)", frame).terms()
    without = {name: deviance(f"{outcome} ~ {rest}", frame) for name, rest in [
        ("", "race * smoke + cr(age, df=3)"), ("both", "race + smoke + cr(age, df=3)"), ("age", "race * smoke"),
        ("race", "smoke + cr(age, df=3)"), ("smoke", "race + cr(age, df=3)")]}  # fmt: skip
    assert terms.names == ("race", "smoke", "cr(age, df=3)", "race:smoke")
    pairs = [("race", "both"), ("smoke", "both"), ("age", ""), ("both", "")]
    assert_allclose(terms.statistic, [without[small] - without[large] for small, large in pairs], rtol=1e-6)
    assert terms.df.tolist() == [count * (1 + (outcome == "vote")) for count in (2, 1, 3, 2)]
    assert_allclose(terms.p, stats.chi2.sf(terms.statistic, terms.df))


@outcomes
def test_with_a_sandwich_terms_are_walds_whatever_the_reference(people, outcome):
    summary = summarised(f"{outcome} ~ race * smoke + age", people, cov="HC1")
    terms, higher = summary.terms(), ["race=other:smoke", "race=white:smoke"]
    assert "Wald" in str(terms)
    assert terms.statistic[3] == pytest.approx(wald(summary, higher))
    assert terms.statistic[1] == pytest.approx(wald(summary, ["smoke", *higher]) - wald(summary, higher))
    other = summarised(f"{outcome} ~ C(race, reference='white') * smoke + age", people, cov="HC1")
    assert_allclose(other.terms().statistic, terms.statistic, rtol=1e-7)
    with pytest.raises(ValueError, match="sandwich"):
        summary.terms("lr")


def test_terms_of_an_array_a_frame_and_dask_agree(people):
    frame = people[["age", "race", "smoke", "y"]]
    expected = summarised("y ~ .", frame).terms().statistic
    for each in (frame, dd.from_pandas(frame, npartitions=3)):
        assert_allclose(logreg.summary(logreg.fit(each, "y"), each).terms().statistic, expected, rtol=1e-6)
    X = frame[["age", "smoke"]].to_numpy()
    terms = logreg.summary(logreg.fit(X, frame.y), X, frame.y).terms()
    assert terms.names == ("x1", "x2")
    assert_allclose(terms.statistic, summarised("y ~ age + smoke", frame).terms().statistic)


def test_a_term_that_another_can_stand_in_for_has_no_test(people):
    terms = summarised("y ~ age + smoke + I(1 - smoke) + race + I(race == 'black')", people).terms()
    assert terms.df.tolist() == [1, 0, 0, 1, 0]
    assert terms.statistic[3] == pytest.approx(
        deviance("y ~ age + smoke + I(race == 'black')", people) - deviance("y ~ age + smoke + race", people)
    )
    assert np.isnan(terms.p[[1, 2, 4]]).all()


@pytest.mark.parametrize("options", [{"cov": "HC1"}, {"firth": True}])
def test_no_test_depends_on_which_of_two_nested_factors_comes_first(people, options):
    a, b = (
        summarised(f"y ~ {terms} + age", people, **options).terms()
        for terms in ("I(race == 'black') + race", "race + I(race == 'black')")
    )
    assert a.df.tolist() == [0, 1, 1]
    assert_allclose(a.statistic, b.statistic[[1, 0, 2]], rtol=1e-6)


def test_a_separated_term_has_a_likelihood_ratio_test_but_not_walds(people):
    people["flag"] = 1 * ((people.y == 1) & (people.index < 20))
    summary = summarised("y ~ flag + age", people)
    rest = people[people.flag == 0]
    expected = (
        deviance("y ~ age", people) - deviance("y ~ age", rest),
        deviance("y ~ 1", rest) - deviance("y ~ age", rest),
    )
    assert_allclose(summary.terms().statistic, expected, rtol=1e-5)
    assert np.isnan(summary.terms("wald").p).tolist() == [True, False]


def test_the_only_term_without_an_intercept(people):
    summary = summarised("y ~ 0 + race", people)
    assert summary.terms().statistic[0] == pytest.approx(summary.lr_statistic)


def test_too_few_clusters_give_no_joint_test(people):
    terms = summarised("y ~ cr(age, df=4) + smoke", people, cluster="site").terms()
    assert np.isnan(terms.p).tolist() == [True, False]


def test_firths_tests_keep_the_larger_models_penalty(people):
    frame = people[:60]
    X = np.column_stack([np.ones(60), frame.smoke, frame.age / 50, (frame.age / 50) ** 2])

    def loss(theta):
        p = special.expit(X @ theta)
        return -stats.bernoulli.logpmf(frame.y, p).sum() - np.linalg.slogdet(X.T * (p * (1 - p)) @ X)[1] / 2

    def least(count):
        return optimize.minimize(lambda free: loss(np.r_[free, np.zeros(4 - count)]), np.zeros(count), tol=1e-10).fun

    large = summarised("y ~ smoke + poly(age, 2)", frame, firth=True)
    assert large.terms().statistic[1] == pytest.approx(2 * (least(2) - least(4)), rel=1e-5)
    test = logreg.compare(summarised("y ~ smoke + age", frame, firth=True), large)
    assert test.statistic == pytest.approx(2 * (least(3) - least(4)), rel=1e-5)
    interacting = summarised("y ~ smoke * poly(age, 2)", frame, firth=True)
    assert_allclose(interacting.terms().statistic[:2], large.terms().statistic, rtol=1e-5)


@outcomes
@pytest.mark.parametrize(
    ("small", "large", "df"),
    [("age", "cr(age, knots=[35, 55])", 2), ("site + smoke", "C(site) + smoke", 1), ("1", "race", 2),
     ("0 + race", "race * smoke", 3), ("I(race == 'black')", "race", 1)],
)  # fmt: skip
@pytest.mark.parametrize("place", [lambda frame: frame, lambda frame: dd.from_pandas(frame, npartitions=2)])
def test_models_are_nested_by_their_columns_not_their_names(people, outcome, small, large, df, place):
    a, b = (summarised(f"{outcome} ~ {terms}", place(people)) for terms in (small, large))
    test = logreg.compare(a, b)
    assert (test.statistic, test.df) == (pytest.approx(2 * (b.loglik - a.loglik)), df * (1 + (outcome == "vote")))
    assert test.p == pytest.approx(stats.chi2.sf(test.statistic, test.df))


def test_a_comparison_with_a_sandwich_is_walds(people):
    large = summarised("y ~ poly(age, 3) + smoke", people, cov="robust")
    test = logreg.compare(summarised("y ~ age + smoke", people, cov="robust"), large)
    assert test.statistic == pytest.approx(wald(large, large.names[2:4]))
    fixed = logreg.compare(summarised("y ~ poly(age, 3) + offset(0.5 * smoke)", people), large)
    assert fixed.statistic == pytest.approx(((large.theta[-1] - 0.5) / large.se[-1]) ** 2)


def test_a_comparison_in_a_survey_is_an_f_test(people):
    small, large = (
        logreg.summary(logreg.fit(f"y ~ {terms}", people, sample_weight="income"), people, strata="site")
        for terms in ("age", "age + race")
    )
    test = logreg.compare(small, large)
    assert test.statistic == pytest.approx(wald(large, large.names[2:]) / 2)
    assert test.p == pytest.approx(stats.f.sf(test.statistic, 2, large.df))


@pytest.mark.parametrize(
    ("small", "change", "message"),
    [
        ("y ~ income", lambda frame: frame, "not nested.*income"),
        ("y ~ age + race + smoke", lambda frame: frame, "smaller first"),
        ("y ~ race + scale(age)", lambda frame: frame, "nothing to test"),
        ("y ~ age + offset(income / 100)", lambda frame: frame, "the offset"),
        ("y ~ age", lambda frame: frame[1:], "599 and 600 rows"),
        ("smoke ~ age", lambda frame: frame, "outcomes differ"),
        ("y ~ age", lambda frame: frame.assign(age=frame.age.to_numpy()[::-1]), "same rows"),
    ],
)
def test_other_comparisons_are_refused(people, small, change, message):
    with pytest.raises(ValueError, match=message):
        logreg.compare(summarised(small, change(people)), summarised("y ~ age + race", people))


def test_comparisons_need_like_summaries(people):
    large = summarised("y ~ age + race", people)
    with pytest.raises(TypeError, match="summaries"):
        logreg.compare(logreg.fit("y ~ age", people), large)
    with pytest.raises(ValueError, match="firth"):
        logreg.compare(summarised("y ~ age", people, firth=True), large)
    with pytest.raises(ValueError, match="penalty"):
        logreg.compare(logreg.summary(logreg.fit("y ~ age", people, l2=1), people), large)


def test_contrasts_are_statsmodels(people):
    summary, theirs = summarised("y ~ race * smoke", people), smf.logit("y ~ race * smoke", people).fit(disp=0)
    found = summary.contrast([{"smoke": 1, "race=white:smoke": 1}, {"race=white": 2, "race=other": -1}])
    expected = theirs.t_test([[0, 0, 0, 1, 0, 1], [0, -1, 2, 0, 0, 0]])
    assert found.names == ("smoke + race=white:smoke", "2 * race=white - race=other")
    assert_allclose([found.estimate, found.se, found.p], [expected.effect, expected.sd, expected.pvalue], rtol=1e-6)
    assert_allclose(found.interval(0.9), expected.conf_int(0.1), rtol=1e-6)
    with pytest.raises(ValueError, match=r"'smokes'.*'race=other', 'race=white', 'smoke'"):
        summary.contrast({"smokes": 1})


def test_contrasts_of_many_classes(people):
    summary = summarised("vote ~ age + smoke", people)
    each = summary.contrast({"smoke": 1})
    assert_allclose([each.estimate[:, 0], each.se[:, 0]], [summary.theta[:, 2], summary.se[:, 2]])
    between, weights = summary.contrast({("c", "smoke"): 1, ("b", "smoke"): -1}), np.array([1, -1])
    assert between.estimate[0] == pytest.approx(summary.theta[2, 2] - summary.theta[1, 2])
    assert between.se[0] ** 2 == pytest.approx(weights @ summary.covariance[np.ix_([8, 5], [8, 5])] @ weights)
    assert "smoke (c) - smoke (b)" in str(between)


@outcomes
def test_hc3_is_the_sum_of_one_step_deletions(people, outcome):
    frame = people[:80]
    model = logreg.fit(f"{outcome} ~ age + smoke", frame)
    X, p = np.column_stack([np.ones(80), frame.age, frame.smoke]), model.predict_proba(frame)[:, 1:]
    residuals = (frame[outcome].to_numpy()[:, None] == model.classes[1:]) - p
    own = [np.kron(np.diag(q) - np.outer(q, q), np.outer(x, x)) for q, x in zip(p, X, strict=True)]
    moves = np.array([np.linalg.solve(sum(own) - H, np.kron(r, x)) for H, r, x in zip(own, residuals, X, strict=True)])
    se = logreg.summary(model, frame, cov="HC3").se.ravel()[-moves.shape[1] :]
    assert_allclose(se, np.linalg.norm(moves, axis=0), rtol=1e-7)


@pytest.mark.parametrize("cov", ["HC1", "HC3"])
def test_counts_give_the_sandwich_of_repeated_rows(people, cov):
    model = logreg.fit("y ~ age + race", people, sample_weight="site")
    repeated = summarised("y ~ age + race", people.loc[people.index.repeat(people.site)], cov=cov)
    assert_allclose(logreg.summary(model, people, weights_are="counts", cov=cov).se, repeated.se, rtol=1e-7)


def test_hc3_is_refused_where_it_is_undefined(people):
    with pytest.raises(ValueError, match="independent rows"):
        summarised("y ~ age", people, cov="HC3", cluster="site")
    frame = pd.DataFrame({"g": list("aabbc"), "ill": [1, 2, 3, 4, 2], "well": [5, 5, 3, 1, 4]})
    with pytest.raises(ValueError, match="leverage 1"):
        summarised("cbind(ill, well) ~ g", frame, cov="HC3")


@pytest.mark.parametrize("count", [4, 30])
def test_two_way_clusters_add_up_as_stated(people, count):
    people["a"], people["b"] = people.index % count, people.index // 7 % (count + 1)
    people["both"], formula = people.a * 100 + people.b, "y ~ age + race + smoke"
    a, b, both = (summarised(formula, people, cluster=name).covariance for name in ("a", "b", "both"))
    for cluster in (["a", "b"], (people.a, "b"), people[["a", "b"]], people[["a", "b"]].to_numpy()):
        assert_allclose(summarised(formula, people, cluster=cluster).covariance, a + b - both, rtol=1e-7, atol=1e-12)
    with pytest.raises(ValueError, match="one or two"):
        summarised(formula, people, cluster=["a", "b", "site"])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_separated_coefficient_has_a_one_sided_profile_interval(people, sign):
    people["flag"] = sign * ((people.y == 1) & (people.index < 20))
    summary = summarised("y ~ flag + age + race", people)
    limit, infinite = summary.interval(method="profile")[1][::sign]
    assert infinite == sign * np.inf
    held = deviance(f"y ~ age + race + offset({limit} * flag)", people)
    assert held + 2 * summary.loglik == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)
    assert np.isfinite(np.delete(summary.interval(method="profile"), 1, axis=0)).all()


@pytest.mark.parametrize(
    ("X", "y"),
    [([1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1]), ([0] * 5 + [1] * 8, [0] * 5 + [0, 1] * 4),
     ([[1, 3], [2, 1], [3, 2], [4, 2], [5, 3], [6, 1]], [0, 0, 0, 1, 1, 1]),
     ([[1, 2018], [1, 2004], [1, 2006], [0, 2017], [0, 2008], [1, 2005]], [1, 0, 0, 1, 1, 0]),
     ([[1, 2018], [1, 2014], [1, 2005], [0, 2006], [0, 2016]], [0, 1, 1, 0, 0])],
)  # fmt: skip
def test_one_sided_limits_when_several_coefficients_are_infinite(X, y):
    with warnings.catch_warnings(action="ignore"):
        summary = logreg.summary(logreg.fit(X, y), X, y)
    Z, signs = np.column_stack([np.ones(len(y)), X]), 1 - 2 * np.array(y)

    def rise(at, value):
        others = np.linalg.qr(np.delete(Z, at, axis=1))[0]
        fixed = value * (Z[:, at] - others @ (others.T @ Z[:, at]))

        def loss(rest):
            return np.logaddexp(0, signs * (fixed + others @ rest)).sum()

        return optimize.minimize(loss, np.zeros(Z.shape[1] - 1), tol=1e-12).fun + summary.loglik

    for at, limits in enumerate(summary.interval(method="profile")):
        assert np.isinf(limits).any()
        for limit in limits:
            if np.isfinite(limit):
                assert 2 * rise(at, limit) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)
            else:
                assert rise(at, 100 * np.sign(limit) * (1 + np.abs(limits[np.isfinite(limits)]).sum())) < 0.01
