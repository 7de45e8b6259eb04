"""The default optimizer finds the true optimum, on small input and on its route for large input."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import THETA_T, THETA_T_L2, binary_data, draw_labels, exact_newton, plain_cost, table_t
from scipy import sparse
from threadpoolctl import threadpool_info

import logreg
from logreg import BatchGD, Newton, fit

x, y = table_t()
X, Y = binary_data()
exact_optimizers = pytest.mark.parametrize(
    "optimizer", [Newton(max_iter=100), BatchGD(max_iter=300)], ids=["Newton", "BatchGD"]
)
sizes = pytest.mark.parametrize("m", [3000, 120_000])
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "sparse": sparse.csr_array,
}
HARDSHIPS = [
    "correlated",
    "raw",
    "rare_events",
    "rare_column",
    "heavy_tails",
    "sorted",
    "outliers",
    "weights",
    "offset",
    "strong",
]


@cache
def hard_problem(kind, m):
    """X, y, weights and an offset. X is exact in float32, so that every layout holds the same numbers."""
    rng = np.random.default_rng(1)
    X, theta, weights, offset = rng.normal(size=(m, 6)), np.array([-0.5, 1, -1, 0.5, 0.2, 0, 0.3]), None, None
    if kind == "correlated":
        X = X[:, :1] + 0.003 * X
    elif kind == "rare_events":
        theta[0] = np.log(15 / m)
    elif kind == "strong":
        theta *= 20
    elif kind == "heavy_tails":
        X = rng.standard_cauchy((m, 6))
    y = draw_labels(X, theta, rng)
    if kind == "raw":
        X = X * [1e-6, 0.1, 1, 100, 1e4, 1e9] + [0, 5, 2000, -1e4, 1e7, 0]
    elif kind == "rare_column":
        X[:, 4] = 0
        X[rng.choice(m, 12, replace=False), 4] = 1
    elif kind == "sorted":
        order = np.lexsort([X[:, 0], y])
        X, y = X[order], y[order]
    elif kind == "outliers":
        X[rng.choice(m, 6), range(6)] = [1e6, -1e6, 1e4, 1e8, -1e5, 1e3]
    elif kind == "weights":
        weights = rng.lognormal(0, 3, m) * (rng.random(m) < 0.8)
    elif kind == "offset":
        offset = rng.normal(8, 3, m)
    return X.astype(np.float32).astype(float), y, weights, offset


@cache
def optimum(kind, m, l2):
    X, y, weights, offset = hard_problem(kind, m)
    problem = (X, y, l2, weights, 0 if offset is None else offset)
    theta, se = exact_newton(*problem)
    return theta, se, plain_cost(theta, *problem)


@sizes
@pytest.mark.parametrize("kind", HARDSHIPS)
@pytest.mark.parametrize(("layout", "l2"), [*((layout, 0) for layout in LAYOUTS), ("C", 1), ("sparse", 1)])
def test_hard_problems_reach_the_optimum(kind, m, layout, l2):
    X, y, weights, offset = hard_problem(kind, m)
    theta, se, best = optimum(kind, m, l2)
    model = fit(LAYOUTS[layout](X), y, optimizer=Newton(max_iter=100), l2=l2, sample_weight=weights, offset=offset)
    assert model.converged
    assert model.cost == pytest.approx(best, rel=1e-8, abs=0)
    assert (np.abs(model.theta - theta) / se).max() < (1e-3 if m > 3000 else 1e-7)


def test_a_rare_column_in_a_million_sorted_rows():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=1_000_000), np.zeros(1_000_000)])
    y = draw_labels(X, [-1, 1, 0], rng)
    X, y = X[np.argsort(y)], np.sort(y)
    X[np.r_[1001:1011, -1021:-1001], 1] = 1
    theta, se = exact_newton(X, y)
    assert (np.abs(fit(X, y).theta - theta) < 1e-3 * se).all()


def test_many_correlated_columns():
    X, y = binary_data(3000, 250)
    X += 3 * X[:, :1]
    theta, se = exact_newton(X, y, 1)
    assert (np.abs(fit(X, y, l2=1).theta - theta) < 1e-3 * se).all()


@pytest.mark.parametrize("start", [None, 1.0, -300.0, [40, -80]])
def test_the_table_to_machine_precision_from_any_start(start):
    assert_allclose(fit(x, y, start=start).theta, THETA_T, rtol=1e-14)


@exact_optimizers
@pytest.mark.parametrize(
    "column",
    [1.7e9 + 86400 * x, 1.7e9 + x, 0.01 * x, 1e-100 * x, 1e100 * x, np.float32(x + 10000)],
    ids=["days", "seconds", "hundredths", "tiny", "huge", "float32"],
)
@pytest.mark.parametrize("copies", [1, 1000])
def test_units_do_not_matter(optimizer, column, copies):
    model = fit(np.tile(column, copies), np.tile(y, copies), optimizer=optimizer)
    assert model.converged
    assert model.coef[0] * float(column[-1] - column[0]) == pytest.approx(THETA_T[1], abs=1e-6 if copies == 1 else 1e-5)
    assert_allclose(model.predict_proba(column[[0, -1]])[:, 1], [0.25, 0.6], atol=1e-5)


@exact_optimizers
def test_the_penalty_spares_the_intercept(optimizer):
    model = fit(np.tile([-1, 1], 50), np.arange(100) < 90, l2=100, optimizer=optimizer)
    assert_allclose(model.theta, [np.log(9), 0], atol=1e-7)
    assert_allclose(fit(x, y, l2=1, optimizer=optimizer).theta, THETA_T_L2, atol=1e-6)


@exact_optimizers
def test_rare_events_as_four_weighted_rows(optimizer):
    model = fit([0, 0, 1, 1], [1, 0, 1, 0], sample_weight=[10, 999_990, 30, 999_970], optimizer=optimizer)
    assert_allclose(model.theta, [-11.512915, 1.098632], atol=1e-6)


@exact_optimizers
@pytest.mark.parametrize("rows", [([0, 0, 1, 1], [1, 0, 1, 0], [10, 30, 24, 16]), ([0, 1], [0.25, 0.6], [40, 40])])
@pytest.mark.parametrize(("factor", "l2", "theta"), [(1, 1, THETA_T_L2), (1e-8, 0, THETA_T), (1e12, 0, THETA_T)])
def test_weights_count_rows(optimizer, rows, factor, l2, theta):
    model = fit(*rows[:2], sample_weight=np.multiply(rows[2], factor), l2=l2, optimizer=optimizer)
    assert_allclose(model.theta, theta, atol=1e-6)
    assert model.cost == pytest.approx(plain_cost(theta, x, y, l2))


@pytest.mark.filterwarnings("ignore::logreg.SeparationWarning", "ignore::logreg.CollinearityWarning")
@pytest.mark.parametrize("optimizer", [Newton(), BatchGD(), logreg.SinglePassSGD(), logreg.DecayingSGD()], ids=repr)
@pytest.mark.parametrize(
    "X", [np.r_[[[1e-208, 2e-208]], np.zeros((29, 2))], np.array([0, 1e100])], ids=["tiny", "huge"]
)
def test_absurd_magnitudes_end_with_a_finite_result_or_a_clear_error(optimizer, X):
    try:
        outcome = fit(X, np.arange(len(X)) % 2, optimizer=optimizer).theta
    except ValueError as error:
        outcome = str(error)
    assert "rescale" in outcome if isinstance(outcome, str) else np.isfinite(outcome).all()


@given(
    st.permutations(range(200)),
    st.lists(st.floats(-8, 8), min_size=3, max_size=3),
    st.floats(-1000, 1000),
    st.booleans(),
)
def test_the_optimum_follows_row_order_rescaling_and_swapped_labels(order, exponents, shift, swap):
    scale = 10 ** np.array(exponents)
    model = fit(((X + shift) * scale)[order], Y[order] ^ swap)
    assert_allclose(model.coef * scale * (-1) ** swap, exact_newton(X, Y)[0][1:], rtol=1e-9)


@pytest.mark.parametrize("layout", ["Fortran", "float32", "sparse"])
def test_concurrent_fits_on_any_threads_agree_to_the_bit(layout):
    X, y, weights, _ = hard_problem("weights", 120_000)
    X = LAYOUTS[layout](X)
    first, before = fit(X, y, sample_weight=weights, threads=1), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda threads: fit(X, y, sample_weight=weights, threads=threads), [1, 2, 7]):
            assert_array_equal(model.theta, first.theta)
    assert threadpool_info() == before


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "optimizer", [Newton(), BatchGD(), logreg.SinglePassSGD(), logreg.DecayingSGD(epochs=1)], ids=repr
)
def test_extra_memory_is_at_most_a_quarter_of_x(optimizer, dtype):
    rng = np.random.default_rng(0)
    X, y = rng.random((200_000, 50), dtype), rng.integers(2, size=200_000)
    fit(X[:40_000], y[:40_000], optimizer=optimizer)  # loads the compiled loops
    tracemalloc.start()
    try:
        fit(X, y, optimizer=optimizer, threads=2)
        assert tracemalloc.get_traced_memory()[1] <= X.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("offset", [-1000, 50, 1000])
def test_the_intercept_absorbs_a_constant_offset(offset):
    assert_allclose(fit(x, y, offset=offset).theta, THETA_T - [offset, 0])


def test_vanishing_weights_do_not_stop_the_fit_early():
    assert_allclose(fit(X, Y, sample_weight=1e-100).theta, exact_newton(X, Y)[0])
    with pytest.raises(ValueError, match="outside the range 1e-100"):
        fit(X, Y, sample_weight=1e-300)


@pytest.mark.parametrize("layout", ["C", "sparse"])
@pytest.mark.parametrize(("m", "row", "value"), [(3000, 3, 1e10), (30_000, 1, 1e8)])
def test_one_wild_value_does_not_hide_the_optimum(layout, m, row, value):
    X, y = binary_data(m, 5)
    X[row, 2] = value
    model = fit(LAYOUTS[layout](X), y, l2=1, optimizer=Newton(max_iter=100))
    assert model.cost == pytest.approx(plain_cost(exact_newton(X, y, 1)[0], X, y, 1), rel=1e-8)
