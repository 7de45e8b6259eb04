"""sigmoid, cost and gradient."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from oracles import THETA_T, binary_data, expit, plain_cost, plain_gradient, table_t, with_ones
from scipy import sparse

from logreg import cost, gradient, sigmoid

X, Y = binary_data(30)
thetas = arrays(float, 4, elements=st.floats(-5, 5))
scores = st.floats(allow_nan=False)
both = pytest.mark.parametrize("function", [cost, gradient])


@pytest.mark.parametrize("size", [15, 300_001])
def test_sigmoid_is_accurate_in_both_tails(size):
    z = np.linspace(-700, 700, size)
    assert_allclose(sigmoid(z), 1 / (1 + np.exp(-z)), rtol=2e-15)


@pytest.mark.parametrize("copies", [1, 50_000])
def test_sigmoid_at_the_extremes(copies):
    z = np.tile([-np.inf, -1e308, -800, -720, 0, 800, 1e308, np.inf, np.nan], copies)
    with np.errstate(all="raise"):
        result = sigmoid(z)
    assert_allclose(result, np.tile([0, 0, 0, math.exp(-720), 0.5, 1, 1, 1, np.nan], copies), rtol=1e-9)


@pytest.mark.parametrize("z", [3, [1, -2], np.uint8([[1, 200]]), np.int8([-128]), np.float32([-90]), np.empty((0, 2))])
def test_sigmoid_keeps_the_shape_of_any_numbers(z):
    assert np.shape(sigmoid(z)) == np.shape(z)
    assert_allclose(sigmoid(z), expit(np.asarray(z, float)), rtol=1e-13)


@given(scores, scores)
def test_sigmoid_is_symmetric_and_monotonic(a, b):
    assert sigmoid(a) + sigmoid(-a) == pytest.approx(1, abs=3e-16)
    assert 0 <= sigmoid(min(a, b)) <= sigmoid(max(a, b)) <= 1


@given(thetas, st.sampled_from([0.0, 0.5, 30.0]))
def test_gradient_matches_central_differences(theta, l2):
    differences = [(cost(theta + h, X, Y, l2) - cost(theta - h, X, Y, l2)) / 2e-5 for h in 1e-5 * np.eye(4)]
    assert_allclose(gradient(theta, X, Y, l2), differences, atol=1e-8)


@given(thetas, st.floats(0, 100))
def test_the_penalty_spares_the_intercept(theta, l2):
    assert_allclose(gradient(theta, X, Y, l2) - gradient(theta, X, Y), np.r_[0, theta[1:]] * l2 / 30, atol=1e-12)
    assert cost(theta, X, Y, l2) == pytest.approx(cost(theta, X, Y) + l2 / 60 * theta[1:] @ theta[1:])


@given(thetas, thetas, st.floats(0, 1), st.floats(0, 10))
def test_cost_is_convex(a, b, t, l2):
    assert cost(t * a + (1 - t) * b, X, Y, l2) <= t * cost(a, X, Y, l2) + (1 - t) * cost(b, X, Y, l2) + 1e-12


@pytest.mark.parametrize("copies", [1, 50_000])
@pytest.mark.parametrize("score", [1000.0, 1e300])
def test_confident_mistakes_are_not_clipped(score, copies):
    x, y = np.tile([[1.0], [-1.0]], (copies, 1)), np.tile([0, 1], copies)
    assert cost([0, score], x, y) == pytest.approx(score)
    assert_allclose(gradient([0, score], x, y), [0, 1], atol=1e-15)


@pytest.mark.parametrize("copies", [1, 50_000])
@pytest.mark.parametrize("score", [20, 50, 600])
def test_confident_successes_keep_their_digits(score, copies):
    x, y = np.tile([[1.0], [-1.0]], (copies, 1)), np.tile([1, 0], copies)
    assert_allclose(cost([0, score], x, y), math.log1p(math.exp(-score)), rtol=1e-10)
    assert_allclose(gradient([0, score], x, y)[1], -expit(-score), rtol=1e-10)


@pytest.mark.parametrize("m", [40, 60_000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_weights_offsets_and_proportions_follow_the_formula(m, container):
    rng = np.random.default_rng(0)
    x, y, w, offset, theta = rng.normal(size=(m, 3)), rng.random(m), rng.random(m), rng.normal(size=m), rng.random(4)
    for function, plain in ((cost, plain_cost), (gradient, plain_gradient)):
        result = function(theta, container(x), y, 2, sample_weight=w, offset=offset)
        assert_allclose(result, plain(theta, x, y, 2, w, offset), rtol=1e-10)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.float32])
def test_narrow_types_give_the_same_numbers(dtype):
    x, y = table_t()
    x, y = x[:, None].astype(dtype), y.astype(dtype)
    assert cost(THETA_T, x, y) * 80 == pytest.approx(49.413872, abs=1e-6)
    assert_allclose(gradient(THETA_T, x, y), 0, atol=1e-15)


def test_one_row_of_one_class_has_a_cost():
    assert cost([1, 2, 3], [1, -1], [1]) == pytest.approx(math.log(2))
    assert_array_equal(gradient([1, 2, 3], [1, -1], [0]), [0.5, 0.5, -0.5])


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(3), X, Y), "3 columns.*theta has 3"),
        ((np.zeros(4), with_ones(X), Y), "column of ones"),
        (([0, np.nan, 0, 0], X, Y), "theta must be finite.*position 1"),
        (([np.inf, 0, 0, 0], X, np.ones(30)), "theta must be finite.*position 0"),
        (([0, 1], np.array([[0], [np.inf]]), np.array([0, 1])), "infinit.*row 1, column 0"),
        (([0, 0], np.array([[0], [np.nan]]), np.array([0, 1])), "NaN.*row 1, column 0"),
        ((np.zeros(4), X, Y[1:]), "30 rows but y has 29"),
        ((np.zeros(4), X[:0], Y[:0]), "no rows"),
        ((np.zeros(4), X, Y, -1), "l2"),
    ],
)
def test_bad_arguments_are_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
