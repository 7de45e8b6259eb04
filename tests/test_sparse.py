"""SciPy's sparse arrays and matrices."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, draw_labels, exact_newton, expit, plain_sgd
from scipy import sparse

from logreg import BatchGD, DecayingSGD, Newton, SinglePassSGD, fit

X, Y = binary_data(60, 4)
X[np.abs(X) < 0.7] = 0
every_optimizer = pytest.mark.parametrize(
    "optimizer",
    [Newton(), BatchGD(), SinglePassSGD(), DecayingSGD(epochs=10)],
    ids=lambda optimizer: type(optimizer).__name__,
)


def text_like(m, n, entries):
    rng = np.random.default_rng(0)
    columns = (n ** rng.random(m * entries)).astype(int) - 1
    X = sparse.csr_array((np.ones(m * entries), (np.arange(m).repeat(entries), columns)), shape=(m, n))
    return X, draw_labels(X @ rng.normal(size=n), [0, 0.5], rng)


@pytest.mark.parametrize("family", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_every_format(form, family):
    matrix = getattr(sparse, f"{form}_{family}")(X)
    model = fit(matrix, Y)
    assert_allclose(model.theta, exact_newton(X, Y)[0], atol=1e-12)
    assert_allclose(model.decision_function(matrix), model.intercept + X @ model.coef, atol=1e-12)


@every_optimizer
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_unsorted_and_duplicate_entries_add_up_and_are_left_alone(optimizer, index_type):
    tidy = sparse.csr_array(X)
    twice = np.concatenate([np.tile(row[::-1], 2) for row in np.split(np.arange(tidy.nnz), tidy.indptr[1:-1])])
    parts = tidy.data[twice] / 2, tidy.indices[twice]
    messy = sparse.csr_array((parts[0].copy(), parts[1].astype(index_type), 2 * tidy.indptr.astype(index_type)))
    assert_allclose(*(fit(matrix, Y, optimizer=optimizer, l2=1).theta for matrix in (messy, tidy)), atol=1e-10)
    assert_array_equal([messy.data, messy.indices], parts)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_other_types_of_entry(dtype):
    dense = (3 * X).astype(dtype)
    assert_allclose(fit(sparse.csr_array(dense), Y).theta, exact_newton(dense, Y)[0], atol=1e-12)


@every_optimizer
def test_a_matrix_with_no_entries_gives_the_base_rate(optimizer):
    model = fit(sparse.csr_array((600, 3)), np.arange(600) % 4 == 0, optimizer=optimizer, l2=1)
    assert model.cost == pytest.approx(np.log(4) - 0.75 * np.log(3), rel=1e-12 if model.converged else 0.02)
    assert_array_equal(model.coef, 0)


@pytest.mark.parametrize("l2", [1, 300, 600, 900])
def test_lazy_shrinking_equals_shrinking_at_every_row(l2):
    matrix, y = text_like(300, 40, 2)
    # The larger penalties take the factor that each row applies down to a half, to zero and below.
    expected = plain_sgd(np.zeros(41), matrix.toarray(), y, [(i, 0.5) for i in range(300)], l2)
    assert_allclose(fit(matrix, y, optimizer=SinglePassSGD(0.5), l2=l2).theta, expected, atol=1e-12)


@pytest.mark.parametrize(("optimizer", "slack"), [(Newton(), 1e-8), (BatchGD(), 1e-6), (DecayingSGD(), 0.02)])
def test_text_reaches_the_optimum(optimizer, slack):
    matrix, y = text_like(4000, 3000, 12)
    model, best = fit(matrix, y, optimizer=optimizer, l2=1), fit(matrix, y, optimizer=Newton(tol=1e-8), l2=1)
    assert_allclose(matrix.T @ (y - expit(matrix @ best.coef + best.intercept)), best.coef, atol=1e-6)
    assert model.cost == pytest.approx(best.cost, rel=slack)


@every_optimizer
def test_half_a_million_columns_are_never_made_dense(optimizer):
    matrix, y = text_like(1000, 500_000, 10)
    fit(*text_like(1000, 50_000, 10), optimizer=optimizer, l2=1)  # loads the compiled loops
    tracemalloc.start()
    try:
        model = fit(matrix, y, optimizer=optimizer, l2=1)
        assert tracemalloc.get_traced_memory()[1] < 60 * 8 * 500_000
    finally:
        tracemalloc.stop()
    assert (model.predict(matrix) == y).mean() > 0.6
