"""Learning batch by batch through start=model."""

import copy
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, multiclass_data, plain_cost, plain_sgd
from scipy import sparse

from logreg import SinglePassSGD, cost, fit, load
from logreg.sklearn import LogisticRegression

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


def clicks(m, seed, shift=0.0, width=2**16, fields=8):
    """Hashed columns, a few of them common, at a rate of about 4%; and each row's true probability."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 0.4, width)
    columns = (rng.zipf(1.2, (m, fields)) % 5000 * 7919 + np.arange(fields) * 613) % width
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(m + 1) * fields), shape=(m, width))
    scores = X @ effects
    p = 1 / (1 + np.exp(3.5 - shift - scores + scores.mean()))
    return X, 1 * (rng.random(m) < p), p


def measurements(m, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, 10))
    p = 1 / (1 + np.exp(3.5 - shift - X @ np.linspace(-0.4, 0.4, 10)))
    return 10 * X + 3, 1 * (rng.random(m) < p), p


@pytest.mark.parametrize("rows", [clicks, measurements])
def test_a_rare_events_rate_is_met_and_a_half_life_follows_its_jump(rows):
    def ratio(model, shift):
        X, _, p = rows(100_000, 2, shift)
        return model.predict_proba(X)[:, 1].mean() / p.mean()

    (X, y, _), (later, outcomes, _) = rows(1_000_000, 1), rows(120_000, 3, 1.0)
    steady = stream(X, y, range(50_000, 1_000_000, 50_000), SinglePassSGD())
    assert ratio(steady, 0.0) == pytest.approx(1, abs=0.02)
    assert ratio(fit(later, outcomes, optimizer=SinglePassSGD(), start=steady), 1.0) < 0.7
    following = SinglePassSGD(half_life=20_000)
    model = fit(later, outcomes, optimizer=following, start=fit(X, y, optimizer=following))
    assert ratio(model, 1.0) == pytest.approx(1, abs=0.06)


def test_a_half_life_is_for_self_tuning():
    with pytest.raises(ValueError, match="half_life is for alpha=None"):
        SinglePassSGD(0.1, half_life=100)
    with pytest.raises(ValueError, match="half_life"):
        SinglePassSGD(half_life=0)


@pytest.mark.parametrize("l2", [0, 10])
@pytest.mark.parametrize("k", [2, 3])
def test_sparse_rows_in_any_units_and_batches_approach_the_optimum(k, l2):
    X, y = multiclass_data(20_000, k=k)
    X = sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.4) * np.logspace(-1, 4, X.shape[1]))
    whole = fit(X, y, optimizer=SinglePassSGD(), l2=l2)
    assert whole.cost < 1.01 * fit(X, y, l2=l2).cost
    split = stream(X, y, [1, 50, 9000], SinglePassSGD(), l2=l2, classes=range(k))
    assert_allclose(split.predict_proba(X), whole.predict_proba(X), atol=0.01 if l2 else 1e-9)


@pytest.mark.parametrize("l2", [0, 1])
def test_a_sparse_batch_does_not_undo_an_exact_fit(l2):
    X, y = binary_data(5000)
    X = sparse.csr_array(X * [0.1, 50, 1e4])
    exact = fit(X, y, l2=l2)
    assert cost(fit(X[:20], y[:20], optimizer=SinglePassSGD(), start=exact, l2=l2), X, y, l2) < 1.01 * exact.cost


@pytest.mark.parametrize("l2", [0, 1])
def test_small_batches_of_rare_columns_do_not_undo_an_exact_fit(l2):
    rng, m = np.random.default_rng(0), 30_000
    columns = rng.integers(0, 60, (m, 5)) + np.arange(5) * 60
    X = sparse.csr_array((np.ones(5 * m), columns.ravel(), np.arange(m + 1) * 5))
    y = X @ rng.normal(0, 0.6, 300) + rng.logistic(size=m) > 1
    exact = fit(X[500:], y[500:], l2=1)
    model = stream(X[:500], y[:500], range(10, 500, 10), SinglePassSGD(), exact, l2=l2)
    assert cost(model, X, y) < 1.002 * cost(exact, X, y)


def test_a_first_batch_that_pools_every_level_is_refused():
    with pytest.raises(ValueError, match="pools every level of column 'g'"):
        fit({"g": list("abab")}, [0, 1, 1, 0], optimizer=SinglePassSGD(), min_count=5)


def test_a_wide_models_file_grows_with_the_columns_seen_and_carries_on(tmp_path):
    X, y, _ = clicks(12_100, 1, width=2**20)
    model = fit(X[:12_000], y[:12_000], optimizer=SinglePassSGD())
    model.save(path := tmp_path / "model.json")
    assert path.stat().st_size < 100 * len(np.unique(X.indices)) < 2**21
    after = [fit(X[12_000:], y[12_000:], optimizer=SinglePassSGD(), start=each) for each in (model, load(path))]
    assert_array_equal(after[0].theta, after[1].theta)


@pytest.mark.parametrize("keep", [lambda each: each.model_, lambda each: copy.copy(each)._model])
def test_partial_fit_changes_nothing_that_someone_holds(keep):
    X, y, _ = clicks(900, 1)
    estimator = LogisticRegression().partial_fit(X[:300], y[:300])
    held = keep(estimator)
    estimator.partial_fit(X[300:600], y[300:600])
    spoiled = X[600:].copy()
    spoiled.data[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        estimator.partial_fit(spoiled, y[600:])
    estimator.partial_fit(X[600:], y[600:])
    assert_array_equal(stream(X[300:], y[300:], [300], SinglePassSGD(), held, l2=1).theta, estimator.model_.theta)


@pytest.mark.parametrize("optimizer", [FIXED, SinglePassSGD()])
@pytest.mark.parametrize("n_levels", [3, 60])
@pytest.mark.parametrize("formula", [None, "y ~ g * x"])
def test_a_later_batch_may_bring_a_new_level(optimizer, n_levels, formula, tmp_path):
    def batch(levels, seed):
        rng = np.random.default_rng(seed)
        g, x = rng.choice(levels, 4000), rng.normal(size=4000)
        frame = pd.DataFrame({"g": g, "x": x, "y": 1 * (x + 3 * (g == "new") - 1 + rng.logistic(size=4000) > 0)})
        return (formula, frame) if formula else (frame, "y")

    levels = [f"old{at}" for at in range(n_levels)]
    first = fit(*batch(levels, 0), optimizer=optimizer)
    fit(*batch(levels + ["new"] * (n_levels // 3), 1), optimizer=optimizer, start=first).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert set(model.names) - set(first.names) == ({"g=new", "g=new:x"} if formula else {"g=new"})
    assert model.decision_function({"g": ["new", "old1"], "x": 0}) == pytest.approx([2, -1], abs=0.8)


def test_with_a_fixed_step_a_new_level_is_as_if_it_had_been_declared():
    frame = pd.DataFrame({"g": list("abababcacb"), "x": np.arange(10) / 5, "y": [0, 1, 1, 0, 0, 1, 1, 0, 1, 1]})
    model = fit(frame[6:], "y", optimizer=FIXED, start=fit(frame[:6], "y", optimizer=FIXED))
    assert_allclose(model.theta, fit(frame, "y", optimizer=FIXED).theta, atol=1e-14)
