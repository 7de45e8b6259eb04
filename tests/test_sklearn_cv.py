"""LogisticRegressionCV, the scorings of fit_cv, and both estimators on raw frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import logreg
from logreg.datasets import make_classification
from logreg.sklearn import LogisticRegression, LogisticRegressionCV

COLUMNS = ["income", "age", "grade", "state", "owner"]
TIDY = {"missing": "indicator", "min_count": 10}


@parametrize_with_checks([LogisticRegressionCV(Cs=3, cv=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"scoring": "accuracy", "l1_ratios": [0]}),
        (2, {"scoring": "roc_auc", "l1_ratios": [0], "refit": False}),
        (2, {"scoring": "neg_brier_score", "l1_ratios": [0.2, 1]}),
        (2, {"scoring": "average_precision", "l1_ratios": [0], "fit_intercept": False}),
        (3, {"scoring": "neg_log_loss", "l1_ratios": [0], "class_weight": {0: 2}}),
        (3, {"scoring": "f1_macro", "l1_ratios": [0, 0.5]}),
    ],
    ids=str,
)
def test_changing_the_import_gives_the_same_search(n_classes, options, legacy):
    X, y, _ = make_classification(200, 4, n_classes=n_classes)
    options = options | {"Cs": [0.05, 3.0, 0.3], "cv": 4, "use_legacy_attributes": legacy}
    solver = "saga" if any(options["l1_ratios"]) else "newton-cg"
    theirs = linear_model.LogisticRegressionCV(solver=solver, tol=1e-10, max_iter=10_000, random_state=0, **options)
    ours = LogisticRegressionCV(**options).fit(X, y)
    theirs.fit(X, y)
    for name in ("scores_", "coefs_paths_", "C_", "l1_ratio_", "Cs_", "coef_", "intercept_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert found.keys() == expected.keys()
            found, expected = (np.array(list(each.values())) for each in (found, expected))
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(found, expected, atol=1e-4, err_msg=name)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)


def test_alphas_are_the_inverses_of_cs():
    X, y, _ = make_classification(120, 3)
    found, expected = (LogisticRegressionCV(**grid).fit(X, y) for grid in ({"alphas": [50, 2]}, {"Cs": [0.02, 0.5]}))
    assert_array_equal(found.coef_, expected.coef_)
    with pytest.raises(ValueError, match="not both"):
        LogisticRegressionCV(Cs=3, alphas=[1.0]).fit(X, y)


def test_groups_reach_the_splitter():
    (X, y, _), groups = make_classification(120, 3), np.arange(120) % 7
    found = LogisticRegressionCV(Cs=2, use_legacy_attributes=True, cv=GroupKFold(3)).fit(X, y, groups=groups)
    expected = LogisticRegressionCV(Cs=2, use_legacy_attributes=True, cv=list(GroupKFold(3).split(X, y, groups))).fit(
        X, y
    )
    assert_array_equal(found.scores_[1], expected.scores_[1])


@pytest.mark.parametrize("scoring", ["neg_log_loss", "average_precision"])
def test_a_raw_frame_needs_no_encoder(loans, scoring):
    X, y, Cs = loans[COLUMNS], loans.bad, [0.01, 1.0]
    grid = GridSearchCV(LogisticRegression(**TIDY), {"C": Cs}, scoring=scoring, cv=3, error_score="raise")
    X = X.assign(state=X.state.where(X.index % 97 > 0, "S" + X.index.astype(str)))
    search = LogisticRegressionCV(Cs=Cs, scoring=scoring, cv=3, use_legacy_attributes=True, **TIDY).fit(X, y)
    assert_allclose(search.scores_[1].mean(axis=0), grid.fit(X, y).cv_results_["mean_test_score"], rtol=1e-6)
    expected = logreg.fit(X, y, l2=1 / search.C_[0], **TIDY)
    assert search.model_.names == expected.names
    assert_allclose(search.predict_proba(X), expected.predict_proba(X))
    assert_allclose(grid.predict_proba(X), expected.predict_proba(X))


def test_n_jobs_sets_the_threads(monkeypatch):
    asked, prepare = [], logreg._fit.prepare
    monkeypatch.setattr(logreg._fit, "prepare", lambda *arguments: asked.append(arguments[-1]) or prepare(*arguments))
    for n_jobs in (None, 1, 3):
        LogisticRegression(n_jobs=n_jobs).fit(*make_classification()[:2])
    assert asked == [None, 1, 3]


@pytest.mark.parametrize(
    ("scoring", "score", "best"),
    [
        ("log_loss", metrics.log_loss, np.argmin),
        ("brier", metrics.brier_score_loss, np.argmin),
        ("auc", metrics.roc_auc_score, np.argmax),
        ("accuracy", lambda y, p, **weights: metrics.accuracy_score(y, p > 0.5, **weights), np.argmax),
    ],
)
def test_fit_cv_scores_as_scikit_learn_does(scoring, score, best):
    (X, y, _), weight = make_classification(240, 12), 1.0 + np.arange(240) % 3
    result = logreg.fit_cv(X, y, KFold(4), scoring=scoring, n_strengths=5, sample_weight=weight)
    for found, (train, test) in zip(result.scores, KFold(4).split(X), strict=True):
        strengths = result.strengths * weight[train].sum() / weight.sum()
        models = logreg.path(X[train], y[train], strengths=strengths, sample_weight=weight[train]).models
        assert_allclose(
            found, [score(y[test], m.predict_proba(X[test])[:, 1], sample_weight=weight[test]) for m in models]
        )
    assert result.strength == result.strengths[best(result.mean_scores)] <= result.one_se_strength


@pytest.mark.parametrize(("call", "total"), [(logreg.path, 7), (logreg.fit_cv, 42)])
def test_progress_bars_show_a_total(call, total, capsys):
    call(*make_classification()[:2], n_strengths=7, progress=True)
    assert f"/{total} " in capsys.readouterr().err
