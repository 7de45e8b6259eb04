import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.metrics import RocCurveDisplay, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import logreg
from logreg.datasets import make_classification
from logreg.sklearn import LogisticRegression


@parametrize_with_checks([LogisticRegression(), LogisticRegression(l1_ratio=0.5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:Setting penalty=None:UserWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.05},
        {"C": np.inf},
        {"C": 0.1, "l1_ratio": 1},
        {"C": 0.1, "l1_ratio": 0.4},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"b": 3}},
    ],
    ids=str,
)
def test_changing_the_import_gives_the_same_model(n_classes, options):
    X, y, _ = make_classification(150, 4, n_classes=n_classes)
    X, y, weight = pd.DataFrame(X, columns=list("pqrs")), np.array(list("abc"))[y], 1 + np.arange(150) % 2
    solver = "saga" if "l1_ratio" in options else "newton-cg"
    peer = linear_model.LogisticRegression(solver=solver, tol=1e-10, max_iter=10_000, random_state=0, **options)
    ours, theirs = (each.fit(X, y, sample_weight=weight) for each in (LogisticRegression(**options), peer))
    assert ours.model_.converged
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-4, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.feature_names_in_, theirs.feature_names_in_)


def test_classes_are_sorted_whatever_order_a_categorical_declares():
    X, y, _ = make_classification()
    labels = pd.Series(pd.Categorical.from_codes(y, ["low", "high"], ordered=True))
    assert LogisticRegression().fit(X, labels).classes_.tolist() == ["high", "low"]


def test_optimizer_is_passed_on():
    X, y, _ = make_classification()
    optimizer = logreg.BatchGD(0.1, max_iter=5, tol=0)
    estimator = LogisticRegression(C=0.5, optimizer=optimizer).fit(X, y)
    assert_array_equal(estimator.coef_[0], logreg.fit(X, y, l2=2, optimizer=optimizer).coef)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_partial_fit_is_online_learning(n_classes):
    X, y, _ = make_classification(200, n_classes=n_classes)
    y, classes = y + 5, np.arange(n_classes) + 5
    estimator, model = LogisticRegression(), None
    for rows in np.split(np.arange(200), [1, 50, 120]):
        estimator.partial_fit(X[rows], y[rows], classes=classes)
        model = logreg.fit(X[rows], y[rows], l2=1, optimizer=logreg.SinglePassSGD(), start=model, classes=classes)
    assert_array_equal(estimator.predict_proba(X), model.predict_proba(X))


def test_grid_search_over_a_pipeline_in_two_processes():
    X, y, _ = make_classification(150, 4)
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), estimator),
            {"logisticregression__C": [0.01, 1]},
            scoring="neg_log_loss",
            n_jobs=n_jobs,
        ).fit(X, y)
        for estimator, n_jobs in [(LogisticRegression(), 2), (linear_model.LogisticRegression(tol=1e-10), 1)]
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-5)


def test_calibration_and_roc_displays():
    X, y, _ = make_classification(400, 3)
    estimator = LogisticRegression().fit(X, y)
    left, right = Figure().subplots(1, 2)
    probabilities = estimator.model_.predict_proba(X)[:, 1]
    roc = RocCurveDisplay.from_estimator(estimator, X, y, ax=left)
    assert roc.roc_auc == pytest.approx(roc_auc_score(y, probabilities))
    assert_array_equal(CalibrationDisplay.from_estimator(estimator, X, y, ax=right).y_prob, probabilities)
    assert_allclose(CalibratedClassifierCV(estimator).fit(X, y).predict_proba(X)[:, 1], probabilities, atol=0.1)


@pytest.mark.parametrize("options", [{"C": 0}, {"C": -1}, {"l1_ratio": 2}, {"penalty": "l3"}], ids=str)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        LogisticRegression(**options).fit(*make_classification()[:2])
