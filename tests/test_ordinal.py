"""Proportional odds, beside R's polr, the binary fit, and a plain statement of the likelihood."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

import logreg
from logreg import plot


def ordered(m=400, cuts=(-1.0, 0.2, 1.5), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, 3))
    return X, np.searchsorted(cuts, X @ [1.0, -0.5, 0.0] + rng.logistic(size=m))


def probabilities(point, X):
    """`point` is the coefficients and then the cuts."""
    cumulative = special.expit(point[X.shape[1] :] - (X @ point[: X.shape[1]])[:, None])
    return np.diff(cumulative, prepend=0, append=1)


def losses(point, X, y):
    return -np.log(probabilities(point, X)[np.arange(len(y)), y])


def jacobian(function, point, step=1e-5):
    return np.stack([function(point + h) - function(point - h) for h in step * np.eye(len(point))], -1) / (2 * step)


def point_of(model):
    return np.append(model.coef, model.cuts)


def covariance(model, X, y):
    def slope(point):
        return jacobian(lambda at: losses(at, X, y).sum(), point, 1e-4)

    return np.linalg.inv(jacobian(slope, point_of(model), 1e-4))


def test_housing_is_polrs(r_data):
    orders = {"Sat": "Low Medium High", "Infl": "Low Medium High", "Type": "Tower Apartment Atrium Terrace"}
    frame = r_data("housing")
    for name, order in (orders | {"Cont": "Low High"}).items():
        frame[name] = pd.Categorical(frame[name], order.split(), ordered=name == "Sat")
    model = logreg.fit("Sat ~ Infl + Type + Cont", frame, sample_weight="Freq", ordinal=True)
    summary = logreg.summary(model, frame, weights_are="counts")
    expected = [0, 0.5663937382, 1.2888191113, -0.5723500017, -0.3661863703, -1.0910146587, 0.3602840048]
    assert_allclose(model.theta, expected, 1e-5)
    assert_allclose(summary.se[1:3], [0.10465278442, 0.12715614771], 1e-5)
    assert_allclose([summary.cuts, summary.cuts_se], [[-0.4961351392, 0.6907082632], [0.124847245, 0.12547194]], 1e-5)
    assert_allclose([summary.loglik, summary.aic, summary.lr_df], [-1739.574650, 3495.149299, 6], 1e-8)
    assert_allclose(model.predict_proba(frame)[0], [0.3784493544, 0.2876751105, 0.3338755351], 1e-5)
    assert "cut Low|Medium" in str(summary)


@pytest.mark.parametrize("penalty", [{}, {"l2": 3.0}, {"l1": 9.0}])
def test_two_ordered_classes_give_the_binary_fit(penalty):
    X, y = ordered(cuts=[0.4])
    model, binary = logreg.fit(X, y, ordinal=True, **penalty), logreg.fit(X, y, **penalty)
    assert_allclose(point_of(model), [*binary.coef, -binary.intercept], atol=1e-7)
    assert_allclose(model.predict_proba(X), binary.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, (150, 3))])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 5), (25, 1)])
def test_the_fit_is_optimal_and_spares_the_cuts(store, l1, l2):
    X, y = ordered()
    weight = np.random.default_rng(1).integers(0, 3, len(y))
    model = logreg.fit(store(X), y, ordinal=True, l1=l1, l2=l2, sample_weight=weight)
    slope = jacobian(lambda at: weight @ losses(at, X, y), point_of(model))
    slope[:3] += l2 * model.coef + l1 * np.sign(model.coef)
    assert model.converged
    assert (np.abs(slope) <= 1e-4 + l1 * (point_of(model) == 0)).all()
    assert (model.coef[2] == 0) == bool(l1)


def test_a_large_fit_with_a_narrow_class_is_optimal():
    X, y = ordered(60_000, (-1.0, 0.0, 0.0005, 9.0))
    model = logreg.fit(X * [1e4, 1, 1] + [0, 2000, 0], y, ordinal=True)
    point = np.append(model.coef * [1e4, 1, 1], model.cuts - 2000 * model.coef[1])
    assert model.converged
    assert np.abs(jacobian(lambda at: losses(at, X, y).sum(), point, 1e-7)).max() < 0.5


def test_probabilities_keep_their_digits_in_the_tails():
    model = logreg.fit(*ordered(), ordinal=True)
    lowest = np.exp(model.cuts - 200 * model.coef[0])
    assert_allclose(model.predict_proba([[200, 0, 0]])[0, :-1], np.diff(lowest, prepend=0), 1e-11)


@pytest.mark.parametrize("cov", ["model", "robust"])
def test_errors_of_coefficients_cuts_margins_and_effects(cov):
    X, y = ordered()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y)
    model = logreg.fit("y ~ a + b * c", frame, ordinal=True)
    summary, point = logreg.summary(model, frame, cov=cov), point_of(model)

    def columns(X):
        return np.column_stack([X, X[:, 1] * X[:, 2]])

    expected = covariance(model, columns(X), y)
    if cov == "robust":
        scores = jacobian(lambda at: losses(at, columns(X), y), point)
        expected = expected @ scores.T @ scores @ expected
    assert_allclose([*summary.se[1:], *summary.cuts_se], np.sqrt(expected.diagonal()), 1e-5)

    def check(estimate, se, quantity):
        slopes = jacobian(quantity, point, 1e-4)
        assert_allclose(estimate, quantity(point), 1e-5)
        assert_allclose(se, np.sqrt((slopes @ expected @ slopes.T).diagonal()), 1e-4)

    effects, new = summary.marginal_effects(), summary.predict(frame[:1])
    check(new.estimate[:, 0], new.se[:, 0], lambda at: probabilities(at, columns(X[:1]))[0])
    for j, name in enumerate("ab"):
        unit, margins = np.eye(3)[j], summary.margins(name, [1.0])

        def mean(at, X):
            return probabilities(at, columns(X)).mean(axis=0)

        check(margins.estimate[:, 0], margins.se[:, 0], lambda at, u=unit: mean(at, X * (1 - u) + u))
        check(
            effects.estimate[:, j],
            effects.se[:, j],
            lambda at, u=unit: (mean(at, X + 1e-3 * u) - mean(at, X - 1e-3 * u)) / 2e-3,
        )


def test_terms_and_profile_limits_are_those_of_refits():
    X, y = ordered()
    summary = logreg.summary(logreg.fit(X, y, ordinal=True), X, y)

    def statistic(value):
        refit = logreg.fit(X[:, 1:], y, ordinal=True, offset=value * X[:, 0])
        return 2 * (refit.cost * len(y) + summary.loglik)

    assert_allclose(summary.terms().statistic[0], statistic(0.0), 1e-7)
    assert_allclose([statistic(limit) for limit in summary.interval(method="profile")[1]], 3.841459, 1e-5)


def test_the_test_of_proportional_odds_is_the_score_test():
    X, y = ordered()
    model = logreg.fit(X, y, ordinal=True)

    def wider(point):
        return np.diff(special.expit(point[:3] - X @ point[3:].reshape(3, 3)), prepend=0, append=1)

    point = np.append(model.cuts, np.repeat(model.coef, 3))
    scores = jacobian(lambda at: np.log(wider(at)), point)
    slope, hessian = scores[np.arange(len(y)), y].sum(axis=0), np.einsum("mc,mca,mcb->ab", wider(point), scores, scores)
    test = logreg.summary(model, X, y).proportional_odds
    assert_allclose([test.statistic, test.df], [slope @ np.linalg.solve(hessian, slope), 6], 1e-4)
    folded = np.where(X[:, 2] > 0, np.where(y > 1, 3, 0), y)
    assert logreg.summary(logreg.fit(X, folded, ordinal=True), X, folded).proportional_odds.p < 1e-6


def test_text_needs_an_order():
    X, y = ordered(cuts=[-1, 1])
    order = ["low", "medium", "high"]
    with pytest.raises(ValueError, match="classes="):
        logreg.fit(X, np.array(order)[y], ordinal=True)
    for unordered in (pd.Categorical.from_codes(y, order), pd.Categorical(y, [2, 1, 0])):
        with pytest.raises(ValueError, match="ordered categorical"):
            logreg.fit(X, unordered, ordinal=True)
    model = logreg.fit(X, np.array(order)[y], ordinal=True, classes=order)
    assert model.classes.tolist() == order
    assert_allclose(model.cuts, logreg.fit(X, y, ordinal=True).cuts)


def test_separation_and_collinearity_are_named():
    X, y = ordered()
    flagged = np.column_stack([X, (y == 3) & (X[:, 2] > 0)])
    with pytest.warns(logreg.SeparationWarning):
        model = logreg.fit(flagged, y, ordinal=True)
    summary = logreg.summary(model, flagged, y)
    assert dict(model.separated) == {model.names[-1]: 1}
    assert np.isnan(summary.se[-1])
    assert np.isfinite(summary.cuts_se).all()
    with pytest.warns(logreg.CollinearityWarning):
        model = logreg.fit(np.column_stack([X, X[:, 0] + 1]), y, ordinal=True)
    assert_allclose(model.theta, [*logreg.fit(X, y, ordinal=True).theta, 0], atol=1e-7)


def test_cross_validation_scores_the_held_out_rows():
    X, y = ordered()
    train, test = np.arange(300), np.arange(300, 400)
    found = logreg.fit_cv(X, y, [(train, test), (test, train)], strengths=[8.0], ordinal=True)
    expected = losses(point_of(logreg.fit(X[train], y[train], l1=8 * 300 / 400, ordinal=True)), X[test], y[test]).mean()
    assert_allclose(found.scores[0, 0], expected, 1e-7)
    first, second = logreg.path(X, y, n_strengths=5, ordinal=True).models[:2]
    assert not first.coef.any()
    assert second.coef.any()


def test_a_bound_holds_in_an_ordinal_fit():
    X, y = ordered()
    model = logreg.fit(X, y, ordinal=True, bounds=(0, None))
    limits = [(0, None)] * 3 + [(cut - 0.4, cut + 0.4) for cut in model.cuts]
    best = optimize.minimize(lambda at: losses(at, X, y).sum(), [1, 1, 1, *model.cuts], bounds=limits, tol=1e-13)
    assert_allclose(point_of(model), best.x, atol=1e-4)
    assert np.isnan(logreg.summary(model, X, y).p).tolist() == [True, False, True, model.coef[2] == 0]


def test_a_saved_model_is_whole(tmp_path):
    X, y = ordered()
    model = logreg.fit(X, y, ordinal=True)
    model.save(tmp_path / "model.json")
    for copy in (logreg.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert str(logreg.summary(copy, X, y)) == str(logreg.summary(model, X, y))


def test_the_forest_plot_has_a_row_for_each_coefficient():
    X, y = ordered()
    ax = plot.odds_ratios(logreg.summary(logreg.fit(X, y, ordinal=True), X, y), ax=Figure().subplots())
    assert len(ax.get_yticklabels()) == 3
    assert "higher class" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"firth": True}, "l2="), ({"optimizer": logreg.BatchGD()}, "Newton"), ({"event": 1}, "classes=")],
)
def test_other_combinations_are_refused_with_one_that_works(options, advice):
    with pytest.raises(ValueError, match=advice):
        logreg.fit(*ordered(), ordinal=True, **options)


@pytest.mark.parametrize("cov", ["model", "robust"])
def test_thin_classes_do_not_reject_true_proportional_odds(cov):
    tables = (ordered(200, np.linspace(-2, 2, 9), seed) for seed in range(100))
    p = [logreg.summary(logreg.fit(X, y, ordinal=True), X, y, cov=cov).proportional_odds.p for X, y in tables]
    assert np.mean(np.less(p, 0.05)) < 0.12
    assert np.isfinite(p).all()


@pytest.mark.parametrize("ordinal", [True, False])
def test_a_true_model_of_several_classes_has_a_dispersion_near_one(ordinal):
    X, y = ordered(4000)
    assert logreg.summary(logreg.fit(X, y, ordinal=ordinal), X, y).diagnostics().dispersion == pytest.approx(
        1, abs=0.15
    )
