"""Learning batch by batch through start=model."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, multiclass_data, plain_cost, plain_sgd
from scipy import sparse

from logreg import SinglePassSGD, cost, fit

FIXED = SinglePassSGD(0.1)


def stream(X, y, cuts, optimizer=FIXED, model=None, **options):
    for a, b in pairwise([0, *sorted(cuts), len(y)]):
        model = fit(X[a:b], y[a:b], optimizer=optimizer, start=model, **options)
    return model


@given(cuts=st.sets(st.integers(1, 29)), store=st.sampled_from([np.asarray, sparse.csr_array]))
@pytest.mark.parametrize("k", [2, 3])
def test_any_split_gives_the_theta_of_one_pass(k, cuts, store):
    X, y = multiclass_data(30, k=k)
    model = stream(store(X), y, cuts, classes=range(k))
    assert_allclose(model.theta, fit(X, y, optimizer=FIXED).theta, atol=1e-13)


def test_single_rows_as_vectors():
    X, y = binary_data(20)
    model = fit(X[:1], y[:1], optimizer=FIXED)
    for row, label in zip(X[1:], y[1:], strict=True):
        model = fit(row, label, optimizer=FIXED, start=model)
    assert_allclose(model.theta, plain_sgd(np.zeros(4), X, y, [(i, 0.1) for i in range(20)]), atol=1e-13)


def test_the_penalty_is_spread_over_all_rows_seen():
    X, y = binary_data(100)
    first = fit(X[:90], y[:90], optimizer=FIXED, l2=5)
    expected = plain_sgd(first.theta, X, y, [(i, 0.1) for i in range(90, 100)], l2=5)
    assert_allclose(fit(X[90:], y[90:], optimizer=FIXED, l2=5, start=first).theta, expected, atol=1e-13)


@pytest.mark.parametrize("l2", [0, 10])
@pytest.mark.parametrize(("m", "size"), [(600, 1), (3000, 10), (20_000, 2000)])
def test_a_self_tuned_stream_of_raw_rows_approaches_the_optimum(m, size, l2):
    X, y = binary_data(m)
    X = X * [0.1, 50, 1e4] + [3, -200, 1e6]
    model = stream(X, y, range(size, m, size), SinglePassSGD(), l2=l2)
    assert plain_cost(model.theta, X, y, l2) < 1.03 * fit(X, y, l2=l2).cost


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("size", [1, 2, 20])
def test_a_small_batch_does_not_undo_an_exact_fit(size, l2):
    X, y = binary_data(5000)
    X = X * [0.1, 50, 1e4] + [3, -200, 1e6]
    exact = fit(X, y, l2=l2)
    updated = fit(X[:size], y[:size], optimizer=SinglePassSGD(), start=exact, l2=l2)
    assert cost(updated.theta, X, y, l2) < 1.01 * exact.cost


def test_the_earlier_model_is_left_as_it_was():
    X, y = binary_data()
    first = fit(X[:100], y[:100], optimizer=SinglePassSGD())
    once, twice = (fit(X[100:], y[100:], optimizer=SinglePassSGD(), start=first) for _ in range(2))
    assert_array_equal(once.theta, twice.theta)


def test_other_labels_need_classes_when_the_first_batch_lacks_one():
    with pytest.raises(ValueError, match="classes="):
        fit([[1.0]], ["yes"], optimizer=FIXED)
    model = fit([[1.0]], ["yes"], optimizer=FIXED, classes=["no", "yes"])
    assert_allclose(model.theta, [0.05, 0.05])
    with pytest.raises(ValueError, match=r"'maybe' at row 1"):
        fit([[1.0], [2.0]], ["no", "maybe"], optimizer=FIXED, start=model)


def test_later_frames_use_the_first_ones_levels_and_fills():
    first = fit(pd.DataFrame({"g": ["a", "b", "c"], "x": [1, 2, 9]}), [0, 1, 0], optimizer=FIXED, missing="impute")
    later = fit(pd.DataFrame({"x": [np.nan], "g": ["c"]}), [1], optimizer=FIXED, start=first)
    assert_allclose(later.theta, plain_sgd(first.theta, [[0, 1, 2]], [1], [(0, 0.1)]))


def test_a_batch_of_another_width_is_refused():
    X, y = binary_data()
    with pytest.raises(ValueError, match="X has 2 columns"):
        fit(X[:, :2], y, optimizer=FIXED, start=fit(X, y))


def test_imputation_can_be_asked_for_beside_an_earlier_model():
    X, y = binary_data()
    gaps = np.where(X > 2, np.nan, X)
    assert_allclose(
        fit(gaps, y, missing="impute", start=fit(X, y)).theta, fit(gaps, y, missing="impute").theta, rtol=0.01
    )
