"""What a fitted model offers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, expit, plain_cost, table_t, with_ones

from logreg import BatchGD, DecayingSGD, Model, Newton, SinglePassSGD, fit

X, Y = binary_data()
MODEL = Model.from_theta([0.5, 1, -2, 3])


@pytest.mark.parametrize("m", [0, 1, 300_000])
def test_predictions_follow_theta_far_into_the_tails(m):
    x = np.random.default_rng(0).normal(0, 30, (m, 3))
    scores = with_ones(x) @ MODEL.theta
    assert_allclose(MODEL.decision_function(x), scores, atol=1e-12)
    assert_allclose(MODEL.predict_proba(x), np.column_stack([expit(-scores), expit(scores)]), rtol=1e-11)
    assert_array_equal(MODEL.predict(x), scores > 0)


@pytest.mark.parametrize(("threshold", "labels"), [(0, [1, 1, 1]), (0.3, [0, 1, 1]), (0.5, [0, 0, 1]), (1, [0, 0, 0])])
def test_the_event_must_exceed_the_threshold(threshold, labels):
    assert Model.from_theta([0, 1]).predict([-2, 0, 2], threshold).tolist() == labels


def test_a_vector_is_one_row_or_one_column():
    assert MODEL.decision_function([1, 1, 1]).tolist() == [2.5]
    assert Model.from_theta([0, 2]).decision_function([1, 2, 3]).tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:, :2]}, "X has 2 columns.*3 columns"),
        ({"X": with_ones(X)}, "column of ones"),
        ({"X": X, "threshold": 50}, "threshold"),
        ({"X": X, "threshold": -0.1}, "threshold"),
        ({"X": X, "unseen": "ignore"}, "unseen"),
        ({"X": X, "offset": [1, 2]}, "offset has 2"),
    ],
)
def test_bad_arguments_to_predict(arguments, message):
    with pytest.raises(ValueError, match=message):
        MODEL.predict(**arguments)


def test_a_model_fitted_with_an_offset_asks_for_one():
    model = fit(X, Y, offset=X[:, 0])
    assert_allclose(model.predict_proba(X, offset=X[:, 0]), fit(X, Y).predict_proba(X))
    with pytest.raises(ValueError, match="offset="):
        model.predict(X)


def test_attributes_and_repr():
    model = fit(*table_t())
    assert (model.intercept, *model.coef) == tuple(model.theta)
    assert (model.names, model.status, dict(model.separated)) == (("intercept", "x1"), "converged", {})
    assert all(part in repr(model) for part in ("intercept=-1.0986", "x1=1.504", "cost 0.6176", "converged"))
    assert len(repr(Model.from_theta(np.ones(10_000)))) < 300


@pytest.mark.parametrize("copy", [lambda model: model, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_model_is_immutable(copy):
    model = copy(fit(X, Y))
    with pytest.raises(AttributeError):
        model.theta = np.zeros(4)
    arrays = (model.theta, model.coef, model.classes, model.history.theta, model.history.cost)
    assert not any(array.flags.writeable for array in arrays)


def test_from_theta_takes_a_copy():
    theta = np.ones(2)
    model = Model.from_theta(theta)
    theta[:] = 0
    assert model.theta.tolist() == [1, 1]


@pytest.mark.parametrize(
    "optimizer",
    [Newton(), BatchGD(), BatchGD(1e-5, 5000, 0), SinglePassSGD(), DecayingSGD(), DecayingSGD(0.01, epochs=1500)],
    ids=repr,
)
def test_history_is_bounded_and_in_the_users_units(optimizer):
    x = X * [0.1, 1, 5] + 2
    model = fit(x, Y, optimizer=optimizer, l2=2)
    history = model.history
    assert 2 <= len(history) <= 1100
    assert (history.iteration[0], history.iteration[-1], history.cost[-1]) == (0, model.n_iter, model.cost)
    assert (np.diff(history.iteration) > 0).all()
    assert_array_equal(history.theta[-1], model.theta)
    assert_allclose(history.cost, [plain_cost(theta, x, Y, 2) for theta in history.theta], rtol=1e-10)
